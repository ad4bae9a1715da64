"""Sets of classes that hold the true one often enough, with no labels set aside.

This is full conformal prediction, by Fong and Holmes's reweighting (arXiv 2106.06137).
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..data.frames import as_frame
from ..data.subsets import some_rows
from ..data.warn import warn
from ..posterior.posterior import Posterior, softmax
from .predict import chunks

_N_DRAWS, _MOST_LABELS = 1000, 1000


def predict_set(posterior: Posterior, X: Any, prob: float) -> pd.DataFrame:
    """Try each class for a row, and keep it unless the row would then be among the worst fitted."""
    few, classes = posterior.thin(_N_DRAWS), posterior.spec.classes
    rows = few.rows.take(some_rows(np.flatnonzero(few.rows.classes >= 0), _MOST_LABELS))
    n = len(rows.raw)
    if (n + 1) * (1 - prob) < 1 - 1e-9:
        warn(
            f"{n} labels are too few for prob={prob:g}, so every set holds every class. It takes "
            f"{math.ceil(prob / (1 - prob) - 1e-9)}."
        )
    theirs = few.probabilities(rows.raw)[:, rows.classes, np.arange(n)]

    def sets(odds: np.ndarray) -> np.ndarray:
        p = softmax(odds)  # a class's probabilities are also the draws' weights given that label
        worse = (np.tensordot(theirs.T, p, 1) <= (p**2).sum(axis=0)).sum(axis=0)
        likeliest = np.arange(len(classes))[:, None] == p.mean(axis=0).argmax(axis=0)
        return ((1 + worse) > (1 - prob) * (n + 1) + 1e-9) | likeliest

    found = np.concatenate([few.reduce(sets, raw).T for raw in chunks(few, X)])
    return pd.DataFrame(found, as_frame(X).index, classes)
