"""The prior on s ⊙ ε, the weights on T that θ adds to those of the feature model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.op import RandomVariable

from .coupling import Distance
from .priors import constant, declare
from .spec import Spec

_INTERCEPT_SCALE = 2.0
_KNEE = 20.0


def declare_own_weights(spec: Spec) -> pt.TensorVariable:
    """Add s and ε to the current model, and return their (contrast, term) product."""
    pm.modelcontext(None).add_coord("term", ["intercept", *spec.statistic_names])
    dims = ("contrast", "term")
    if spec.weight_nu is None:
        epsilon = pm.Normal("epsilon", dims=dims)
    else:
        center = constant(np.zeros((len(spec.classes) - 1, 1 + len(spec.statistics))))
        nu = constant(spec.weight_nu)
        epsilon = _HeavyTailed("epsilon", center, nu, dims=dims, default_transform=_ShortTails())
    return epsilon if isinstance(spec.coupling, Distance) else _declare_scales(spec) * epsilon


def _declare_scales(spec: Spec) -> pt.TensorVariable:
    """S for each entry of T: fixed for the intercept, and learned for each block and order."""
    groups = [f.name + ("" if entry.order == 1 else " quadratic") for f, entry in spec.statistics]
    distinct = list(dict.fromkeys(groups))
    pm.modelcontext(None).add_coord("weight_group", distinct)
    members, fixed = np.zeros((1 + len(groups), len(distinct))), np.zeros(1 + len(groups))
    fixed[0] = _INTERCEPT_SCALE
    spreads = np.concatenate([family.constants["t_sd"] for family in spec.families])
    for i, (family, entry) in enumerate(spec.statistics):
        # Standardising inflates a rare level. Undo that, so that all levels' effects are alike.
        factor = 2 * spreads[i] if entry.is_level else 1 if entry.order == 1 else family.d**-0.5
        members[1 + i, distinct.index(groups[i])] = factor
    scales = declare(spec.priors["weight_scale"], "weight_scale", ("weight_group",))
    return (constant(members) * scales).sum(axis=1) + constant(fixed)


class _HeavyTailedRV(RandomVariable):
    name = "heavy_tailed"
    signature = "(k,n),()->(k,n)"
    dtype = "float64"

    @classmethod
    def rng_fn(cls, rng: Any, center: np.ndarray, nu: np.ndarray, size: Any) -> np.ndarray:
        shape = center.shape if size is None else (*size, *center.shape[-2:])
        nu = np.asarray(nu)[..., None, None]
        precision = rng.gamma(nu / 2, 2 / nu, (*shape[:-2], 1, shape[-1]))
        precision[..., 0] = 1
        return center + rng.normal(size=shape) / np.sqrt(precision)


class _HeavyTailed(pm.Continuous):
    """A unit normal for the intercept, and a spherical Student-t for each other term's contrasts.

    That gives each term a scale of its own, integrated out because sampling it makes funnels. A
    t for each contrast by itself would make predictions depend on the order of the classes.
    """

    rv_op = _HeavyTailedRV()

    @classmethod
    def dist(cls, center: Any, nu: Any, **kwargs: Any) -> Any:
        return super().dist([center, nu], **kwargs)

    def logp(value: Any, center: Any, nu: Any) -> pt.TensorVariable:
        k, squares = value.shape[0], ((value - center) ** 2).sum(axis=0)
        normal = -(squares + k * np.log(2 * np.pi)) / 2
        student = pt.gammaln((nu + k) / 2) - pt.gammaln(nu / 2) - k / 2 * pt.log(nu * np.pi)
        student -= (nu + k) / 2 * pt.log1p(squares / nu)
        return pt.switch(pt.eq(pt.arange(squares.shape[0]), 0), normal, student).sum()


class _ShortTails(Transform):
    """ε = c sinh(u / c), which is linear up to about c and logarithmic beyond.

    NUTS crosses a polynomial tail slowly. A smaller c crosses it faster but diverges, because
    the likelihood's curvature in u then grows along the tail.
    """

    name = "tails"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return _KNEE * pt.arcsinh(value / _KNEE)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return _KNEE * pt.sinh(value / _KNEE)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(pt.cosh(value / _KNEE)).sum(axis=(-2, -1))
