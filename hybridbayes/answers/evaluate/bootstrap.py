"""Intervals for a classifier's measures, by the Bayesian bootstrap over rows or groups."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...posterior.posterior import INTERVAL, interval_around
from ..held_out import Placements
from .scores import Cases, Scorer, totals

MEASURES = ["log_loss", "brier", "accuracy", "roc_auc", "sensitivity", "specificity", "precision"]
_N_RESAMPLES = 2000
_NUMBERS_AT_ONCE = 2**21  # which take 16 MB
_MOST_NUMBERS_PER_ROW = 10  # about how many scoring takes, however many the classes
# Nothing weighs 0, or a class or a prediction could have no total to divide by.
_LEAST_WEIGHT = 1e-12
_LEAST_MASS = 1e-100


class _Side(NamedTuple):
    """The rows on one side of an AUC, the share of each one's pairs in order, and its weight."""

    rows: np.ndarray
    placements: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Sample:
    """Rows' classes, −1 where they are not to be scored, and the groups that they came in.

    `shares` are the population's as (draw, class), if the rows' own are not. Each row counts as
    1 / `dependence` of one, and stands for its `weights` in the population. `swing` is the sd of
    an error in the accuracy that all rows share.
    """

    truth: np.ndarray
    groups: np.ndarray | None = None
    shares: np.ndarray | None = None
    dependence: float = 1.0
    weights: np.ndarray | None = None
    swing: float = 0.0
    _rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def measures(self, scorer: Scorer, placements: Placements, prob: float) -> pd.DataFrame:
        """The table that `evaluate` gives."""
        scored = self.truth >= 0
        seen = Cases(
            rows=np.arange(scorer.n_real)[None],
            truth=self.truth[scored],
            weights=self._relative_weights[scored][None],
        )
        mean_shares = None if self.shares is None else self.shares.mean(axis=0)[None]
        cases = _reweighted(seen, mean_shares)
        estimate = scorer.scores(cases)
        draws = self._resampled(scorer, seen)
        estimate["roc_auc"], draws["roc_auc"] = self._auc(placements, scorer.judged)
        shared_errors = self._rng.normal(0, self.swing, _N_RESAMPLES)
        draws["accuracy"] = (draws["accuracy"] + shared_errors).clip(0, 1)
        baseline = _baseline(scorer, cases)
        lines = [
            [*interval_around(estimate[name][0], draws[name], prob), baseline[name][0]]
            for name in MEASURES
        ]
        return pd.DataFrame(lines, pd.Index(MEASURES, name="measure"), [*INTERVAL, "baseline"])

    @property
    def _relative_weights(self) -> np.ndarray:
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights + _LEAST_WEIGHT
        return weights / weights[self.truth >= 0].mean()

    def _resampled(self, scorer: Scorer, seen: Cases) -> dict[str, np.ndarray]:
        """One more row, of any class, joins each resample: 60 right of 60 is no proof of no errors.

        Every prediction is as likely for it, since the precision of a rare one is the least known.
        """
        n_classes = scorer.p.shape[1]
        cumulative = np.cumsum(1 / np.bincount(scorer.picked)[scorer.picked])
        truth = np.r_[seen.truth, np.arange(n_classes)]  # the extra row is a case of each class
        parts = []
        for size in _batch_sizes(len(scorer.p) * min(n_classes, _MOST_NUMBERS_PER_ROW)):
            masses, group_size = self._row_masses(np.flatnonzero(self.truth >= 0), size)
            rows = [seen.rows.repeat(size, axis=0)]
            weights = [seen.weights * masses]
            for _ in range(n_classes):
                rows.append(np.searchsorted(cumulative, cumulative[-1] * self._rng.random(size)))
                weights.append(group_size * self._masses(1 / n_classes, size))
            cases = Cases(np.column_stack(rows), truth, np.column_stack(weights))
            shares = None if self.shares is None else self._rng.choice(self.shares, size)
            parts.append(scorer.scores(_reweighted(cases, shares)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _auc(self, placements: Placements, judged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over these classes of each one's against the rest, and that of each resample.

        A row that is misplaced for its own class is so for another too. So all classes share each
        resample, and the half row more that may fall anywhere among the other side's.
        """
        sides = [side for k in judged for side in self._sides(placements, k)]
        area = np.mean([np.average(side.placements, weights=side.weights) for side in sides])
        weights, in_order = np.zeros((2, len(self.truth), len(sides)))
        for j, side in enumerate(sides):
            weights[side.rows, j] = side.weights
            in_order[side.rows, j] = side.weights * side.placements
        scored = np.flatnonzero(self.truth >= 0)
        weights, in_order = weights[scored], in_order[scored]
        draws = []
        for size in _batch_sizes(len(self.truth)):
            masses, group_size = self._row_masses(scored, size)
            means = []
            for total, weight in zip((masses @ in_order).T, (masses @ weights).T, strict=True):
                extra = group_size * self._masses(0.5 / len(judged), size)
                means.append((total + extra * self._rng.random(size)) / (weight + extra))
            # Each of a class's two sides adds its own error to the area.
            draws.append(2 * np.mean(means, axis=0) - area)
        return np.array([area]), np.concatenate(draws).clip(0, 1)

    def _sides(self, placements: Placements, k: int) -> list[_Side]:
        """Class k's rows, and the others."""
        scored = self.truth >= 0
        inside = np.flatnonzero(self.truth == k)
        outside = np.flatnonzero(scored & (self.truth != k))
        weights = self._relative_weights
        if self.shares is not None:
            counts = np.bincount(self.truth[scored], weights[scored])
            weights *= (self.shares.mean(axis=0) / counts)[self.truth]
        for side in inside, outside:
            weights[side] /= weights[side].mean()
        ours, theirs = placements(k, inside, outside, weights)
        return [_Side(inside, ours, weights[inside]), _Side(outside, theirs, weights[outside])]

    def _row_masses(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, float]:
        """(resample, row) weights, which a group's rows share, and the rows in a typical group."""
        units = rows if self.groups is None else self.groups[rows]
        distinct, codes = np.unique(units, return_inverse=True)
        masses = self._masses(1, (size, len(distinct)))
        return masses[:, codes], len(rows) / len(distinct)

    def _masses(self, n_rows: float, shape: int | tuple[int, int]) -> np.ndarray:
        """Random weights for so many rows, which are Dirichlet once they are scaled to sum to 1."""
        return np.maximum(self._rng.gamma(n_rows / self.dependence, size=shape), _LEAST_MASS)


def _baseline(scorer: Scorer, cases: Cases) -> dict[str, np.ndarray]:
    """The scores of giving every row the class shares."""
    shares = totals(cases.weights, cases.truth, scorer.p.shape[1])
    scores = replace(scorer, p=np.tile(shares, (len(scorer.p), 1))).scores(cases)
    # That may never pick the class. Any rule that ignores the columns has its share as precision.
    return scores | {"roc_auc": np.array([0.5]), "precision": shares[:, scorer.judged].mean(axis=1)}


def _reweighted(cases: Cases, shares: np.ndarray | None) -> Cases:
    """With weights that sum to 1, and to these (resample, class) shares if there are any."""
    weights = cases.weights
    if shares is None:
        return cases._replace(weights=weights / weights.sum(axis=1, keepdims=True))
    factors = shares / totals(weights, cases.truth, shares.shape[1])
    return cases._replace(weights=weights * factors[:, cases.truth])


def _batch_sizes(numbers_each: int) -> list[int]:
    step = max(_NUMBERS_AT_ONCE // numbers_each, 1)
    return [min(step, _N_RESAMPLES - start) for start in range(0, _N_RESAMPLES, step)]
