"""NUTS over all of θ and θ′: the reference."""

import numpy as np
import xarray as xr

from ..backend.target import Target
from ..core.joint import Joint
from ..posterior.posterior import Posterior
from ..posterior.trace import from_draws, with_rows
from .cost import announce_if_long, sampling_work
from .feature_mode import FeatureMode, fixed_tie
from .options import Fit, Options
from .running import run
from .starts import Starts, first_guess


def sample(
    joint: Joint, options: Options, mode: FeatureMode | None = None, name: str = "nuts"
) -> Fit:
    """Start the chains together at a mode, or apart."""
    target = Target(joint.pymc, joint.added)
    work = sampling_work(target.density.work, target.density.size, options)
    could_be_fast = options.inference == "nuts" and joint.spec.modelled and not joint.added
    announce_if_long(work, options, *(["inference='fast'"] if could_be_fast else []))
    starts = Starts(joint.spec, joint.rows, target)
    if options.init == "dispersed":
        point = None
    elif joint.spec.modelled and not fixed_tie(joint.spec):
        mode = mode or FeatureMode(joint.spec, joint.rows)
        features = {name: v[0] for name, v in mode.target.unflatten(mode.point[None]).items()}
        point = target.flatten(features | first_guess(joint.spec))
    else:
        point = starts.climb(starts.from_labels())[0]

    def start(rng: np.random.Generator) -> np.ndarray:
        return starts.at_random(rng) if point is None else point

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        return from_draws(joint, target.unflatten(points), options.chains, stats)

    return run(target.density, start, finish, joint.spec, options, name)


def find_map(joint: Joint) -> Posterior:
    """The mode that the labels lead to, as one draw."""
    target = Target(joint.pymc, joint.added)
    starts = Starts(joint.spec, joint.rows, target)
    point, _ = starts.climb(starts.from_labels(), max_steps=5000)
    return with_rows(from_draws(joint, target.unflatten(point[None]), 1))
