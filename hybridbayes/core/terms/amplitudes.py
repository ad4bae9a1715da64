"""The size of a part of the logits, which the labels can take to nothing."""

from typing import Any

import pytensor.tensor as pt
from pymc.distributions.transforms import Transform

from ...priors import Prior, declare


class _SignedRoot(Transform):
    """The amplitude is u², and under a Gamma(½) prior u is normal, with no tail towards 0."""

    name = "root"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.sqrt(value)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value**2 + 1e-12

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(self.backward(value)) / 2  # |u| and not 2 |u|, since −u counts too


def declare_amplitude(prior: Prior, name: str, dim: str) -> Any:
    """Add one for each entry of a dim to the current model."""
    is_square = prior.name == "Gamma" and prior.params.get("alpha") == 0.5
    return declare(
        prior, name, (dim,), **({"default_transform": _SignedRoot()} if is_square else {})
    )
