"""Missing cells integrated out of a quadratic form, in closed form.

Take a row x whose missing cells M are set to 0, a precision Λ and η = Λμ. With g = (Λx − η)_M,
the observed cells' squared Mahalanobis distance is that of the filled row less gᵀ Λ_MM⁻¹ g, and
the log determinant of their precision is log|Λ| − log|Λ_MM|. Only Λ_MM is factorised, and
complete rows cost nothing.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type

from ..algebra import Kernel, fast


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
def _invert(precision: np.ndarray, lines: np.ndarray, hole: np.ndarray, out: np.ndarray) -> float:
    """Put Λ_MM⁻¹ in `out` by Gauss-Jordan sweeps, and return log|Λ_MM|."""
    m = hole[1]
    for a in range(m):
        for b in range(m):
            out[a, b] = precision[lines[a], hole[2 + b]]
    log_det = 0.0
    for p in range(m):
        log_det += np.log(out[p, p])
        inverse, out[p, p] = 1 / out[p, p], 1.0
        for b in range(m):
            out[p, b] *= inverse
        for a in range(m):
            if a != p:
                factor, out[a, p] = out[a, p], 0.0
                for b in range(m):
                    out[a, b] -= factor * out[p, b]
    return log_det


@fast
def _sweep(
    precision: np.ndarray,
    eta: np.ndarray,
    x: np.ndarray,
    holes: np.ndarray,
    where: np.ndarray,
    of_gain: np.ndarray,
    of_log_det: np.ndarray,
    backward: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The gains and log determinants or, `backward`, the gradients for Λ and η."""
    n_rows, d = x.shape
    first = np.zeros(precision.shape if backward else (len(eta), n_rows))
    second = np.zeros(eta.shape if backward else (len(eta), n_rows))
    if not len(holes):
        return first, second
    height, most = where[-1] + 1, holes.shape[1] - 2
    n_means = len(eta) * height // len(precision)
    inverse, pull, u = np.zeros((most, most)), np.zeros(most), np.zeros(most)
    lines, log_det = np.zeros(most, np.int64), 0.0
    for j in range(len(precision) // height):
        for h in range(len(holes)):
            hole = holes[h]
            i, m = hole[0], abs(hole[1])
            if hole[1] > 0:
                for a in range(m):
                    lines[a] = j * height + where[hole[2 + a]]
                log_det = _invert(precision, lines, hole, inverse)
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


def _forward(
    precision: np.ndarray, eta: np.ndarray, x: np.ndarray, holes: np.ndarray, where: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    unused = np.zeros((0, 0))
    return _sweep(precision, eta, x, holes, where, unused, unused, len(unused) > 0)


def _backward(
    precision: np.ndarray,
    eta: np.ndarray,
    x: np.ndarray,
    holes: np.ndarray,
    where: np.ndarray,
    of_gain: np.ndarray,
    of_log_det: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    return _sweep(precision, eta, x, holes, where, of_gain, of_log_det, len(of_gain) > 0)


_compiled_forward = numba.njit(_forward, cache=True)
_compiled_backward = numba.njit(_backward, cache=True)


def _contiguous(*arrays: np.ndarray) -> list[np.ndarray]:
    return [np.require(array, requirements=["C", "W"]) for array in arrays]


def marginalize_draws(
    precision: np.ndarray, eta: np.ndarray, x: np.ndarray, holes: np.ndarray, where: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`marginalize` in NumPy, where Λ and η may have a leading axis of draws."""
    shape = (*eta.shape[:-1], x.shape[-2])
    if not holes.size:
        return np.broadcast_to(0.0, shape), np.broadcast_to(0.0, shape)
    flat = [array.reshape(-1, array.shape[-1]) for array in (precision, eta, x, holes)]
    gain, log_det = _compiled_forward(*_contiguous(*flat, where.ravel()))
    return gain.reshape(shape), log_det.reshape(shape)


class _Marginalize(Kernel):
    gufunc_signature = "(j,d),(k,d),(n,d),(h,w),(d)->(k,n),(k,n)"
    gufunc_spec = (f"{__name__}.marginalize_draws", 5, 2)
    output_ndims = (2, 2)
    loop = staticmethod(_forward)
    numpy = staticmethod(marginalize_draws)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return [(shapes[1][0], shapes[2][0])] * 2

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True]] * 2 + [[False, False]] * 3

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        filled = [
            output.zeros_like() if isinstance(cotangent.type, DisconnectedType) else cotangent
            for output, cotangent in zip(outputs, cotangents, strict=True)
        ]
        return [*_MarginalizeGradient()(*inputs, *filled), *(disconnected_type() for _ in range(3))]


class _MarginalizeGradient(Kernel):
    output_ndims = (2, 2)
    loop = staticmethod(_backward)
    numpy = staticmethod(lambda *arrays: _compiled_backward(*_contiguous(*arrays)))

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
    gain, log_det = _Marginalize()(precision, eta, data["x"], data["holes"], data["where"])
    return gain, log_det
