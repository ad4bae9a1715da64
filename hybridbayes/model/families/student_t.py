"""Multivariate Student-t rows, for numbers with outliers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import stats

from ...backend.kernels.holes import marginalize
from ..priors import Prior
from .base import Block
from .elliptical import Elliptical, correlated_noise
from .family import Arrays, Family, Outcome, Pair, Reported, Scope, Tensors
from .goodness import normal_scores, obstacle, shapiro_wilk

_START_NU = 8.0
_SMALLEST_PRECISION = 1e-100  # a χ² with a tiny ν can round to 0


class StudentT(Block):
    """Numbers with outliers: a multivariate t whose scale and tails all classes share.

    Parameters
    ----------
    columns : list, optional
        Names or positions. By default, every continuous column that no other block names.
    name : str, optional
        The prefix of the block's variables and priors.
    screen : bool, default True
        Whether JoDiG may test the columns.
    """

    def family_class(self) -> type[Family]:
        return _StudentT


class _StudentT(Elliptical):
    """The observed cells of a row are again a t, with the same ν and fewer dimensions."""

    positive = ("separation", "nu")

    @property
    def depth(self) -> int:
        return self.d

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        return super().default_priors(n_rows) | {"nu": Prior("Gamma", alpha=2, beta=0.1)}

    def parameters(self, scope: Scope) -> Tensors:
        return super().parameters(scope) | {"nu": scope.variable("nu")}

    def report(self, params: Tensors, scope: Scope) -> Reported:
        report = super().report(params, scope)
        return {"mean": report["mean"], "scale": report["cov"], "nu": (params["nu"], ())}

    def encode(self, x: np.ndarray) -> Arrays:
        sizes = (~np.isnan(x)).sum(axis=1).astype(float)
        distinct, counts = np.unique(sizes, return_counts=True)
        tally = {"sizes": sizes, "distinct": distinct, "counts": counts.astype(float)}
        return super().encode(x) | tally

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        m, root, nu = params["m"], params["root"], params["nu"]
        size = data["distinct"]  # each number of observed cells that some row has
        white = root.T @ data["x_by_column"]
        gain, lost = marginalize(root @ root.T, m @ root.T, data)
        distance = (white**2).sum(axis=0) - 2 * m @ white + (m**2).sum(axis=1)[:, None] - gain
        terms = -((nu + data["sizes"]) * pt.log1p(pt.abs(distance) / nu) + lost) / 2
        level = pt.gammaln((nu + size) / 2) - pt.gammaln(nu / 2) - size / 2 * pt.log(nu * np.pi)
        return terms, (data["counts"] * level).sum() + data["n_rows"] * params["log_det"]

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        # Clipped, so that an outlier among the few labeled rows cannot place a class.
        low, high = np.nanquantile(x, [0.05, 0.95], axis=0)
        return super().start(np.clip(x, low, high), weights) | {"nu": np.array(_START_NU)}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        precision = rng.chisquare(reported["nu"], (len(classes), 1)) / reported["nu"]
        precision = np.maximum(precision, _SMALLEST_PRECISION)
        noise = correlated_noise(reported["scale"], len(classes), rng)
        return reported["mean"][classes] + noise / np.sqrt(precision)

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        residuals = {
            label: x if obstacle(x) else normal_scores(stats.t.cdf(x, *stats.t.fit(x)))
            for label, x in groups.items()
        }
        return shapiro_wilk(residuals, "Shapiro-Wilk on Student-t quantile residuals")
