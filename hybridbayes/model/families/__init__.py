"""Blocks: the public values that assign columns to a family, and one file for each family."""
