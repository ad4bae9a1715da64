"""Cells and rows that are not what they seem."""
