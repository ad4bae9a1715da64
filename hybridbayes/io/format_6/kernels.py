"""Two kernels of the smooth part that formats 3 to 6 had. No migration can make them today's."""

import numpy as np

from ...model.families.family import Arrays
from ...model.kernels import bell, landmark_distances
from ...table.schema import Schema

_N_NEIGHBOURS = 6


def narrow(
    schema: Schema, constants: Arrays, raw: np.ndarray, projection: np.ndarray
) -> np.ndarray:
    """A bell of half the broad one's width."""
    reach = float(constants["reach"]) / 4
    blocks = landmark_distances(schema, constants, raw)
    return np.vstack([bell(block, reach).astype(projection.dtype) @ projection for block in blocks])


def clusters(
    schema: Schema, constants: Arrays, raw: np.ndarray, projection: np.ndarray
) -> np.ndarray:
    """The slow modes of a walk among the landmarks, averaged over a row's nearest ones."""
    blocks = landmark_distances(schema, constants, raw)
    return np.vstack([_mean_of_nearest(block, projection) for block in blocks])


def _mean_of_nearest(distances: np.ndarray, values: np.ndarray) -> np.ndarray:
    count = min(_N_NEIGHBOURS + 1, distances.shape[1])
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    gaps = np.take_along_axis(distances, nearest, axis=1)
    weights = gaps.max(axis=1, keepdims=True) + 1e-6 - gaps  # which fall to 0 at the farthest
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights.astype(values.dtype)[:, None] @ values[nearest])[:, 0]
