"""Where climbs and chains start."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from ..backend.target import Target
from ..labels.rows import Rows
from ..model.spec import Spec
from ..model.terms.features import Features

_MAX_START_ROWS = 5000  # enough to place a start
_SPLIT_SHARPNESS = 3  # the sd of a random split's logits


class Mode(NamedTuple):
    """Where a climb ended, and the log density there."""

    point: np.ndarray
    height: float


def first_guess(spec: Spec) -> dict[str, np.ndarray]:
    """Where chains start outside the feature model, if not at the origin.

    Under a tight tie to clusters that are not the classes, chains can settle on raters who are
    nearly always wrong. So with raters the tie starts loose.
    """
    return {"rho": np.array(0.001)} if spec.gathering.has_raters else {}


class Starts:
    """Points to start from, each made from a guess at every row's class."""

    def __init__(self, spec: Spec, rows: Rows, target: Target) -> None:
        self._rows = rows.shortened(_MAX_START_ROWS)
        self._spec = spec
        self.target = target
        self.held = Features(spec).separations  # variables that a climb leaves where they start

    def from_weights(self, weights: np.ndarray) -> np.ndarray:
        """A start fitted to rows with these (row, class) weights."""
        point: dict[str, np.ndarray] = {}
        for family in self._spec.modelled:
            values = family.start(self._spec.view(family, self._rows.raw), weights)
            point |= {f"{family.name}_{key}": value for key, value in values.items()}
        return self.target.flatten(point)

    def climb(self, start: np.ndarray, max_steps: int = 300) -> Mode:
        """The mode above a point."""
        return Mode(*self.target.climb(start, self.held, max_steps))

    def from_labels(self) -> np.ndarray:
        """A start fitted to the labeled rows alone."""
        votes = self._rows.votes
        n_unlabeled = len(self._rows.raw) - len(votes)
        return self.from_weights(np.pad(votes, [(0, n_unlabeled), (0, 0)]))

    def near(self, draw: Mapping[str, np.ndarray]) -> np.ndarray:
        """A start at a draw, but with the held variables where every other start has them."""
        usual = self.target.unflatten(self.from_labels()[None])
        return self.target.flatten({**draw, **{name: usual[name][0] for name in self.held}})

    def at_random(self, rng: np.random.Generator) -> np.ndarray:
        """A start that owes nothing to the labels."""
        return self.from_weights(self.random_split(rng))

    def random_split(self, rng: np.random.Generator) -> np.ndarray:
        """Weights that split the rows along random directions."""
        t = self._spec.standardized(self._rows.raw)[1:].T
        scores = t @ rng.normal(size=(t.shape[1], len(self._spec.classes)))
        return special.softmax(_SPLIT_SHARPNESS * scores / scores.std(axis=0).clip(1e-9), axis=1)
