"""A campaign's fits, and what it asks of them."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..answers.suggest_labels import Pool, pick_informative, pick_spread, probabilities_for_picking
from ..backend.blas import serial_blas
from ..checks.examination import warn_about_fit
from ..checks.review import true_classes
from ..estimators.builders import build, read_table
from ..estimators.classifier import Classifier
from ..inference.policy import infer, infer_quickly
from ..posterior.posterior import Posterior
from ..table.subsets import some_rows
from . import bound
from .ledger.events import How
from .readings import may_be_slips

_SPREAD_SHARE = 0.3  # of a batch is spread over the table, in case the model is wrong
_RANDOM_SHARE = 0.1
_QUICK = {"draws": 150, "tune": 120, "chains": 2}  # enough to pick rows by
_MOST_AVOIDED = 5000  # earlier rows, whose near copies are not picked
_MOST_APPRAISED = 3000  # unlabeled rows
_FOUND = 3  # labels, which every class should have
_SEARCH = 8  # labels for each class, after which a rare one holds nothing up
_FEWEST_LABELS = 20  # before the model's opinion of itself is worth anything


class Learner:
    """Labels come as an array with None for unlabeled rows, and a fit is kept while they last.

    `opinions` has the error that each fit expected, by its number of labels. `order` is that of
    ordered classes, and `has_picked` says that the campaign chose some of the rows to label.
    """

    def __init__(self, X: Any, template: Classifier) -> None:
        self.template, self.table = template, read_table(X, template.recipe.model)
        self.opinions: dict[int, float] = {}
        self.order: list[Any] = []
        self.has_picked = False
        self._fits: dict[bool, tuple[np.ndarray, Classifier]] = {}  # by whether it is quick

    def fit(self, labels: np.ndarray, quick: bool = False) -> Classifier:
        """A quick fit only picks rows and advises, so it is short and nobody is warned of it."""
        if quick not in self._fits or not np.array_equal(self._fits[quick][0], labels):
            fit = self._fitted(labels, quick)
            self.opinions.setdefault(int(pd.notna(labels).sum()), _expected_error(fit.posterior_))
            self._fits[quick] = labels, fit
        return self._fits[quick][1]

    def predict(self, labels: np.ndarray, rows: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """The full fit's classes, and its (row, class) probabilities."""
        posterior = self.fit(labels).posterior_
        return posterior.spec.classes.tolist(), posterior.mean(self._raw(posterior, rows))

    def pick(
        self, labels: np.ndarray, free: np.ndarray, taken: np.ndarray, n: int, seed: int
    ) -> dict[int, How]:
        """So many of the `free` rows, with how each was chosen. `taken` were asked for before."""
        posterior = self.fit(labels, quick=True).posterior_ if can_learn(labels) else None
        seeds = [seed, len(taken)]
        n_spread, n_random = _split_batch(n, seeds) if posterior else (n, 0)
        n_telling, raw = n - n_spread - n_random, self.table.raw
        with serial_blas():
            pool = Pool(self.table.schema, raw[free], raw[taken], n, seeds)
            pool.avoid(some_rows(raw[taken], _MOST_AVOIDED))
            if n_spread:
                pick_spread(pool, some_rows(raw[taken], _MOST_AVOIDED), n_spread)
            if posterior:
                candidates = self._raw(posterior, free[pool.rows])
                pick_informative(
                    pool, probabilities_for_picking(posterior.thin(300), candidates), n_telling
                )
            for _ in range(n_random):
                pool.pick(-np.arange(len(pool.rows)))  # its rows are in random order
        hows = [How.SPREAD] * n_spread + [How.TELLING] * n_telling + [How.RANDOM] * n_random
        return dict(zip(free[pool.picks].tolist(), hows, strict=True))

    def appraise(
        self, labels: np.ndarray, n_pool: int, allowed: int, risk: float
    ) -> tuple[float, float, bool]:
        """The error on the pool, the labels that finishing takes, and whether more would pay."""
        posterior = self.fit(labels, quick=True).posterior_
        rows, n_labels = posterior.rows, int(pd.notna(labels).sum())
        if rows.n_labeled == len(rows.raw):
            return 0.0, float(n_pool), False
        some = some_rows(rows.raw[rows.n_labeled :], _MOST_APPRAISED)
        p = probabilities_for_picking(posterior.thin(200), some)
        now = np.sort(1 - p.mean(axis=0).max(axis=0))
        # Each draw is a model that has nothing left to learn. Twice the labels go half of the way.
        later = (now + np.sort(1 - p.max(axis=1), axis=1).mean(axis=0)) / 2
        spread = np.arange(n_pool) * len(now) // n_pool
        effort, then = (bound.plan(doubts[spread], allowed, risk)[1] for doubts in (now, later))
        pays = _too_few(labels, n_pool) or effort - then > n_labels
        return float(now.mean()), effort, pays

    def likely_slips(self, labels: np.ndarray, now: np.ndarray) -> list[int]:
        """The rows whose label all the others speak against, and that still have it `now`."""
        if not can_learn(labels):
            return []
        posterior = self.fit(labels, quick=True).posterior_
        rows = posterior.rows.labeled()
        found = rows.positions[may_be_slips(true_classes(posterior), rows.classes)]
        return list(found[labels[found] == now[found]].tolist())

    def _fitted(self, labels: np.ndarray, quick: bool) -> Classifier:
        seen = set(labels) - {None}
        ordered = bool(self.order) and seen <= set(self.order)
        classes = [name for name in self.order if name in seen] if ordered else sorted(seen)
        y = pd.Categorical(labels, pd.Index(classes, dtype=object), ordered=ordered)
        fit = clone(self.template).set_params(unlabeled_value=None)  # every label is a class
        model = build(self.table, y, fit.recipe.model, picked=self.has_picked)
        if quick:
            short = {name: min(value, getattr(fit, name)) for name, value in _QUICK.items()}
            fit.set_params(**short, progressbar=False)
            posterior, diagnosis = infer_quickly(model.joint, fit.recipe.sampler)
        else:
            posterior, diagnosis = infer(model.joint, fit.recipe.sampler)
            warn_about_fit(posterior, diagnosis)
        fit.adopt(model, posterior.idata, diagnosis)
        return fit.set_params(unlabeled_value=self.template.unlabeled_value)

    def _raw(self, posterior: Posterior, rows: np.ndarray) -> np.ndarray:
        return posterior.spec.schema.read(self.table.frame.iloc[rows], quiet=True)


