"""Whether a fit, a label or a row can be trusted."""
