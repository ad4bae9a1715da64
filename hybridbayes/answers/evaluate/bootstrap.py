"""Intervals for a classifier's measures, by the Bayesian bootstrap over rows or groups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...posterior.posterior import INTERVAL, interval_around
from .scores import Scorer

MEASURES = ["log_loss", "brier", "accuracy", "roc_auc", "sensitivity", "specificity", "precision"]
_N_RESAMPLES, _NUMBERS = 2000, 2**21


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
        # Weights are on (row, class), so that a resample can give a row a class that it lacks.
        seen = np.zeros(scorer.p.shape)
        seen[range(scorer.n_real), self.truth[self.truth >= 0]] = self._worth[self.truth >= 0]
        mean_shares = None if self.shares is None else self.shares.mean(axis=0)[None]
        weights = _reweighted(seen[None], mean_shares)
        estimate, draws = scorer.scores(weights), self._resampled(scorer, seen)
        estimate["roc_auc"], draws["roc_auc"] = self._auc(placements, scorer.judged)
        swings = self._rng.normal(0, self.swing, len(draws["accuracy"]))
        draws["accuracy"] = (draws["accuracy"] + swings).clip(0, 1)
        baseline = _baseline(scorer, weights)
        lines = [
            [*interval_around(estimate[m][0], draws[m], prob), baseline[m][0]] for m in MEASURES
        ]
        return pd.DataFrame(lines, pd.Index(MEASURES, name="measure"), [*INTERVAL, "baseline"])

    @property
    def _worth(self) -> np.ndarray:
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights + 1e-12
        return weights / weights[self.truth >= 0].mean()

    def _resampled(self, scorer: Scorer, seen: np.ndarray) -> dict[str, np.ndarray]:
        """One more row, of any class, joins each resample: 60 right of 60 is no proof of no errors.

        Every prediction is as likely for it, since the precision of a rare one is the least known.
        """
        parts, chances, rng = [], 1 / np.bincount(scorer.picked)[scorer.picked], self._rng
        for size in _batch_sizes(seen.size):
            weights = np.tile(seen, (size, 1, 1))
            masses, one = self._row_masses(np.flatnonzero(self.truth >= 0), size)
            weights[:, : scorer.n_real] *= masses[:, :, None]
            for k in range(seen.shape[1]):
                row = rng.choice(len(seen), size, p=chances / chances.sum())
                weights[np.arange(size), row, k] += one * self._masses(1 / seen.shape[1], size)
            shares = None if self.shares is None else rng.choice(self.shares, size)
            parts.append(scorer.scores(_reweighted(weights, shares)))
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
        for size in _batch_sizes(len(self.truth)):
            masses = np.zeros((size, len(self.truth)))
            masses[:, scored], one = self._row_masses(scored, size)
            means = []
            for side in sides:
                weights = side.worth * masses[:, side.rows]
                extra = one * self._masses(0.5 / len(judged), size)
                total = weights @ side.placements + extra * self._rng.random(size)
                means.append(total / (weights.sum(axis=1) + extra))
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


def _baseline(scorer: Scorer, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of giving every row the class shares."""
    shares = weights.sum(axis=1)
    scores = replace(scorer, p=np.tile(shares, (len(scorer.p), 1))).scores(weights)
    # That may never pick the class. Any rule that ignores the columns has its share as precision.
    return scores | {"roc_auc": np.array([0.5]), "precision": shares[:, scorer.judged].mean(axis=1)}


def _reweighted(weights: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """(resample, row, class) weights that sum to 1, and to these shares if there are any."""
    if shares is None:
        return weights / weights.sum(axis=(1, 2), keepdims=True)
    return weights * (shares / weights.sum(axis=1))[:, None]


def _batch_sizes(numbers_each: int) -> list[int]:
    step = max(_NUMBERS // numbers_each, 1)
    return [min(step, _N_RESAMPLES - start) for start in range(0, _N_RESAMPLES, step)]
