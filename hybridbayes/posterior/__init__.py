"""A fitted model: its draws, what they predict, and whether to trust them."""
