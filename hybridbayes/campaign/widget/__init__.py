"""Labeling in a notebook."""
