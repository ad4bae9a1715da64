"""Numbers that stand for "unknown"."""

import numpy as np

from ..distinct import blurred_range, enough_distinct
from .limits import EVERYTHING, Interval, inlier_range, outside
from .rounding import is_constant


def _in_both_widths(codes: list[float]) -> np.ndarray:
    """The codes as float64 and float32 hold them. Long ones would be round numbers in float32."""
    short = [code for code in codes if abs(code) < 10**6]
    return np.union1d(codes, np.array(short, dtype=np.float32))


_NINES = [10**n - less for n in range(3, 13) for less in (1, 0.1)]
_INTEGER_ENDS = [2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, -(2**15), -(2**31)]
_NEARLY_NINES = [10**n - less for n in range(3, 13) for less in (2, 3, 0.01)]
_REPEATED = [int(digit * n) for digit in "78" for n in range(3, 10)]
_SURVEYS = [99.99, *_NEARLY_NINES, *_REPEATED]

# Far from the rest of its column, one of these is no measurement.
PLAIN = _in_both_widths([*_NINES, *(-x for x in _NINES), -99, -99.9, *_INTEGER_ENDS])
# One of these may as well be a frost or a price, unless the training rows pile up on it.
DOUBTFUL = _in_both_widths([*_SURVEYS, *(-x for x in _SURVEYS), 99, 99.9, -1, -7, -8, -9])


def looks_like_code(x: np.ndarray) -> np.ndarray:
    """Which values are spelled like a code, plainly or not."""
    return np.isin(x, PLAIN) | np.isin(x, DOUBTFUL)


def find_codes(x: np.ndarray, code_limits: Interval, own_codes: list[float]) -> np.ndarray:
    """Which values lie beyond the limits for codes, and are plain codes or the column's own."""
    found = outside(x, code_limits)
    beyond = x[found]
    is_own = np.isin(beyond, _in_both_widths(own_codes))
    found[found] = np.isin(beyond, PLAIN) | is_own
    return found


def learn_code_limits(x: np.ndarray, originals: np.ndarray, real: np.ndarray) -> Interval:
    """The range within which a value is a measurement, however it is spelled."""
    plain = ~looks_like_code(x)
    distinct, counts = np.unique(x[plain], return_counts=True)
    if not len(distinct) or is_constant(distinct, int(counts.sum())):
        return EVERYTHING
    wild = outside(x, inlier_range(distinct, counts, real))
    honest = plain & ~wild
    low, high = blurred_range(x[honest], originals[honest])
    span = high - low
    ceiling = max(high + span, 2 * high)
    if low < 0:
        return min(low - span, 2 * low), ceiling
    floor = 0.0 if low >= max(10, span / 2) else -1.0  # near 0, a −1 may be meant
    return floor, ceiling


def learn_own_codes(x: np.ndarray, originals: np.ndarray, code_limits: Interval) -> list[float]:
    """The doubtful codes that several distinct rows have, where no measurement is near."""
    suspects = np.unique(x[np.isin(x, DOUBTFUL) & outside(x, code_limits)]).tolist()
    return [code for code in suspects if enough_distinct(originals[x == code])]
