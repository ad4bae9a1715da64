"""A campaign's fits, and what it asks of them."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone
from sklearn.preprocessing import scale

from ..answers.suggest_labels import Pool, pick_informative, pick_spread, probabilities_for_picking
from ..backend.blas import serial_blas
from ..checks.examination import warn_about_notes
from ..checks.review import true_classes
from ..estimators.builders import build, read_table
from ..estimators.classifier import Classifier
from ..inference.policy import infer, infer_quickly
from ..posterior.posterior import Posterior
from ..posterior.probabilities import with_first
from ..table.subsets import some_rows
from ..warn import warn
from .ledger.events import How
from .margins import Margins
from .readings import may_be_slips

_SPREAD_SHARE = 0.3  # of a batch is spread over the table, in case the model is wrong
_RANDOM_SHARE = 0.1
_QUICK = {"draws": 150, "tune": 120, "chains": 2}  # enough to pick rows by
_DRAWS_FOR_PICKING = 300
_DRAWS_FOR_OPINION = 200
_MOST_AVOIDED = 5000  # earlier rows, whose near copies are not picked
_MOST_APPRAISED = 3000  # unlabeled rows


class Learner:
    """Labels come as an array with None for unlabeled rows, and a fit is kept while they last.

    `opinions` has the error that each fit expected, by its number of labels. `order` is that of
    ordered classes, and `has_picked` says that the campaign chose some of the rows to label.
    """

    def __init__(self, X: Any, template: Classifier) -> None:
        self.template = template
        self.table = read_table(X, template.recipe.model)
        self.opinions: dict[int, float] = {}
        self.order: list[Any] = []
        self.has_picked = False
        self._fits: dict[bool, tuple[np.ndarray, Classifier]] = {}  # by whether it is quick
        self._unreported: Warning | None = None  # about the last full fit's chains

    def fit(self, labels: np.ndarray, quick: bool = False) -> Classifier:
        """A quick fit only picks rows and advises, so it is short."""
        if quick not in self._fits or not np.array_equal(self._fits[quick][0], labels):
            fit = self._fitted(labels, quick)
            self.opinions.setdefault(int(pd.notna(labels).sum()), _expected_error(fit.posterior_))
            self._fits[quick] = labels, fit
        return self._fits[quick][1]

    def fit_to_hand_out(self, labels: np.ndarray) -> Classifier:
        """The full fit, with a warning if its chains fail. The job needs none: it has an audit."""
        fit = self.fit(labels)
        unreported, self._unreported = self._unreported, None
        if unreported is not None:
            warn(unreported)
        return fit

    def predict(
        self, labels: np.ndarray, rows: np.ndarray, quick: bool = False
    ) -> tuple[list[Any], np.ndarray]:
        """The fit's classes, and its (row, class) probabilities."""
        posterior = self.fit(labels, quick).posterior_
        return posterior.spec.classes.tolist(), posterior.mean(self._raw(posterior, rows))

    def likeliness(
        self, labels: np.ndarray, rows: np.ndarray, label: Any, quick: bool = False
    ) -> np.ndarray:
        """A score by which to search these rows for one of the fit's classes.

        It is half the model's and half `Margins`'. The model's is the mean log probability, since
        a few draws make the plain mean large on rows that are unlike any labeled one.
        """
        posterior = self.fit(labels, quick).posterior_.thin(_DRAWS_FOR_PICKING)
        k = posterior.spec.classes.tolist().index(label)

        def mean_log(odds: np.ndarray) -> np.ndarray:
            return np.asarray(special.log_softmax(with_first(odds), axis=1)[:, k].mean(axis=0))

        by_model = posterior.reduce(mean_log, self._raw(posterior, rows))
        by_margin = self._margins.of(rows, labels, labels == label)
        return np.asarray(scale(np.c_[by_model, by_margin]).sum(axis=1))

    def pick(
        self, labels: np.ndarray, free: np.ndarray, taken: np.ndarray, n: int, seed: int
    ) -> dict[int, How]:
        """So many of the `free` rows, with how each was chosen. `taken` were asked for before."""
        posterior = self.fit(labels, quick=True).posterior_ if can_learn(labels) else None
        seeds = [seed, len(taken)]
        n_spread, n_random = _split_batch(n, seeds) if posterior else (n, 0)
        n_telling = n - n_spread - n_random
        raw = self.table.raw
        with serial_blas():
            pool = Pool(self.table.schema, raw[free], raw[taken], n, seeds)
            pool.avoid(some_rows(raw[taken], _MOST_AVOIDED))
            if n_spread:
                pick_spread(pool, some_rows(raw[taken], _MOST_AVOIDED), n_spread)
            if posterior:
                candidates = self._raw(posterior, free[pool.rows])
                p = probabilities_for_picking(posterior.thin(_DRAWS_FOR_PICKING), candidates)
                pick_informative(pool, p, n_telling)
            for _ in range(n_random):
                pool.pick(-np.arange(len(pool.rows)))  # its rows are in random order
        hows = [How.SPREAD] * n_spread + [How.TELLING] * n_telling + [How.RANDOM] * n_random
        return dict(zip(free[pool.picks].tolist(), hows, strict=True))

    def likely_slips(self, labels: np.ndarray, now: np.ndarray) -> list[int]:
        """The rows whose label all the others speak against, and that still have it `now`."""
        if not can_learn(labels):
            return []
        posterior = self.fit(labels, quick=True).posterior_
        rows = posterior.rows.labeled()
        found = rows.positions[may_be_slips(true_classes(posterior), rows.classes)]
        return list(found[labels[found] == now[found]].tolist())

    @cached_property
    def _margins(self) -> Margins:
        return Margins(self.table)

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
            warn_about_notes(posterior)
            self._unreported = None if diagnosis.ok else diagnosis.as_warning()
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


def _split_batch(n: int, seeds: list[int]) -> tuple[int, int]:
    """How many rows are spread and how many random, rounded by chance."""
    rounding = np.random.default_rng(seeds).random()
    return int(rounding + n * _SPREAD_SHARE), min(int(rounding + n * _RANDOM_SHARE), n // 2)


def _expected_error(posterior: Posterior) -> float:
    raw = some_rows(posterior.rows.raw[posterior.rows.n_labeled :], _MOST_APPRAISED)
    if not len(raw):
        return 0.0
    return float(1 - posterior.thin(_DRAWS_FOR_OPINION).mean(raw).max(axis=1).mean())
