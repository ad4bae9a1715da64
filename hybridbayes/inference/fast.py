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
from .expansion import Expansion, features_target
from .options import Fit, Options
from .running import run

_MOST_DIRECTIONS = 100


class _Linearised(Term):
    """Stands in for θ′: the labeled rows' generative logits are G + J z."""

    name = "linearised"
    side = "generative"

    def __init__(self, spec: Spec, level: np.ndarray, slopes: np.ndarray) -> None:
        super().__init__(spec)
        self._level, self._slopes = level, slopes

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        pm.modelcontext(None).add_coord("direction", range(self._slopes.shape[1]))
        return {"z": pm.Normal("z", dims="direction")}

    def observe(self, params: Params, rows: Rows) -> Any:
        level = constant(self._level)
        return self.basis @ (level + (constant(self._slopes) @ params["z"]).reshape(level.shape))


def sample(joint: Joint, options: Options) -> Fit:
    spec, rows = joint.spec, joint.rows
    if not spec.modelled:
        return nuts.sample(joint, options, "fast")
    expansion = Expansion.of(spec, rows, features_target(spec, rows))
    return sample_expansion(joint, options, expansion)


def sample_expansion(joint: Joint, options: Options, expansion: Expansion) -> Fit:
    spec, rows = joint.spec, joint.rows
    _, sizes, directions = np.linalg.svd(expansion.slopes, full_matrices=False)
    directions = directions[: int(np.clip((sizes > 1e-2).sum(), 1, _MOST_DIRECTIONS))]
    terms = [term for term in terms_of(spec) if not term.of_features]
    terms.append(_Linearised(spec, expansion.level, expansion.slopes @ directions.T))
    with building(), pm.Model(model=None) as model:
        declare_joint(spec, terms, rows.labeled())
    target = Target(model)

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        free = target.unflatten(points)
        u = np.random.default_rng(options.random_state).normal(
            size=(len(points), len(expansion.center))
        )
        u += (free.pop("z") - u @ directions.T) @ directions
        free |= expansion.target.unflatten(expansion.points(u))
        return from_draws(joint, free, options.chains, stats)

    origin = target.flatten({})
    return run(target.density, lambda _: origin, finish, options, {"inference": "fast"})
