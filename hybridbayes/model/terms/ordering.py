"""Ordered classes, whose neighbours share strength."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pytensor.tensor as pt

from ...backend.graphs import constant
from ..coupling import declare_share
from ..families.contrasts import contrasts
from ..priors import Prior, check_prior
from .base import Params, Term
from .linear import Linear

if TYPE_CHECKING:
    from ..parameters import Parameters


class Ordering(Term):
    """It adds no logits. It shrinks the other terms' slopes towards equal steps along the order.

    At a `disorder` of 0 that is adjacent-category regression, and at 1 the order plays no part.
    """

    name = "ordering"
    side = "free"
    in_sample = False

    @property
    def applies(self) -> bool:
        return self.spec.gathering.order_matters

    def default_priors(self) -> dict[str, Prior]:
        return {"disorder": Prior("Beta", alpha=0.7, beta=1)}

    def check_prior(self, name: str, prior: Prior) -> None:
        check_prior(prior, name, lower=0, upper=1)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        disorder = declare_share(self.spec.priors["disorder"], "disorder")
        return {
            "disorder": disorder,
            "weights": constant(np.zeros((len(self.spec.gathering.order), 1))),
        }

    def settle(self, params: "Parameters") -> None:
        k = len(self.spec.gathering.order)
        disorder = params.declared[self.name]["disorder"]
        steps = np.argsort(self.spec.gathering.order) @ contrasts(k)
        steady = constant(np.outer(steps, steps) / (steps @ steps))
        # The steady step gains the variance that the rest lose.
        gain = pt.sqrt(constant(k - 1.0) - constant(k - 2.0) * disorder**2)
        shrink = gain * steady + disorder * (constant(np.eye(k - 1)) - steady)
        for name, own in params.declared.items():
            if "contrasts" not in own:
                continue
            weights = own["contrasts"]
            if name == Linear.name:
                intercept, slopes = weights[:, :1], weights[:, 1:]
                shrunk = pt.concatenate([intercept, shrink @ slopes], axis=1)
            else:
                shrunk = shrink @ weights
            own |= self.from_contrasts(shrunk)

    def design(self, raw: np.ndarray) -> np.ndarray:
        return np.zeros((1, len(raw)))
