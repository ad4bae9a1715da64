"""Products with a long, fixed matrix that is held in 16 bits.

Such a product spends its time waiting for memory, so a quarter of the bytes is about three times
as fast. An entry is then right to one part in 65,000 of its line's largest.
"""

import numba
import numpy as np

from ..compiling import DONE, OPERAND, fast, integers, matrix, shorts

_TOGETHER = 4  # lines in one pass


def pack(lines: np.ndarray) -> list[np.ndarray]:
    """The padded entries, four to an integer, and each line's unit."""
    padded = np.pad(lines, [(0, -length % _TOGETHER) for length in lines.shape])
    units = np.abs(padded).max(axis=1, keepdims=True).clip(1e-30) / 32767
    return [np.rint(padded / units).astype(np.int16, order="C").view(np.int64), units]


@fast
def _operands(table: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    entry = integers(table + 8 * OPERAND)
    lines = numba.carray(shorts(entry[0]), (entry[1], 4 * entry[2]))
    return matrix(table, 0), lines, matrix(table, 2), matrix(table, 3)


@fast
def _weigh(weights: np.ndarray, lines: np.ndarray, units: np.ndarray, out: np.ndarray) -> None:
    totals, w = np.zeros(out.shape, np.float32), np.zeros((len(out), len(lines)), np.float32)
    for k in range(len(out)):
        for j in range(weights.shape[1]):
            w[k, j] = weights[k, j] * units[j, 0]
    for j in range(0, len(lines), _TOGETHER):
        for k in range(len(out)):
            a, b, c, d = w[k, j], w[k, j + 1], w[k, j + 2], w[k, j + 3]
            for i in range(out.shape[1]):
                pair = a * lines[j, i] + b * lines[j + 1, i]
                totals[k, i] += pair + c * lines[j + 2, i] + d * lines[j + 3, i]
    for k in range(len(out)):
        for i in range(out.shape[1]):
            out[k, i] = totals[k, i]


@fast
def _project(values: np.ndarray, lines: np.ndarray, units: np.ndarray, out: np.ndarray) -> None:
    x = values.astype(np.float32)
    for j in range(0, len(lines), _TOGETHER):
        for k in range(len(out)):
            a = b = c = d = np.float32(0)
            for i in range(x.shape[1]):
                a, b = a + x[k, i] * lines[j, i], b + x[k, i] * lines[j + 1, i]
                c, d = c + x[k, i] * lines[j + 2, i], d + x[k, i] * lines[j + 3, i]
            for step in range(min(_TOGETHER, out.shape[1] - j)):
                out[k, j + step] = (a, b, c, d)[step] * units[j + step, 0]


def weigh(table: int) -> int:
    """A routine for weights @ lines."""
    _weigh(*_operands(table))
    return DONE


def project(table: int) -> int:
    """A routine for values @ lines.T."""
    _project(*_operands(table))
    return DONE
