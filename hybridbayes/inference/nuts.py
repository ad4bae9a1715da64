"""NUTS over all of θ and θ′: the reference."""

import numpy as np
import xarray as xr

from ..backend.target import Target
from ..model.joint import Joint
from ..posterior.posterior import Posterior
from ..posterior.trace import from_draws, with_rows
from .modes import Modes
from .options import Options, Problem
from .starts import Starts, first_guess

_MAX_MAP_STEPS = 5000  # more than for a start, since this mode is the result


def pose(joint: Joint, options: Options, modes: Modes) -> Problem:
    """Start the chains together at a mode, or apart."""
    target = Target(joint.pymc, joint.added)
    starts = Starts(joint.spec, joint.rows, target)
    if options.init == "dispersed":
        point = None
    elif joint.spec.modelled and not modes.tie:
        as_draws = modes.target.unflatten(modes.point[None])
        features = {name: values[0] for name, values in as_draws.items()}
        point = target.flatten(features | first_guess(joint.spec))
    else:
        point = starts.climb(starts.from_labels()).point

    def start(rng: np.random.Generator) -> np.ndarray:
        return starts.at_random(rng) if point is None else point

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        return from_draws(joint, target.unflatten(points), options.chains, stats)

    return Problem(target.density, start, finish, low_rank=not joint.spec.smooth)


def find_map(joint: Joint) -> Posterior:
    """The mode that the labels lead to, as one draw."""
    target = Target(joint.pymc, joint.added)
    starts = Starts(joint.spec, joint.rows, target)
    point, _ = starts.climb(starts.from_labels(), max_steps=_MAX_MAP_STEPS)
    return with_rows(from_draws(joint, target.unflatten(point[None]), 1))
