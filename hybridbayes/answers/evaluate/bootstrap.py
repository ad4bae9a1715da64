"""Intervals for a classifier's measures, by the Bayesian bootstrap over rows or groups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...posterior.posterior import INTERVAL, interval_around
from .scores import Cases, Scorer, totals

MEASURES = ["log_loss", "brier", "accuracy", "roc_auc", "sensitivity", "specificity", "precision"]
_N_RESAMPLES, _NUMBERS = 2000, 2**21
_MOST_ARRAYS = 10  # about how many numbers scoring takes for a row, however many the classes


class _Side(NamedTuple):
    """The rows on one side of an AUC, the share of each one's pairs in order, and its weight."""

    rows: np.ndarray
    placements: np.ndarray
    worth: np.ndarray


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

    def measures(self, scorer: Scorer, placements: Callable[..., Any], prob: float) -> pd.DataFrame:
        """The table that `evaluate` gives."""
        scored = self.truth >= 0
        seen = Cases(np.arange(scorer.n_real)[None], self.truth[scored], self._worth[scored][None])
        mean_shares = None if self.shares is None else self.shares.mean(axis=0)[None]
        cases = _reweighted(seen, mean_shares)
        estimate, draws = scorer.scores(cases), self._resampled(scorer, seen)
        estimate["roc_auc"], draws["roc_auc"] = self._auc(placements, scorer.judged)
        swings = self._rng.normal(0, self.swing, len(draws["accuracy"]))
        draws["accuracy"] = (draws["accuracy"] + swings).clip(0, 1)
        baseline = _baseline(scorer, cases)
        lines = [
            [*interval_around(estimate[m][0], draws[m], prob), baseline[m][0]] for m in MEASURES
        ]
        return pd.DataFrame(lines, pd.Index(MEASURES, name="measure"), [*INTERVAL, "baseline"])

    @property
    def _worth(self) -> np.ndarray:
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights + 1e-12
        return weights / weights[self.truth >= 0].mean()

    def _resampled(self, scorer: Scorer, seen: Cases) -> dict[str, np.ndarray]:
        """One more row, of any class, joins each resample: 60 right of 60 is no proof of no errors.

        Every prediction is as likely for it, since the precision of a rare one is the least known.
        """
        parts, n_classes, rng = [], scorer.p.shape[1], self._rng
        chances = np.cumsum(1 / np.bincount(scorer.picked)[scorer.picked])
        truth = np.r_[seen.truth, :n_classes]
        for size in _batch_sizes(len(scorer.p) * min(n_classes, _MOST_ARRAYS)):
            masses, one = self._row_masses(np.flatnonzero(self.truth >= 0), size)
            rows, weights = [seen.rows.repeat(size, axis=0)], [seen.weights * masses]
            for _ in range(n_classes):
                rows.append(np.searchsorted(chances, chances[-1] * rng.random(size)))
                weights.append(one * self._masses(1 / n_classes, size))
            cases = Cases(np.column_stack(rows), truth, np.column_stack(weights))
            shares = None if self.shares is None else rng.choice(self.shares, size)
            parts.append(scorer.scores(_reweighted(cases, shares)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _auc(
        self, placements: Callable[..., Any], judged: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean over these classes of each one's against the rest, and that of each resample.

        A row that is misplaced for its own class is so for another too. So all classes share each
        resample, and the half row more that may fall anywhere among the other side's.
        """
        sides = [side for k in judged for side in self._sides(placements, k)]
        area = np.mean([np.average(side.placements, weights=side.worth) for side in sides])
        scored, draws = np.flatnonzero(self.truth >= 0), []
        worth, placed = np.zeros((2, len(self.truth), len(sides)))
        for j, side in enumerate(sides):
            worth[side.rows, j], placed[side.rows, j] = side.worth, side.worth * side.placements
        worth, placed = worth[scored], placed[scored]
        for size in _batch_sizes(len(self.truth)):
            (masses, one), means = self._row_masses(scored, size), []
            for total, weight in zip((masses @ placed).T, (masses @ worth).T, strict=True):
                extra = one * self._masses(0.5 / len(judged), size)
                means.append((total + extra * self._rng.random(size)) / (weight + extra))
            # Each of a class's two sides adds its own error to the area.
            draws.append(2 * np.mean(means, axis=0) - area)
        return np.array([area]), np.concatenate(draws).clip(0, 1)

    def _sides(self, placements: Callable[..., Any], k: int) -> list[_Side]:
        """Class k's rows, and the others."""
        truth = self.truth
        inside, outside = np.flatnonzero(truth == k), np.flatnonzero((truth != k) & (truth >= 0))
        counts = np.bincount(truth[truth >= 0], self._worth[truth >= 0])
        worth = np.ones(len(counts)) if self.shares is None else self.shares.mean(axis=0) / counts
        worth = worth[truth] * self._worth
        for side in inside, outside:
            worth[side] /= worth[side].mean()
        ours, theirs = placements(k, inside, outside, worth)
        return [_Side(inside, ours, worth[inside]), _Side(outside, theirs, worth[outside])]

    def _row_masses(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, float]:
        """(resample, row) weights, which a group's rows share, and the rows in a typical group."""
        units = rows if self.groups is None else self.groups[rows]
        units = np.unique(units, return_inverse=True)[1]
        return self._masses(1, (size, units.max() + 1))[:, units], len(rows) / (units.max() + 1)

    def _masses(self, rows: float, shape: Any) -> np.ndarray:
        """The weights for so many rows, before they are scaled to sum to 1."""
        return np.maximum(self._rng.gamma(rows / self.dependence, size=shape), 1e-100)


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
    step = max(_NUMBERS // numbers_each, 1)
    return [min(step, _N_RESAMPLES - start) for start in range(0, _N_RESAMPLES, step)]
