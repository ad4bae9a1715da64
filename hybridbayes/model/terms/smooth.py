"""The smooth part of θ: a Gaussian process whose shapes come from all rows, labeled or not."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm

from ...backend.graphs import constant
from ...labels.rows import Rows
from ...shapes.geometry import Geometry, find_landmarks, in_fixed_order, squared_distances
from ...shapes.patches import find_patches, memberships
from ..families.family import Arrays
from ..kernels import bell
from ..priors import Prior
from ..spectrum import spectrum
from .amplitudes import as_variable, declare_amplitude, declare_weights, information
from .base import Params, Pool, Term
from .linear import Linear

# The standard deviation of each kernel's sum of shapes, at an amplitude of 1.
KERNELS = {"broad": 1.0, "patches": 1.6}
# Of each kernel. Few labels cannot tell the finer shapes, which would only slow the chains.
_FEWEST_SHAPES = 20
_MOST_SHAPES = 40
_LABELS_PER_SHAPE = 5
_NEGLIGIBLE = 1e-4  # an eigenvalue, as a share of the largest
# Most of the weight is near 0, for straight boundaries. A longer tail, such as a log-normal's,
# predicts no better, and NUTS diverges in it when the labels can be separated.
_AMPLITUDE = Prior("Gamma", alpha=0.5, beta=0.5)


class _Shapes(NamedTuple):
    """A kernel's projection on its shapes, and each shape's mean and variance over the rows."""

    projection: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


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
        placing, by_kernel = rows.memo[key]
        n_shapes = max(self.spec.n_labeled // _LABELS_PER_SHAPE, _FEWEST_SHAPES)
        found = dict(placing)
        variances = []
        for name, shapes in by_kernel.items():
            largest_first = np.argsort(-shapes.variance.round(12), kind="stable")
            kept = np.sort(largest_first[:n_shapes])
            spread = np.sqrt(shapes.variance[kept].sum())
            scale = KERNELS[name] / spread if spread > 1e-9 else 0.0
            found[name] = scale * shapes.projection[:, kept]
            found[f"{name}_mean"] = scale * shapes.mean[kept]
            variances.append(scale**2 * shapes.variance[kept])
        return found | {"information": information(self.spec, rows) * np.concatenate(variances)}

    def _find_shapes(self, raw: np.ndarray) -> tuple[Arrays, dict[str, _Shapes]]:
        """The constants that place a row among the landmarks and patches, and all the shapes."""
        schema = self.spec.schema
        geometry = Geometry.learn(schema, raw, own=False)
        points = in_fixed_order(geometry.points(schema, raw))
        landmarks = find_landmarks(points)
        among = squared_distances(landmarks, landmarks)
        to_rows = squared_distances(points, landmarks)
        reach = max(float(to_rows.mean()), 1e-12)
        projection = _eigenfunctions(bell(among, reach))
        broad = _shapes_of(bell(to_rows, reach), projection)

        skewed = in_fixed_order(geometry.unpowered().points(schema, raw, np.nan))
        densities, mixture = find_patches(skewed)
        shares = memberships(skewed, densities, mixture)
        patches = _shapes_of(shares, _principal_axes(shares))

        placing: Arrays = geometry._asdict() | {"landmarks": landmarks, "reach": np.array(reach)}
        placing |= {"densities": densities, "mixture": mixture}
        return placing, {"broad": broad, "patches": patches}

    @property
    def _widths(self) -> list[int]:
        """How many shapes each kernel has."""
        return [self.constants[name].shape[1] for name in self.spec.kernels]

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        owners = np.repeat(np.arange(len(self._widths)), self._widths)
        coords = {"kernel": list(self.spec.kernels), "bend": range(len(owners))}
        pm.modelcontext(None).add_coords(coords)
        amplitude = declare_amplitude(self.spec.priors["amplitude"], "amplitude", "kernel")
        amplitude *= earlier[Linear.name]["signal"]
        return declare_weights(self, "bends", "bend", amplitude[constant(owners)])

    def pools(self) -> list[Pool]:
        count = len(self._widths)
        return Pool.evenly([self.spec.priors["amplitude"]] * count, self._widths, [1.0] * count)

    def from_pools(
        self, amplitudes: np.ndarray, weights: np.ndarray, rivals: np.ndarray | None
    ) -> Arrays:
        scales = np.repeat(amplitudes, self._widths, axis=1)
        return {"amplitude": amplitudes, "bends": as_variable(self, weights, scales)}

    def design(self, raw: np.ndarray) -> np.ndarray:
        return self.rough_design(raw, float)

    def rough_design(self, raw: np.ndarray, dtype: type) -> np.ndarray:
        shapes = []
        for name, kernel in self.spec.kernels.items():
            projection: np.ndarray = self.constants[name].astype(dtype, "C")
            values = kernel(self.spec.schema, self.constants, raw, projection)
            shapes.append(values - self.constants[f"{name}_mean"].astype(dtype))
        return np.hstack(shapes).T


def _shapes_of(similarities: np.ndarray, projection: np.ndarray) -> _Shapes:
    values = similarities @ projection
    return _Shapes(projection, values.mean(axis=0), values.var(axis=0))


def _eigenfunctions(kernel: np.ndarray) -> np.ndarray:
    """Nyström's projection on a kernel's leading eigenfunctions, which keep their decay."""
    values, vectors = spectrum(kernel, _MOST_SHAPES)
    kept = values > _NEGLIGIBLE * values[0]
    return vectors[:, kept] / np.sqrt(values[kept])


def _principal_axes(values: np.ndarray) -> np.ndarray:
    """The leading principal axes of (row, patch) values. If nothing varies, all are kept."""
    variances, axes = spectrum(np.cov(values.T, bias=True), _MOST_SHAPES)
    return axes[:, variances >= _NEGLIGIBLE * variances[0] - 1e-20]
