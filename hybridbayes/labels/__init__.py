"""y in all its forms."""
