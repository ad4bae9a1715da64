"""A Wishart prior on a precision L Lᵀ, sampled as L with its diagonal in logs."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable
from scipy import special

from ...backend.graphs import constant
from ..priors import Prior


def check_wishart(prior: Any, what: str, d: int) -> None:
    """Raise unless `prior` is a proper Wishart for d columns."""
    params = prior.params if isinstance(prior, Prior) and prior.name == "Wishart" else {}
    well_named = set(params) in ({"nu"}, {"nu", "V"})
    if not (well_named and params["nu"] > d - 1 and params.get("V", 1) > 0):
        raise ValueError(
            f"The prior for {what} must be hb.Prior('Wishart', nu=..., V=...) with nu above "
            f"{d - 1} and V positive (V times the identity; by default 1 / nu), not {prior!r}."
        )


def pack(factor: np.ndarray) -> np.ndarray:
    """The free entries of lower-triangular factors."""
    rows, columns = np.tril_indices(factor.shape[-1])
    entries = factor[..., rows, columns]
    entries[..., rows == columns] = np.log(entries[..., rows == columns])
    return entries


def declare_cholesky(
    name: str, prior: Prior, d: int, dims: tuple[str, ...]
) -> tuple[pt.TensorVariable, pt.TensorVariable]:
    """Add the free entries to the current model, and return L and log|L|.

    By Bartlett's decomposition the entries are independent: L_ii² / V is χ² with ν − i degrees
    of freedom, counting from 0, and the entries below the diagonal are Normal(0, V).
    """
    nu = prior.params["nu"]
    variance = prior.params.get("V", 1 / nu)
    rows, columns = np.tril_indices(d)
    diagonal = rows == columns
    half = (nu - rows) / 2
    of_chi = np.log(2) - half * np.log(2 * variance) - special.gammaln(half)
    offset = np.where(diagonal, of_chi, -np.log(2 * np.pi * variance) / 2)
    freedom = constant(np.where(diagonal, nu - rows, 0.0))
    entries = _Bartlett(name, freedom, constant(float(variance)), constant(offset), dims=dims)
    position = np.zeros((d, d), dtype=int)
    position[rows, columns] = np.arange(len(rows))
    factor = _values(entries, freedom)[..., constant(position)] * constant(np.tri(d))
    return factor, (entries * constant(diagonal)).sum(axis=-1)


def _values(entries: TensorVariable, freedom: TensorVariable) -> TensorVariable:
    """The entries of L, with the diagonal taken out of logs."""
    return pt.where(freedom > 0, pt.exp(entries), entries)


class _BartlettRV(RandomVariable):
    name = "bartlett"
    signature = "(),(),()->()"
    dtype = "float64"

    @classmethod
    def rng_fn(
        cls,
        rng: np.random.Generator,
        freedom: np.ndarray,
        variance: np.ndarray,
        offset: np.ndarray,
        size: tuple[int, ...] | None,
    ) -> np.ndarray:
        squares = rng.chisquare(np.where(freedom > 0, freedom, 1), size) * variance
        return np.where(freedom > 0, np.log(squares) / 2, rng.normal(0, np.sqrt(variance), size))


class _Bartlett(pm.Continuous):
    """An entry of L: the log of a χ where `freedom` is positive, and a normal elsewhere."""

    rv_op = _BartlettRV()

    @classmethod
    def dist(cls, *params: TensorVariable, **kwargs: Any) -> TensorVariable:
        return super().dist(list(params), **kwargs)

    def support_point(
        rv: TensorVariable, size: TensorVariable, *params: TensorVariable
    ) -> TensorVariable:
        return pt.zeros(size)

    def logp(
        entries: TensorVariable,
        freedom: TensorVariable,
        variance: TensorVariable,
        offset: TensorVariable,
    ) -> TensorVariable:
        return freedom * entries - _values(entries, freedom) ** 2 / (2 * variance) + offset
