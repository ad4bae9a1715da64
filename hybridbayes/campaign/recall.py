"""How much of each class the model expects a finished table to miss.

A small class can be lost whole within an allowance of errors. This is the model's opinion, and no
guarantee, but reading more rows can only lower the number of its wrong labels.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

MOST_MISSED = 0.2  # of any class


@dataclass(frozen=True, eq=False)
class Expectation:
    """The (row, class) probabilities `p` of rows without a label, and the `known` rows' labels."""

    classes: list[Any]
    p: np.ndarray
    known: np.ndarray

    @property
    def error(self) -> float:
        """The share of the rows that the model would get wrong."""
        return float(self._passed_over.sum() / max(len(self.p), 1))

    def recall(self, by_model: np.ndarray) -> pd.Series:
        """Of each class, if the model labels these rows and people label the others."""
        missed = self._passed_over[by_model].sum(axis=0)
        share = np.divide(missed, self._sizes, out=np.zeros_like(missed), where=self._sizes > 0)
        if by_model.any():
            share[~self.p.any(axis=0)] = np.nan  # the model does not know these classes
        return pd.Series(1 - share, pd.Index(self.classes, name="class"), name="expected recall")

    def rows_to_read(self, by_model: np.ndarray, askable: np.ndarray) -> np.ndarray:
        """The rows to take from the model so that it misses little, the likeliest first."""
        kept = by_model.copy()
        chances = np.zeros(len(kept))
        # A class whose labels were all erased or overturned is not looked for.
        is_short = (self.recall(by_model).to_numpy() < 1 - MOST_MISSED) & (self._n_known > 0)
        for k in np.flatnonzero(is_short):
            passed_over = self._passed_over[:, k] * kept
            excess = passed_over.sum() - MOST_MISSED * self._sizes[k]
            candidates = np.flatnonzero((passed_over > 0) & askable)
            likeliest = candidates[np.argsort(-passed_over[candidates], kind="stable")]
            found_before = np.cumsum(passed_over[likeliest]) - passed_over[likeliest]
            taken = likeliest[found_before < excess]
            kept[taken] = False
            chances[taken] = passed_over[taken]
        rows = np.flatnonzero(by_model & ~kept)
        return rows[np.argsort(-chances[rows], kind="stable")]

    @cached_property
    def _passed_over(self) -> np.ndarray:
        """The chance that a row is of a class other than the one that the model gives it."""
        chances = self.p.astype(float)
        if len(chances):
            chances[np.arange(len(chances)), self.p.argmax(axis=1)] = 0
        return chances

    @cached_property
    def _n_known(self) -> np.ndarray:
        counts = Counter(self.known.tolist())
        return np.array([counts[name] for name in self.classes])

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.asarray(self._n_known + self.p.sum(axis=0))
