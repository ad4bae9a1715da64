"""Ways from a joint to its posterior."""
