"""The inverse of a small positive definite matrix, for which LAPACK's overhead is too high."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..compiling import fast
from ..routines import DONE, matrix, store
from .kernel import Kernel, connected


@fast
def invert_corner(out: np.ndarray, m: int) -> float:
    """Invert a positive definite m × m corner in place, and return its log determinant."""
    log_det = 0.0
    for p in range(m):
        log_det += np.log(out[p, p])
        per_pivot = 1 / out[p, p]
        out[p, p] = 1.0
        for b in range(m):
            out[p, b] *= per_pivot
        for a in range(m):
            if a != p:
                factor = out[a, p]
                out[a, p] = 0.0
                for b in range(m):
                    out[a, b] -= factor * out[p, b]
    return log_det


@fast
def _inverse_passes(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inverse = square.copy()
    log_det = invert_corner(inverse, len(inverse))
    return inverse, np.full(1, log_det)


def _inverse_routine(table: int) -> int:
    inverse, log_det = _inverse_passes(matrix(table, 0))
    store(table, 1, inverse)
    store(table, 2, log_det)
    return DONE


def invert_draws(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`invert` in NumPy, for any leading axes."""
    return np.linalg.inv(square), np.linalg.slogdet(square).logabsdet[..., None]


class _Invert(Kernel):
    gufunc_signature = "(m,m)->(m,m),(o)"
    gufunc_spec = (f"{__name__}.invert_draws", 1, 2)
    output_ndims = (2, 1)
    loop = staticmethod(_inverse_passes)
    routine = staticmethod(_inverse_routine)
    numpy = staticmethod(invert_draws)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0], (1,)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        inverse, _ = outputs
        of_inverse, of_log_det = connected(outputs, cotangents)
        transposed = inverse.T
        return [of_log_det.sum() * transposed - transposed @ of_inverse @ transposed]


def invert(square: pt.TensorVariable) -> tuple[pt.TensorVariable, pt.TensorVariable]:
    """The inverse and log determinant of a small positive definite matrix."""
    inverse, log_det = _Invert()(square)
    return inverse, log_det.sum()
