"""Priors as values."""

import inspect
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..backend.graphs import building, constant, evaluate

_FAR_OUT = 1e3  # on the sampler's scale, where any bound has been reached


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A PyMC distribution with fixed parameters, as an immutable value.

    Parameters
    ----------
    name : str
        The name of a continuous distribution in PyMC, such as ``"Normal"``.
    **params : float
        Its parameters. The prior applies to each element of a variable alike.

    Examples
    --------
    >>> Prior("Beta", alpha=5, beta=2)
    Prior('Beta', alpha=5, beta=2)
    """

    name: str
    _params: tuple[tuple[str, float], ...]

    def __init__(self, name: str, **params: float) -> None:
        family = getattr(pm, name, None) if isinstance(name, str) else None
        if not (isinstance(family, type) and issubclass(family, pm.Continuous)):
            raise ValueError(f"{name!r} is not the name of a continuous PyMC distribution.")
        known = set(inspect.signature(family.dist).parameters) - {"args", "kwargs"}  # type: ignore[attr-defined]
        for key, value in params.items():
            if key not in known:
                raise ValueError(f"{name} has no parameter {key!r}; it has {sorted(known)}.")
            if not isinstance(value, numbers.Real) or not np.isfinite(value):
                raise ValueError(f"{name}'s {key} must be a finite number, not {value!r}.")
        items = tuple(sorted((key, np.asarray(value).item()) for key, value in params.items()))
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "_params", items)

    @property
    def params(self) -> dict[str, float]:
        """A copy of the parameters."""
        return dict(self._params)

    def to_dict(self) -> dict[str, Any]:
        """Describe the prior in plain values, ready for JSON.

        Returns
        -------
        dict
            Its ``name`` and ``params``.
        """
        return {"name": self.name, "params": self.params}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> "Prior":
        """Rebuild a prior.

        Parameters
        ----------
        state : dict
            What `to_dict` returned.

        Returns
        -------
        Prior
        """
        return cls(state["name"], **state["params"])

    def __repr__(self) -> str:
        params = "".join(f", {key}={value!r}" for key, value in self._params)
        return f"Prior({self.name!r}{params})"

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value:.3g}' for key, value in self._params)})"


def declare(
    prior: Prior, name: str, dims: tuple[str, ...] = (), **options: Any
) -> pt.TensorVariable:
    """Add a variable with this prior to the current PyMC model."""
    family = getattr(pm, prior.name)
    return family(name, **_as_constants(prior), dims=dims if dims else None, **options)


def distribution(prior: Prior, size: int | None = None) -> pt.TensorVariable:
    """The prior as a random variable outside any model."""
    return getattr(pm, prior.name).dist(**_as_constants(prior), size=size)


def _as_constants(prior: Prior) -> dict[str, pt.TensorVariable]:
    return {key: constant(float(value)) for key, value in prior.params.items()}


def support(prior: Prior) -> tuple[float, float]:
    """The bounds of a prior's values, where ±1000 stands for none."""
    with building(), pm.Model(model=None) as model:
        rv = declare(prior, "value")
        points = constant([-_FAR_OUT, 0.0, _FAR_OUT])
        if transform := model.rvs_to_transforms[rv]:
            points = transform.backward(points, *rv.owner.inputs)
        middle = points[1]
        (low, _, high), logp = evaluate([points, pm.logp(rv, middle)], {})
    if not np.isfinite(logp):
        raise ValueError("its density is not finite")
    return float(low), float(high)


def check_prior(prior: Any, what: str, lower: float = -np.inf, upper: float = np.inf) -> None:
    """Raise unless `prior` is a proper scalar prior whose support lies within the bounds."""
    if not isinstance(prior, Prior):
        raise ValueError(f"The prior for {what} must be an hb.Prior, not {prior!r}.")
    try:
        low, high = support(prior)
    except (TypeError, ValueError, NotImplementedError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"The prior {prior} for {what} is not valid: {cause}") from None
    if low < lower or high > upper:
        raise ValueError(
            f"The prior for {what} must lie within [{lower:g}, {upper:g}], and {prior} does not."
        )
