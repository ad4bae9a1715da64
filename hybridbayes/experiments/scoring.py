"""Scoring that skips unlabeled rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, log_loss, make_scorer
from sklearn.pipeline import Pipeline

from ..estimators.classifier import Classifier
from ..labels.classes import has_fractions, is_auto
from ..labels.known import labeled_rows


def core_of(estimator: Any) -> Any:
    """The classifier inside pipelines and searches: the one that has to read the labels."""
    if isinstance(estimator, Pipeline):
        return core_of(estimator[-1])
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return core_of(getattr(estimator, "best_estimator_", estimator.estimator))
    return estimator


def reads_minus_one(estimator: Any) -> bool:
    """Whether it is one of scikit-learn's semi-supervised estimators."""
    lineage = type(core_of(estimator)).__mro__
    return any(kind.__module__.startswith("sklearn.semi_supervised") for kind in lineage)


def unlabeled_rule(estimator: Any) -> Any:
    """The `unlabeled_value` by which an estimator reads labels."""
    core = core_of(estimator)
    if isinstance(core, Classifier):
        return core.unlabeled_value
    return -1 if reads_minus_one(core) else "auto"


class _WithMoreClasses(ClassifierMixin, BaseEstimator):
    """A fitted classifier that gives no probability to some classes which it never saw."""

    def __init__(self, fitted: Any, classes_: np.ndarray) -> None:
        self.fitted = fitted
        self.classes_ = classes_

    def predict(self, X: Any) -> np.ndarray:
        return self.fitted.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        seen_to_all = self.fitted.classes_[:, None] == self.classes_
        return self.fitted.predict_proba(X) @ seen_to_all


class _Numbered(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose classes are positions, since metrics refuse one such as 1.5."""

    def __init__(self, fitted: Any) -> None:
        self.fitted = fitted
        self.classes_ = np.arange(len(fitted.classes_))

    def predict(self, X: Any) -> np.ndarray:
        return np.searchsorted(self.fitted.classes_, self.fitted.predict(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.fitted.predict_proba(X)


@dataclass(frozen=True)
class _LabeledScorer:
    scoring: str | Callable[..., float]
    unlabeled_value: Any

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        rule = self.unlabeled_value
        rule = unlabeled_rule(estimator) if is_auto(rule) else rule
        X, labels, rows = labeled_rows(X, y, rule, estimator.classes_)
        classes = np.union1d(estimator.classes_, labels)
        if len(classes) > len(estimator.classes_):
            estimator = _WithMoreClasses(estimator, classes)
        if has_fractions(classes):
            estimator = _Numbered(estimator)
            labels = np.searchsorted(classes, labels)
        scorer = get_scorer(self.scoring)
        if self.scoring == "neg_log_loss":  # the few labels of a fold may lack a class
            scorer = make_scorer(
                log_loss,
                greater_is_better=False,
                response_method="predict_proba",
                labels=estimator.classes_,
            )
        if sample_weight is None:
            return float(scorer(estimator, X, labels))
        return float(scorer(estimator, X, labels, sample_weight=np.asarray(sample_weight)[rows]))

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this."""
        return True


def metric_name(scoring: Any) -> str:
    """What to call a scorer in a table of results."""
    if isinstance(scoring, _LabeledScorer):
        return metric_name(scoring.scoring)
    if isinstance(scoring, str):
        return scoring
    # scikit-learn has no public way to ask a scorer for its metric or its sign.
    metric = getattr(scoring, "_score_func", scoring)
    name = getattr(metric, "__name__", "score")
    return f"neg_{name}" if getattr(scoring, "_sign", 1) < 0 else name


def labeled_scorer(
    scoring: str | Callable[..., float] = "neg_log_loss", unlabeled_value: Any = "auto"
) -> Callable[..., float]:
    """Make a scikit-learn scorer that skips unlabeled rows.

    Parameters
    ----------
    scoring : str or callable, default "neg_log_loss"
        A scorer, or the name of one.
    unlabeled_value : scalar or None, default "auto"
        One more label that marks unlabeled rows. "auto" follows the estimator being scored.

    Returns
    -------
    callable
        For the ``scoring=`` of ``GridSearchCV``, ``cross_val_score`` and the like.
    """
    get_scorer(scoring)  # refuses an unknown name now, not in every fold
    return _LabeledScorer(scoring, unlabeled_value)
