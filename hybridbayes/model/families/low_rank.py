"""Gaussian rows with one covariance of the form F Fᵀ + diag(noise), for wide tables."""

import numpy as np
import pytensor.tensor as pt

from ...backend.graphs import constant
from ...backend.kernels.holes import marginalize
from ...backend.kernels.inverse import invert
from ..priors import Prior
from ..spectrum import spectrum
from .elliptical import Elliptical, total_covariance
from .family import Arrays, Pair, Reported, Scope, Tensors, class_means

# More free factors would take too many parameters, so then they are mixtures of the table's main
# axes. So are the means, which would otherwise leave the classes to stand in for factors that were
# left out.
_MOST_FREE_FACTORS = 8
_MOST_FACTORS = 40
_ROWS_PER_FACTOR = 10
_SMALLEST_VARIANCE = 1e-2  # along any axis of the scaled rows, even if columns are collinear
_SMALLEST_START_NOISE = 0.05
# Past this width, a covariance matrix for every draw would take hundreds of megabytes.
WIDEST_FULL = 64


class LowRank(Elliptical):
    """A factor model. No d × d matrix is factorised, by Woodbury's identity."""

    linear = True
    max_columns = None
    positive = ("separation", "noise")

    def calibrate(self, x: np.ndarray) -> Arrays:
        values, vectors = spectrum(total_covariance(x, lambda z: z.T @ z / len(z)))
        rank = _n_factors(values, len(x))
        rest = max(values[rank:].mean(), _SMALLEST_VARIANCE) if rank < self.d else 1.0
        scales = np.sqrt(np.maximum(values[:rank], rest))
        return {"axes": vectors[:, :rank], "scales": scales, "rest": np.sqrt(rest)}

    @property
    def _on_axes(self) -> bool:
        return len(self.constants["scales"]) > _MOST_FREE_FACTORS

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        priors = super().default_priors(n_rows)
        del priors["precision"]
        return priors | {
            "loadings": Prior("Normal", mu=0, sigma=0.5),
            "noise": Prior("InverseGamma", alpha=1, beta=0.2),
        }

    @property
    def n_coordinates(self) -> int:
        return len(self.constants["scales"]) if self._on_axes else self.d

    def parameters(self, scope: Scope) -> Tensors:
        rank = len(self.constants["scales"])
        column = scope.dim("column", self.names)
        if self._on_axes:
            mean, loadings = self._declare_on_axes(scope)
        else:
            mean, loadings = self._declare_free(scope)
        noise = scope.variable("noise", column)
        scaled = loadings / noise[:, None]
        inverse, log_det = invert(constant(np.eye(rank)) + loadings.T @ scaled)
        return {
            "mean": mean,
            "loadings": loadings,
            "noise": noise,
            "scaled": scaled,
            "log_det": pt.log(noise).sum() + log_det,
            "removed": scaled @ inverse,  # the precision is 1/noise − removed scaledᵀ
        }

    def _declare_free(self, scope: Scope) -> Pair:
        axes, scales, rest = (self.constants[key] for key in ("axes", "scales", "rest"))
        m = self.declare_means(scope)
        mean = m * constant(rest) + m @ constant(axes * (scales - rest)) @ constant(axes.T)
        column = scope.dim("column", self.names)
        factor = scope.dim("factor", range(len(scales)))
        free = scope.variable("loadings", column, factor, name="free_loadings")
        # Rotating the factors changes nothing, so remove the loadings' upper triangle along the
        # table's main axes, which leaves one rotation.
        upper = constant(1 - np.tri(len(scales)))
        return mean, free - constant(axes) @ (constant(axes.T) @ free * upper)

    def _declare_on_axes(self, scope: Scope) -> Pair:
        spans = constant(self.constants["axes"] * self.constants["scales"])
        rank = self.n_coordinates
        axis = scope.dim("axis", range(rank))
        factor = scope.dim("factor", range(rank))
        mean = self.declare_means(scope, along=axis) @ spans.T
        mixing = scope.variable("loadings", axis, factor, name="free_loadings")
        return mean, spans @ (mixing * constant(np.tri(rank)))

    def report(self, params: Tensors, scope: Scope) -> Reported:
        column, other = self.matrix_dims(scope)
        loadings = params["loadings"]
        report: Reported = {
            "mean": (params["mean"], ("class_", column)),
            "loadings": (loadings, (column, f"{self.name}_factor")),
            "noise": (params["noise"], (column,)),
        }
        if self.d <= WIDEST_FULL:
            cov = loadings @ loadings.T + constant(np.eye(self.d)) * params["noise"]
            report["cov"] = (cov, (column, other))
        return report

    def encode(self, x: np.ndarray) -> Arrays:
        data = super().encode(x)
        # Only the rows of the precision that belong to incomplete columns are ever formed.
        incomplete = np.isnan(x).any(axis=0)
        return data | {
            "squares": np.diag(data["scatter"]),
            "picks": np.eye(self.d)[incomplete],
            "where": np.cumsum(incomplete) - 1,
        }

    def linear_terms(self, params: Tensors) -> Pair:
        mean = params["mean"]
        eta = mean / params["noise"] - mean @ params["removed"] @ params["scaled"].T
        return eta, -(eta * mean).sum(axis=1)[:, None] / 2

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        noise, scaled, removed = params["noise"], params["scaled"], params["removed"]
        eta, intercept = self.linear_terms(params)
        rows = data["picks"] / noise - data["picks"] @ removed @ scaled.T
        gain, lost = marginalize(rows, eta, data)
        terms = eta @ data["x_by_column"] + (gain - lost) / 2 + intercept
        trace = (data["squares"] / noise).sum() - (data["scatter"] @ scaled * removed).sum()
        return terms, data["offset"] - (trace + data["n_rows"] * params["log_det"]) / 2

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        axes, scales, rest = (self.constants[key] for key in ("axes", "scales", "rest"))
        means = class_means(x, weights)
        loadings = axes * np.sqrt(np.maximum(scales**2 - rest**2, _SMALLEST_VARIANCE))
        noise = np.maximum(1 - (loadings**2).sum(axis=1), _SMALLEST_START_NOISE)
        if self._on_axes:
            m = means @ axes / scales
            loadings = (axes / scales).T @ loadings
        else:
            m = means / rest + means @ axes * (1 / scales - 1 / rest) @ axes.T
        return {**self.start_means(m), "free_loadings": loadings, "noise": noise}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        loadings = reported["loadings"]
        factors = rng.normal(size=(len(classes), loadings.shape[1]))
        means = reported["mean"][classes] + factors @ loadings.T
        return rng.normal(means, reported["noise"] ** 0.5)


def _n_factors(eigenvalues: np.ndarray, n_rows: int) -> int:
    """How many eigenvalues, from the largest, rise above the largest that pure noise would have."""
    d = len(eigenvalues)
    mean_from_here = np.cumsum(eigenvalues[::-1])[::-1] / np.arange(d, 0, -1)
    noise = np.maximum(mean_from_here, _SMALLEST_VARIANCE)
    above = eigenvalues > noise * (1 + np.sqrt(d / n_rows)) ** 2  # Marchenko and Pastur's edge
    affordable = min(_MOST_FACTORS, max(n_rows // _ROWS_PER_FACTOR, 1))
    return int(np.clip(above.argmin(), 1, affordable))
