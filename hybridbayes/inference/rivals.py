"""Whether the posterior has a mode that the draws leave out."""

import numpy as np
import xarray as xr

from ..backend.target import Target
from ..posterior.posterior import Posterior, evenly
from .starts import Starts

_N_STARTS, _STEPS = 8, 200
# A rival matters if it has e⁻³ of the mass, and moves probabilities by this much on average.
_COMPARABLE, _CHANGE = 3.0, 0.05
# θ's curvature is a dense matrix of this width at most.
_WIDEST = 800


class TooLargeError(Exception):
    """The search would take more work or memory than it may."""


def find_rival(posterior: Posterior, most_work: float) -> tuple[float, float] | None:
    """The heaviest other mode's log mass above the sampled one's, and how far it would move p."""
    joint, rows = posterior.joint, posterior.rows
    own = [name for name in posterior.draws if name not in joint.of_features]
    width = sum(posterior.draws[name][0].size for name in own)
    n_gradients = (1 + _N_STARTS) * (_STEPS + width / 2)
    # The first bound spares building the density of a table that is plainly too long.
    if width > _WIDEST or n_gradients * rows.raw.size / 2 > most_work:
        raise TooLargeError
    target = Target(joint.pymc, joint.added)
    if n_gradients * (target.density.work + 100 * target.density.size) > most_work:
        raise TooLargeError
    starts, rng = Starts(joint.spec, rows, target), np.random.default_rng(0)
    raw = rows.raw[evenly(len(rows.raw), 500)]

    def predictions(point: np.ndarray) -> np.ndarray:
        free = target.unflatten(point[None])
        one = posterior.dataset[list(posterior.draws)].isel(chain=[0], draw=[0])
        one = one.copy(data={name: free[name][None] for name in posterior.draws})
        return Posterior(joint, xr.DataTree.from_dict({"posterior": one})).mean(raw)

    last = {name: array[-1] for name, array in posterior.draws.items()}
    point, height = starts.climb(starts.near(last), _STEPS)
    # Height alone would flatter a mode in which θ's own weights must explain the labels.
    here, mass, rivals = predictions(point), height + target.log_width(point, own), []
    for _ in range(_N_STARTS):
        point, height = starts.climb(starts.at_random(rng), _STEPS)
        change = float(np.abs(predictions(point) - here).sum(axis=1).mean() / 2)
        if (
            change > _CHANGE
            and (lead := height + target.log_width(point, own) - mass) > -_COMPARABLE
        ):
            rivals.append((lead, change))
    return max(rivals, default=None)
