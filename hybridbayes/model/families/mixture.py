"""Classes made of several Gaussian clusters."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import optimize

from ...backend.graphs import constant
from ...backend.kernels.softmax import logsumexp
from ...shapes.geometry import kmeans
from ..priors import Prior
from .base import Block
from .contrasts import contrasts
from .elliptical import Shared, correlated_noise
from .family import Arrays, Family, Outcome, Pair, Reported, Scope, Tensors

_MOST_COMPONENTS = 50


class Mixture(Block):
    """Numbers whose classes are each made of several Gaussian clusters with one covariance.

    Parameters
    ----------
    columns : list, optional
        Names or positions. By default, every continuous column that no other block names.
    n_components : int, default 2
        Clusters in each class, at least 2.
    name : str, optional
        The prefix of the block's variables and priors.
    screen : bool, default True
        Has no effect: JoDiG has no test for a mixture.
    """

    def __init__(
        self,
        columns: Iterable[Hashable] | None = None,
        *,
        n_components: int = 2,
        name: str | None = None,
        screen: bool = True,
    ) -> None:
        is_whole = isinstance(n_components, numbers.Integral)
        if not (is_whole and 2 <= n_components <= _MOST_COMPONENTS):
            raise ValueError(
                f"n_components must be a whole number from 2 to {_MOST_COMPONENTS}, "
                f"not {n_components!r}."
            )
        super().__init__(columns, name=name, screen=screen)
        self.n_components = int(n_components)

    def family_class(self) -> type[Family]:
        return _Mixture


class _Mixture(Shared):
    """Every cluster is a Gaussian "class", ordered by component and then by class."""

    linear = False  # each cluster's terms are linear, but their sum over a class is not

    @property
    def n_means(self) -> int:
        return self.n_classes * self.block.n_components

    @property
    def depth(self) -> int:
        return self.block.n_components

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        return super().default_priors(n_rows) | {"weights": Prior("Normal", mu=0, sigma=1)}

    def parameters(self, scope: Scope) -> Tensors:
        n_components = self.block.n_components
        between = scope.dim("component_contrast", range(n_components - 1))
        free = scope.variable("weights", between, "class_", name="weight_contrasts")
        logits = constant(contrasts(n_components)) @ free
        return {
            "m": self.declare_means(scope, scope.dim("contrast", range(self.n_means - 1))),
            "log_weights": logits - logsumexp(logits),
            **self.declare_root(scope),
        }

    def report(self, params: Tensors, scope: Scope) -> Reported:
        mean, cov = self.moments(params)
        column, other = self.matrix_dims(scope)
        component = scope.dim("component", range(self.block.n_components))
        order = np.arange(self.n_means).reshape(-1, self.n_classes).T
        return {
            "mean": (mean[constant(order)], ("class_", component, column)),
            "cov": (cov, (column, other)),
            "weights": (pt.exp(params["log_weights"]).T, ("class_", component)),
        }

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        terms, total = super().log_density(params, data)
        terms = terms + params["log_weights"].ravel()[:, None]
        summed = logsumexp(terms.reshape((constant(self.block.n_components), -1)))
        return summed.reshape((constant(self.n_classes), -1)), total

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        # A class's mean says little about its clusters. Find clusters first, and let the labels
        # share them out.
        clusters = kmeans(np.nan_to_num(x), self.n_means, n_init=5, max_iter=300).labels_
        members = np.eye(self.n_means)[clusters]
        votes = members.T @ weights
        slots = np.tile(votes, self.block.n_components).T
        _, cluster_of_slot = optimize.linear_sum_assignment(-slots)
        return super().start(x, members[:, cluster_of_slot])

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        components = rng.multinomial(1, reported["weights"][classes]).argmax(axis=1)
        noise = correlated_noise(reported["cov"], len(classes), rng)
        return reported["mean"][classes, components] + noise

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        return []
