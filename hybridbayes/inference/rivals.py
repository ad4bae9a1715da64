"""Whether the posterior has a mode that the draws leave out."""

import numpy as np
import xarray as xr
from scipy import special

from ..backend.kernels.softmax import logsumexp_and_softmax
from ..data.rows import some_rows
from ..posterior.posterior import Posterior
from .feature_mode import MARGIN, STEPS, features_target, fixed_tie, naming
from .starts import Starts

_N_STARTS, _N_DRAWS, _N_ROWS = 8, 200, 300
# A rival matters if it has e⁻³ of the mass, and moves probabilities by this much on average.
_COMPARABLE, _CHANGE = 3.0, 0.05


class TooLargeError(Exception):
    """The search would take more work than it may."""


def find_rival(posterior: Posterior, most_work: float) -> tuple[float, float] | None:
    """The heaviest other mode's log mass above the sampled one's, and how far it would move p."""
    spec, rows, n_gradients = posterior.spec, posterior.rows, (1 + _N_STARTS) * STEPS
    # The first bound spares building the density of a table that is plainly too long.
    if n_gradients * rows.raw.size / 2 > most_work:
        raise TooLargeError
    tie = fixed_tie(spec)
    target = features_target(spec, rows, tie)
    if n_gradients * (target.density.work + 100 * target.density.size) > most_work:
        raise TooLargeError
    starts, rng = Starts(spec, rows, target), np.random.default_rng(0)
    swap = _Swap(posterior.thin(_N_DRAWS))

    def weigh(start: np.ndarray) -> tuple[float, float, np.ndarray]:
        point, height = starts.climb(start, STEPS)
        return height, *swap(target.unflatten(point[None]), free=not tie)

    height, gain, here = weigh(starts.near({n: array[-1] for n, array in posterior.draws.items()}))
    rivals = []
    for _ in range(_N_STARTS):
        other_height, other_gain, there = weigh(starts.at_random(rng))
        lead = other_height - height + max(other_gain - gain, -MARGIN)
        change = float(np.abs(there - here).sum(axis=0).mean() / 2)
        if change > _CHANGE and lead > -_COMPARABLE:
            rivals.append((lead, change))
    return max(rivals, default=None)


class _Swap:
    """The draws of θ, with their θ′ replaced by one point."""

    def __init__(self, few: Posterior) -> None:
        self._few, self._labeled = few, few.rows.labeled()
        self._raw = np.vstack([self._labeled.raw, some_rows(few.rows.raw, _N_ROWS)])
        self._tie, logits = few.factor("features")[:, None, None], few.logits(self._raw, "sample")
        self._rest = logits - self._tie * few.logits(self._raw, "features")
        self._evidence = few.evidence(self._labeled)
        self._before = self._log_likelihood(logits)

    def _log_likelihood(self, logits: np.ndarray) -> np.ndarray:
        logits = logits[:, :, : self._labeled.n_labeled]
        both = logsumexp_and_softmax(logits + self._evidence)[0] - logsumexp_and_softmax(logits)[0]
        return both.sum(axis=1)

    def __call__(self, point: dict[str, np.ndarray], free: bool) -> tuple[float, np.ndarray]:
        """What the labels' log probability gains, and some rows' (class, row) probabilities.

        Unless θ′ is `free` of the labels, its height has counted them and named its clusters.
        """
        one = self._few.dataset[list(self._few.draws)].isel(chain=[0], draw=[0])
        one = one.assign({name: (one[name].dims, value[None]) for name, value in point.items()})
        moved = Posterior(self._few.joint, xr.DataTree.from_dict({"posterior": one}))
        generative, n = moved.logits(self._raw, "features")[0], self._labeled.n_labeled
        if free:
            generative = generative[naming(generative[:, :n], self._labeled.votes)]
        logits = self._rest + self._tie * generative
        gains = free * (self._log_likelihood(logits) - self._before)
        p = np.tensordot(special.softmax(gains), logsumexp_and_softmax(logits[:, :, n:])[1], 1)
        return float(special.logsumexp(gains)), p
