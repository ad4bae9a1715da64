"""Labels gathered by class: the step from the labeled sample's class shares to the population's."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from ...backend.graphs import constant
from ..priors import Prior, check_prior, declare
from .base import Params, Term


class ClassShares(Term):
    """The other terms describe the labeled sample, and this one carries them over."""

    name = "gathering"
    side = "free"
    of_features = in_weights = True
    in_sample = False

    @property
    def applies(self) -> bool:
        return self.spec.gathering.by_class

    def default_priors(self) -> dict[str, Prior]:
        if self.spec.gathering.shares_are_known:
            return {}
        return {"beta": Prior("Normal", mu=0, sigma=1)}

    def check_prior(self, name: str, prior: Prior) -> None:
        check_prior(prior, name)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        if self.spec.gathering.class_prior is None:
            free = declare(self.spec.priors["beta"], "proportion_contrasts", ("contrast",))
            population = self.basis @ free[:, None]
        else:
            population = constant(np.log(self.spec.gathering.class_prior)[:, None])
        sample = constant(special.log_softmax(np.log(self.spec.label_counts))[:, None])
        return {"weights": population - sample, "population": population, "sample": sample}

    def report(self, params: Params) -> None:
        report_proportions(params["population"][:, 0])

    def design(self, raw: np.ndarray) -> np.ndarray:
        return np.ones((1, len(raw)))


def report_proportions(logits: pt.TensorVariable) -> None:
    """Add `class_proportions`."""
    pm.Deterministic("class_proportions", pt.exp(logits) / pt.exp(logits).sum(), dims="class_")
