"""Missing cells integrated out of a quadratic form, in closed form.

Take a row x whose missing cells M are set to 0, a precision Λ and η = Λμ. With g = (Λx − η)_M,
the observed cells' squared Mahalanobis distance is that of the filled row less gᵀ Λ_MM⁻¹ g, and
the log determinant of their precision is log|Λ| − log|Λ_MM|. Only Λ_MM is factorised, and
complete rows cost nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type

from ..compiling import fast
from ..routines import DONE, index_matrix, matrix, store
from .inverse import invert_corner
from .kernel import Kernel, connected, run

# Positions in a line of `index_holes`.
_ROW = 0
_COUNT = 1
_FIRST_COLUMN = 2


def index_holes(x: np.ndarray) -> np.ndarray:
    """One line for each incomplete row: its position, how many cells it lacks, and which.

    Equal patterns are adjacent. The count is negative where a row repeats the pattern before it,
    so that the factorisation can be reused.
    """
    missing = np.isnan(x)
    rows = np.flatnonzero(missing.any(axis=1))
    rows = rows[np.lexsort(missing[rows].T)]
    patterns = missing[rows]
    counts = patterns.sum(axis=1)
    columns = np.argsort(~patterns, axis=1, kind="stable")[:, : counts.max(initial=0)]
    repeats = (patterns[1:] == patterns[:-1]).all(axis=1)
    counts[1:][repeats] *= -1
    return np.column_stack([rows, counts, columns]).astype("int64")


@fast
def _sweep(
    precision: np.ndarray,
    eta: np.ndarray,
    x: np.ndarray,
    holes: np.ndarray,
    where: np.ndarray,
    of_gain: np.ndarray,
    of_log_det: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The gains and log determinants or, given their cotangents, the gradients for Λ and η."""
    n_rows, n_columns = x.shape
    backward = len(of_gain) > 0
    first = np.zeros(precision.shape if backward else (len(eta), n_rows))
    second = np.zeros(eta.shape if backward else (len(eta), n_rows))
    if not len(holes):
        return first, second
    gains, log_dets = first, second  # their names on the way forward
    of_precision, of_eta = first, second  # and on the way back

    matrix_height = where[-1, 0] + 1
    most_missing = holes.shape[1] - _FIRST_COLUMN
    means_per_matrix = len(eta) * matrix_height // len(precision)
    inverse = np.zeros((most_missing, most_missing))  # Λ_MM⁻¹
    weighted = np.zeros(most_missing)  # (Λx)_M
    solved = np.zeros(most_missing)  # Λ_MM⁻¹ g
    lines = np.zeros(most_missing, np.int64)  # the rows of `precision` for M
    log_det = 0.0
    for j in range(len(precision) // matrix_height):
        for h in range(len(holes)):
            hole = holes[h]
            i = hole[_ROW]
            n_missing = abs(hole[_COUNT])
            if hole[_COUNT] > 0:  # a new pattern
                for a in range(n_missing):
                    lines[a] = j * matrix_height + where[hole[_FIRST_COLUMN + a], 0]
                    for b in range(n_missing):
                        inverse[a, b] = precision[lines[a], hole[_FIRST_COLUMN + b]]
                log_det = invert_corner(inverse, n_missing)
            for a in range(n_missing):
                total = 0.0
                line = lines[a]
                for c in range(n_columns):
                    total += precision[line, c] * x[i, c]
                weighted[a] = total
            for k in range(j * means_per_matrix, (j + 1) * means_per_matrix):
                gain = 0.0
                for a in range(n_missing):
                    total = 0.0
                    for b in range(n_missing):
                        total += inverse[a, b] * (weighted[b] - eta[k, hole[_FIRST_COLUMN + b]])
                    solved[a] = total
                    gain += total * (weighted[a] - eta[k, hole[_FIRST_COLUMN + a]])
                if not backward:
                    gains[k, i] = gain
                    log_dets[k, i] = log_det
                    continue
                for a in range(n_missing):
                    weight = of_gain[k, i] * solved[a]
                    line = lines[a]
                    of_eta[k, hole[_FIRST_COLUMN + a]] -= 2 * weight
                    for c in range(n_columns):
                        of_precision[line, c] += 2 * weight * x[i, c]
                    for b in range(n_missing):
                        of_precision[line, hole[_FIRST_COLUMN + b]] += (
                            of_log_det[k, i] * inverse[a, b] - weight * solved[b]
                        )
    return first, second


def _sweep_routine(table: int) -> int:
    """Five inputs, two cotangents that are empty on the way forward, and two outputs."""
    precision = matrix(table, 0)
    eta = matrix(table, 1)
    x = matrix(table, 2)
    holes = index_matrix(table, 3)
    where = index_matrix(table, 4)
    of_gain = matrix(table, 5)
    of_log_det = matrix(table, 6)
    first, second = _sweep(precision, eta, x, holes, where, of_gain, of_log_det)
    store(table, 7, first)
    store(table, 8, second)
    return DONE


def marginalize_draws(*arrays: np.ndarray) -> Any:
    """`marginalize` outside a tape, where Λ and η may have a leading axis of draws."""
    _, eta, x, holes, *_ = arrays
    shape = (*eta.shape[:-1], x.shape[-2])
    if not holes.size:
        return np.broadcast_to(0.0, shape), np.broadcast_to(0.0, shape)
    flat = [array.reshape(-1, array.shape[-1]) for array in arrays]
    return tuple(run(_sweep_routine, flat, [shape, shape]))


def _gradient_numpy(*arrays: np.ndarray) -> list[np.ndarray]:
    precision, eta, *_ = arrays
    return run(_sweep_routine, arrays, [precision.shape, eta.shape])


class _Sweep(Kernel):
    output_ndims = (2, 2)
    loop = staticmethod(_sweep)
    routine = staticmethod(_sweep_routine)

    def is_always_zero(self, *inputs: np.ndarray) -> bool:
        _precision, _eta, _x, holes, *_ = inputs
        return not holes[:, _COUNT].any()


class _Marginalize(_Sweep):
    gufunc_signature = "(j,d),(k,d),(n,d),(h,w),(d,o),(a,b),(a,b)->(k,n),(k,n)"
    gufunc_spec = (f"{__name__}.marginalize_draws", 7, 2)
    numpy = staticmethod(marginalize_draws)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        _precision, (n_means, _), (n_rows, _), *_ = shapes
        return [(n_means, n_rows)] * 2

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True]] * 2 + [[False, False]] * 5

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        precision, eta, *fixed = inputs
        x, holes, where, *_ = fixed
        of_gain, of_log_det = connected(outputs, cotangents)
        gradients = _MarginalizeGradient()(precision, eta, x, holes, where, of_gain, of_log_det)
        return [*gradients, *(disconnected_type() for _ in fixed)]


class _MarginalizeGradient(_Sweep):
    numpy = staticmethod(_gradient_numpy)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        precision, eta, *_ = shapes
        return [precision, eta]


def marginalize(
    precision: pt.TensorVariable, eta: pt.TensorVariable, data: dict[str, pt.TensorVariable]
) -> tuple[pt.TensorVariable, pt.TensorVariable]:
    """gᵀ Λ_MM⁻¹ g and log|Λ_MM|, each as (mean, row).

    `precision` may stack several matrices by rows; they then share out the rows of `eta` evenly.
    `data` holds the zero-filled rows `x`, their `holes`, and `where` each column's row is in a
    matrix, which may leave out the rows of complete columns.
    """
    rows = (data["x"], data["holes"], data["where"][:, None])
    no_cotangent = np.zeros((0, 2))
    gain, log_det = _Marginalize()(precision, eta, *rows, no_cotangent, no_cotangent)
    return gain, log_det
