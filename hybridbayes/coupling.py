"""The prior that ties θ, which classifies, to θ′, which models the features."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt

from .priors import Prior, check_prior, constant, declare

LEARNED = Prior("Beta", alpha=1, beta=1)


@dataclass(frozen=True)
class Distance:
    """The plain Gaussian tie θ ~ Normal(w(θ′), σ²), as a value for ``coupling=``.

    Parameters
    ----------
    sigma : float or Prior
        How far each standardised weight may stray from the one that the feature model implies.
        With a prior it is learned, and the draws hold it as ``sigma``.
    """

    sigma: float | Prior

    def __post_init__(self) -> None:
        if isinstance(self.sigma, Prior):
            check_prior(self.sigma, "sigma", lower=0)
        elif not (isinstance(self.sigma, numbers.Real) and 0 <= float(self.sigma) < np.inf):
            raise ValueError(f"sigma must be a number from 0 up or a Prior, not {self.sigma!r}.")
        else:
            object.__setattr__(self, "sigma", float(self.sigma))


type Coupling = float | Prior | Distance


def check_coupling(coupling: Any) -> Coupling:
    """The `coupling=` option as a fixed ρ, a prior on ρ, or a distance."""
    if isinstance(coupling, str) and coupling == "learn":
        return LEARNED
    if isinstance(coupling, Prior):
        check_prior(coupling, "coupling", lower=0, upper=1)
    if isinstance(coupling, Prior | Distance):
        return coupling
    number = isinstance(coupling, numbers.Real) and not isinstance(coupling, bool)
    if not (number and 0 <= coupling <= 1):
        raise ValueError(
            "coupling must be a number from 0 to 1, 'learn', an hb.Prior on [0, 1] or an "
            f"hb.Distance, not {coupling!r}."
        )
    return float(coupling)


def declare_tie(coupling: Coupling) -> tuple[Any, Any]:
    """The a and b of logit = a · log p(k, x_G | x_D, θ′) + b · [Hᵀ (s ⊙ ε) T(x)]_k.

    This is θ ~ Normal(a · w(θ′), b² s²), written so that it needs no w.
    """
    if isinstance(coupling, Distance):
        sigma = coupling.sigma
        return 1.0, declare(sigma, "sigma") if isinstance(sigma, Prior) else constant(sigma)
    if coupling in (0, 1):
        return coupling, float(coupling == 0)
    rho = declare(coupling, "rho") if isinstance(coupling, Prior) else constant(coupling)
    # The tiny term keeps the gradient finite where ρ rounds to 1.
    return rho, pt.sqrt(pt.maximum(1 - rho**2, 1e-30))


def describe_coupling(coupling: Coupling) -> str:
    """The coupling in words."""
    if isinstance(coupling, Distance):
        relation = "~" if isinstance(coupling.sigma, Prior) else "="
        return f"Gaussian distance, sigma {relation} {coupling.sigma}"
    if isinstance(coupling, Prior):
        return f"learned, rho ~ {coupling}"
    return {0: "0 (discriminative)", 1: "1 (generative)"}.get(coupling, f"fixed, rho = {coupling}")  # type: ignore[call-overload]
