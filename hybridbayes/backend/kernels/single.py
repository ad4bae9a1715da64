"""Loops over the draws of a long table's rows, in single precision.

They take (row, class, draw) arrays, and make no temporary ones.
"""

import math

import numba
import numpy as np

from ..compiling import fast
from ..routines import DONE, matrix, operand, singles, stacked_matrices, summed
from .kernel import run

# exp(x) is 2ⁿ exp(r), where n is x / log 2 rounded, so that this series is exact to 1e-7.
_EXP_SERIES = tuple(np.float32(1 / math.factorial(n)) for n in reversed(range(8)))
# log 2 in two parts. The first has so few bits that n times it is exact.
_LOG_2_HIGH = np.float32(0.693359375)
_LOG_2_LOW = np.float32(-2.12194440e-4)
_PER_LOG_2 = np.float32(1 / math.log(2))
_LEAST_EXP_ARGUMENT = np.float32(-80)  # so that 2ⁿ is a normal float
# The layout of a float32.
_EXPONENT_BIAS = 127
_MANTISSA_BITS = 23
# Python's own numbers would make the arithmetic double.
_HALF = np.float32(0.5)
_ONE = np.float32(1)

# Positions on the last axis of a summary.
_MEAN = 0
_LOWER = 1
_UPPER = 2
_N_STATISTICS = 3


@numba.extending.register_jitable(fastmath={"contract"}, error_model="numpy")
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x ≤ 0. Unlike the C library's, it can be vectorised."""
    x = _LEAST_EXP_ARGUMENT if x < _LEAST_EXP_ARGUMENT else x
    n = np.floor(x * _PER_LOG_2 + _HALF)
    rest = x - n * _LOG_2_HIGH - n * _LOG_2_LOW
    total = np.float32(0)
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    power_of_two = np.int32((np.int32(n) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
    return total * power_of_two


@fast
def _softmax_row(odds: np.ndarray, shares: np.ndarray, top: np.ndarray, total: np.ndarray) -> None:
    """Fill `shares` from one row's log odds. `top` and `total` are scratch space."""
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
        first = _exp(-top[i])
        shares[0, i] = first
        total[i] = first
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
    bits = values.view(np.int32)
    place = level * (len(values) - 1)
    wanted = int(place) + 1  # values at or below the quantile
    least = most = bits[0]
    for i in range(len(bits)):
        least = min(least, bits[i])
        most = max(most, bits[i])

    low, high = least, most
    count = np.int32(0)
    while low < high:
        middle = np.int32((low + high) >> 1)
        count = np.int32(0)
        for i in range(len(bits)):
            count = np.int32(count + np.int32(bits[i] <= middle))
        if count < wanted:
            low = np.int32(middle + 1)
        elif count > wanted:
            high = middle
        else:
            low = high = middle

    below, above = least, most
    if count != wanted:  # the order statistic is tied with the next
        below = above = low
    else:
        for i in range(len(bits)):
            below = max(below, bits[i] if bits[i] <= low else least)
            above = min(above, bits[i] if bits[i] > low else most)
    start = np.int32(below).view(np.float32)
    end = np.int32(above).view(np.float32)
    return start + (place - int(place)) * (end - start)


def _summaries_routine(table: int) -> int:
    address, shape = operand(table, 0)
    odds = numba.carray(singles(address), shape)
    tail = matrix(table, 1)[0, 0]
    found = stacked_matrices(table, 2)
    n_rows, n_odds, n_draws = shape
    n_classes = n_odds + 1
    shares = np.empty((n_classes, n_draws), np.float32)
    top = np.empty(n_draws, np.float32)
    total = np.empty(n_draws, np.float32)
    for row in range(n_rows):
        _softmax_row(odds[row], shares, top, total)
        for k in range(n_classes):
            found[row, k, _MEAN] = summed(shares[k], n_draws, 1) / n_draws
        if tail > 0:
            # Of two classes, the rarer one's bounds have more digits, and give the other's.
            rarer = int(found[row, 1, _MEAN] < found[row, 0, _MEAN])
            for k in range(n_classes):
                if n_classes > 2 or k == rarer:
                    found[row, k, _LOWER] = _quantile(shares[k], tail)
                    found[row, k, _UPPER] = _quantile(shares[k], 1 - tail)
            if n_classes == 2:
                found[row, 1 - rarer, _LOWER] = 1 - found[row, rarer, _UPPER]
                found[row, 1 - rarer, _UPPER] = 1 - found[row, rarer, _LOWER]
    return DONE


def summarize(odds: np.ndarray, prob: float | None = None) -> np.ndarray:
    """The probabilities' means over the draws and, with `prob`, their equal-tailed bounds.

    It turns log odds against the first class into (row, class, 1 or 3).
    """
    n_rows, n_odds, _ = odds.shape
    tail = (1 - prob) / 2 if prob else 0.0
    given = [odds.astype(np.float32, copy=False), np.array([tail])]
    (found,) = run(_summaries_routine, given, [(n_rows, n_odds + 1, _N_STATISTICS)])
    found[..., _MEAN] /= found[..., _MEAN].sum(axis=1, keepdims=True)
    return found if prob else found[..., _MEAN, None]
