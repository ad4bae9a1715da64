"""One fit of a curve: any classifier, on the rows of one split, with its scores and complaints."""

import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ..backend.blas import serial_blas
from ..estimators.classifier import Classifier
from ..table.frames import take_rows
from .scoring import core_of, reads_minus_one
from .splits import Split

type Scorers = dict[str, Callable[..., float]]  # by the metric's name

# Catching warnings changes the whole process, so threads that share one must take turns.
_ONE_AT_A_TIME = threading.Lock()


class Labels(NamedTuple):
    """Each row's position in `classes`, or -1 without a label, and any order of the classes."""

    classes: np.ndarray
    codes: np.ndarray
    order: list[Any]


def prepared(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """A clone that is seeded and quiet, and takes None alone for an unlabeled row."""
    estimator = clone(estimator)
    changes: dict[str, object] = {}
    for path, value in estimator.get_params().items():
        name = path.split("__")[-1]  # of a parameter that may lie inside a pipeline
        if name == "random_state" and value is None:
            changes[path] = seed
        elif name == "progressbar":
            changes[path] = False
        elif name == "unlabeled_value":
            changes[path] = None
    return estimator.set_params(**changes)


def fit_and_score(
    estimator: BaseEstimator, X: Any, labels: Labels, rows: Split, scorers: Scorers
) -> list[dict[str, object]]:
    """A line of the curve's table for each metric. An error leaves NaN, and its message."""
    shown, y = _training_set(estimator, labels, rows)
    truth = labels.codes[rows.test]
    if not reads_minus_one(estimator):
        truth = labels.classes[truth]
    scores = dict.fromkeys(scorers, np.nan)
    errors: list[Exception] = []
    with (
        _ONE_AT_A_TIME,
        serial_blas(),
        threadpool_limits(1, user_api="openmp"),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        start = time.perf_counter()
        try:
            estimator.fit(take_rows(X, shown), y)
        except Exception as error:
            errors.append(error)
        fit_time = time.perf_counter() - start
        fitted = not errors
        if fitted:
            for metric, scorer in scorers.items():
                try:
                    scores[metric] = scorer(estimator, take_rows(X, rows.test), truth)
                except Exception as error:
                    errors.append(error)
    complaints = [*errors, *(warning.message for warning in caught)]
    converged = fitted and not any(issubclass(w.category, ConvergenceWarning) for w in caught)
    distinct = dict.fromkeys(f"{type(each).__name__}: {each}" for each in complaints)
    of_fit = {"converged": converged, "fit_time": fit_time, "message": " ".join(distinct)}
    return [{"metric": metric, "score": score, **of_fit} for metric, score in scores.items()]


def _training_set(
    estimator: BaseEstimator, labels: Labels, rows: Split
) -> tuple[np.ndarray, np.ndarray | pd.Categorical]:
    """The positions that an estimator may see, and their labels in the form that it reads."""
    shown = np.concatenate([rows.labeled, rows.unlabeled])
    codes = np.concatenate([labels.codes[rows.labeled], np.full(len(rows.unlabeled), -1)])
    if reads_minus_one(estimator):
        return shown, codes
    if not isinstance(core_of(estimator), Classifier):
        return rows.labeled, labels.classes[labels.codes[rows.labeled]]
    classes = labels.classes.tolist()
    y = np.array([*classes, None], dtype=object)[codes]  # -1 picks None
    if labels.order:
        in_order = [name for name in labels.order if name in classes]
        return shown, pd.Categorical(y, in_order, ordered=True)
    return shown, y
