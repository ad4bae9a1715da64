"""How wide the prior on each weight is, relative to the others."""

from collections.abc import Sequence

import numpy as np

from ...blocks.family import Family

# The mean absolute value of an ordinary standardised column is 0.7 to 1.
_RARE, _ORDINARY = 0.3, 0.6


def prior_factors(families: Sequence[Family]) -> np.ndarray:
    """A factor for each of these families' statistics.

    Standardising inflates what is rare: a flag on 1% of the rows becomes 10 sd. Its mean absolute
    value, 0.2, undoes that, so the prior is on the effect of having the flag. Levels always get
    that factor, and for other statistics it rises to 1 as they become ordinary.
    """
    factors = []
    for family in families:
        for entry, size in zip(family.statistics(), family.constants["t_size"], strict=True):
            rising = np.interp(size, [0, _RARE, _ORDINARY], [0, _RARE, 1])
            factor = size if entry.is_level else rising
            factors.append(factor if entry.order == 1 else factor / np.sqrt(family.d))
    return np.array(factors)


def narrowing(factors: np.ndarray) -> float:
    """What keeps the spread of a sum of such weights the same, however many there are."""
    return max(1.0, float(factors @ factors)) ** -0.5
