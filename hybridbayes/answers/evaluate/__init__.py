"""`evaluate`: how good the classifier is."""
