"""Compile once, start, run NUTS. Nothing here knows about classifiers."""
