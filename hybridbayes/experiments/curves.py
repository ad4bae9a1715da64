"""Learning and validation curves for partly labeled tables."""

import threading
import time
import warnings
from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from threadpoolctl import threadpool_limits

from ..arguments import check_count, check_seed
from ..backend.blas import serial_blas
from ..estimators.classifier import Classifier
from ..labels.classes import encode_labels
from ..labels.given import read_y
from ..table.frames import take_rows
from ..warn import warn
from .running import run_all
from .scoring import core_of, labeled_scorer, metric_name, reads_minus_one, unlabeled_rule
from .splits import Split, plan

# Catching warnings changes the whole process, so threads that share one must take turns.
_ONE_AT_A_TIME = threading.Lock()


def learning_curve(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    n_labeled: int | Iterable[int] | None = None,
    n_unlabeled: int | Iterable[int] | None = None,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Score classifiers on the same splits as labels or unlabeled rows are added.

    Parameters
    ----------
    estimators : dict of str to classifier
        Ours, or any of scikit-learn's. Supervised ones see the labeled rows only.
    X, y
        The table and its labels, which may include unlabeled rows.
    n_labeled : int or list of int, optional
        How many of a training split's labels to show; by default, all. The other rows become
        unlabeled.
    n_unlabeled : int or list of int, optional
        How many unlabeled rows to show; by default, all.
    cv : int, splitter or list of splits, default 5
        An integer means stratified folds of the labeled rows.
    groups : array-like of shape (row,), optional
        Rows of one group, labeled or not, are never on both sides of a split.
    scoring : str, callable, list or dict, optional
        As in scikit-learn; by default "neg_log_loss". Only labeled rows are scored.
    n_jobs : int, optional
        For joblib. The results do not depend on it.
    random_state : int or NumPy generator, optional
        Seeds the splits, and every estimator that has no seed of its own.
    progressbar : bool, default True
        Whether to show progress.

    Returns
    -------
    DataFrame
        One row for each fit and metric: ``model``, ``split``, ``n_labeled``, ``n_unlabeled``,
        ``metric``, ``score``, ``converged``, ``fit_time``, and a ``message`` with the fit's
        warnings or error. A failed fit has a NaN score.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError("estimators must be a dict of names and classifiers.")
    contenders = [({"model": name}, estimator) for name, estimator in estimators.items()]
    return _curve(
        contenders,
        X,
        y,
        n_labeled,
        n_unlabeled,
        cv,
        groups,
        scoring,
        n_jobs,
        random_state,
        progressbar,
    )


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str = "coupling",
    param_range: Iterable[Any],
    n_labeled: int | Iterable[int] | None = None,
    n_unlabeled: int | Iterable[int] | None = None,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Score one classifier on the same splits for each value of a parameter.

    Parameters
    ----------
    estimator : classifier
        It is cloned for each fit.
    X, y
        The table and its labels, which may include unlabeled rows.
    param_name : str, default "coupling"
        The parameter to vary.
    param_range : list
        Its values.
    n_labeled, n_unlabeled, cv, groups, scoring, n_jobs, random_state, progressbar
        As in `learning_curve`.

    Returns
    -------
    DataFrame
        As from `learning_curve`, with ``param_value`` too.
    """
    name = type(core_of(estimator)).__name__
    values = list(param_range)
    contenders = [
        ({"model": name, "param_value": i}, clone(estimator).set_params(**{param_name: value}))
        for i, value in enumerate(values)
    ]
    if not contenders:
        raise ValueError("param_range is empty.")
    table = _curve(
        contenders,
        X,
        y,
        n_labeled,
        n_unlabeled,
        cv,
        groups,
        scoring,
        n_jobs,
        random_state,
        progressbar,
    )
    numeric = all(isinstance(value, int | float | np.number) for value in values)
    table["param_value"] = pd.Series(
        [values[i] for i in table["param_value"]], dtype=None if numeric else object
    )
    table.attrs["param_name"] = param_name
    return table


def _curve(
    contenders: list[tuple[dict[str, Any], Any]],
    X: Any,
    y: Any,
    n_labeled: Any,
    n_unlabeled: Any,
    cv: Any,
    groups: Any,
    scoring: Any,
    n_jobs: int | None,
    random_state: Any,
    progressbar: bool,
) -> pd.DataFrame:
    """Each contender is an estimator, after the cells that name it in the result."""
    # Our estimators say how to read y. Failing that, scikit-learn's semi-supervised ones do.
    ranked = sorted(
        (estimator for _, estimator in contenders),
        key=lambda e: (not isinstance(core_of(e), Classifier), not reads_minus_one(e)),
    )
    given = read_y(y)
    classes, codes = encode_labels(given.plain_column(), unlabeled_rule(ranked[0]), given.declared)
    given.check_goes_with(X)
    rng, scorers = check_seed(random_state), _scorers(scoring)
    sizes = _sizes(n_labeled, "n_labeled", len(classes)), _sizes(n_unlabeled, "n_unlabeled", 0)

    keys, jobs = [], []
    for rows in plan(codes, *sizes, cv, groups, rng):
        seed = int(rng.integers(2**31))
        for key, estimator in contenders:
            counts = {"n_labeled": len(rows.labeled), "n_unlabeled": len(rows.unlabeled)}
            keys.append({**key, "split": rows.split, **counts})
            jobs.append((_prepared(estimator, seed), X, classes, given.order, codes, rows, scorers))
    results = run_all(_fit_and_score, jobs, n_jobs, progressbar)
    lines = [key | line for key, some in zip(keys, results, strict=True) for line in some]
    table = pd.DataFrame(lines)
    failed = table["message"][table["score"].isna()]
    if len(failed):
        missing = f"{len(failed)} of {len(table)} scores are missing; see the message column."
        warn(FitFailedWarning(f"{missing} The first says: {failed.iloc[0]}"))
    return table


def _sizes(given: Any, name: str, least: int) -> list[int | None]:
    sizes = list(given) if isinstance(given, Iterable) else [given]
    if not sizes:
        raise ValueError(f"{name} is empty.")
    return [None if size is None else check_count(name, size, least) for size in sizes]


def _scorers(scoring: Any) -> dict[str, Any]:
    if not isinstance(scoring, Mapping):
        several = isinstance(scoring, list | tuple)
        items, scoring = scoring if several else [scoring or "neg_log_loss"], {}
        for item in items:
            name = metric_name(item)
            names = chain([name], (f"{name}_{n}" for n in count(2)))
            scoring[next(free for free in names if free not in scoring)] = item
    return {name: labeled_scorer(item, None) for name, item in scoring.items()}


def _prepared(estimator: Any, seed: int) -> Any:
    """A clone that is seeded and quiet, and takes None alone for an unlabeled row."""
    estimator = clone(estimator)
    settled = {"random_state": seed, "progressbar": False, "unlabeled_value": None}
    for name, value in estimator.get_params().items():
        if (own := name.split("__")[-1]) in settled and (own != "random_state" or value is None):
            estimator.set_params(**{name: settled[own]})
    return estimator


def _training_set(
    estimator: Any, classes: np.ndarray, codes: np.ndarray, rows: Split
) -> tuple[np.ndarray, np.ndarray]:
    """The positions that an estimator may see, and their labels in the form that it reads."""
    shown = np.concatenate([rows.labeled, rows.unlabeled])
    partial = np.concatenate([codes[rows.labeled], np.full(len(rows.unlabeled), -1)])
    if reads_minus_one(estimator):
        return shown, partial
    if isinstance(core_of(estimator), Classifier):
        return shown, np.array([*classes.tolist(), None], dtype=object)[partial]
    return rows.labeled, classes[codes[rows.labeled]]


def _fit_and_score(
    estimator: Any,
    X: Any,
    classes: np.ndarray,
    order: list[Any],
    codes: np.ndarray,
    rows: Split,
    scorers: dict[str, Any],
) -> list[dict[str, Any]]:
    shown, labels = _training_set(estimator, classes, codes, rows)
    if order and isinstance(core_of(estimator), Classifier):
        labels = pd.Categorical(
            labels, [name for name in order if name in classes.tolist()], ordered=True
        )
    truth = codes[rows.test] if reads_minus_one(estimator) else classes[codes[rows.test]]
    scores, errors, fitted = dict.fromkeys(scorers, np.nan), [], False
    with (
        _ONE_AT_A_TIME,
        serial_blas(),
        threadpool_limits(1, user_api="openmp"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        start = time.perf_counter()
        try:
            estimator.fit(take_rows(X, shown), labels)
            fitted = True
        except Exception as error:
            errors.append(error)
        fit_time = time.perf_counter() - start
        for metric in scorers if fitted else ():
            try:
                scores[metric] = scorers[metric](estimator, take_rows(X, rows.test), truth)
            except Exception as error:
                errors.append(error)
    converged = fitted and not any(issubclass(w.category, ConvergenceWarning) for w in caught)
    said = [f"{type(e).__name__}: {e}" for e in [*errors, *(w.message for w in caught)]]
    rest = {"converged": converged, "fit_time": fit_time, "message": " ".join(dict.fromkeys(said))}
    return [{"metric": metric, "score": score, **rest} for metric, score in scores.items()]
