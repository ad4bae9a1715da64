"""Long statistical and timed runs. Each module is a script: python -m tests.benchmarks.NAME."""
