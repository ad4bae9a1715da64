"""Where a column's values lie, told by several distinct rows so that none is given away.

Each function takes cells without gaps, and their rows' `Reading.originals`.
"""

import math

import numpy as np
import pandas as pd

from ..distinct import FEWEST_DISTINCT
from .limits import Interval
from .rounding import round_outwards

_SHORT_SCALE = 20  # whole numbers in a row, which tell no more than a category's levels do
_SMALL_TABLE = 30  # distinct rows; with fewer, no column can be spared


def blurred_quantiles(x: np.ndarray, originals: np.ndarray, shares: list[float]) -> np.ndarray:
    """For each share, the mean of the few distinct rows around that quantile."""
    ordered = np.sort(pd.Series(x).groupby(originals).mean().to_numpy())
    width = min(FEWEST_DISTINCT, len(ordered))
    starts = np.round(np.array(shares) * (len(ordered) - width)).astype(int)
    return np.array([ordered[start : start + width].mean() for start in starts])


def blurred_range(x: np.ndarray, originals: np.ndarray) -> Interval:
    """A range that holds every value. It ends on one only where several distinct rows have it."""
    least, most = float(x.min()), float(x.max())
    whole, n_values = bool((x % 1 == 0).all()), len(np.unique(x))
    if n_values == 2 or (whole and most - least < n_values <= _SHORT_SCALE):
        return least, most
    bottom, top = -_past_the_top(-x, originals), _past_the_top(x, originals)
    low, high = round_outwards(bottom, top)
    if whole:
        low, high = float(np.floor(low)), float(np.ceil(high))
    low = least if bottom == least else max(low, 0.0 if least >= 0 else -np.inf)
    high = most if top == most else min(high, 0.0 if most <= 0 else np.inf)
    return low, high


def _past_the_top(x: np.ndarray, originals: np.ndarray) -> float:
    """The highest row, plus the mean by which the next few exceed the last of them."""
    highest = pd.Series(x).groupby(originals).max().nlargest(FEWEST_DISTINCT).tolist()
    if len(highest) == FEWEST_DISTINCT and highest[0] == highest[-1]:
        return highest[0]
    past = highest[0] + sum(value - highest[-1] for value in highest[1:]) / (FEWEST_DISTINCT - 1)
    return math.nextafter(past, math.inf)


def rests_on_few(x: np.ndarray, originals: np.ndarray, n_distinct_rows: int) -> bool:
    """Whether so few rows make a column vary that its mean and sd would give their values away."""
    distinct, counts = np.unique(x, return_counts=True)
    if n_distinct_rows < _SMALL_TABLE or distinct.tolist() == [0, 1]:
        return False
    unusual = x != distinct[counts.argmax()]
    return len(np.unique(originals[unusual])) < FEWEST_DISTINCT
