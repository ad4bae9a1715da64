"""Sums over classes in log space.

Arrays over classes and rows are laid out (class, row), so that inner loops run over rows.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply

from ..compiling import fast
from ..routines import DONE, matrix, stacked_matrices, store
from .kernel import Kernel

# The C library's exp and log cannot be vectorised, and took half of a gradient's time. These
# series can be, and are exact to about 1e-14 on the short ranges that a softmax needs.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in reversed(range(15)))
_ATANH_SERIES = tuple(1 / n for n in range(25, 0, -2))
_LEAST_EXP_ARGUMENT = -40.0  # below it, exp no longer shows in a sum with 1
# exp(x) is exp(x / 2ⁿ) squared n times, which shortens the range of the series.
_N_SQUARINGS = 6
_EXP_DIVISOR = 2**_N_SQUARINGS

_ROWS_IN_A_TILE = 256  # few enough for a tile's temporary arrays to stay in the CPU's cache


@fast
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0, with a floor."""
    x = _LEAST_EXP_ARGUMENT if x < _LEAST_EXP_ARGUMENT else x
    x /= _EXP_DIVISOR
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * x + coefficient
    for _ in range(_N_SQUARINGS):
        total *= total
    return total


@fast
def _log(x: float) -> float:
    """log(x) for x from 1 to 200, the most classes there can be."""
    # It is 8 log(root), and log(root) is 2 atanh(z).
    root = np.sqrt(np.sqrt(np.sqrt(x)))
    z = (root - 1) / (root + 1)
    total = 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (z * z) + coefficient
    return 16 * z * total


@fast
def logsumexp_passes(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`logsumexp_and_softmax` of a (class, row) array, for compiled loops."""
    n_classes, n_rows = terms.shape
    top = np.full(n_rows, -np.inf)
    total = np.zeros(n_rows)
    shares = np.empty((n_classes, n_rows))
    for k in range(n_classes):
        for i in range(n_rows):
            top[i] = terms[k, i] if terms[k, i] > top[i] else top[i]
    for k in range(n_classes):
        for i in range(n_rows):
            shares[k, i] = _exp(terms[k, i] - top[i])
            total[i] += shares[k, i]
    for i in range(n_rows):
        top[i] += _log(total[i])
        total[i] = 1 / total[i]
    for k in range(n_classes):
        for i in range(n_rows):
            shares[k, i] *= total[i]
    return top, shares


def _logsumexp_routine(table: int) -> int:
    totals, shares = logsumexp_passes(matrix(table, 0))
    store(table, 1, totals)
    store(table, 2, shares)
    return DONE


def logsumexp_and_softmax(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both over the classes of a (..., class, row) array, from one exponential of it."""
    top = terms.max(axis=-2, keepdims=True)
    shares = np.exp(terms - top)
    total = shares.sum(axis=-2, keepdims=True)
    shares /= total
    return (top + np.log(total))[..., 0, :], shares


class LogSumExp(Kernel):
    """The sampler's hot spot. It keeps the softmax, so the gradient needs no exponentials."""

    gufunc_signature = "(k,n)->(n),(k,n)"
    gufunc_spec = (f"{__name__}.logsumexp_and_softmax", 1, 2)
    output_ndims = (1, 2)
    loop = staticmethod(logsumexp_passes)
    routine = staticmethod(_logsumexp_routine)
    numpy = staticmethod(logsumexp_and_softmax)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        ((n_classes, n_rows),) = shapes
        return [(n_rows,), (n_classes, n_rows)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[pt.TensorVariable]:
        _, shares = outputs
        of_totals, of_shares = cotangents
        weight = 0 if isinstance(of_totals.type, DisconnectedType) else of_totals
        if not isinstance(of_shares.type, DisconnectedType):  # second derivatives
            weight = weight + of_shares - (of_shares * shares).sum(axis=0)
        return [weight * shares]


def logsumexp(terms: pt.TensorVariable) -> pt.TensorVariable:
    """Log Σ_k exp(terms[k, row]), for each row."""
    totals, _ = LogSumExp()(terms)
    return totals


def tiled(design: np.ndarray) -> np.ndarray:
    """A (term, row) matrix as (tile, term, row), padded with zeros."""
    n_terms, n_rows = design.shape
    padded = np.pad(design, [(0, 0), (0, -n_rows % _ROWS_IN_A_TILE)])
    n_tiles = padded.shape[1] // _ROWS_IN_A_TILE
    return padded.reshape(n_terms, n_tiles, _ROWS_IN_A_TILE).transpose(1, 0, 2)


@fast
def _linear_passes(weights: np.ndarray, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Class 0 is the baseline, which saves one class's products.
    n_classes, n_terms = weights.shape
    n_rows = tiles.shape[2]
    total = 0.0
    gradient = np.zeros(weights.shape)
    terms = np.empty((n_classes, n_rows))
    for t in range(len(tiles)):
        terms[:] = 0.0
        for j in range(n_terms):
            for k in range(1, n_classes):
                weight = weights[k, j] - weights[0, j]
                for i in range(n_rows):
                    terms[k, i] += weight * tiles[t, j, i]
        totals, shares = logsumexp_passes(terms)
        for i in range(n_rows):
            total += totals[i] * tiles[t, 0, i]  # the first term is 0 in the padding, else 1
        for j in range(n_terms):
            for k in range(n_classes):
                dot = 0.0
                for i in range(n_rows):
                    dot += shares[k, i] * tiles[t, j, i]
                gradient[k, j] += dot
    for j in range(n_terms):
        total += weights[0, j] * gradient[:, j].sum()
    return np.full(1, total), gradient


def _linear_routine(table: int) -> int:
    total, gradient = _linear_passes(matrix(table, 0), stacked_matrices(table, 1))
    store(table, 2, total)
    store(table, 3, gradient)
    return DONE


def _linear_numpy(weights: np.ndarray, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals, shares = logsumexp_and_softmax(weights @ tiles)
    total = (totals * tiles[:, 0]).sum()
    return np.full(1, total), np.einsum("tki,tji->kj", shares, tiles)


class _LinearLogSumExp(Kernel):
    output_ndims = (1, 2)
    loop = staticmethod(_linear_passes)
    routine = staticmethod(_linear_routine)
    numpy = staticmethod(_linear_numpy)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        weights, _tiles = shapes
        return [(1,), weights]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        _, gradient = outputs
        of_total, of_gradient = cotangents
        if not isinstance(of_gradient.type, DisconnectedType):
            raise NotImplementedError("This density has no second derivative.")
        return [of_total.sum() * gradient, disconnected_type()]


def summed_logsumexp(weights: pt.TensorVariable, tiles: pt.TensorVariable) -> pt.TensorVariable:
    """`logsumexp(weights @ design).sum()` for a `tiled` design whose first term is all ones.

    The value and gradient come from one pass, and nothing as long as the table is written. So the
    work stays in the CPU's cache, and time is linear in the rows.
    """
    total, _ = _LinearLogSumExp()(weights, tiles)
    return total.sum()
