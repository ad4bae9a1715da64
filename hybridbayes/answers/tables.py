"""The three columns that every answer with an interval has."""

import numpy as np

INTERVAL = ["mean", "lower", "upper"]


def interval(estimate: np.ndarray, draws: np.ndarray, prob: float) -> np.ndarray:
    """The estimate and the draws' equal-tailed bounds, on a new last axis.

    The bounds are widened to hold the estimate, as those of a few rows' share may not.
    """
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return np.stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], axis=-1)
