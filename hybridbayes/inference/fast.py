"""NUTS for what the labels touch, over a Gaussian approximation of the feature model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..backend.graphs import building, constant
from ..backend.target import Target
from ..core.joint import Joint, declare_joint
from ..core.spec import Spec
from ..core.terms import terms_of
from ..core.terms.base import Params, Term
from ..data.rows import Rows
from ..posterior.posterior import Posterior
from ..posterior.trace import from_draws
from . import nuts
from .approximation import approximation_error
from .expansion import Expansion
from .modes import Modes
from .options import Options, Problem
from .starts import first_guess

_DIRECTIONS = "z"


class _Linearised(Term):
    """Stands in for θ′: the labeled rows' generative logits are G + J z."""

    name = "linearised"
    side = "generative"

    def __init__(self, spec: Spec, level: np.ndarray, slopes: np.ndarray) -> None:
        super().__init__(spec)
        self._level, self._slopes = level, slopes

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        pm.modelcontext(None).add_coord("direction", range(self._slopes.shape[1]))
        return {"z": pm.Normal(_DIRECTIONS, dims="direction")}

    def observe(self, params: Params, rows: Rows) -> Any:
        level = constant(self._level)
        return self.basis @ (level + (constant(self._slopes) @ params["z"]).reshape(level.shape))


def pose(joint: Joint, options: Options, modes: Modes) -> Problem:
    """Sample θ and the directions of θ′ that the labels inform, and draw the rest given those."""
    spec = joint.spec
    if joint.added or options.init == "dispersed":
        cause = f"{joint.added[0]!r} was added to the model" if joint.added else "init='dispersed'"
        raise ValueError(f"{cause}, which needs inference='nuts' or 'auto', not 'fast'.")
    if not spec.modelled:  # there is nothing to approximate
        return nuts.pose(joint, options, modes)
    expansion = Expansion(modes)
    directions = expansion.directions
    terms = [term for term in terms_of(spec) if not term.of_features]
    terms.append(_Linearised(spec, expansion.level, expansion.slopes @ directions.T))
    with building(), pm.Model(model=None) as model:
        declare_joint(spec, terms, joint.rows.labeled())
    target = Target(model)

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        free, rng = target.unflatten(points), np.random.default_rng(options.random_state)
        z, u = free.pop(_DIRECTIONS), rng.normal(size=(len(points), directions.shape[1]))
        u += (z - u @ directions.T) @ directions
        free |= expansion.target.unflatten(expansion.points(u))
        posterior = from_draws(joint, free, options.chains, stats)
        error = approximation_error(posterior, expansion, z)
        posterior.idata["sample_stats"].attrs["approximation_error"] = error
        return posterior

    origin = target.flatten(first_guess(spec))
    return Problem(target.density, lambda _: origin, finish)
