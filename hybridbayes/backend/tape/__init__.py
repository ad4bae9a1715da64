"""Graphs written down as array operations, and the compiled function that plays them."""
