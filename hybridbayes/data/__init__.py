"""A table and its labels become arrays. This is the only code that reads user input."""
