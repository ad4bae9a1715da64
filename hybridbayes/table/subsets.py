"""Parts of a long table that are always the same."""

import numpy as np


def some_of(n: int, most: int) -> np.ndarray:
    """At most `most` fixed positions in range(n). A regular step could pick a single class."""
    if n <= most:
        return np.arange(n)
    # Unlike a Generator's, a RandomState's stream is the same in every release of NumPy.
    return np.sort(np.random.RandomState(0).choice(n, most, replace=False))


def some_rows(values: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows, always the same."""
    return values[some_of(len(values), most)]
