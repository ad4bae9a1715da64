"""How sure a guess is, as a rank among the training rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cells, as_number
from ..column import Column
from ..distinct import blurred_quantiles, enough_distinct
from .base import Encoder, Reading, typical_values

_N_STEPS = 20
_ROUNDING = 1e-6  # relative; a file or a mean may move a value by so much
_LARGEST_SHARE = 1.5  # among shares, a larger number is a percentage


@dataclass(frozen=True)
class OfGuess:
    """Stands in ``columns=`` for a column that a `Guess` names as its confidence."""


class Confidence(Encoder):
    """Its one output is a rank, which counts only through a guess.

    Its state has the `steps` of the rank, and whether the numbers are `shares`, from 0 to 1.
    """

    kind = "confidence"
    heading = "confidence of guesses"

    @classmethod
    def takes(cls, option: Any) -> bool:
        return isinstance(option, OfGuess)

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> Encoder | str:
        if not cls.takes(reading.option):
            raise ValueError(f"Name column {name!r} in its guess: hb.Guess(confidence={name!r}).")
        read = Cells.read(name, cells)
        strays = [np.isnan(_number(value)) for value in read.values]
        if strays and np.mean(np.array(strays)[read.codes[read.codes >= 0]]) > 0.5:
            raise ValueError(
                f"Column {name!r} is a guess's confidence, but has "
                f"{read.values[strays.index(True)]!r}. Give numbers that are higher where the "
                "guess is surer, for example with .map({'low': 1, 'medium': 2, 'high': 3})."
            )
        numbers = [as_number(value) for value in read.values]
        shares = all(0 <= x <= _LARGEST_SHARE for x in numbers if x is not None)
        x = cls(name, (), {"shares": shares}).numbers(cells)
        known = ~np.isnan(x)
        originals = reading.originals_of(cells)
        if not enough_distinct(originals[known]):
            return "nearly empty" if known.any() else "empty"
        if not np.ptp(x[known]):
            return "constant"
        values = typical_values(pd.Series(x), originals)
        state = {"shares": shares, "steps": learn_steps(x, originals), "values": values}
        return cls(name, (Column(name, np.nan, 0, 0.0, own=True),), state)

    def numbers(self, cells: pd.Series) -> np.ndarray:
        """The cells on the training rows' scale, and NaN where they hold no number."""
        read = Cells.read(self.name, cells)
        x = np.array([_number(value) for value in read.values], dtype=float)
        if self.state["shares"]:
            marked = np.array([str(value).endswith("%") for value in read.values], dtype=bool)
            x[marked | (x > _LARGEST_SHARE)] /= 100
        return np.r_[x, np.nan][read.codes]

    def encode(self, cells: pd.Series) -> np.ndarray:
        return rank(self.numbers(cells), self.state["steps"])[:, None]

    def comparisons(self) -> tuple[list[Any], np.ndarray]:
        """None, since the reference row has no guess to be sure of."""
        return [], np.full((1, 1), np.nan)


def learn_steps(x: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles of the known values, none of which is one row's."""
    known = ~np.isnan(x)
    shares = (np.arange(_N_STEPS) + 0.5) / _N_STEPS
    return blurred_quantiles(x[known], originals[known], shares.tolist())


def rank(x: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Where values lie among the steps, with a mean of 0 and an sd of up to 1. Ties share one."""
    slack = _ROUNDING * np.abs(x)
    n_below = (np.searchsorted(steps, x - slack) + np.searchsorted(steps, x + slack, "right")) / 2
    return np.where(np.isnan(x), np.nan, (n_below / len(steps) - 0.5) * np.sqrt(12))


def _number(cell: Any) -> float:
    """The finite number in a cell such as 0.85, "0,85" or "85%", or NaN."""
    x = as_number(cell.removesuffix("%").replace(",", ".") if isinstance(cell, str) else cell)
    return x if x is not None and np.isfinite(x) else np.nan
