"""How wide the prior on each weight is, relative to the others."""

from collections.abc import Sequence

import numpy as np

from ...shapes.geometry import commonness
from ..families.family import Family


def prior_factors(families: Sequence[Family]) -> np.ndarray:
    """A factor for each of these families' statistics.

    It puts the prior on the effect of having a level, or a rare flag, rather than on one sd of it.
    """
    factors = []
    for family in families:
        for entry, size in zip(family.statistics(), family.constants["t_size"], strict=True):
            factor = size if entry.is_level else commonness(size)
            factors.append(factor if entry.order == 1 else factor / np.sqrt(family.d))
    return np.array(factors)


def narrowing(factors: np.ndarray) -> float:
    """A factor on weights with these sds, so that their sum's sd is at most 1, however many."""
    return max(1.0, float(factors @ factors)) ** -0.5
