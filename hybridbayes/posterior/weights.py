"""The drawn weights of all terms, in the one array that predictions multiply."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..model.families.family import Arrays
from ..model.prediction import Predictor

_VALUES_PER_BATCH = 2**19  # of free variables, so that no second copy of all weights is made


class Weights(NamedTuple):
    """The (entry, class, draw) weights of the log odds against the first class.

    Draws lie along memory, since it is over them that most answers sum or sort. By each term's
    name, `places` has its entries, and `factors` what the tie multiplies it by in each draw.
    """

    odds: np.ndarray
    places: dict[str, slice]
    factors: Arrays

    @classmethod
    def of(
        cls, predictor: Predictor, draws: Arrays, n_classes: int, dtype: type, tied: bool
    ) -> Self:
        """With the tie's factors multiplied in or, unless `tied`, with factors of 1."""
        n_draws = len(next(iter(draws.values())))
        step = max(_VALUES_PER_BATCH // predictor.n_values, 1)
        for start in range(0, n_draws, step):
            some = slice(start, start + step)
            factors, weights = predictor.weights({name: v[some] for name, v in draws.items()})
            if start == 0:  # the first batch shows the shapes
                whole = cls._unset(factors, weights, n_classes, n_draws, dtype)
            if tied:
                for name, factor in factors.items():
                    whole.factors[name][some] = factor
            for name, place in whole.places.items():
                whole.odds[place, :, some] = against_first(weights[name]).T
                whole.odds[place, :, some] *= whole.factors[name][some]
        return whole

    @classmethod
    def _unset(
        cls, factors: Arrays, weights: Arrays, n_classes: int, n_draws: int, dtype: type
    ) -> Self:
        places = {}
        n_entries = 0
        for name, values in weights.items():
            places[name] = slice(n_entries, n_entries + values.shape[2])
            n_entries += values.shape[2]
        odds: np.ndarray = np.empty((n_entries, n_classes - 1, n_draws), dtype)
        return cls(odds, places, {name: np.ones(n_draws) for name in factors})

    def matrix(self, terms: Sequence[str]) -> np.ndarray:
        """These terms' weights as (entry, class and draw). Of neighbouring terms, it is no copy."""
        n_entries, n_odds, n_draws = self.odds.shape
        flat = self.odds.reshape(n_entries, n_odds * n_draws)
        entries = np.r_[:0, *(self.places[name] for name in terms)]
        if len(entries) and (np.diff(entries) == 1).all():
            return flat[entries[0] : entries[-1] + 1]
        return flat[entries]


def against_first(logits: np.ndarray) -> np.ndarray:
    """(draw, class, ...) logits as log odds against the first class, which is left out."""
    return logits[:, 1:] - logits[:, :1]
