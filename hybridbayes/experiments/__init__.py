"""Scorers, curves, and the value of unlabeled rows."""
