"""Whether the posterior has a mode that the draws leave out."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..inference.modes import MARGIN, STEPS, Modes, naming
from ..posterior.posterior import Posterior
from ..table.subsets import some_rows

# A rival matters if it has e⁻³ of the mass, and moves probabilities by this much on average.
_LEAST_LOG_MASS = -3.0
_LEAST_CHANGE = 0.05
_ROWS_COMPARED = 300
_MOST_LOGITS = 4_000_000  # of which several copies are held
_FEWEST_DRAWS = 10
_MOST_DRAWS = 200


class _Swapped(NamedTuple):
    """The fit with θ′ replaced by a mode: its log density, the labels' gain, and (class, row) p."""

    height: float
    gain: float
    p: np.ndarray


def find_rival(posterior: Posterior) -> tuple[float, float] | None:
    """The heaviest other mode's log mass above the sampled one's, and how far it would move p."""
    modes = Modes(posterior.spec, posterior.rows)
    labeled = posterior.rows.labeled()
    n = labeled.n_labeled
    raw = np.vstack([labeled.raw, some_rows(posterior.rows.raw, _ROWS_COMPARED)])
    affordable = _MOST_LOGITS // (len(raw) * len(posterior.spec.classes))
    few = posterior.thin(int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS)))
    tie = few.factor("features")[:, None, None]
    rest = few.logits(raw, "sample") - tie * few.logits(raw, "features")
    before = few.log_likelihood(labeled)

    def swap(point: np.ndarray, height: float) -> _Swapped:
        drawn = modes.starts.target.unflatten(point[None])
        generative = few.joint.predictor.feature_logits(drawn, raw)[0]
        if not modes.tie:  # or else its height has counted the labels and named its clusters
            generative = generative[naming(generative[:, :n], labeled.votes)]
        log_p = special.log_softmax(rest + tie * generative, axis=1)
        after = special.logsumexp(log_p[:, :, :n] + few.evidence(labeled), axis=1)
        gains = np.zeros(len(after)) if modes.tie else (after - before).sum(axis=1)
        p = np.tensordot(special.softmax(gains), np.exp(log_p[:, :, n:]), 1)
        return _Swapped(height, special.logsumexp(gains), p)

    last = {name: values[-1] for name, values in posterior.draws.items()}
    point, height = modes.starts.climb(modes.starts.near(last), STEPS)
    sampled = swap(point, height)
    rivals = []
    for point, height in modes.rivals:
        other = swap(point, height)
        log_mass = other.height - sampled.height + max(other.gain - sampled.gain, -MARGIN)
        change = np.abs(other.p - sampled.p).sum(axis=0).mean() / 2
        if log_mass > _LEAST_LOG_MASS and change > _LEAST_CHANGE:
            rivals.append((log_mass, change))
    return max(rivals, default=None)
