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

from ..compiling import DONE, fast, index_matrix, matrix, store
from .inverse import invert_corner
from .kernel import Kernel, connected, run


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
    counts[1:][(patterns[1:] == patterns[:-1]).all(axis=1)] *= -1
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
    (n_rows, d), backward = x.shape, len(of_gain) > 0
    first = np.zeros(precision.shape if backward else (len(eta), n_rows))
    second = np.zeros(eta.shape if backward else (len(eta), n_rows))
    if not len(holes):
        return first, second
    height, most = where[-1, 0] + 1, holes.shape[1] - 2
    n_means = len(eta) * height // len(precision)
    inverse, pull, u = np.zeros((most, most)), np.zeros(most), np.zeros(most)
    lines, log_det = np.zeros(most, np.int64), 0.0
    for j in range(len(precision) // height):
        for h in range(len(holes)):
            hole = holes[h]
            i, m = hole[0], abs(hole[1])
            if hole[1] > 0:
                for a in range(m):
                    lines[a] = j * height + where[hole[2 + a], 0]
                    for b in range(m):
                        inverse[a, b] = precision[lines[a], hole[2 + b]]
                log_det = invert_corner(inverse, m)
            for a in range(m):
                total, row = 0.0, lines[a]
                for c in range(d):
                    total += precision[row, c] * x[i, c]
                pull[a] = total
            for k in range(j * n_means, (j + 1) * n_means):
                gain = 0.0
                for a in range(m):
                    total = 0.0
                    for b in range(m):
                        total += inverse[a, b] * (pull[b] - eta[k, hole[2 + b]])
                    u[a] = total
                    gain += total * (pull[a] - eta[k, hole[2 + a]])
                if not backward:
                    first[k, i], second[k, i] = gain, log_det
                    continue
                for a in range(m):
                    weight, row = of_gain[k, i] * u[a], lines[a]
                    second[k, hole[2 + a]] -= 2 * weight
                    for c in range(d):
                        first[row, c] += 2 * weight * x[i, c]
                    for b in range(m):
                        first[row, hole[2 + b]] += of_log_det[k, i] * inverse[a, b] - weight * u[b]
    return first, second


def _sweep_routine(table: int) -> int:
    """Five inputs, two cotangents that are empty on the way forward, and two outputs."""
    precision, eta, x = matrix(table, 0), matrix(table, 1), matrix(table, 2)
    holes, where = index_matrix(table, 3), index_matrix(table, 4)
    first, second = _sweep(precision, eta, x, holes, where, matrix(table, 5), matrix(table, 6))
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


class _Sweep(Kernel):
    output_ndims = (2, 2)
    loop = staticmethod(_sweep)
    routine = staticmethod(_sweep_routine)

    def idle(self, *inputs: np.ndarray) -> bool:
        return not inputs[3][:, 1].any()


class _Marginalize(_Sweep):
    gufunc_signature = "(j,d),(k,d),(n,d),(h,w),(d,o),(a,b),(a,b)->(k,n),(k,n)"
    gufunc_spec = (f"{__name__}.marginalize_draws", 7, 2)
    numpy = staticmethod(marginalize_draws)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return [(shapes[1][0], shapes[2][0])] * 2

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True]] * 2 + [[False, False]] * 5

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients = _MarginalizeGradient()(*inputs[:5], *connected(outputs, cotangents))
        return [*gradients, *(disconnected_type() for _ in range(5))]


class _MarginalizeGradient(_Sweep):
    numpy = staticmethod(lambda *given: run(_sweep_routine, given, [a.shape for a in given[:2]]))

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return list(shapes[:2])


def marginalize(
    precision: pt.TensorVariable, eta: pt.TensorVariable, data: dict[str, pt.TensorVariable]
) -> tuple[pt.TensorVariable, pt.TensorVariable]:
    """gᵀ Λ_MM⁻¹ g and log|Λ_MM|, each as (mean, row).

    `precision` may stack several matrices by rows; they then share out the rows of `eta` evenly.
    `data` holds the zero-filled rows `x`, their `holes`, and `where` each column's row is in a
    matrix, which may leave out the rows of complete columns.
    """
    rows, none = (data["x"], data["holes"], data["where"][:, None]), np.zeros((0, 2))
    gain, log_det = _Marginalize()(precision, eta, *rows, none, none)
    return gain, log_det
