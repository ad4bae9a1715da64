"""What the families with a full covariance share: whitening, priors and a start.

Rows are whitened by a fixed matrix W, and the whitened rows have precision L Lᵀ. With R = W L the
scaled rows have precision R Rᵀ, and a mean μ is held as m = Rᵀ μ. The class logits then hardly
depend on the parameters of the covariance, which keeps NUTS's trajectories short.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from sklearn.covariance import ledoit_wolf

from ...backend.graphs import constant
from ...backend.kernels.holes import index_holes, marginalize
from ..priors import Prior
from .contrasts import contrasts
from .family import Arrays, Family, Outcome, Pair, Reported, Scope, Tensors, class_means
from .goodness import brown_forsythe, shapiro_wilk
from .wishart import check_wishart, declare_cholesky, pack

LOG_2PI = float(np.log(2 * np.pi))
_CLIP_SDS = 6.0  # cells farther out are drawn in, so that they cannot distort a covariance
_SMALLEST_EIGENVALUE = 1e-6  # for collinear columns, which could not be whitened otherwise


class Elliptical(Family):
    """The base of the Gaussian families with correlated columns, and of their relatives."""

    max_columns: ClassVar[int | None] = 300
    positive: ClassVar[tuple[str, ...]] = ("separation",)

    @property
    def n_means(self) -> int:
        return self.n_classes

    @property
    def n_coordinates(self) -> int:
        """How many numbers give a whitened mean."""
        return self.d

    def calibrate(self, x: np.ndarray) -> Arrays:
        cov = total_covariance(x, lambda z: ledoit_wolf(z)[0])
        values, vectors = np.linalg.eigh(cov)
        sds = np.sqrt(np.maximum(values, _SMALLEST_EIGENVALUE))
        # The symmetric root favours no order of the columns.
        return {"whitening": vectors / sds @ vectors.T}

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        # The prior adds so many rows' worth of the table's total covariance. That steadies a
        # table with few rows for its width, but blurs the directions in which classes separate.
        # With too little, single outlying rows make modes of their own.
        pseudo_rows = (self.d + 2) * float(np.clip((3 * self.d / n_rows) ** 2, 0.25, 1))
        return {
            "mean": Prior("Normal", mu=0, sigma=2),
            "separation": Prior("LogNormal", mu=np.log(3 / np.sqrt(self.n_coordinates)), sigma=0.5),
            "precision": Prior("Wishart", nu=self.d + 10, V=1 / pseudo_rows),
        }

    def check_prior(self, key: str, prior: Prior) -> None:
        if key == "precision":
            check_wishart(prior, f"{self.name}_precision", self.d)
        else:
            super().check_prior(key, prior)

    def declare_means(
        self, scope: Scope, contrast: str = "contrast", along: str | None = None
    ) -> pt.TensorVariable:
        """The whitened means: a common part, and contrasts whose scale is learned."""
        column = scope.dim("column", self.names) if along is None else along
        center = scope.variable("mean", column, name="center")
        separation = scope.variable("separation")
        apart = pm.Normal(scope.claim("contrasts"), 0, separation, dims=(contrast, column))
        return center + constant(contrasts(self.n_means)) @ apart

    def declare_root(self, scope: Scope, *dims: str) -> Tensors:
        """R, and log|R|."""
        entry = scope.dim("entry", range(self.d * (self.d + 1) // 2))
        prior = scope.priors[f"{self.name}_precision"]
        factor, log_det = declare_cholesky(scope.claim("cholesky"), prior, self.d, (*dims, entry))
        return {
            "root": constant(self.whitening) @ factor,
            "log_det": log_det + constant(np.linalg.slogdet(self.whitening).logabsdet),
        }

    def parameters(self, scope: Scope) -> Tensors:
        return {"m": self.declare_means(scope), **self.declare_root(scope)}

    def moments(self, params: Tensors) -> Pair:
        """The means and the covariance of the scaled rows."""
        inverse = pt.linalg.inv(params["root"])
        return params["m"] @ inverse, inverse.T @ inverse

    def matrix_dims(self, scope: Scope) -> tuple[str, str]:
        """The dims of a covariance."""
        return scope.dim("column", self.names), scope.dim("other_column", self.names)

    def report(self, params: Tensors, scope: Scope) -> Reported:
        mean, cov = self.moments(params)
        column, other = self.matrix_dims(scope)
        return {"mean": (mean, ("class_", column)), "cov": (cov, (column, other))}

    def encode(self, x: np.ndarray) -> Arrays:
        filled = np.nan_to_num(x)
        return {
            "x": filled,
            "x_by_column": filled.T,  # BLAS is twice as fast with this layout
            "holes": index_holes(x),
            "where": np.arange(self.d),
            "scatter": filled.T @ filled,
            "n_rows": np.array(float(len(x))),
            "offset": np.array(-LOG_2PI / 2 * np.count_nonzero(~np.isnan(x))),
        }

    def start_factor(self, x: np.ndarray, weights: np.ndarray, means: np.ndarray) -> np.ndarray:
        """L for rows spread about these means, drawn towards the default prior."""
        white = np.nan_to_num(x) @ self.whitening
        means = means @ self.whitening
        cross = white.T @ weights @ means
        scatter = (white.T * weights.sum(axis=1)) @ white - cross - cross.T
        scatter += (means.T * weights.sum(axis=0)) @ means + (self.d + 2) * np.eye(self.d)
        cov = scatter / (weights.sum() + self.d + 2)
        return np.linalg.cholesky(np.linalg.inv(cov))

    @property
    def whitening(self) -> np.ndarray:
        return self.constants["whitening"]

    def start_means(self, m: np.ndarray) -> Arrays:
        """The free variables behind these whitened means."""
        return {
            "center": m.mean(axis=0),
            "contrasts": contrasts(len(m)).T @ m,
            "separation": np.array(2 / np.sqrt(self.n_coordinates)),
        }

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        means = class_means(x, weights)
        factor = self.start_factor(x, weights, means)
        return {**self.start_means(means @ self.whitening @ factor), "cholesky": pack(factor)}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        return reported["mean"][classes] + correlated_noise(reported["cov"], len(classes), rng)

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        return [*shapiro_wilk(groups), brown_forsythe(groups)]


class Shared(Elliptical):
    """Gaussian rows with a mean for each class and one covariance."""

    linear = True

    def linear_terms(self, params: Tensors) -> Pair:
        return params["m"] @ params["root"].T, -(params["m"] ** 2).sum(axis=1)[:, None] / 2

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        precision = params["root"] @ params["root"].T
        eta, intercept = self.linear_terms(params)
        gain, lost = marginalize(precision, eta, data)
        terms = eta @ data["x_by_column"] + (gain - lost) / 2 + intercept
        total = data["n_rows"] * params["log_det"] - (data["scatter"] * precision).sum() / 2
        return terms, total + data["offset"]


def total_covariance(x: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The covariance of scaled rows, which neither far-off cells nor gaps may distort."""
    cov = estimate(np.nan_to_num(x).clip(-_CLIP_SDS, _CLIP_SDS))
    # Filling gaps with the mean would make a nearly empty column look nearly constant.
    return cov + np.diag(np.maximum(1 - np.diag(cov), 0))


def correlated_noise(cov: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Rows from Normal(0, cov), even where rounding has made `cov` singular."""
    return rng.multivariate_normal(
        np.zeros(len(cov)), cov, n_rows, method="eigh", check_valid="ignore"
    )
