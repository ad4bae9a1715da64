"""Back-substitution through a fixed triangular matrix, whose columns have changing factors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_type
from scipy import linalg

from ..compiling import DONE, fast, matrix, store
from .kernel import Kernel


@fast
def _sweep_passes(upper: np.ndarray, gains: np.ndarray, given: np.ndarray) -> np.ndarray:
    pushes, values = np.empty(given.shape), given.copy()
    for j in range(len(upper) - 1, -1, -1):
        for k in range(len(given)):
            total, line, later = 0.0, upper[j, j + 1 :], values[k, j + 1 :]
            for i in range(len(line)):
                total -= line[i] * later[i]
            pushes[k, j] = total
            values[k, j] += gains[0, j] * total
    return pushes


def _sweep_routine(table: int) -> int:
    store(table, 3, _sweep_passes(matrix(table, 0), matrix(table, 1), matrix(table, 2)))
    return DONE


def _sweep_numpy(upper: np.ndarray, gains: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    options = {"unit_diagonal": True, "check_finite": False}
    return [linalg.solve_triangular(upper * gains, -upper @ given.T, **options).T]


class Sweep(Kernel):
    """The r for which r = −(b + a ⊙ r) Uᵀ, from a strictly upper U, one line a, and lines b."""

    output_ndims = (2,)
    loop = staticmethod(_sweep_passes)
    routine = staticmethod(_sweep_routine)
    numpy = staticmethod(_sweep_numpy)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[2]]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[False], [True], [True]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        upper, gains, _ = inputs
        back = self(upper.T[::-1, ::-1], gains[:, ::-1], cotangents[0][:, ::-1])[:, ::-1]
        return [disconnected_type(), (back * outputs[0]).sum(axis=0, keepdims=True), back]
