"""Independent Gaussian columns with a variance for each class: Gaussian naive Bayes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..priors import Prior
from .family import Arrays, Family, Outcome, Pair, Reported, Scope, Statistic, Tensors, class_means
from .goodness import shapiro_wilk


class Diagonal(Family):
    """The log density is linear in (1, x, x²), each of which is 0 for a missing cell."""

    positive = ("variance",)

    def statistics(self) -> list[Statistic]:
        return super().statistics() + [Statistic(f"{name}²", order=2) for name in self.names]

    def sufficient(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([x, x**2])

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        # An inverse gamma keeps the variance of a column that is constant in a class away from 0.
        return {
            "mean": Prior("Normal", mu=0, sigma=1),
            "variance": Prior("InverseGamma", alpha=2, beta=1),
        }

    def parameters(self, scope: Scope) -> Tensors:
        column = scope.dim("column", self.names)
        return {key: scope.variable(key, "class_", column) for key in ("mean", "variance")}

    def report(self, params: Tensors, scope: Scope) -> Reported:
        dims = ("class_", scope.dim("column", self.names))
        return {key: (value, dims) for key, value in params.items()}

    def encode(self, x: np.ndarray) -> Arrays:
        return {"powers": np.nan_to_num(np.hstack([~np.isnan(x), x, x**2])).T}

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        mean, variance = params["mean"], params["variance"]
        level = -(pt.log(2 * np.pi * variance) + mean**2 / variance) / 2
        weights = pt.concatenate([level, mean / variance, -0.5 / variance], axis=1)
        return weights @ data["powers"], pt.zeros(())

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        mean = class_means(x, weights)
        return {"mean": mean, "variance": class_means(x**2, weights, towards=1.0) - mean**2}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(reported["mean"][classes], np.sqrt(reported["variance"][classes]))

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        return shapiro_wilk(groups)
