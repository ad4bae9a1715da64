"""The smooth part of θ: a Gaussian process whose shapes come from all rows, labeled or not."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pymc as pm

from ...backend.graphs import constant
from ...blocks.family import Arrays
from ...data.geometry import Geometry, find_landmarks, in_fixed_order, squared_distances
from ...data.patches import find_patches, memberships
from ...data.rows import Rows
from ...priors import Prior
from .amplitudes import as_variable, declare_amplitude, declare_weights, information
from .base import Params, Pool, Term
from .linear import Linear

# The standard deviation of each kernel's sum of shapes, at an amplitude of 1.
KERNELS = {"broad": 1.0, "narrow": 0.5, "clusters": 1.0, "patches": 1.6}
# Of each kernel. Few labels cannot tell the finer ones, which would only slow the chains.
_FEWEST_SHAPES, _MOST_SHAPES, _LABELS_PER_SHAPE = 20, 40, 5
_BLOCK = 512  # so many rows stay in the cache
# Each landmark is linked to so many others, and each row is placed by so many landmarks.
_N_LINKS, _N_NEIGHBOURS = 4, 6
# Most of the weight is near 0, for straight boundaries. A longer tail, such as a log-normal's,
# predicts no better, and NUTS diverges in it when the labels can be separated.
_AMPLITUDE = Prior("Gamma", alpha=0.5, beta=0.5)


class Smooth(Term):
    """Each kernel's leading eigenfunctions, with one amplitude.

    They reach any row through its similarity to some landmarks, or its membership of some patches.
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
            rows.memo[key] = self._find_shapes(rows.distinct(self.spec.schema).in_order())
        (shared, kernels), variances = rows.memo[key], []
        found, count = dict(shared), max(self.spec.n_labeled // _LABELS_PER_SHAPE, _FEWEST_SHAPES)
        for name, (projection, mean, variance) in zip(KERNELS, kernels, strict=True):
            kept = np.sort(np.argsort(-variance.round(12), kind="stable")[:count])
            spread = np.sqrt(variance[kept].sum())
            scale = KERNELS[name] / spread if spread > 1e-9 else 0.0
            found |= {name: scale * projection[:, kept], f"{name}_mean": scale * mean[kept]}
            variances.append(scale**2 * variance[kept])
        return found | {"information": information(self.spec, rows) * np.concatenate(variances)}

    def _find_shapes(self, raw: np.ndarray) -> tuple[Arrays, list[Any]]:
        """What places a row, and each kernel's projection with its shapes' means and variances."""
        schema = self.spec.schema
        geometry = Geometry.learn(schema, raw, own=False)
        points = in_fixed_order(geometry.points(schema, raw))
        landmarks = find_landmarks(points)
        among = squared_distances(landmarks, landmarks)
        to_rows = squared_distances(points, landmarks)
        reach = max(float(to_rows.mean()), 1e-12)
        projections = [*map(_leading, _bells(among.copy(), reach)), _slow_modes(among)]
        values = _shapes(to_rows, reach, projections)

        skewed = in_fixed_order(geometry.unpowered().points(schema, raw, np.nan))
        densities, mixture = find_patches(skewed)
        shares = memberships(skewed, densities, mixture)
        projections.append(_principal_axes(shares))
        values.append(shares @ projections[-1])

        found: Arrays = geometry._asdict() | {"landmarks": landmarks, "reach": np.array(reach)}
        found |= {"densities": densities, "mixture": mixture}
        pairs = zip(projections, values, strict=True)
        return found, [(projection, v.mean(axis=0), v.var(axis=0)) for projection, v in pairs]

    @property
    def _kernels(self) -> list[str]:
        """A fit of saved format 3 or 4 has no patches."""
        return [kernel for kernel in KERNELS if kernel in self.constants]

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        sizes = [self.constants[kernel].shape[1] for kernel in self._kernels]
        pm.modelcontext(None).add_coords({"kernel": self._kernels, "bend": range(sum(sizes))})
        amplitude = declare_amplitude(self.spec.priors["amplitude"], "amplitude", "kernel")
        amplitude *= earlier[Linear.name]["signal"]
        owners = constant(np.repeat(np.arange(len(sizes)), sizes))
        return declare_weights(self, "bends", "bend", amplitude[owners])

    def pools(self) -> list[Pool]:
        widths = [self.constants[kernel].shape[1] for kernel in self._kernels]
        return Pool.evenly(
            [self.spec.priors["amplitude"]] * len(widths), widths, [1.0] * len(widths)
        )

    def from_pools(self, amplitudes: np.ndarray, weights: np.ndarray, rivals: Any) -> Arrays:
        scales = np.repeat(amplitudes, [len(pool.entries) for pool in self.pools()], axis=1)
        return {"amplitude": amplitudes, "bends": as_variable(self, weights, scales)}

    def design(self, raw: np.ndarray) -> np.ndarray:
        return self.rough_design(raw, float)

    def rough_design(self, raw: np.ndarray, dtype: type) -> np.ndarray:
        known, schema, geometry = self.constants, self.spec.schema, Geometry.among(self.constants)
        projections: Arrays = {name: known[name].astype(dtype, "C") for name in self._kernels}
        of_patches, reach = projections.pop("patches", None), float(known["reach"])
        parts = [
            _shapes(squared_distances(points, known["landmarks"]), reach, [*projections.values()])
            for points in _blocks(geometry.points(schema, raw))
        ]
        if of_patches is not None:
            skewed = _blocks(geometry.unpowered().points(schema, raw, np.nan))
            for shapes, points in zip(parts, skewed, strict=True):
                shares = memberships(points, known["densities"], known["mixture"], dtype)
                shapes.append(shares @ of_patches)
        means: Any = np.concatenate([known[f"{name}_mean"] for name in self._kernels], dtype=dtype)
        return (np.block(parts) - means).T


def _blocks(points: np.ndarray) -> list[np.ndarray]:
    return np.split(points, range(_BLOCK, len(points), _BLOCK))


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


def _spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors, from the largest."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:_MOST_SHAPES], vectors[:, ::-1][:, :_MOST_SHAPES]


def _leading(kernel: np.ndarray) -> np.ndarray:
    """Nyström's projection on a kernel's leading eigenfunctions, which keep their decay."""
    values, vectors = _spectrum(kernel)
    kept = values > 1e-4 * values[0]
    return vectors[:, kept] / np.sqrt(values[kept])


def _principal_axes(values: np.ndarray) -> np.ndarray:
    """The leading ones of (row, patch) values."""
    variances, axes = _spectrum(np.cov(values.T, bias=True))
    return axes[:, variances >= 1e-4 * variances[0] - 1e-20]


def _slow_modes(distances: np.ndarray) -> np.ndarray:
    """Those of a random walk between neighbouring landmarks, which seldom leaves a cluster."""
    rank = min(_N_LINKS, len(distances) - 1)
    links = distances <= np.sort(distances, axis=1)[:, [rank]] + 1e-9
    links = (1.0 * links + links.T) * (1 - np.eye(len(links)))
    root = np.sqrt(np.maximum(links.sum(axis=1), 1))[:, None]
    values, vectors = _spectrum(links / root / root.T)
    return vectors / root / (1.01 - values) ** 0.75
