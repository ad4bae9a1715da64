"""The feature model's stand-in, in which the labeled rows' logits are linear."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..backend.graphs import constant
from ..labels.rows import Rows
from ..model.families.family import Arrays, Tensors
from ..model.joint import Joint
from ..model.spec import Spec
from ..model.terms.base import Params, Term
from ..posterior.posterior import evenly
from ..posterior.trace import from_draws
from .approximation import N_CHECKED, approximation_error
from .expansion import Expansion
from .modes import Modes

DIRECTIONS = "z"
_NUDGE = 1e-3


class Linearised(Term):
    """Stands in for θ′: the labeled rows' generative logits are G + J z."""

    name = "linearised"
    side = "generative"

    def __init__(
        self,
        spec: Spec,
        level: np.ndarray,
        slopes: np.ndarray,
        at: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        super().__init__(spec)
        self._level, self._slopes, self._at = level, slopes, at

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        pm.modelcontext(None).add_coord("direction", range(self._slopes.shape[1]))
        z, level = pm.Normal(DIRECTIONS, dims="direction"), constant(self._level)
        return {"z": z, "level": level + (constant(self._slopes) @ z).reshape(level.shape)}

    def encode(self, raw: np.ndarray) -> Arrays:
        """For other rows, such as those at which a belief is stated."""
        level, *nudged = self._at(raw)
        return {"level": level, "slopes": (nudged - level).reshape(len(nudged), -1) / _NUDGE}

    def logits(self, params: Params, rows: Tensors) -> Any:
        return rows["level"] + (params["z"] @ rows["slopes"]).reshape(rows["level"].shape)

    def observe(self, params: Params, rows: Rows) -> Any:
        return params["level"]


class Linearisation:
    """θ′'s `expansion`, and the `term` that has its directions which the labels may inform."""

    def __init__(self, joint: Joint, modes: Modes) -> None:
        self._joint, self.expansion = joint, Expansion(modes)
        expansion, directions = self.expansion, self.expansion.directions
        points = expansion.points(_NUDGE * np.vstack([0 * directions[0], directions]))
        at = partial(joint.predictor.feature_logits, expansion.target.unflatten(points))
        slopes = expansion.slopes @ directions.T
        self.term = Linearised(joint.spec, expansion.level, slopes, at)

    def complete(
        self, free: Arrays, z: np.ndarray, stats: xr.Dataset, rng: np.random.Generator
    ) -> Arrays:
        """Draws of all of θ′, given those directions. The approximation's error goes to `stats`."""
        expansion, directions = self.expansion, self.expansion.directions
        u = rng.normal(size=(len(z), directions.shape[1]))
        u += (z - u @ directions.T) @ directions
        features = expansion.target.unflatten(expansion.points(u))
        some = {name: v[evenly(len(z), N_CHECKED)] for name, v in (free | features).items()}
        checked = from_draws(self._joint, some, 1)
        stats.attrs["approximation_error"] = approximation_error(checked, expansion, z)
        return features