def can_learn(labels: np.ndarray) -> bool:
    """Whether two classes have labels."""
    return len(count_labels(labels)) > 1


def count_labels(labels: np.ndarray) -> dict[Any, int]:
    """By class, in sorted order."""
    return dict(sorted(Counter(labels[pd.notna(labels)]).items()))


def _too_few(labels: np.ndarray, n_pool: int) -> bool:
    """Whether the model's opinion is worth nothing yet, since it may not know every class.

    A class with hardly a label suggests that others have none.
    """
    counts = list(count_labels(labels).values())
    still_finding = min(counts) < _FOUND and sum(counts) < _SEARCH * len(counts)
    return sum(counts) < min(_FEWEST_LABELS, n_pool) or still_finding


def _split_batch(n: int, seeds: list[int]) -> tuple[int, int]:
    """How many rows are spread and how many random, rounded by chance."""
    rounding = np.random.default_rng(seeds).random()
    return int(rounding + n * _SPREAD_SHARE), min(int(rounding + n * _RANDOM_SHARE), n // 2)


def _expected_error(posterior: Posterior) -> float:
    raw = some_rows(posterior.rows.raw[posterior.rows.n_labeled :], _MOST_APPRAISED)
    return float(1 - posterior.thin(200).mean(raw).max(axis=1).mean()) if len(raw) else 0.0
