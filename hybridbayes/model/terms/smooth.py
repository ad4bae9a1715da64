"""The smooth part of θ: a Gaussian process whose shapes come from all rows, labeled or not."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm

from ...backend.graphs import constant
from ...labels.rows import Rows
from ...shapes.geometry import Geometry, find_landmarks, in_fixed_order, squared_distances
from ...shapes.patches import find_patches, memberships
from ..families.family import Arrays
from ..priors import Prior
from .amplitudes import as_variable, declare_amplitude, declare_weights, information
from .base import Params, Pool, Term
from .linear import Linear

# The standard deviation of each kernel's sum of shapes, at an amplitude of 1.
KERNELS = {"broad": 1.0, "patches": 1.6}
# Kernels that only saved fits have, from distances to the landmarks, `reach` and a projection.
RETIRED: dict[str, Callable[[np.ndarray, float, np.ndarray], np.ndarray]] = {}
# Of each kernel. Few labels cannot tell the finer ones, which would only slow the chains.
_FEWEST_SHAPES, _MOST_SHAPES, _LABELS_PER_SHAPE = 20, 40, 5
_BLOCK = 512  # so many rows stay in the cache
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
        projections = [_leading(np.exp(-among / reach))]
        values = [_broad(to_rows, reach, projections[0])]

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
        """Those that this fit has, in the order of their weights."""
        return [kernel for kernel in ("broad", *RETIRED, "patches") if kernel in self.constants]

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
        kernels, parts = {"broad": _broad} | RETIRED, []
        for points in _blocks(geometry.points(schema, raw)):
            distances = squared_distances(points, known["landmarks"])
            parts.append([kernels[name](distances, reach, p) for name, p in projections.items()])
        if of_patches is not None:
            skewed = _blocks(geometry.unpowered().points(schema, raw, np.nan))
            for shapes, points in zip(parts, skewed, strict=True):
                shares = memberships(points, known["densities"], known["mixture"], dtype)
                shapes.append(shares @ of_patches)
        means: Any = np.concatenate([known[f"{name}_mean"] for name in self._kernels], dtype=dtype)
        return (np.block(parts) - means).T


def _blocks(points: np.ndarray) -> list[np.ndarray]:
    return np.split(points, range(_BLOCK, len(points), _BLOCK))


def _broad(distances: np.ndarray, reach: float, projection: np.ndarray) -> np.ndarray:
    """The (row, shape) values, as precise as the projection."""
    return np.asarray(np.exp(distances.astype(projection.dtype) / -reach) @ projection)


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
