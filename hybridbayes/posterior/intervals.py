"""Equal-tailed intervals from draws."""

import numpy as np

INTERVAL = ["mean", "lower", "upper"]  # the columns of every answer that has an interval


def central_interval(values: np.ndarray, prob: float) -> np.ndarray:
    """The mean and the equal-tailed bounds over the first axis, stacked on a new last one."""
    return np.stack([values.mean(axis=0), *_bounds(values, prob)], axis=-1)


def interval_around(estimate: np.ndarray, draws: np.ndarray, prob: float) -> np.ndarray:
    """The estimate and the draws' equal-tailed bounds, on a new last axis.

    The bounds are widened to hold the estimate, as those of a few rows' share may not.
    """
    lower, upper = _bounds(draws, prob)
    return np.stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], axis=-1)


def _bounds(draws: np.ndarray, prob: float) -> np.ndarray:
    return np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
