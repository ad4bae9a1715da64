"""The normalisers of the labels' probabilities under each of several shifts of their logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_type

from ..compiling import DONE, fast, matrix, store
from .kernel import Kernel
from .softmax import logsumexp_and_softmax, logsumexp_passes


@fast
def _shifted_passes(terms: Any, factor: Any, shifts: Any, times: Any) -> tuple[Any, Any, Any]:
    n_classes, n_rows = terms.shape
    count, moved = shifts.shape[1] // n_rows, np.empty(shifts.shape)
    for m in range(count):
        for k in range(n_classes):
            to, by = moved[k, m * n_rows :], shifts[k, m * n_rows :]
            for i in range(n_rows):
                to[i] = terms[k, i] + factor[0] * by[i]
    each, shares = logsumexp_passes(moved)
    totals, by_factor, by_terms = np.empty(count), np.empty(count), np.empty((count, terms.size))
    for m in range(count):
        total, slope, own = 0.0, 0.0, each[m * n_rows :]
        for i in range(n_rows):
            total += times[i] * own[i]
        for k in range(n_classes):
            to, by, own = (
                by_terms[m, k * n_rows :],
                shifts[k, m * n_rows :],
                shares[k, m * n_rows :],
            )
            for i in range(n_rows):
                to[i] = times[i] * own[i]
            for i in range(n_rows):
                slope += to[i] * by[i]
        totals[m], by_factor[m] = total, slope
    return totals, by_terms, by_factor


def _shifted_routine(table: int) -> int:
    factor, times = matrix(table, 1).ravel(), matrix(table, 3).ravel()
    totals, by_terms, by_factor = _shifted_passes(matrix(table, 0), factor, matrix(table, 2), times)
    store(table, 4, totals)
    store(table, 5, by_terms)
    store(table, 6, by_factor)
    return DONE


def _shifted_numpy(terms: Any, factor: Any, shifts: Any, times: Any) -> list[np.ndarray]:
    shifts = shifts.reshape(len(terms), -1, len(times)).swapaxes(0, 1)
    each, shares = logsumexp_and_softmax(terms + factor * shifts)
    shares *= times
    return [each @ times, shares.reshape(len(shifts), -1), (shares * shifts).sum(axis=(1, 2))]


class _Shifted(Kernel):
    output_ndims = (1, 2, 1)
    loop = staticmethod(_shifted_passes)
    routine = staticmethod(_shifted_routine)
    numpy = staticmethod(_shifted_numpy)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        (n_classes, n_rows), count = shapes[0], shapes[2][1] // shapes[0][1]
        return [(count,), (count, n_classes * n_rows), (count,)]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, False, False]] * 2 + [[False] * 3] * 2

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        of_terms, of_factor = cotangents[0] @ outputs[1], (cotangents[0] * outputs[2]).sum()
        fixed = [disconnected_type(), disconnected_type()]
        return [of_terms.reshape(inputs[0].shape), of_factor[None], *fixed]


def shifted_logsumexp(terms: Any, factor: Any, shifts: Any, times: Any) -> Any:
    """`logsumexp(terms + factor * shift) @ times` for each of some fixed shifts.

    Those lie side by side, as (class, shift × row).
    """
    return _Shifted()(terms, factor[None], shifts, times)[0]
