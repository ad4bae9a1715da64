"""Loops over the draws of a long table's rows, in single precision.

They take (row, class, draw) arrays, and make no temporary ones.
"""

import math

import numba
import numpy as np

from ..compiling import DONE, OPERAND, doubles, fast, integers, matrix, singles, summed
from .kernel import run

# exp(x) is 2ⁿ exp(r), where n is x / log 2 rounded, so that this series is exact to 1e-7.
_SERIES = tuple(np.float32(1 / math.factorial(n)) for n in reversed(range(8)))
_LOG_2, _LOG_2_REST = np.float32(0.693359375), np.float32(-2.12194440e-4)
_PER_LOG_2 = np.float32(1 / math.log(2))
_LEAST, _HALF, _ONE = np.float32(-80), np.float32(0.5), np.float32(1)


@numba.extending.register_jitable(fastmath={"contract"}, error_model="numpy")
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x ≤ 0. Unlike the C library's, it can be vectorised."""
    x = _LEAST if x < _LEAST else x
    n = np.floor(x * _PER_LOG_2 + _HALF)
    rest, total = x - n * _LOG_2 - n * _LOG_2_REST, np.float32(0)
    for coefficient in _SERIES:
        total = total * rest + coefficient
    return total * np.int32((np.int32(n) + 127) << 23).view(np.float32)


@fast
def _softmax_row(odds: np.ndarray, shares: np.ndarray, top: np.ndarray, total: np.ndarray) -> None:
    n_odds, n_draws = odds.shape
    if n_odds == 1:  # one exponential serves both classes
        for i in range(n_draws):
            ratio = _exp(-abs(odds[0, i]))
            large = _ONE / (_ONE + ratio)
            shares[0, i] = ratio * large if odds[0, i] > 0 else large
            shares[1, i] = large if odds[0, i] > 0 else ratio * large
        return
    top[:] = 0
    for k in range(n_odds):
        for i in range(n_draws):
            top[i] = odds[k, i] if odds[k, i] > top[i] else top[i]
    for i in range(n_draws):
        shares[0, i] = total[i] = _exp(-top[i])
    for k in range(n_odds):
        for i in range(n_draws):
            shares[k + 1, i] = _exp(odds[k, i] - top[i])
            total[i] += shares[k + 1, i]
    for k in range(n_odds + 1):
        for i in range(n_draws):
            shares[k, i] /= total[i]


@fast
def _quantile(values: np.ndarray, level: float) -> np.floating:
    """`np.quantile` of positive floats, which are in the order of their bits.

    Bisecting those needs only counts, which vectorise, and is many times as fast as a partition.
    """
    bits, place = values.view(np.int32), level * (len(values) - 1)
    wanted, low, high = int(place) + 1, bits[0], bits[0]
    for i in range(len(bits)):
        low, high = min(low, bits[i]), max(high, bits[i])
    least, most, count = low, high, np.int32(0)
    while low < high:
        middle, count = np.int32((low + high) >> 1), np.int32(0)
        for i in range(len(bits)):
            count = np.int32(count + np.int32(bits[i] <= middle))
        low = np.int32(middle + 1 if count < wanted else middle if count == wanted else low)
        high = high if count < wanted else middle
    below, above = least, most
    if count != wanted:  # the order statistic is tied with the next
        below = above = low
    else:
        for i in range(len(bits)):
            below = max(below, bits[i] if bits[i] <= low else least)
            above = min(above, bits[i] if bits[i] > low else most)
    start, end = np.int32(below).view(np.float32), np.int32(above).view(np.float32)
    return start + (place - int(place)) * (end - start)


def _summaries(table: int) -> int:
    entry = integers(table)
    n_rows, n_classes, n_draws = entry[1], entry[2] + 1, entry[3]
    odds = numba.carray(singles(entry[0]), (n_rows, n_classes - 1, n_draws))
    tail = matrix(table, 1)[0, 0]
    found = numba.carray(doubles(entry[2 * OPERAND]), (n_rows, n_classes, 3))
    shares, work = np.empty((n_classes, n_draws), np.float32), np.empty((2, n_draws), np.float32)
    for row in range(n_rows):
        _softmax_row(odds[row], shares, work[0], work[1])
        for k in range(n_classes):
            found[row, k, 0] = summed(shares[k], n_draws, 1) / n_draws
        if tail > 0:
            # Of two classes, the rarer one's bounds have more digits, and give the other's.
            rarer = int(found[row, 1, 0] < found[row, 0, 0])
            for k in range(n_classes):
                if n_classes > 2 or k == rarer:
                    found[row, k, 1] = _quantile(shares[k], tail)
                    found[row, k, 2] = _quantile(shares[k], 1 - tail)
            if n_classes == 2:
                found[row, 1 - rarer, 1] = 1 - found[row, rarer, 2]
                found[row, 1 - rarer, 2] = 1 - found[row, rarer, 1]
    return DONE


def summarize(odds: np.ndarray, prob: float | None = None) -> np.ndarray:
    """The probabilities' means over the draws and, with `prob`, their equal-tailed bounds.

    It turns log odds against the first class into (row, class, 1 or 3).
    """
    given = [odds.astype(np.float32, copy=False), np.array([(1 - (prob or 1)) / 2])]
    (found,) = run(_summaries, given, [(len(odds), odds.shape[1] + 1, 3)])
    found[..., 0] /= found[..., 0].sum(axis=1, keepdims=True)
    return found if prob else found[..., :1]
