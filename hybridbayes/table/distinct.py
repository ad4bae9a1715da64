"""What a saved fit may keep: nothing that rests on fewer than five distinct rows.

That holds for a level, a word, a code, a mean, a quantile and the end of a range alike, so that a
file gives no person away. Code that learns such a thing asks here. `originals` always has a code
for each row, which its copies share, and `originals.find_originals` makes those.
"""

import math
from typing import overload

import numpy as np
import pandas as pd

from .quality.limits import Interval
from .quality.rounding import round_outwards

FEWEST_DISTINCT = 5
MANY_LEVELS = 20  # a column with more may name people, and one with fewer names kinds

_SMALL_SCALE = 12  # a column with more values than this is a measurement
_SHORT_SCALE = 20  # whole numbers in a row, which tell no more than a category's levels do
_SMALL_TABLE = 30  # distinct rows; with fewer, no column can be spared


# Whether something may be kept.


@overload
def enough_rows(n_distinct: float) -> bool: ...
@overload
def enough_rows(n_distinct: np.ndarray) -> np.ndarray: ...
def enough_rows(n_distinct: float | np.ndarray) -> bool | np.ndarray:
    """Whether so many distinct rows hide each other, for a number or for each of an array.

    A cluster's rows may count in part, so the number is rounded.
    """
    return n_distinct >= FEWEST_DISTINCT - 0.5


def enough_distinct(originals: np.ndarray) -> bool:
    """The same for some rows, among which there may be copies."""
    return bool(enough_rows(len(np.unique(originals))))


def is_measurement(n_values: int) -> bool:
    """Whether numbers with so many different values are fine enough to tell a person by."""
    return n_values > _SMALL_SCALE


def rare_levels(codes: np.ndarray, originals: np.ndarray, n_levels: int) -> np.ndarray:
    """Which of a column's levels are not to be kept, since it has many and few rows have them."""
    return ~enough_rows(count_distinct(codes, originals, n_levels)) & (n_levels > MANY_LEVELS)


def count_distinct(codes: np.ndarray, originals: np.ndarray, n_codes: int) -> np.ndarray:
    """How many distinct rows have each code in range(n_codes). Negative codes are skipped."""
    pairs = pd.unique((originals.astype(np.int64) * n_codes + codes)[codes >= 0])
    return np.bincount(pairs % max(n_codes, 1), minlength=n_codes)


def dominated(originals: np.ndarray, counts: np.ndarray | None) -> bool:
    """Whether one row, with its copies or by its weight, has too large a part in a mean."""
    totals = np.bincount(originals, counts)
    return bool(totals.max() * FEWEST_DISTINCT > totals.sum())


def rests_on_few(x: np.ndarray, originals: np.ndarray, n_distinct_rows: int) -> bool:
    """Whether so few rows make a column vary that its mean and sd would give their values away."""
    distinct, counts = np.unique(x, return_counts=True)
    if n_distinct_rows < _SMALL_TABLE or distinct.tolist() == [0, 1]:
        return False
    unusual = x != distinct[counts.argmax()]
    return not enough_distinct(originals[unusual])


# How to summarise rows so that the result may be kept. Values have no gaps.


def most_summaries(n_distinct: int, limit: int) -> int:
    """How many centres, knots or directions so many distinct rows allow: from 1 to the limit."""
    return min(max(n_distinct // FEWEST_DISTINCT, 1), limit)


def just_enough(ranked: np.ndarray) -> np.ndarray:
    """The first of some distinct rows, as many as a cluster needs to hide each."""
    return ranked[:FEWEST_DISTINCT]


def in_runs(ordered: np.ndarray, most: int) -> list[np.ndarray]:
    """Sorted values of distinct rows, in at most so many runs whose means may be kept."""
    return np.array_split(ordered, most_summaries(len(ordered), most))


def middle(values: np.ndarray) -> float:
    """Like the median, but the mean of enough values of distinct rows to be kept."""
    skipped = max(len(values) - FEWEST_DISTINCT, 0) // 2
    return float(np.sort(values)[skipped : len(values) - skipped].mean())


def blurred_quantiles(x: np.ndarray, originals: np.ndarray, shares: list[float]) -> np.ndarray:
    """For each share, the mean of the few distinct rows around that quantile."""
    ordered = np.sort(pd.Series(x).groupby(originals).mean().to_numpy())
    width = min(FEWEST_DISTINCT, len(ordered))
    starts = np.round(np.array(shares) * (len(ordered) - width)).astype(int)
    return np.array([ordered[start : start + width].mean() for start in starts])


def blurred_range(x: np.ndarray, originals: np.ndarray) -> Interval:
    """A range that holds every value. It ends on one only where several distinct rows have it."""
    least, most = float(x.min()), float(x.max())
    whole = bool((x % 1 == 0).all())
    n_values = len(np.unique(x))
    if n_values == 2 or (whole and most - least < n_values <= _SHORT_SCALE):
        return least, most
    bottom, top = -_past_the_top(-x, originals), _past_the_top(x, originals)
    low, high = round_outwards(bottom, top)
    if whole:
        low, high = float(np.floor(low)), float(np.ceil(high))
    if bottom == least:
        low = least
    elif least >= 0:  # blurring must not cross 0
        low = max(low, 0.0)
    if top == most:
        high = most
    elif most <= 0:
        high = min(high, 0.0)
    return low, high


def _past_the_top(x: np.ndarray, originals: np.ndarray) -> float:
    """The highest row, plus the mean by which the next few exceed the last of them."""
    highest = pd.Series(x).groupby(originals).max().nlargest(FEWEST_DISTINCT).tolist()
    if len(highest) == FEWEST_DISTINCT and highest[0] == highest[-1]:
        return highest[0]
    margin = sum(value - highest[-1] for value in highest[1:]) / (FEWEST_DISTINCT - 1)
    return math.nextafter(highest[0] + margin, math.inf)
