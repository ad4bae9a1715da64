"""Each line of a matrix, stretched along some directions of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.gradient import disconnected_type

from ..compiling import DONE, fast, matrix, store
from .kernel import Kernel


@fast
def _stretch_passes(directions: np.ndarray, gains: np.ndarray, given: np.ndarray) -> np.ndarray:
    result, count = given.copy(), gains.shape[1]
    for k in range(len(given)):
        line, out = given[k], result[k]
        for j in range(count):
            direction, along = directions[k * count + j], 0.0
            for i in range(len(line)):
                along += direction[i] * line[i]
            along *= gains[k, j]
            for i in range(len(line)):
                out[i] += along * direction[i]
    return result


def _stretch_routine(table: int) -> int:
    store(table, 3, _stretch_passes(matrix(table, 0), matrix(table, 1), matrix(table, 2)))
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
        return [shapes[2]]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[False], [False], [True]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [disconnected_type(), disconnected_type(), self(*inputs[:2], cotangents[0])]
