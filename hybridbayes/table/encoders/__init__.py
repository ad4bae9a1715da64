"""One file for each kind of column, which turns it into the model's columns."""
