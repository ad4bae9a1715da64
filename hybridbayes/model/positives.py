"""Positives only: each positive row has a label with one unknown chance, and no other row has."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..backend.graphs import constant
from .spec import Spec

_PINNED = 0.01  # how far the mean probability may stray from a `class_prior`


def declare_positives(spec: Spec) -> Any:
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
        chance = constant(min(spec.n_labeled / n_positive, 0.999))
    return constant([[[1, 1e-30], [1, 0]]]) + chance * constant([[[0.0, 0], [-1, 1]]])


def pin_share(spec: Spec, logits: Any, weights: np.ndarray) -> None:
    """Hold the rows' mean probability to the known share, which a few labels would leave loose."""
    shares = spec.gathering.class_prior
    assert shares is not None
    share = (pt.sigmoid(logits[1] - logits[0]) * constant(weights / weights.sum())).sum()
    pm.Potential("known_share", -(((share - constant(shares[1])) / _PINNED) ** 2) / 2)
