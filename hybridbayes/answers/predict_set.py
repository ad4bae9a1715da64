"""Sets of classes that hold the true one often enough, with no labels set aside.

This is full conformal prediction, by Fong and Holmes's reweighting (arXiv 2106.06137).
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..posterior.posterior import Posterior, softmax
from ..table.frames import as_frame
from ..table.subsets import some_rows
from ..warn import warn
from .held_out import HeldOut
from .predict import chunks

# Each class of each row is set against every label under every draw, so these bound the cost.
_N_DRAWS = 1000
_N_DRAWS_WITH_MANY_CLASSES = 400
_MOST_LABELS_RANKED = 1000
_ROUNDING = 1e-9  # so that a rank just at the level is not put past it


def predict_set(
    posterior: Posterior, X: Any, prob: float, held_out: HeldOut | None, by_class: bool
) -> pd.DataFrame:
    """Try each class for a row, and keep it unless the row would then be among the worst fitted.

    Labeled rows that come in groups fit better than a new row would. They are ranked by their
    `held_out` predictions instead, and each group counts as one row. `by_class` ranks a row only
    among those of the class that is tried, which covers each class on its own.
    """
    few = posterior.thin(_N_DRAWS_WITH_MANY_CLASSES if posterior.has_many_classes else _N_DRAWS)
    classes = posterior.spec.classes
    chosen = some_rows(np.flatnonzero(few.rows.classes >= 0), _MOST_LABELS_RANKED)
    truth = few.rows.classes[chosen]
    units = chosen if held_out is None or held_out.groups is None else held_out.groups[chosen]
    within_class = by_class or posterior.spec.gathering.by_class
    weights = _rank_weights(truth, units, len(classes), within_class)
    what = "labels" if held_out is None else "labeled groups"
    _warn_if_too_few(weights.sum(axis=1), prob, f"{what} of a class" if within_class else what)
    if held_out is None:
        p_of_labels = few.reduce(_probability_of, few.rows.as_read()[chosen], along=truth)
    else:
        p_of_labels = held_out.probabilities()[chosen, truth]

    def sets(odds: np.ndarray) -> np.ndarray:
        p = softmax(odds)  # a class's probabilities are also the draws' weights given that label
        if held_out is None:
            is_worse = np.tensordot(p_of_labels.T, p, 1) <= (p**2).sum(axis=0)
        else:
            is_worse = p_of_labels[:, None, None] <= p.mean(axis=0)
        ranks = 1 + np.einsum("kn,nkr->kr", weights, is_worse)  # from the worst fitted
        n_ranked = 1 + weights.sum(axis=1)[:, None]
        fits = ranks > (1 - prob) * n_ranked + _ROUNDING
        likeliest = np.arange(len(classes))[:, None] == p.mean(axis=0).argmax(axis=0)
        return fits | likeliest

    found = np.concatenate([few.reduce(sets, raw).T for raw in chunks(few, X)])
    return pd.DataFrame(found, as_frame(X).index, classes)


def _probability_of(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return softmax(odds)[:, classes, np.arange(len(classes))]


def _rank_weights(
    truth: np.ndarray, units: np.ndarray, n_classes: int, by_class: bool
) -> np.ndarray:
    """What each labeled row counts for when a class is tried, as (class, row).

    Labels gathered by class are a random sample of their own class only.
    """
    ranked = (truth == np.arange(n_classes)[:, None]) | (not by_class)
    return np.array([rows * len(set(units[rows])) / max(rows.sum(), 1) for rows in ranked])


def _warn_if_too_few(counts: np.ndarray, prob: float, what: str) -> None:
    needed = math.ceil(prob / (1 - prob) - _ROUNDING)
    if round(counts.max()) < needed:
        warn(
            f"{counts.max():.0f} {what} are too few for prob={prob:g}, so every set holds every "
            f"class. It takes {needed}."
        )
