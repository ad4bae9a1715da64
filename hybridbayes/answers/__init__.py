"""Questions that an analyst puts to a posterior."""
