"""Where a numeric column's honest values end, and wild cells begin."""

import numpy as np

from .rounding import is_constant

type Interval = tuple[float, float]

EVERYTHING: Interval = (-np.inf, np.inf)

# A cell is wild beyond this many times the range of the rest, or more if they have a long tail.
_REACH = 6.0
_NINES = [10**n - less for n in range(3, 13) for less in (1, 2, 3, 0.1, 0.01)]
_REPEATED = [int(digit * n) for digit in "78" for n in range(3, 10)]
_POSITIVE = np.array([99, 99.9, 99.99, *_NINES, *_REPEATED])
_CODES = np.unique([_POSITIVE, -_POSITIVE, np.float32(_POSITIVE), -np.float32(_POSITIVE)])


def is_code(x: np.ndarray) -> np.ndarray:
    """Which values are spelled like a code for "unknown": 99, −999, 9998, 8888 and so on."""
    return _CODES[np.searchsorted(_CODES[:-1], x)] == x


def outside(x: np.ndarray, interval: Interval) -> np.ndarray:
    """Which values lie outside. Missing ones do not."""
    return (x < interval[0]) | (x > interval[1])


def find_wild(x: np.ndarray, limits: Interval, code_limits: Interval) -> np.ndarray:
    """Which values lie beyond the limits, or are codes beyond the limits for codes."""
    wild = outside(x, code_limits)
    wild[wild] = is_code(x[wild])
    return wild | outside(x, limits)


def learn_limits(distinct: np.ndarray, counts: np.ndarray) -> tuple[Interval, Interval]:
    """The limits for any value and for codes, from sorted distinct values that are not constant."""
    plain, code_limits = ~is_code(distinct), EVERYTHING
    if plain.any() and not is_constant(distinct[plain], counts[plain].sum()):
        low, high = _body(distinct[plain], counts[plain])[0]
        span = high - low
        code_limits = (0.0 if low >= 0 else min(low - span, 2 * low), max(high + span, 2 * high))
    kept = plain | ~outside(distinct, code_limits)
    return _body(distinct[kept], counts[kept])[1], code_limits


def _body(values: np.ndarray, counts: np.ndarray) -> tuple[Interval, Interval]:
    """The range of the honest values, and its limits.

    It grows from the middle half of the cells, for as long as anything lies within its reach.
    """
    total = np.cumsum(counts)
    start, last = np.searchsorted(total, [total[-1] / 4, total[-1] * 3 / 4])
    stop = last + 1
    while stop - start < len(values) and is_constant(values[start:stop], total[-1]):
        below = float(values[start]) - float(values[start - 1]) if start else np.inf
        above = float(values[stop]) - float(values[stop - 1]) if stop < len(values) else np.inf
        downwards = stop == len(values) or below < above
        start, stop = (start - 1, stop) if downwards else (start, stop + 1)
    while True:
        low, high = float(values[start]), float(values[stop - 1])
        reach = _reach(values[start:stop], counts[start:stop])
        limits = (low - reach, high + reach)
        grown = np.searchsorted(values, limits[0]), np.searchsorted(values, limits[1], "right")
        if grown != (start, stop):
            start, stop = grown
        elif _is_cluster(values[stop:], counts[stop:], high, total[-1]):
            stop += 1
        elif _is_cluster(values[:start][::-1], counts[:start][::-1], low, total[-1]):
            start -= 1
        else:
            return (low, high), limits


def _reach(values: np.ndarray, counts: np.ndarray) -> float:
    """How far past these values the next may lie: farther if they are few or long-tailed."""
    span, quarter = float(values[-1]) - float(values[0]), len(values) // 4
    inner = float(values[-1 - quarter]) - float(values[quarter])
    tail = max(1.0, span / inner / 5)  # about 1 for normal values
    n_telling = max(int(counts.sum() - counts.max()), 1)
    return _REACH * span * tail * (1 + 20 / n_telling)


def _is_cluster(beyond: np.ndarray, counts: np.ndarray, edge: float, n_cells: int) -> bool:
    """Whether the values past an edge, nearest first, open with a group of honest ones."""
    if not len(beyond):
        return False
    with np.errstate(over="ignore"):
        near = np.abs(beyond - beyond[0]) <= abs(beyond[0] - edge)
    return bool((near.sum() >= 3 or beyond[0] == 0) and counts[near].sum() >= max(5, n_cells / 100))
