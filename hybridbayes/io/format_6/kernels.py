"""Two kernels of the smooth part that formats 3 to 6 had.

Each gives (row, shape) values from the rows' squared distances to the landmarks.
"""

import numpy as np

_N_NEIGHBOURS = 6


def narrow(distances: np.ndarray, reach: float, projection: np.ndarray) -> np.ndarray:
    """A bell of half the broad one's width."""
    return np.asarray(np.exp(-4 * distances / reach).astype(projection.dtype) @ projection)


def clusters(distances: np.ndarray, reach: float, projection: np.ndarray) -> np.ndarray:
    """The slow modes of a walk among the landmarks, averaged over a row's nearest ones."""
    count = min(_N_NEIGHBOURS + 1, distances.shape[1])
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    gaps = np.take_along_axis(distances, nearest, axis=1)
    weights = gaps.max(axis=1, keepdims=True) + 1e-6 - gaps  # which fall to 0 at the farthest
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray((weights.astype(projection.dtype)[:, None] @ projection[nearest])[:, 0])
