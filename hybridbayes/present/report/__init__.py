"""One page about a fit, for someone who was not there."""
