"""Normal weights that are sampled in units of 1 / √(1 + I s²), with their prior, in one pass.

Written out in a graph they took a third of a step, since a tape runs each operation by itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor
from pytensor.gradient import disconnected_type
from pytensor.graph import clone_replace

from ..compiling import DONE, fast, matrix, store
from .kernel import Kernel, connected

_LOG_2_PI = np.log(2 * np.pi)
_TOGETHER = 8  # factors whose product takes one logarithm


def _weights(free: Any, scales: Any, information: Any) -> tuple[Any, Any]:
    """For any number of draws, on leading axes."""
    precision = 1 + information * scales**2
    each = free**2 / precision + np.log(precision) + _LOG_2_PI
    return free * (scales * precision**-0.5), -each.sum(axis=(-2, -1))[..., None] / 2


def _slopes(free: Any, scales: Any, information: Any, of_weights: Any, of_prior: Any) -> list[Any]:
    """For arrays or graphs."""
    unit = (1 + information * scales**2) ** -0.5
    by_prior = of_prior * information * scales * unit**2 * ((unit * free) ** 2 - 1)
    by_scales = (of_weights * free * unit**3 + by_prior).sum(axis=0, keepdims=True)
    return [unit * (of_weights * scales - of_prior * unit * free), by_scales]


@fast
def _weights_passes(free: Any, scales: Any, information: Any) -> tuple[np.ndarray, np.ndarray]:
    k, n = free.shape
    units, weights, total = np.empty(n), np.empty((k, n)), -k * n * _LOG_2_PI / 2
    for j in range(n):
        units[j] = 1 / np.sqrt(1 + information[0, j] * scales[0, j] ** 2)
    for start in range(0, n, _TOGETHER):
        product = 1.0
        for j in range(start, min(start + _TOGETHER, n)):
            product *= units[j]
        total += k * np.log(product)
    for i in range(k):
        for j in range(n):
            weights[i, j] = scales[0, j] * units[j] * free[i, j]
        for j in range(n):
            total -= (units[j] * free[i, j]) ** 2 / 2
    return weights, np.full(1, total)


@fast
def _slopes_passes(
    free: Any, scales: Any, information: Any, of_weights: Any, of_prior: Any
) -> tuple[np.ndarray, np.ndarray]:
    k, n = free.shape
    units, by_free, by_scales, prior = np.empty(n), np.empty((k, n)), np.zeros((1, n)), of_prior[0]
    for j in range(n):
        units[j] = 1 / np.sqrt(1 + information[0, j] * scales[0, j] ** 2)
    for i in range(k):
        for j in range(n):
            unit, scale, pull = units[j], scales[0, j], of_weights[i, j]
            standard = unit * free[i, j]
            by_free[i, j] = unit * (pull * scale - prior * standard)
            by_prior = prior * information[0, j] * scale * (standard**2 - 1)
            by_scales[0, j] += unit**2 * (pull * standard + by_prior)
    return by_free, by_scales


def _weights_routine(table: int) -> int:
    weights, prior = _weights_passes(matrix(table, 0), matrix(table, 1), matrix(table, 2))
    store(table, 3, weights)
    store(table, 4, prior)
    return DONE


def _slopes_routine(table: int) -> int:
    given = matrix(table, 0), matrix(table, 1), matrix(table, 2), matrix(table, 3)
    by_free, by_scales = _slopes_passes(*given, matrix(table, 4)[0])
    store(table, 5, by_free)
    store(table, 6, by_scales)
    return DONE


class Weights(Kernel):
    """From (contrast, entry) variables and lines of s and I: the weights, and their log prior."""

    gufunc_signature = "(k,n),(a,n),(a,n)->(k,n),(a)"
    gufunc_spec = (f"{__name__}._weights", 3, 2)
    output_ndims = (2, 1)
    loop = staticmethod(_weights_passes)
    routine = staticmethod(_weights_routine)
    numpy = staticmethod(_weights)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0], (1,)]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True], [True, True], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [*_Slopes()(*inputs, *connected(outputs, cotangents)), disconnected_type()]


class _Slopes(Kernel):
    output_ndims = (2, 2)
    loop = staticmethod(_slopes_passes)
    routine = staticmethod(_slopes_routine)
    numpy = staticmethod(_slopes)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return list(shapes[:2])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """Second derivatives, which only users' own code asks for."""
        apart = free, scales, information, of_weights, of_prior = [v.type() for v in inputs]
        slopes = _slopes(free, scales[0], information[0], of_weights, of_prior.sum())
        known = dict(zip(slopes, connected(outputs, cotangents), strict=True))
        found = pytensor.grad(None, apart, known_grads=known)
        return clone_replace(found, dict(zip(apart, inputs, strict=True)))
