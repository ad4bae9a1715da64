"""Whether the posterior has a mode that the draws leave out."""

import numpy as np
from scipy import special

from ..inference.modes import MARGIN, STEPS, Modes, naming
from ..posterior.posterior import Posterior
from ..table.subsets import some_rows

# A rival matters if it has e⁻³ of the mass, and moves probabilities by this much on average.
_COMPARABLE, _CHANGE = 3.0, 0.05
_MOST_LOGITS = 4_000_000  # of which several copies are held
_FEWEST_DRAWS = 10
_MOST_DRAWS = 200


def find_rival(posterior: Posterior) -> tuple[float, float] | None:
    """The heaviest other mode's log mass above the sampled one's, and how far it would move p."""
    modes = Modes(posterior.spec, posterior.rows)
    labeled = posterior.rows.labeled()
    raw, n = np.vstack([labeled.raw, some_rows(posterior.rows.raw, 300)]), labeled.n_labeled
    affordable = _MOST_LOGITS // (len(raw) * len(posterior.spec.classes))
    few = posterior.thin(int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS)))
    tie = few.factor("features")[:, None, None]
    rest = few.logits(raw, "sample") - tie * few.logits(raw, "features")
    before = few.log_likelihood(labeled)

    def swap(point: np.ndarray, height: float) -> tuple[float, float, np.ndarray]:
        """With θ′ replaced by a mode: its height, the labels' gain, and the rows' probabilities."""
        drawn = modes.starts.target.unflatten(point[None])
        generative = few.joint.predictor.feature_logits(drawn, raw)[0]
        if not modes.tie:  # or else its height has counted the labels and named its clusters
            generative = generative[naming(generative[:, :n], labeled.votes)]
        log_p = special.log_softmax(rest + tie * generative, axis=1)
        after = special.logsumexp(log_p[:, :, :n] + few.evidence(labeled), axis=1)
        gains = (not modes.tie) * (after - before).sum(axis=1)
        p = np.tensordot(special.softmax(gains), np.exp(log_p[:, :, n:]), 1)
        return height, special.logsumexp(gains), p

    last = {name: values[-1] for name, values in posterior.draws.items()}
    height, gain, here = swap(*modes.starts.climb(modes.starts.near(last), STEPS))
    rivals = []
    for other, other_gain, there in (swap(*rival) for rival in modes.rivals):
        mass = other - height + max(other_gain - gain, -MARGIN)
        rivals.append((mass, np.abs(there - here).sum(axis=0).mean() / 2))
    return max((r for r in rivals if r[0] > -_COMPARABLE and r[1] > _CHANGE), default=None)
