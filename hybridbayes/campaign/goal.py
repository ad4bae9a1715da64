"""What a campaign is to guarantee."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_ROUNDING = 1e-9  # so that 5% of 2,000 is 100 and not 99


@dataclass(frozen=True)
class Goal:
    """With probability `prob`, the model is wrong on at most `error` of the rows.

    With a class to `find`, it is instead that the model passes over at most 1 − `recall` of that
    class. Either way an audit bounds a number of mistakes, and the goal says which those are.
    """

    error: float = 0.05
    prob: float = 0.95
    find: Any = None
    recall: float = 0.9

    @property
    def is_search(self) -> bool:
        """Whether it is about one class's recall."""
        return self.find is not None

    def allowance(self, n_rows: int, n_found: int) -> int:
        """How many mistakes may remain among so many rows, of which `n_found` are finds."""
        if self.is_search:
            return int(n_found * (1 - self.recall) / self.recall + _ROUNDING)
        return int(self.error * n_rows + _ROUNDING)

    def doubts(self, classes: list[Any], p: np.ndarray) -> np.ndarray:
        """The chance of a mistake on each row, by the model's (row, class) probabilities."""
        if self.is_search:
            return np.asarray(p[:, [name == self.find for name in classes]].sum(axis=1))
        return np.asarray(1 - p.max(axis=1))

    def mistakes(self, answers: np.ndarray, guesses: np.ndarray) -> np.ndarray:
        """Which audited rows count against the model. One with no settled answer always does."""
        if self.is_search:
            return np.asarray((answers == self.find) | pd.isna(answers))
        return np.asarray(answers != guesses)

    def describe(self) -> str:
        """For a message."""
        if self.is_search:
            return f"a recall of {self.recall:g} for {self.find!r} at prob={self.prob:g}"
        return f"an error of {self.error:g} at prob={self.prob:g}"
