"""Answers as they go to people and come back."""
