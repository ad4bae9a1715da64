"""The model: its specification, equations and terms."""
