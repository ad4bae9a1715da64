"""From log odds to probabilities.

Throughout, `odds` are (draw, class, row) log odds against the first class, which is left out.
"""

import numpy as np
from scipy import special

_HEADROOM = 10  # in logs, for a sum over the classes below the largest float


def with_first(odds: np.ndarray) -> np.ndarray:
    """The logits of all classes."""
    return np.concatenate([np.zeros_like(odds[:, :1]), odds], axis=1)


def softmax(odds: np.ndarray) -> np.ndarray:
    """The probabilities of all classes."""
    return special.softmax(with_first(odds), axis=1)


def log_softmax(odds: np.ndarray) -> np.ndarray:
    """The log probabilities of all classes."""
    return with_first(odds) - _log_total(odds)[:, None]


def log_probability(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The (draw, row) log probability of one class for each row."""
    rows = np.arange(len(classes))
    own = np.where(classes == 0, 0, odds[:, classes - 1, rows])
    return own - _log_total(odds)


def _log_total(odds: np.ndarray) -> np.ndarray:
    """Log(1 + Σ exp(odds)), with all its digits where the first class is nearly certain."""
    top = odds.max(axis=1, initial=0)
    ratios = odds - top[:, None]
    np.exp(ratios, out=ratios)
    return top + np.log1p(ratios.sum(axis=1) + np.expm1(-top))


def mean_probability(odds: np.ndarray) -> np.ndarray:
    """The (class, row) probabilities averaged over the draws. It may overwrite `odds`."""
    would_overflow = odds.max(initial=0) > np.log(np.finfo(odds.dtype).max) - _HEADROOM
    if would_overflow:
        totals = softmax(odds).sum(axis=0)
    else:
        # Each other class's probability is its ratio times the first's, so none need be formed.
        ratios = np.exp(odds, out=odds)
        rest = ratios[:, 0] if ratios.shape[1] == 1 else ratios.sum(axis=1)
        first = rest + 1
        np.reciprocal(first, out=first)
        of_others = np.vecdot(ratios.T, first.T[:, None]).T
        totals = np.vstack([first.sum(axis=0), of_others])
    return totals / totals.sum(axis=0)


def probability_interval(odds: np.ndarray, prob: float) -> np.ndarray:
    """The mean and the equal-tailed bounds, as (class, 3, row). It may overwrite `odds`."""
    # Two classes share one ordering of the draws, which is that of their log odds.
    binary = odds.shape[1] == 1
    values = (odds if binary else softmax(odds)).transpose(1, 2, 0)
    last = len(odds) - 1
    bounds = []
    for place in np.array([1 - prob, 1 + prob]) / 2 * last:
        # One partition is several times as fast as `np.quantile`, whose result this is.
        rank = int(place)
        values.partition(rank)
        below = values[..., rank]
        above = values[..., min(rank + 1, last) :].min(axis=-1)
        if binary:
            below = special.expit(np.vstack([-below, below]))
            above = special.expit(np.vstack([-above, above]))
        bounds.append(below + (place - rank) * (above - below))
    lower, upper = np.sort(bounds, axis=0)
    return np.stack([mean_probability(odds), lower, upper], axis=1)
