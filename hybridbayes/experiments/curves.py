"""Learning and validation curves for partly labeled tables."""

from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import FitFailedWarning

from ..arguments import check_count, check_seed
from ..estimators.classifier import Classifier
from ..labels.classes import encode_labels
from ..labels.given import read_y
from ..warn import warn
from .running import run_all
from .scoring import core_of, labeled_scorer, metric_name, reads_minus_one, unlabeled_rule
from .splits import plan
from .trial import Labels, Scorers, fit_and_score, prepared


class _Contender(NamedTuple):
    """An estimator, and the cells that name it in a curve's table."""

    cells: dict[str, object]
    estimator: BaseEstimator


def learning_curve(
    estimators: Mapping[str, BaseEstimator],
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
    contenders = [_Contender({"model": name}, estimator) for name, estimator in estimators.items()]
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
    estimator: BaseEstimator,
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
    if not values:
        raise ValueError("param_range is empty.")
    contenders = []
    for i, value in enumerate(values):  # positions at first, since pandas would convert the values
        variant = clone(estimator).set_params(**{param_name: value})
        contenders.append(_Contender({"model": name, "param_value": i}, variant))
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
    contenders: list[_Contender],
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
    """Fit and score every contender on the same splits, with the same seeds."""
    labels = _read_labels(X, y, [contender.estimator for contender in contenders])
    rng = check_seed(random_state)
    scorers = _scorers(scoring)
    labeled_sizes = _sizes("n_labeled", n_labeled, least=len(labels.classes))
    unlabeled_sizes = _sizes("n_unlabeled", n_unlabeled, least=0)

    keys = []
    jobs = []
    for rows in plan(labels.codes, labeled_sizes, unlabeled_sizes, cv, groups, rng):
        seed = int(rng.integers(2**31))
        counts = {"n_labeled": len(rows.labeled), "n_unlabeled": len(rows.unlabeled)}
        for cells, estimator in contenders:
            keys.append({**cells, "split": rows.split, **counts})
            jobs.append((prepared(estimator, seed), X, labels, rows, scorers))
    results = run_all(fit_and_score, jobs, n_jobs, progressbar)
    lines = [key | line for key, of_fit in zip(keys, results, strict=True) for line in of_fit]
    table = pd.DataFrame(lines)
    failed = table["message"][table["score"].isna()]
    if len(failed):
        missing = f"{len(failed)} of {len(table)} scores are missing; see the message column."
        warn(FitFailedWarning(f"{missing} The first says: {failed.iloc[0]}"))
    return table


def _read_labels(X: Any, y: Any, estimators: list[BaseEstimator]) -> Labels:
    """Our estimators say how to read y. Failing that, scikit-learn's semi-supervised ones do."""
    ours = [each for each in estimators if isinstance(core_of(each), Classifier)]
    semi_supervised = [each for each in estimators if reads_minus_one(each)]
    reader = next(chain(ours, semi_supervised, estimators))
    given = read_y(y)
    classes, codes = encode_labels(given.plain_column(), unlabeled_rule(reader), given.declared)
    given.check_goes_with(X)
    return Labels(classes, codes, given.order)


def _sizes(name: str, given: Any, least: int) -> list[int | None]:
    sizes = list(given) if isinstance(given, Iterable) else [given]
    if not sizes:
        raise ValueError(f"{name} is empty.")
    return [None if size is None else check_count(name, size, least) for size in sizes]


def _scorers(scoring: Any) -> Scorers:
    if not isinstance(scoring, Mapping | list | tuple):
        scoring = [scoring] if scoring else ["neg_log_loss"]
    if not isinstance(scoring, Mapping):
        scoring = _by_name(scoring)
    return {name: labeled_scorer(each, None) for name, each in scoring.items()}


def _by_name(scorings: Iterable[Any]) -> dict[str, Any]:
    """Scorers of one name are numbered from the second on."""
    named: dict[str, Any] = {}
    for scoring in scorings:
        name = metric_name(scoring)
        candidates = chain([name], (f"{name}_{n}" for n in count(2)))
        unused = next(candidate for candidate in candidates if candidate not in named)
        named[unused] = scoring
    return named
