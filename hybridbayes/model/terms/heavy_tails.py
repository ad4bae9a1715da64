"""The distribution of ε, and the scale on which NUTS crosses it."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

_KNEE = 20.0  # the c of `ShortTails`


class _HeavyTailedRV(RandomVariable):
    name = "heavy_tailed"
    signature = "(k,n),(),(n)->(k,n)"
    dtype = "float64"

    @classmethod
    def rng_fn(
        cls,
        rng: np.random.Generator,
        center: np.ndarray,
        nu: np.ndarray,
        step: np.ndarray,
        size: tuple[int, ...] | None,
    ) -> np.ndarray:
        shape = center.shape if size is None else (*size, *center.shape[-2:])
        nu = np.asarray(nu)[..., None, None]
        precision = rng.gamma(nu / 2, 2 / nu, (*shape[:-2], 1, shape[-1]))
        precision[..., 0] = 1  # the intercept is normal
        return center + rng.normal(size=shape) / np.sqrt(precision)


class HeavyTailed(pm.Continuous):
    """A unit normal for the intercept, and a spherical Student-t for each other term's contrasts.

    That gives each term a scale of its own, integrated out because sampling it makes funnels. A
    t for each contrast by itself would make predictions depend on the order of the classes.

    `step` is no part of the distribution. It is there for `ShortTails`, which sees the parameters.
    """

    rv_op = _HeavyTailedRV()

    @classmethod
    def dist(
        cls, center: TensorVariable, nu: TensorVariable, step: TensorVariable, **kwargs: Any
    ) -> TensorVariable:
        return super().dist([center, nu, step], **kwargs)

    def support_point(
        rv: TensorVariable,
        size: TensorVariable,
        center: TensorVariable,
        nu: TensorVariable,
        step: TensorVariable,
    ) -> TensorVariable:
        return center

    def logp(
        value: TensorVariable, center: TensorVariable, nu: TensorVariable, step: TensorVariable
    ) -> pt.TensorVariable:
        k = value.shape[0]
        squares = ((value - center) ** 2).sum(axis=0)
        normal = -(squares + k * np.log(2 * np.pi)) / 2
        student = pt.gammaln((nu + k) / 2) - pt.gammaln(nu / 2) - k / 2 * pt.log(nu * np.pi)
        student -= (nu + k) / 2 * pt.log1p(squares / nu)
        is_intercept = pt.eq(pt.arange(squares.shape[0]), 0)
        return pt.switch(is_intercept, normal, student).sum()


class ShortTails(Transform):
    """ε = c sinh(step · u / c), which is linear up to about c and logarithmic beyond.

    NUTS crosses a polynomial tail slowly. A smaller c crosses it faster but diverges, because
    the likelihood's curvature in u then grows along the tail.
    """

    name = "tails"

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        *_, step = inputs
        return _KNEE * pt.arcsinh(value / _KNEE) / step

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        *_, step = inputs
        return _KNEE * pt.sinh(step * value / _KNEE)

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        *_, step = inputs
        return pt.log(step * pt.cosh(step * value / _KNEE)).sum(axis=(-2, -1))
