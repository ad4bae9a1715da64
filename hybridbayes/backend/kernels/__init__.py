"""Hand-written loops for what a density or a prediction spends most of its time on."""
