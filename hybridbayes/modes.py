"""Where chains start, and whether the posterior has a rival mode elsewhere."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from .data.training import Training
from .sampling.target import Target
from .spec import Spec

_MOST_ROWS = 5000  # enough to place a start


class Modes:
    """Starts for L-BFGS and NUTS, each made from a guess at every row's class."""

    def __init__(self, spec: Spec, training: Training, target: Target) -> None:
        raw, labels, n_labeled = training.raw, training.labels, training.n_labeled
        keep = np.r_[:n_labeled, n_labeled : len(raw) : max(1, len(raw) // _MOST_ROWS)]
        self._spec, self._raw, self._labels, self._target = spec, raw[keep], labels[keep], target
        # A hierarchical scale has a spurious mode at 0, where all that it scales is 0 too.
        self._held = [
            name for f in spec.modelled if (name := f"{f.name}_separation") in spec.priors
        ]

    def _start(self, weights: np.ndarray) -> np.ndarray:
        point: dict[str, np.ndarray] = {}
        for family in self._spec.modelled:
            values = family.start(self._spec.view(family, self._raw), weights)
            point |= {f"{family.name}_{key}": value for key, value in values.items()}
        return self._target.flatten(point)

    def climb(self, start: np.ndarray, max_steps: int = 300) -> tuple[np.ndarray, float]:
        """The mode above a point, and its log density."""
        return self._target.climb(start, self._held, max_steps)

    def from_labels(self) -> np.ndarray:
        """A start fitted to the labelled rows alone."""
        weights = (self._labels[:, None] == np.arange(len(self._spec.classes))) * 1.0
        return self._start(weights)

    def near(self, draw: Mapping[str, np.ndarray]) -> np.ndarray:
        """A start at a draw, but with the held variables where every other start has them."""
        usual = self._target.unflatten(self.from_labels()[None])
        return self._target.flatten({**draw, **{name: usual[name][0] for name in self._held}})

    def at_random(self, rng: np.random.Generator) -> np.ndarray:
        """A start from a split of the rows along random directions."""
        t = self._spec.standardized(self._raw)[1:].T
        scores = t @ rng.normal(size=(t.shape[1], len(self._spec.classes)))
        weights = special.softmax(3 * scores / scores.std(axis=0).clip(1e-9), axis=1)
        return self._start(weights)
