"""Products with a long, fixed matrix that is held in 16 bits.

Such a product spends its time waiting for memory, so a quarter of the bytes is about three times
as fast. An entry is then right to one part in 65,000 of its line's largest.
"""

import numba
import numpy as np

from ..compiling import fast
from ..routines import DONE, matrix, operand, shorts

_LINES_IN_A_PASS = 4  # the loops below spell out each of them
_ENTRIES_IN_A_WORD = 4
_LARGEST_ENTRY = np.iinfo(np.int16).max
_LEAST_RANGE = 1e-30  # so that a line of zeros has a unit too


def pack(lines: np.ndarray) -> list[np.ndarray]:
    """The padded entries, four to an integer, and each line's unit."""
    n_lines, length = lines.shape
    padded = np.pad(lines, [(0, -n_lines % _LINES_IN_A_PASS), (0, -length % _ENTRIES_IN_A_WORD)])
    units = np.abs(padded).max(axis=1, keepdims=True).clip(_LEAST_RANGE) / _LARGEST_ENTRY
    rounded = np.rint(padded / units).astype(np.int16, order="C")
    return [rounded.view(np.int64), units]


@fast
def _operands(table: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The left factor, the lines, their units and the result."""
    address, (n_lines, n_words, _) = operand(table, 1)
    lines = numba.carray(shorts(address), (n_lines, _ENTRIES_IN_A_WORD * n_words))
    return matrix(table, 0), lines, matrix(table, 2), matrix(table, 3)


@fast
def _weigh(weights: np.ndarray, lines: np.ndarray, units: np.ndarray, out: np.ndarray) -> None:
    totals = np.zeros(out.shape, np.float32)
    scaled = np.zeros((len(out), len(lines)), np.float32)
    for k in range(len(out)):
        for j in range(weights.shape[1]):
            scaled[k, j] = weights[k, j] * units[j, 0]
    for j in range(0, len(lines), _LINES_IN_A_PASS):
        for k in range(len(out)):
            a, b, c, d = scaled[k, j], scaled[k, j + 1], scaled[k, j + 2], scaled[k, j + 3]
            for i in range(out.shape[1]):
                pair = a * lines[j, i] + b * lines[j + 1, i]
                totals[k, i] += pair + c * lines[j + 2, i] + d * lines[j + 3, i]
    for k in range(len(out)):
        for i in range(out.shape[1]):
            out[k, i] = totals[k, i]


@fast
def _project(values: np.ndarray, lines: np.ndarray, units: np.ndarray, out: np.ndarray) -> None:
    x = values.astype(np.float32)
    for j in range(0, len(lines), _LINES_IN_A_PASS):
        for k in range(len(out)):
            a = b = c = d = np.float32(0)
            for i in range(x.shape[1]):
                a += x[k, i] * lines[j, i]
                b += x[k, i] * lines[j + 1, i]
                c += x[k, i] * lines[j + 2, i]
                d += x[k, i] * lines[j + 3, i]
            totals = (a, b, c, d)
            for step in range(min(_LINES_IN_A_PASS, out.shape[1] - j)):  # but not the padding
                out[k, j + step] = totals[step] * units[j + step, 0]


def weigh(table: int) -> int:
    """A routine for weights @ lines."""
    _weigh(*_operands(table))
    return DONE


def project(table: int) -> int:
    """A routine for values @ lines.T."""
    _project(*_operands(table))
    return DONE
