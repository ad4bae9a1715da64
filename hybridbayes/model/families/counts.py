"""Negative binomial counts, independent given the class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import optimize, special, stats

from ...backend.graphs import constant
from ..priors import Prior
from .base import NamedColumns
from .family import Arrays, Family, Outcome, Pair, Reported, Scope, Tensors, class_means
from .goodness import normal_scores, obstacle, shapiro_wilk

_LARGEST_COUNT = 2**53  # beyond it, a float cannot tell whole numbers apart
_LOG_DISPERSION_BOUNDS = (-5, 10)  # from nearly all zeros to all but Poisson


class Counts(NamedColumns):
    """Overdispersed counts, left unscaled: a mean for each class, a dispersion for each column.

    Parameters
    ----------
    columns : list
        Names or positions of columns of whole numbers from 0 up.
    name : str, optional
        The prefix of the block's variables and priors.
    screen : bool, default True
        Whether JoDiG may test the columns.
    """

    def family_class(self) -> type[Family]:
        return _Counts


class _Counts(Family):
    """The variance is mean + mean² / dispersion."""

    scaled = False
    discrete = True
    positive = ("dispersion",)

    def calibrate(self, x: np.ndarray) -> Arrays:
        return {"average": np.nanmean(x, axis=0)}

    def check(self, x: np.ndarray) -> None:
        invalid = (x < 0) | (x % 1 > 0) | (x > _LARGEST_COUNT)
        if invalid.any():
            row, j = np.argwhere(invalid)[0]
            raise ValueError(
                f"Column {self.names[j]!r} is in a Counts block but holds {x[row, j]:g}, which is "
                "not a count. Correct it, or give the column to another block."
            )

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        return {
            "mean": Prior("Normal", mu=0, sigma=1),
            "dispersion": Prior("LogNormal", mu=1, sigma=1.5),
        }

    def parameters(self, scope: Scope) -> Tensors:
        column = scope.dim("column", self.names)
        log_ratio = scope.variable("mean", "class_", column, name="log_ratio")
        mean = constant(self.constants["average"]) * pt.exp(log_ratio)
        return {"mean": mean, "dispersion": scope.variable("dispersion", column)}

    def report(self, params: Tensors, scope: Scope) -> Reported:
        column = scope.dim("column", self.names)
        return {
            "mean": (params["mean"], ("class_", column)),
            "dispersion": (params["dispersion"], (column,)),
        }

    def encode(self, x: np.ndarray) -> Arrays:
        seen = ~np.isnan(x)
        # The gamma functions are class-free, so each distinct count of a column needs them once.
        tallies = [np.unique(x[seen[:, j], j], return_counts=True) for j in range(self.d)]
        values = np.concatenate([distinct for distinct, _ in tallies], dtype=float)
        repeats = np.concatenate([times for _, times in tallies], dtype=float)
        return {
            "cells": np.hstack([seen, np.nan_to_num(x)]).T,
            "values": values,
            "repeats": repeats,
            "owners": np.repeat(np.arange(self.d), [len(distinct) for distinct, _ in tallies]),
            "offset": np.array(-repeats @ special.gammaln(values + 1)),
        }

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        mean, size = params["mean"], params["dispersion"]
        weights = pt.concatenate([-size * pt.log1p(mean / size), -pt.log1p(size / mean)], axis=1)
        own = size[data["owners"]]
        level = pt.gammaln(data["values"] + own) - pt.gammaln(own)
        return weights @ data["cells"], (data["repeats"] * level).sum() + data["offset"]

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        ratios = class_means(x / self.constants["average"], weights, towards=1.0)
        return {"log_ratio": np.log(ratios)}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        size = reported["dispersion"]
        return rng.poisson(rng.gamma(size, reported["mean"][classes] / size)).astype(float)

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        usable = {label: x for label, x in groups.items() if not obstacle(x)}

        def fitted(x: np.ndarray, log_size: float) -> tuple[float, float]:
            return np.exp(log_size), 1 / (1 + x.mean() / np.exp(log_size))

        def loss(log_size: float) -> float:
            return -sum(stats.nbinom.logpmf(x, *fitted(x, log_size)).sum() for x in usable.values())

        best = optimize.minimize_scalar(loss, bounds=_LOG_DISPERSION_BOUNDS).x
        residuals = dict(groups)
        rng = np.random.default_rng(0)
        for label, x in usable.items():
            # A uniform draw across each count's step makes the residuals continuous.
            below, above = stats.nbinom.cdf([x - 1, x], *fitted(x, best))
            residuals[label] = normal_scores(below + rng.random(len(x)) * (above - below))
        return shapiro_wilk(residuals, "Shapiro-Wilk on negative binomial quantile residuals")
