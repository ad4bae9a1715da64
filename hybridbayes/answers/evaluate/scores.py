"""The measures of fixed predictions, under many weightings of the rows and their classes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...warn import warn

# A prediction that was never made is stood in for by a row that only just makes it.
_JUST_A_MAJORITY = 0.51
_JUST_UNDER = 0.999  # of the threshold
_LEAST_PROBABILITY = 1e-15  # so that a sure mistake has a finite log loss


class Cases(NamedTuple):
    """Each case's row of predictions, its true class and its weight, which sum to 1.

    `rows` and `weights` are (weighting, case). A row may be in several cases, with other classes.
    """

    rows: np.ndarray
    truth: np.ndarray
    weights: np.ndarray


def totals(weights: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray:
    """(weighting, case) weights, summed by these classes as (weighting, class)."""
    cells = classes + n_classes * np.arange(len(weights))[:, None]
    sums = np.bincount(cells.ravel(), weights.ravel(), len(weights) * n_classes)
    return sums.reshape(-1, n_classes)


@dataclass(frozen=True)
class Scorer:
    """(row, class) probabilities, judged on the `positive` class or else on every class."""

    p: np.ndarray
    positive: int | None
    threshold: float
    # The classes whose sensitivity, specificity and precision are averaged.
    judged: np.ndarray
    # The later rows stand for predictions that were never made, and yet could be.
    n_real: int

    @classmethod
    def of(
        cls,
        p: np.ndarray,
        truth: np.ndarray,
        positive: int | None,
        threshold: float,
        classes: list[Hashable],
    ) -> Self:
        """For the rows that have a class. Warn of a threshold that none of them reaches."""
        p = p[truth >= 0]
        judged = np.unique(truth[truth >= 0]) if positive is None else np.array([positive])
        scorer = cls(p, positive, threshold, judged, len(p))
        if positive is None:
            lacking = np.eye(len(classes))[np.setdiff1d(judged, scorer.picked)]
            stand_ins = _JUST_A_MAJORITY * lacking + (1 - _JUST_A_MAJORITY) * p.mean(axis=0)
            return replace(scorer, p=np.vstack([p, stand_ins]))
        if not scorer.picked.any():
            warn(
                f"No row reaches threshold={threshold:g} for {classes[positive]!r}: the highest "
                f"probability is {p[:, positive].max():.2g}. So sensitivity is 0 and there is no "
                "precision. Pass a lower threshold."
            )
        either_side = np.array([_JUST_UNDER * threshold, threshold])
        edges = either_side[np.setdiff1d([0, 1], scorer.picked), None]
        is_positive = np.arange(len(classes)) == positive
        stand_ins = np.where(is_positive, edges, (1 - edges) / (len(classes) - 1))
        return replace(scorer, p=np.vstack([p, stand_ins]))

    @cached_property
    def picked(self) -> np.ndarray:
        """Each row's predicted class, or with a `positive` one, 1 for that and 0 for the rest."""
        if self.positive is None:
            return self.p.argmax(axis=1)
        return (self.p[:, self.positive] >= self.threshold).astype(int)

    def scores(self, cases: Cases) -> dict[str, np.ndarray]:
        """By measure, for each weighting."""
        rows, truth, weights = cases
        p = self.p
        judged = self.judged
        if self.positive is not None:
            p = self._against_rest(p)
            judged = np.array([1])
            truth = (truth == self.positive).astype(int)
        n_classes = p.shape[1]
        picks = self.picked[rows]
        of_truth = p[rows, truth]
        # As in scikit-learn, two classes' Brier score counts one of them.
        squares = (np.vecdot(p, p)[rows] - 2 * of_truth + 1) / (2 if n_classes == 2 else 1)
        hits = totals(weights * (picks == truth), truth, n_classes)
        actual = totals(weights, truth, n_classes)
        picked = totals(weights, picks, n_classes)
        # A class that is never picked has no precision.
        some = judged[np.isin(judged, self.picked[: self.n_real])]
        precision = np.full(len(weights), np.nan)
        if len(some):
            precision = (hits[:, some] / picked[:, some]).mean(axis=1)
        false_alarms = (picked - hits)[:, judged] / (1 - actual[:, judged])
        return {
            "log_loss": np.vecdot(weights, -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))),
            "brier": np.vecdot(weights, squares),
            "accuracy": hits.sum(axis=1).clip(0, 1),
            "sensitivity": (hits[:, judged] / actual[:, judged]).mean(axis=1).clip(0, 1),
            "specificity": (1 - false_alarms.mean(axis=1)).clip(0, 1),
            "precision": precision.clip(0, 1),
        }

    def _against_rest(self, values: np.ndarray) -> np.ndarray:
        chosen = np.arange(values.shape[-1]) == self.positive
        return values @ np.column_stack([~chosen, chosen])
