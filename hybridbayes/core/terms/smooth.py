"""The smooth part of θ: a Gaussian process whose shapes come from all rows, labeled or not."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pymc as pm

from ...backend.graphs import constant
from ...blocks.family import Arrays
from ...data.geometry import Geometry, find_landmarks, in_fixed_order, squared_distances
from ...data.rows import Rows
from ...priors import Prior
from .amplitudes import declare_amplitude, declare_weights, information
from .base import Params, Term

KERNELS = ("broad", "narrow", "clusters")
_N_SHAPES = 40  # of each kernel
# Each landmark is linked to so many others, and each row is placed by so many landmarks.
_N_LINKS, _N_NEIGHBOURS = 4, 6
# Most of the weight is near 0, for straight boundaries. A longer tail, such as a log-normal's,
# predicts no better, and NUTS diverges in it when the labels can be separated.
_AMPLITUDE = Prior("Gamma", alpha=0.5, beta=0.65)


class Smooth(Term):
    """Each kernel's leading eigenfunctions, with a total variance of 1 and one amplitude.

    They are found on landmarks, and reach any row through its similarity to those.
    """

    name = "smooth"

    @property
    def applies(self) -> bool:
        return self.spec.smooth

    @property
    def unwatched(self) -> tuple[str, ...]:
        return ("bends",)

    def default_priors(self) -> dict[str, Prior]:
        return {"amplitude": _AMPLITUDE}

    def calibrate(self, rows: Rows) -> Arrays:
        key = self.name, self.spec.schema.features, len(rows.raw)
        if key not in rows.memo:  # no label enters the shapes, so a refit can keep them
            rows.memo[key] = self._find_shapes(rows.in_order())
        found = rows.memo[key]
        return found | {"information": information(self.spec, rows) * found["variances"]}

    def _find_shapes(self, raw: np.ndarray) -> Arrays:
        geometry = Geometry.learn(self.spec.schema, raw, own=False)
        points = in_fixed_order(geometry.points(self.spec.schema, raw))
        landmarks = find_landmarks(points)
        among = squared_distances(landmarks, landmarks)
        to_rows = squared_distances(points, landmarks)
        reach = max(float(to_rows.mean()), 1e-12)
        found: Arrays = geometry._asdict() | {"landmarks": landmarks, "reach": np.array(reach)}
        variances = []
        projections = [*map(_leading, _bells(among.copy(), reach)), _slow_modes(among)]
        for kernel, projection, shapes in zip(
            KERNELS, projections, _shapes(to_rows, reach, projections), strict=True
        ):
            spread = np.sqrt(shapes.var(axis=0).sum())
            scale = 1 / spread if spread > 1e-9 else 0.0
            found |= {kernel: scale * projection, f"{kernel}_mean": scale * shapes.mean(axis=0)}
            variances.append(scale**2 * shapes.var(axis=0))
        return found | {"variances": np.concatenate(variances)}

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        sizes = [self.constants[kernel].shape[1] for kernel in KERNELS]
        pm.modelcontext(None).add_coords({"kernel": KERNELS, "bend": range(sum(sizes))})
        amplitude = declare_amplitude(self.spec.priors["amplitude"], "amplitude", "kernel")
        owners = constant(np.repeat(np.arange(len(KERNELS)), sizes))
        return declare_weights(self, "bends", "bend", amplitude[owners])

    def design(self, raw: np.ndarray) -> np.ndarray:
        return self.rough_design(raw, float)

    def rough_design(self, raw: np.ndarray, dtype: type) -> np.ndarray:
        known, parts = self.constants, []
        points, reach = Geometry.among(known).points(self.spec.schema, raw), float(known["reach"])
        projections: list[np.ndarray] = [known[kernel].astype(dtype, "C") for kernel in KERNELS]
        for start in range(0, max(len(points), 1), 512):  # so many stay in the cache
            distances = squared_distances(points[start : start + 512], known["landmarks"])
            parts.append(np.hstack(_shapes(distances, reach, projections)))
        means: Any = np.concatenate([known[f"{kernel}_mean"] for kernel in KERNELS], dtype=dtype)
        return (np.vstack(parts) - means).T


def _bells(distances: np.ndarray, reach: float) -> Iterator[np.ndarray]:
    """The broad kernel and then the narrow one, each overwriting what came before."""
    distances *= -1 / reach
    yield np.exp(distances, out=distances)
    yield np.square(np.square(distances, out=distances), out=distances)


def _nearest(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest landmarks, with weights that fall to 0 at the next, so that they never jump.

    It overwrites the distances. So few minima take a fraction of the time of a partition.
    """
    rows, count = np.arange(len(distances)), min(_N_NEIGHBOURS + 1, distances.shape[1])
    which, gaps = np.empty((len(rows), count), int), np.empty((len(rows), count))
    for rank in range(count):
        which[:, rank] = least = distances.argmin(axis=1)
        gaps[:, rank], distances[rows, least] = distances[rows, least], np.inf
    weights = gaps[:, -1:] + 1e-6 - gaps
    return which, weights / weights.sum(axis=1, keepdims=True)


def _shapes(distances: np.ndarray, reach: float, projections: list[np.ndarray]) -> list[np.ndarray]:
    """Each kernel's (row, shape) values, as precise as the projections. Distances are spent."""
    *smooth, slow = projections
    bells = _bells(distances.astype(slow.dtype), reach)
    shapes = [bell @ projection for bell, projection in zip(bells, smooth, strict=True)]
    which, weights = _nearest(distances)
    return [*shapes, (weights.astype(slow.dtype)[:, None] @ slow[which])[:, 0]]


def _leading(kernel: np.ndarray) -> np.ndarray:
    """Nyström's projection on a kernel's leading eigenfunctions, which keep their decay."""
    values, vectors = (part[..., : -_N_SHAPES - 1 : -1] for part in np.linalg.eigh(kernel))
    kept = values > 1e-4 * values[0]
    return vectors[:, kept] / np.sqrt(values[kept])


def _slow_modes(distances: np.ndarray) -> np.ndarray:
    """Those of a random walk between neighbouring landmarks, which seldom leaves a cluster."""
    rank = min(_N_LINKS, len(distances) - 1)
    links = distances <= np.sort(distances, axis=1)[:, [rank]] + 1e-9
    links = (1.0 * links + links.T) * (1 - np.eye(len(links)))
    root = np.sqrt(np.maximum(links.sum(axis=1), 1))[:, None]
    found = np.linalg.eigh(links / root / root.T)
    values, vectors = (part[..., : -_N_SHAPES - 1 : -1] for part in found)
    return vectors / root / (1.01 - values) ** 0.75
