"""Normal weights that are sampled in units of 1 / √(1 + I s²), with their prior, in one pass.

Written out in a graph they took a third of a step, since a tape runs each operation by itself.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor
from pytensor.gradient import disconnected_type
from pytensor.graph import clone_replace

from ..compiling import fast
from ..routines import DONE, matrix, store
from .kernel import Kernel, connected

_LOG_2_PI = np.log(2 * np.pi)
_UNITS_IN_A_PRODUCT = 8  # which then takes one logarithm


@fast
def _precision(information: Any, scales: Any) -> Any:
    """1 / unit², for numbers, arrays or graphs."""
    return 1 + information * scales**2


def _weights(free: Any, scales: Any, information: Any) -> tuple[Any, Any]:
    """For any number of draws, on leading axes."""
    precision = _precision(information, scales)
    weights = free * (scales * precision**-0.5)
    deviance = free**2 / precision + np.log(precision) + _LOG_2_PI
    log_prior = -deviance.sum(axis=(-2, -1))[..., None] / 2
    return weights, log_prior


def _gradients(
    free: Any, scales: Any, information: Any, of_weights: Any, of_prior: Any
) -> list[Any]:
    """Those of the free variables and of the scales, for arrays or graphs."""
    unit = _precision(information, scales) ** -0.5
    of_free = unit * (of_weights * scales - of_prior * unit * free)
    through_prior = of_prior * information * scales * unit**2 * ((unit * free) ** 2 - 1)
    of_scales = (of_weights * free * unit**3 + through_prior).sum(axis=0, keepdims=True)
    return [of_free, of_scales]


@fast
def _units(information: np.ndarray, scales: np.ndarray) -> np.ndarray:
    units = np.empty(scales.shape[1])
    for j in range(len(units)):
        units[j] = 1 / np.sqrt(_precision(information[0, j], scales[0, j]))
    return units


@fast
def _weights_passes(free: Any, scales: Any, information: Any) -> tuple[np.ndarray, np.ndarray]:
    n_contrasts, n_entries = free.shape
    units = _units(information, scales)
    weights = np.empty((n_contrasts, n_entries))
    log_prior = -n_contrasts * n_entries * _LOG_2_PI / 2
    for start in range(0, n_entries, _UNITS_IN_A_PRODUCT):
        product = 1.0
        for j in range(start, min(start + _UNITS_IN_A_PRODUCT, n_entries)):
            product *= units[j]
        log_prior += n_contrasts * np.log(product)
    for i in range(n_contrasts):
        for j in range(n_entries):
            weights[i, j] = scales[0, j] * units[j] * free[i, j]
        for j in range(n_entries):
            log_prior -= (units[j] * free[i, j]) ** 2 / 2
    return weights, np.full(1, log_prior)


@fast
def _gradients_passes(
    free: Any, scales: Any, information: Any, of_weights: Any, of_prior: Any
) -> tuple[np.ndarray, np.ndarray]:
    n_contrasts, n_entries = free.shape
    units = _units(information, scales)
    of_free = np.empty((n_contrasts, n_entries))
    of_scales = np.zeros((1, n_entries))
    of_log_prior = of_prior[0]
    for i in range(n_contrasts):
        for j in range(n_entries):
            unit = units[j]
            scale = scales[0, j]
            of_weight = of_weights[i, j]
            standard = unit * free[i, j]
            of_free[i, j] = unit * (of_weight * scale - of_log_prior * standard)
            through_prior = of_log_prior * information[0, j] * scale * (standard**2 - 1)
            of_scales[0, j] += unit**2 * (of_weight * standard + through_prior)
    return of_free, of_scales


def _weights_routine(table: int) -> int:
    weights, log_prior = _weights_passes(matrix(table, 0), matrix(table, 1), matrix(table, 2))
    store(table, 3, weights)
    store(table, 4, log_prior)
    return DONE


def _gradients_routine(table: int) -> int:
    free = matrix(table, 0)
    scales = matrix(table, 1)
    information = matrix(table, 2)
    of_weights = matrix(table, 3)
    of_prior = matrix(table, 4)[0]
    of_free, of_scales = _gradients_passes(free, scales, information, of_weights, of_prior)
    store(table, 5, of_free)
    store(table, 6, of_scales)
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
        free, *_ = shapes
        return [free, (1,)]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True], [True, True], [False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        of_free, of_scales = _WeightsGradient()(*inputs, *connected(outputs, cotangents))
        return [of_free, of_scales, disconnected_type()]


class _WeightsGradient(Kernel):
    output_ndims = (2, 2)
    loop = staticmethod(_gradients_passes)
    routine = staticmethod(_gradients_routine)
    numpy = staticmethod(_gradients)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        free, scales, *_ = shapes
        return [free, scales]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """Second derivatives, which only users' own code asks for."""
        stand_ins = [variable.type() for variable in inputs]  # none depends on another
        free, scales, information, of_weights, of_prior = stand_ins
        gradients = _gradients(free, scales[0], information[0], of_weights, of_prior.sum())
        known = dict(zip(gradients, connected(outputs, cotangents), strict=True))
        found = pytensor.grad(None, stand_ins, known_grads=known)
        return clone_replace(found, dict(zip(stand_ins, inputs, strict=True)))
