"""The measures of fixed predictions, under many weightings of the rows and their classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...data.warn import warn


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
        classes: list[Any],
    ) -> Self:
        """For the rows that have a class. Warn of a threshold that none of them reaches."""
        p = p[truth >= 0]
        judged = np.unique(truth[truth >= 0]) if positive is None else np.array([positive])
        scorer = cls(p, positive, threshold, judged, len(p))
        if positive is None:
            lacking = np.eye(len(classes))[np.setdiff1d(judged, scorer.picked)]
            return replace(scorer, p=np.vstack([p, 0.51 * lacking + 0.49 * p.mean(axis=0)]))
        if not scorer.picked.any():
            warn(
                f"No row reaches threshold={threshold:g} for {classes[positive]!r}: the highest "
                f"probability is {p[:, positive].max():.2g}. So sensitivity is 0 and there is no "
                "precision. Pass a lower threshold."
            )
        edges = np.array([[0.999 * threshold], [threshold]])[np.setdiff1d([0, 1], scorer.picked)]
        is_positive = np.arange(len(classes)) == positive
        lacking = np.where(is_positive, edges, (1 - edges) / (len(classes) - 1))
        return replace(scorer, p=np.vstack([p, lacking]))

    @cached_property
    def picked(self) -> np.ndarray:
        """Each row's predicted class, or with a `positive` one, 1 for that and 0 for the rest."""
        if self.positive is None:
            return self.p.argmax(axis=1)
        return (self.p[:, self.positive] >= self.threshold).astype(int)

    def scores(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """By measure, for (weighting, row, class) weights that each sum to 1."""
        p, judged = self.p, self.judged
        if self.positive is not None:
            p, weights, judged = self._against_rest(p), self._against_rest(weights), np.array([1])
        picks = np.eye(p.shape[1])[self.picked]
        # As in scikit-learn, two classes' Brier score counts one of them.
        squares = ((p**2).sum(axis=1, keepdims=True) - 2 * p + 1) / (2 if p.shape[1] == 2 else 1)
        hits, actual = np.einsum("bnk,nk->bk", weights, picks), weights.sum(axis=1)
        picked = weights.sum(axis=2) @ picks
        # A class that is never picked has no precision.
        some = judged[picks[: self.n_real, judged].any(axis=0)]
        precision = (hits[:, some] / picked[:, some]).sum(axis=1) / (len(some) or np.nan)
        false_alarms = (picked - hits)[:, judged] / (1 - actual[:, judged])
        return {
            "log_loss": np.tensordot(weights, -np.log(np.maximum(p, 1e-15)), 2),
            "brier": np.tensordot(weights, squares, 2),
            "accuracy": hits.sum(axis=1).clip(0, 1),
            "sensitivity": (hits[:, judged] / actual[:, judged]).mean(axis=1).clip(0, 1),
            "specificity": (1 - false_alarms.mean(axis=1)).clip(0, 1),
            "precision": precision.clip(0, 1),
        }

    def _against_rest(self, values: np.ndarray) -> np.ndarray:
        chosen = np.arange(values.shape[-1]) == self.positive
        return values @ np.column_stack([~chosen, chosen])
