"""Figures, from fitted objects and result tables."""
