"""Positives only: each positive row has a label with one unknown chance, and no other row has."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..backend.graphs import constant
from .spec import Spec

_SHARE_SD = 0.01  # how far the mean probability may stray from a `class_prior`
# Both keep logs finite.
_NEVER = 1e-30
_HIGHEST_CHANCE = 0.999


def declare_positives(spec: Spec) -> TensorVariable:
    """p(no label, label | class) as the confusion of one rater."""
    shares = spec.gathering.class_prior
    if shares is None:
        chance = pm.Beta("label_chance", 1, 1)
    else:
        n_positive = shares[1] * (spec.n_labeled + spec.n_unlabeled)
        if n_positive < spec.n_labeled:
            raise ValueError(
                f"class_prior allows {n_positive:.0f} positive rows, but y has {spec.n_labeled}."
            )
        chance = constant(min(spec.n_labeled / n_positive, _HIGHEST_CHANCE))
    # Rows are the classes, negative and positive. Columns are the answers, no label and a label.
    never_labeled = constant([[[1, _NEVER], [1, 0]]])
    positives_labeled = constant([[[0.0, 0], [-1, 1]]])
    return never_labeled + chance * positives_labeled


def pin_share(spec: Spec, logits: TensorVariable, weights: np.ndarray) -> None:
    """Hold the rows' mean probability to the known share, which a few labels would leave loose."""
    shares = spec.gathering.class_prior
    assert shares is not None
    share = (pt.sigmoid(logits[1] - logits[0]) * constant(weights / weights.sum())).sum()
    z = (share - constant(shares[1])) / _SHARE_SD
    pm.Potential("known_share", -(z**2) / 2)
