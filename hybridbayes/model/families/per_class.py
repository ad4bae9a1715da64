"""Gaussian rows with a full covariance for each class: Bayesian QDA."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ...backend.kernels.holes import marginalize
from ..priors import Prior
from .elliptical import Elliptical, correlated_noise
from .family import Arrays, Outcome, Pair, Reported, Scope, Statistic, Tensors, class_means
from .goodness import shapiro_wilk
from .wishart import pack


class PerClass(Elliptical):
    """Each class has its own R, and its mean is held in its own whitened space."""

    max_columns = 64

    @property
    def depth(self) -> int:
        return self.d

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        return super().default_priors(max(1, n_rows // self.n_classes))

    def statistics(self) -> list[Statistic]:
        products = [
            Statistic(f"{self.names[a]}²", order=2)
            if a == b
            else Statistic(f"{self.names[a]} × {self.names[b]}", order=2, factor=np.sqrt(2))
            for a, b in zip(*np.triu_indices(self.d), strict=True)
        ]
        return super().statistics() + products

    def sufficient(self, x: np.ndarray) -> np.ndarray:
        a, b = np.triu_indices(self.d)
        return np.hstack([x, x[:, a] * x[:, b]])

    def parameters(self, scope: Scope) -> Tensors:
        return {"m": self.declare_means(scope), **self.declare_root(scope, "class_")}

    def report(self, params: Tensors, scope: Scope) -> Reported:
        inverse = pt.linalg.inv(params["root"])
        mean = (params["m"][:, :, None] * inverse).sum(axis=1)
        column, other = self.matrix_dims(scope)
        return {
            "mean": (mean, ("class_", column)),
            "cov": (inverse.mT @ inverse, ("class_", column, other)),
        }

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        m, root = params["m"], params["root"]
        stacked = pt.join_dims(root @ root.mT, 0, 2)
        eta = (root * m[:, None, :]).sum(axis=2)
        gain, lost = marginalize(stacked, eta, data)
        distance = ((root.mT @ data["x_by_column"] - m[:, :, None]) ** 2).sum(axis=1)
        return params["log_det"][:, None] + (gain - lost - distance) / 2, data["offset"]

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        means = class_means(x, weights)
        classes = range(self.n_classes)
        factors = np.stack([self.start_factor(x, weights[:, [k]], means[[k]]) for k in classes])
        m = np.einsum("ka,kab->kb", means @ self.whitening, factors)
        return {**self.start_means(m), "cholesky": pack(factors)}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        x = reported["mean"][classes]
        for k, cov in enumerate(reported["cov"]):
            x[classes == k] += correlated_noise(cov, int((classes == k).sum()), rng)
        return x

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        return shapiro_wilk(groups)
