"""Gaussian rows with one covariance of the form F Fᵀ + diag(noise), for wide tables."""

import numpy as np
import pytensor.tensor as pt

from ...backend.graphs import constant
from ...backend.kernels.holes import marginalize
from ...backend.kernels.inverse import invert
from ..priors import Prior
from .elliptical import Elliptical, total_covariance
from .family import Arrays, Pair, Reported, Scope, Tensors, class_means

# Up to the first number, factors are free. More would take too many parameters, so then they are
# mixtures of the table's main axes. So are the means, which would otherwise leave the classes to
# stand in for factors that were left out.
_MOST_FREE, _MOST_FACTORS = 8, 40
# Past this width, a covariance matrix for every draw would take hundreds of megabytes.
WIDEST_FULL = 64


class LowRank(Elliptical):
    """A factor model. No d × d matrix is factorised, by Woodbury's identity."""

    linear = True
    max_columns = None
    positive = ("separation", "noise")

    def calibrate(self, x: np.ndarray) -> Arrays:
        values, vectors = np.linalg.eigh(total_covariance(x, lambda z: z.T @ z / len(z)))
        values, vectors = values[::-1], vectors[:, ::-1]
        # Keep the factors that rise above the largest eigenvalue of pure noise.
        floors = np.cumsum(values[::-1])[::-1] / np.arange(self.d, 0, -1)
        above = values > np.maximum(floors, 1e-2) * (1 + np.sqrt(self.d / len(x))) ** 2
        rank = int(np.clip(above.argmin(), 1, min(_MOST_FACTORS, max(len(x) // 10, 1))))
        rest = max(values[rank:].mean(), 1e-2) if rank < self.d else 1.0
        scales = np.sqrt(np.maximum(values[:rank], rest))
        return {"axes": vectors[:, :rank], "scales": scales, "rest": np.sqrt(rest)}

    @property
    def _on_axes(self) -> bool:
        return len(self.constants["scales"]) > _MOST_FREE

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
        rank, column = len(self.constants["scales"]), scope.dim("column", self.names)
        mean, loadings = (self._declare_on_axes if self._on_axes else self._declare_free)(scope)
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
        column, factor = scope.dim("column", self.names), scope.dim("factor", range(len(scales)))
        free = scope.variable("loadings", column, factor, name="free_loadings")
        # Rotating the factors changes nothing, so remove the loadings' upper triangle along the
        # table's main axes, which leaves one rotation.
        upper = constant(1 - np.tri(len(scales)))
        return mean, free - constant(axes) @ (constant(axes.T) @ free * upper)

    def _declare_on_axes(self, scope: Scope) -> Pair:
        spans = constant(self.constants["axes"] * self.constants["scales"])
        rank = self.n_coordinates
        axis, factor = scope.dim("axis", range(rank)), scope.dim("factor", range(rank))
        mean = self.declare_means(scope, along=axis) @ spans.T
        mixing = scope.variable("loadings", axis, factor, name="free_loadings")
        return mean, spans @ (mixing * constant(np.tri(rank)))

    def report(self, params: Tensors, scope: Scope) -> Reported:
        dims, loadings = self.matrix_dims(scope), params["loadings"]
        report: Reported = {
            "mean": (params["mean"], ("class_", dims[0])),
            "loadings": (loadings, (dims[0], f"{self.name}_factor")),
            "noise": (params["noise"], dims[:1]),
        }
        if self.d <= WIDEST_FULL:
            cov = loadings @ loadings.T + constant(np.eye(self.d)) * params["noise"]
            report["cov"] = (cov, dims)
        return report

    def encode(self, x: np.ndarray) -> Arrays:
        data = super().encode(x)
        # Only the rows of the precision that belong to incomplete columns are ever formed.
        gappy = np.isnan(x).any(axis=0)
        return data | {
            "squares": np.diag(data["scatter"]),
            "picks": np.eye(self.d)[gappy],
            "where": np.cumsum(gappy) - 1,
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
        loadings = axes * np.sqrt(np.maximum(scales**2 - rest**2, 1e-2))
        noise = np.maximum(1 - (loadings**2).sum(axis=1), 0.05)
        if self._on_axes:
            m, loadings = means @ axes / scales, (axes / scales).T @ loadings
        else:
            m = means / rest + means @ axes * (1 / scales - 1 / rest) @ axes.T
        return {**self.start_means(m), "free_loadings": loadings, "noise": noise}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        loadings = reported["loadings"]
        factors = rng.normal(size=(len(classes), loadings.shape[1]))
        return rng.normal(
            reported["mean"][classes] + factors @ loadings.T, reported["noise"] ** 0.5
        )
