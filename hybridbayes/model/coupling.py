"""The prior that ties θ, which classifies, to θ′, which models the features."""

import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable

from ..backend.graphs import constant
from .priors import Prior, check_prior, declare

# A feature model tends to be about right or misleading, so both ends get weight. 0 gets more,
# because generative logits are often far too large, and a useful ρ is then very small.
LEARNED = Prior("Beta", alpha=0.1, beta=0.8)
# If ρ rounded to 0 or 1, where that density is infinite, NUTS would report a divergence.
_ABOVE_0 = 1e-50
_SHORT_OF_1 = 1 - 1e-13
_SMALLEST_OWN_VARIANCE = 1e-30  # keeps the gradient of √(1 − ρ²) finite where ρ rounds to 1
# The scale u on which ρ is sampled: see `_ShortTails`.
_RHO_AT_BUMP = 4e-4
_BUMP_TO_HALF = 3.0  # the distance in u from there to ρ = ½
_STRETCH = np.sqrt(np.log(2) / _RHO_AT_BUMP) / _BUMP_TO_HALF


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


def check_coupling(coupling: Any, unlabeled: bool) -> Coupling:
    """The `coupling=` option as a fixed ρ, a prior on ρ, or a distance."""
    if isinstance(coupling, str) and coupling in ("learn", "auto"):
        # Unlabeled rows pull clusters away from the classes, and only a learned tie can let go.
        return LEARNED if unlabeled or coupling == "learn" else 1.0
    if isinstance(coupling, Prior):
        check_prior(coupling, "coupling", lower=0, upper=1)
    if isinstance(coupling, Prior | Distance):
        return coupling
    number = isinstance(coupling, numbers.Real) and not isinstance(coupling, bool)
    if not (number and 0 <= coupling <= 1):
        raise ValueError(
            "coupling must be a number from 0 to 1, 'learn', 'auto', an hb.Prior on [0, 1] or an "
            f"hb.Distance, not {coupling!r}."
        )
    return float(coupling)


class _ShortTails(Transform):
    """ρ = 1 − exp(−c softplus(v)²), where v is linear in u and ρ is a half at u = 0.

    A prior with weight at 0 has a long, flat tail in logit ρ, which NUTS crosses slowly and leaves
    at a wall, as wrong generative logits grow exponentially. In u that tail is a narrow bump, from
    which ρ grows as a square.
    """

    name = "tails"

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        root = pt.sqrt(-pt.log1p(-value / _SHORT_OF_1) / _RHO_AT_BUMP)
        return (root + pt.log(-pt.expm1(-root))) / _STRETCH - _BUMP_TO_HALF

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return -_SHORT_OF_1 * pt.expm1(-_RHO_AT_BUMP * self._root(value) ** 2)

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        root = self._root(value)
        slope = -pt.softplus(-_STRETCH * (value + _BUMP_TO_HALF))
        return pt.log(2 * _RHO_AT_BUMP * _STRETCH * root) - _RHO_AT_BUMP * root**2 + slope

    def _root(self, value: TensorVariable) -> TensorVariable:
        return pt.softplus(_STRETCH * (value + _BUMP_TO_HALF)) + _ABOVE_0


class Tie(NamedTuple):
    """How much of the logits is θ′'s, and how much θ's own."""

    generative: TensorVariable
    own: TensorVariable


def declare_tie(coupling: Coupling) -> Tie:
    """Add ρ or σ to the current model if it is learned."""
    if isinstance(coupling, Distance):
        sigma = coupling.sigma
        own = declare(sigma, "sigma") if isinstance(sigma, Prior) else constant(sigma)
        return Tie(constant(1.0), own)
    if not isinstance(coupling, Prior):
        return Tie(constant(coupling), constant(np.sqrt(1 - coupling**2)))
    rho = declare_share(coupling, "rho")
    return Tie(rho, pt.sqrt(pt.maximum(1 - rho**2, _SMALLEST_OWN_VARIANCE)))


def declare_share(prior: Prior, name: str, dims: tuple[str, ...] = ()) -> TensorVariable:
    """Add a variable on [0, 1] whose prior may have weight at both ends."""
    options = {"default_transform": _ShortTails()} if prior.name == "Beta" else {}
    return declare(prior, name, dims, **options)


def is_learned(coupling: Coupling) -> bool:
    """Whether the labels decide how tight the tie is."""
    return isinstance(coupling.sigma if isinstance(coupling, Distance) else coupling, Prior)


def describe_coupling(coupling: Coupling) -> str:
    """The coupling in words."""
    if isinstance(coupling, Distance):
        relation = "~" if isinstance(coupling.sigma, Prior) else "="
        return f"Gaussian distance, sigma {relation} {coupling.sigma}"
    if isinstance(coupling, Prior):
        return f"learned, rho ~ {coupling}"
    if coupling == 0:
        return "0 (discriminative)"
    if coupling == 1:
        return "1 (generative)"
    return f"fixed, rho = {coupling}"
