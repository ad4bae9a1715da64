"""Sums over classes in log space.

Arrays over classes and rows are laid out (class, row), so that inner loops run over rows.
"""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply

from ..compiling import DONE, OPERAND, doubles, fast, integers, matrix, store
from .kernel import Kernel

# The C library's exp and log cannot be vectorised, and took half of a gradient's time. These
# series can be, and are exact to about 1e-14 on the short ranges that a softmax needs.
_EXP_SERIES = tuple(1 / math.factorial(n) for n in reversed(range(15)))
_ATANH_SERIES = tuple(1 / n for n in range(25, 0, -2))


@fast
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0, floored where it no longer shows in a sum with 1."""
    x = (-40.0 if x < -40.0 else x) / 64
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * x + coefficient
    for _ in range(6):
        total *= total
    return total


@fast
def _log(x: float) -> float:
    """log(x) for x from 1 to 200, the most classes there can be."""
    root = np.sqrt(np.sqrt(np.sqrt(x)))
    z, total = (root - 1) / (root + 1), 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (z * z) + coefficient
    return 16 * z * total


@fast
def logsumexp_passes(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`logsumexp_and_softmax` of a (class, row) array, for compiled loops."""
    n_classes, n_rows = terms.shape
    top, total = np.full(n_rows, -np.inf), np.zeros(n_rows)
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
    """Both over the classes of a (..., class, row) array."""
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
        return [shapes[0][1:], shapes[0]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[pt.TensorVariable]:
        shares, (of_totals, of_shares) = outputs[1], cotangents
        weight = 0 if isinstance(of_totals.type, DisconnectedType) else of_totals
        if not isinstance(of_shares.type, DisconnectedType):  # second derivatives
            weight = weight + of_shares - (of_shares * shares).sum(axis=0)
        return [weight * shares]


def logsumexp(terms: pt.TensorVariable) -> pt.TensorVariable:
    """Log Σ_k exp(terms[k, row]), for each row."""
    return LogSumExp()(terms)[0]


_TILE = 256


def tiled(design: np.ndarray) -> np.ndarray:
    """A (term, row) matrix as (tile, term, row), padded with zeros."""
    padded = np.pad(design, [(0, 0), (0, -design.shape[1] % _TILE)])
    return padded.reshape(len(design), padded.shape[1] // _TILE, _TILE).transpose(1, 0, 2)


@fast
def _linear_passes(weights: np.ndarray, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Class 0 is the baseline, which saves one class's products.
    (n_classes, n_terms), n_rows = weights.shape, tiles.shape[2]
    total, gradient = 0.0, np.zeros(weights.shape)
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
            total += totals[i] * tiles[t, 0, i]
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
    entry = integers(table + 8 * OPERAND)
    tiles = numba.carray(doubles(entry[0]), (entry[1], entry[2], entry[3]))
    total, gradient = _linear_passes(matrix(table, 0), tiles)
    store(table, 2, total)
    store(table, 3, gradient)
    return DONE


def _linear_numpy(weights: np.ndarray, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals, shares = logsumexp_and_softmax(weights @ tiles)
    return np.full(1, (totals * tiles[:, 0]).sum()), np.einsum("tki,tji->kj", shares, tiles)


class _LinearLogSumExp(Kernel):
    output_ndims = (1, 2)
    loop = staticmethod(_linear_passes)
    routine = staticmethod(_linear_routine)
    numpy = staticmethod(_linear_numpy)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(1,), shapes[0]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("This density has no second derivative.")
        return [cotangents[0].sum() * outputs[1], disconnected_type()]


def summed_logsumexp(weights: pt.TensorVariable, tiles: pt.TensorVariable) -> pt.TensorVariable:
    """`logsumexp(weights @ design).sum()` for a `tiled` design whose first term is all ones.

    The value and gradient come from one pass, and nothing as long as the table is written. So the
    work stays in the CPU's cache, and time is linear in the rows.
    """
    return _LinearLogSumExp()(weights, tiles)[0].sum()
