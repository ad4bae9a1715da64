"""Each line of a matrix, stretched along some directions of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_type

from ..compiling import fast
from ..routines import DONE, matrix, store
from .kernel import Kernel


@fast
def _stretch_passes(directions: np.ndarray, gains: np.ndarray, given: np.ndarray) -> np.ndarray:
    result = given.copy()
    n_directions = gains.shape[1]
    for k in range(len(given)):
        line = given[k]
        out = result[k]
        for j in range(n_directions):
            direction = directions[k * n_directions + j]
            along = 0.0
            for i in range(len(line)):
                along += direction[i] * line[i]
            along *= gains[k, j]
            for i in range(len(line)):
                out[i] += along * direction[i]
    return result


def _stretch_routine(table: int) -> int:
    stretched = _stretch_passes(matrix(table, 0), matrix(table, 1), matrix(table, 2))
    store(table, 3, stretched)
    return DONE


def _stretch_numpy(
    directions: np.ndarray, gains: np.ndarray, given: np.ndarray
) -> list[np.ndarray]:
    directions = directions.reshape(*gains.shape, -1)
    along = gains * np.einsum("kji,ki->kj", directions, given)
    return [given + np.einsum("kj,kji->ki", along, directions)]


class Stretch(Kernel):
    """(I + Vᵀ diag(g) V) b for each line b, with its own gains g and directions V."""

    output_ndims = (2,)
    loop = staticmethod(_stretch_passes)
    routine = staticmethod(_stretch_routine)
    numpy = staticmethod(_stretch_numpy)

    def infer_shape(self, node: Any, shapes: Sequence[Any]) -> list[Any]:
        _directions, _gains, given = shapes
        return [given]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[False], [False], [True]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        directions, gains, _ = inputs
        (of_result,) = cotangents
        of_given = self(directions, gains, of_result)  # a stretch is its own transpose
        return [disconnected_type(), disconnected_type(), of_given]
