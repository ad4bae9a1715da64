"""Evaluating graphs fast and running NUTS: all that touches other libraries' internals."""
