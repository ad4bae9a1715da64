"""Gaussian rows with one covariance of the form F Fᵀ + diag(noise), for wide tables."""

import numpy as np
import pytensor.tensor as pt

from ..backend.graphs import constant
from ..backend.holes import marginalize
from ..backend.inverse import invert
from ..priors import Prior
from .elliptical import Elliptical, total_covariance
from .family import Arrays, Report, Scope, Tensors, class_means

MAX_RANK = 8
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
        above = int((values > (1 + np.sqrt(self.d / len(x))) ** 2).sum())
        rank = int(np.clip(above, 1, MAX_RANK))
        rest = max(values[rank:].mean(), 1e-2) if rank < self.d else 1.0
        scales = np.sqrt(np.maximum(values[:rank], rest))
        return {"axes": vectors[:, :rank], "scales": scales, "rest": np.sqrt(rest)}

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        priors = super().default_priors(n_rows)
        del priors["precision"]
        return priors | {
            "loadings": Prior("Normal", mu=0, sigma=0.5),
            "noise": Prior("InverseGamma", alpha=1, beta=0.2),
        }

    def parameters(self, scope: Scope) -> Tensors:
        axes, scales, rest = (self.constants[key] for key in ("axes", "scales", "rest"))
        m = self.declare_means(scope)
        column, factor = scope.dim("column", self.names), scope.dim("factor", range(len(scales)))
        free = scope.variable("loadings", column, factor, name="free_loadings")
        # Rotating the factors changes nothing, so remove the loadings' upper triangle along the
        # table's main axes, which leaves one rotation.
        upper = constant(np.triu(np.ones((len(scales), len(scales))), 1))
        loadings = free - constant(axes) @ (constant(axes.T) @ free * upper)
        noise = scope.variable("noise", column)
        scaled = loadings / noise[:, None]
        inverse, log_det = invert(constant(np.eye(len(scales))) + loadings.T @ scaled)
        return {
            "mean": m * constant(rest) + m @ constant(axes * (scales - rest)) @ constant(axes.T),
            "loadings": loadings,
            "noise": noise,
            "scaled": scaled,
            "log_det": pt.log(noise).sum() + log_det,
            "removed": scaled @ inverse,  # the precision is 1/noise − removed scaledᵀ
        }

    def report(self, params: Tensors, scope: Scope) -> Report:
        dims, loadings = self.matrix_dims(scope), params["loadings"]
        report: Report = {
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

    def linear_terms(self, params: Tensors) -> tuple[pt.TensorVariable, pt.TensorVariable]:
        mean = params["mean"]
        eta = mean / params["noise"] - mean @ params["removed"] @ params["scaled"].T
        return eta, -(eta * mean).sum(axis=1)[:, None] / 2

    def log_density(
        self, params: Tensors, data: Tensors
    ) -> tuple[pt.TensorVariable, pt.TensorVariable]:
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
        m = means / rest + means @ axes * (1 / scales - 1 / rest) @ axes.T
        noise = np.maximum(1 - (loadings**2).sum(axis=1), 0.05)
        return {**self.start_means(m), "free_loadings": loadings, "noise": noise}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        loadings = reported["loadings"]
        factors = rng.normal(size=(len(classes), loadings.shape[1]))
        return rng.normal(
            reported["mean"][classes] + factors @ loadings.T, reported["noise"] ** 0.5
        )
