"""The smooth part's kernels, which give the values of its shapes at any rows."""

from collections.abc import Callable, Iterator

import numpy as np

from ..shapes.geometry import Geometry, squared_distances
from ..shapes.patches import memberships
from ..table.schema import Schema
from .families.family import Arrays

# From the schema, the smooth part's constants, raw rows and the kernel's projection, to the
# (row, shape) values, which are as precise as the projection.
type Kernel = Callable[[Schema, Arrays, np.ndarray, np.ndarray], np.ndarray]

_ROWS_PER_BLOCK = 512  # so many stay in the CPU's cache


def broad(schema: Schema, constants: Arrays, raw: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """From each row's similarity to the landmarks."""
    reach = float(constants["reach"])
    blocks = landmark_distances(schema, constants, raw)
    return np.vstack([bell(block.astype(projection.dtype), reach) @ projection for block in blocks])


def patches(
    schema: Schema, constants: Arrays, raw: np.ndarray, projection: np.ndarray
) -> np.ndarray:
    """From each row's membership of the patches."""
    points = Geometry.among(constants).unpowered().points(schema, raw, np.nan)
    densities, mixture = constants["densities"], constants["mixture"]
    dtype = projection.dtype.type
    shares = (memberships(block, densities, mixture, dtype) for block in _blocks(points))
    return np.vstack([block @ projection for block in shares])


DEFAULT_KERNELS: dict[str, Kernel] = {"broad": broad, "patches": patches}


def bell(distances: np.ndarray, reach: float) -> np.ndarray:
    """The Gaussian kernel, from squared distances."""
    return np.exp(distances / -reach)


def landmark_distances(schema: Schema, constants: Arrays, raw: np.ndarray) -> Iterator[np.ndarray]:
    """The (row, landmark) squared distances, for one block of rows after another."""
    points = Geometry.among(constants).points(schema, raw)
    return (squared_distances(block, constants["landmarks"]) for block in _blocks(points))


def _blocks(points: np.ndarray) -> list[np.ndarray]:
    return np.split(points, range(_ROWS_PER_BLOCK, len(points), _ROWS_PER_BLOCK))
