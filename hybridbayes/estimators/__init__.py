"""The public face: estimators, builders and `Model`."""
