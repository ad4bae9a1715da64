"""The normalisers of the labels' probabilities under each of several shifts of their logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_type

from ..compiling import fast
from ..routines import DONE, matrix, store
from .kernel import Kernel
from .softmax import logsumexp_and_softmax, logsumexp_passes


@fast
def _shifted_passes(terms: Any, factor: Any, shifts: Any, times: Any) -> tuple[Any, Any, Any]:
    """Each shift's total, and its derivatives by the terms and by the factor."""
    n_classes, n_rows = terms.shape
    n_shifts = shifts.shape[1] // n_rows
    shifted = np.empty(shifts.shape)
    for m in range(n_shifts):
        for k in range(n_classes):
            out = shifted[k, m * n_rows :]
            shift = shifts[k, m * n_rows :]
            for i in range(n_rows):
                out[i] = terms[k, i] + factor[0] * shift[i]
    normalisers, shares = logsumexp_passes(shifted)

    totals = np.empty(n_shifts)
    by_factor = np.empty(n_shifts)
    by_terms = np.empty((n_shifts, terms.size))
    for m in range(n_shifts):
        total = 0.0
        slope = 0.0
        normaliser = normalisers[m * n_rows :]
        for i in range(n_rows):
            total += times[i] * normaliser[i]
        for k in range(n_classes):
            out = by_terms[m, k * n_rows :]
            shift = shifts[k, m * n_rows :]
            share = shares[k, m * n_rows :]
            for i in range(n_rows):
                out[i] = times[i] * share[i]
            for i in range(n_rows):
                slope += out[i] * shift[i]
        totals[m] = total
        by_factor[m] = slope
    return totals, by_terms, by_factor


def _shifted_routine(table: int) -> int:
    terms = matrix(table, 0)
    factor = matrix(table, 1).ravel()
    shifts = matrix(table, 2)
    times = matrix(table, 3).ravel()
    totals, by_terms, by_factor = _shifted_passes(terms, factor, shifts, times)
    store(table, 4, totals)
    store(table, 5, by_terms)
    store(table, 6, by_factor)
    return DONE


def _shifted_numpy(terms: Any, factor: Any, shifts: Any, times: Any) -> list[np.ndarray]:
    shifts = shifts.reshape(len(terms), -1, len(times)).swapaxes(0, 1)
    normalisers, shares = logsumexp_and_softmax(terms + factor * shifts)
    shares *= times
    by_terms = shares.reshape(len(shifts), -1)
    by_factor = (shares * shifts).sum(axis=(1, 2))
    return [normalisers @ times, by_terms, by_factor]


class _Shifted(Kernel):
    output_ndims = (1, 2, 1)
    loop = staticmethod(_shifted_passes)
    routine = staticmethod(_shifted_routine)
    numpy = staticmethod(_shifted_numpy)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        (n_classes, n_rows), _factor, (_, width_of_shifts), _times = shapes
        n_shifts = width_of_shifts // n_rows
        return [(n_shifts,), (n_shifts, n_classes * n_rows), (n_shifts,)]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, False, False]] * 2 + [[False] * 3] * 2

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        terms, *_ = inputs
        _, by_terms, by_factor = outputs
        of_totals, *_ = cotangents
        of_terms = (of_totals @ by_terms).reshape(terms.shape)
        of_factor = (of_totals * by_factor).sum()
        return [of_terms, of_factor[None], disconnected_type(), disconnected_type()]


def shifted_logsumexp(terms: Any, factor: Any, shifts: Any, times: Any) -> Any:
    """`logsumexp(terms + factor * shift) @ times` for each of some fixed shifts.

    Those lie side by side, as (class, shift × row).
    """
    totals, *_ = _Shifted()(terms, factor[None], shifts, times)
    return totals
