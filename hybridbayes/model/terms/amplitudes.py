"""The size of a part of the logits, which the labels can take to nothing."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from ...backend.graphs import constant
from ...backend.kernels.weights import Weights
from ...labels.rows import Rows
from ...shapes.geometry import Geometry, squared_distances
from ..priors import Prior, declare
from ..spec import Spec
from .base import Params, Term

# Even labels that can be separated are walls, which a step of a very large weight would jump.
_LEAST_INFORMATION = 0.1
_MOST_LABELS_COMPARED = 500  # each is compared with all the others
_CLIP_SDS = 3  # so that no one wild cell decides who is a neighbour
# With so many labels, the information is taken at half its value.
_HALVING_LABELS = 250
_HALVING_CONFUSED_LABELS = 125  # the same with a smooth part
_SMALLEST_AMPLITUDE = 1e-12  # keeps its log finite


class _SignedRoot(Transform):
    """The amplitude is u², and under a Gamma(½) prior u is normal, with no tail towards 0."""

    name = "root"

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return pt.sqrt(value)

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return value**2 + _SMALLEST_AMPLITUDE

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return pt.log(self.backward(value)) / 2  # |u| and not 2 |u|, since −u counts too


def declare_amplitude(prior: Prior, name: str, *dims: str) -> TensorVariable:
    """Add one, or one for each entry of a dim, to the current model."""
    is_square = prior.name == "Gamma" and prior.params.get("alpha") == 0.5
    if is_square:
        return declare(prior, name, dims, default_transform=_SignedRoot())
    return declare(prior, name, dims)


def information(spec: Spec, rows: Rows) -> float:
    """About what the labels add to the precision of a weight on a standardised column.

    Labels that are easily separated add little, so it goes by how often a row's nearest neighbour
    has another class. It is taken low, since too much slows the chains, and lower for few labels.
    A smooth part's logits can grow until only those confused labels count, so it goes by them.
    """
    confused = _share_confused(spec, rows)
    halving = _HALVING_CONFUSED_LABELS / max(confused, 1e-9) if spec.smooth else _HALVING_LABELS
    per_label = confused / 2 / (len(spec.classes) - 1)
    n = spec.n_labeled
    return max(per_label * n**2 / (n + halving), _LEAST_INFORMATION)


def _share_confused(spec: Spec, rows: Rows) -> float:
    """How often a labeled row's nearest labeled neighbour has another label."""
    some = rows.shortened(0, _MOST_LABELS_COMPARED)
    points = Geometry.plain(spec.schema).points(spec.schema, some.raw).clip(-_CLIP_SDS, _CLIP_SDS)
    distances = squared_distances(points, points).round(6)  # so that equal distances tie
    np.fill_diagonal(distances, np.inf)
    nearest = distances == distances.min(axis=1, keepdims=True)
    others = nearest * (some.labels[:, None] != some.labels)
    return (others.sum(axis=1) / nearest.sum(axis=1)).mean()


def posterior_sd(scales: TensorVariable, information: np.ndarray) -> TensorVariable:
    """About the posterior sd of a unit normal that is multiplied by these scales.

    Labels pin the product, so that sd shrinks as the scale grows, and NUTS would diverge in that
    funnel. Measured in this unit there is none, however many the labels.
    """
    return 1 / pt.sqrt(1 + constant(information) * scales**2)


class _RescaledRV(RandomVariable):
    name = "rescaled"
    signature = "(k,n),(a,n),(a,n)->(k,n)"
    dtype = "float64"

    @classmethod
    def rng_fn(
        cls,
        rng: np.random.Generator,
        zeros: np.ndarray,
        scales: np.ndarray,
        information: np.ndarray,
        size: tuple[int, ...] | None,
    ) -> np.ndarray:
        sds = zeros + np.sqrt(1 + information * scales**2)
        return sds * rng.normal(size=sds.shape if size is None else (*size, *sds.shape[-2:]))


class _Rescaled(pm.Continuous):
    """Normal, with an sd of 1 / `posterior_sd`. Its density comes free with the weights."""

    rv_op = _RescaledRV()

    @classmethod
    def dist(
        cls,
        zeros: TensorVariable,
        scales: TensorVariable,
        information: TensorVariable,
        **kwargs: Any,
    ) -> TensorVariable:
        return super().dist([zeros, scales, information], **kwargs)

    def support_point(
        rv: TensorVariable,
        size: TensorVariable,
        zeros: TensorVariable,
        scales: TensorVariable,
        information: TensorVariable,
    ) -> TensorVariable:
        return zeros

    def logp(
        value: TensorVariable,
        zeros: TensorVariable,
        scales: TensorVariable,
        information: TensorVariable,
    ) -> TensorVariable:
        _, log_densities = Weights()(value, scales, information)
        return log_densities.sum()


def declare_weights(term: Term, name: str, dim: str, scales: TensorVariable) -> Params:
    """A term's normal weights with these sds. The variable is in units of `posterior_sd`."""
    zeros = np.zeros([len(pm.modelcontext(None).coords[axis]) for axis in ("contrast", dim)])
    sds = scales[None]
    information = constant(zeros[:1] + term.constants["information"])
    free = _Rescaled(name, constant(zeros), sds, information, dims=("contrast", dim))
    weights, _ = Weights()(free, sds, information)
    return term.from_contrasts(weights)


def as_variable(term: Term, weights: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The inverse of `declare_weights`, in place, for draws of the weights and their sds."""
    weights *= (np.sqrt(1 + term.constants["information"] * scales**2) / scales)[:, None]
    return weights
