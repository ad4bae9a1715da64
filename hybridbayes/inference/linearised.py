"""The feature model's stand-in, in which the labeled rows' logits are linear."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.tensor import TensorVariable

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
_DIRECTION_STEP = 1e-3  # of the finite differences along z, in its sds


class Linearised(Term):
    """Stands in for θ′: the labeled rows' generative logits are `level` + `slopes` z.

    `at` gives any rows' logits at z = 0, and then a small step along each direction.
    """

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
        self._level = level
        self._slopes = slopes
        self._at = at

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        pm.modelcontext(None).add_coord("direction", range(self._slopes.shape[1]))
        z = pm.Normal(DIRECTIONS, dims="direction")
        level = constant(self._level)
        return {"z": z, "level": level + (constant(self._slopes) @ z).reshape(level.shape)}

    def encode(self, raw: np.ndarray) -> Arrays:
        """For other rows, such as those at which a belief is stated."""
        level, *nudged = self._at(raw)
        return {
            "level": level,
            "slopes": (nudged - level).reshape(len(nudged), -1) / _DIRECTION_STEP,
        }

    def logits(self, params: Params, rows: Tensors) -> TensorVariable:
        return rows["level"] + (params["z"] @ rows["slopes"]).reshape(rows["level"].shape)

    def observe(self, params: Params, rows: Rows) -> TensorVariable:
        return params["level"]


class Linearisation:
    """θ′'s `expansion`, and a `term` for those of its directions that the labels may inform."""

    def __init__(self, joint: Joint, modes: Modes) -> None:
        self._joint = joint
        self.expansion = expansion = Expansion(modes)
        directions = expansion.directions
        origin = np.zeros(directions.shape[1])
        points = expansion.points(np.vstack([origin, _DIRECTION_STEP * directions]))
        at = partial(joint.predictor.feature_logits, expansion.target.unflatten(points))
        slopes = expansion.slopes @ directions.T
        self.term = Linearised(joint.spec, expansion.level, slopes, at)

    def complete(
        self, free: Arrays, z: np.ndarray, stats: xr.Dataset, rng: np.random.Generator
    ) -> Arrays:
        """Draws of all of θ′, given those directions. The approximation's error goes to `stats`."""
        expansion = self.expansion
        directions = expansion.directions
        u = rng.normal(size=(len(z), directions.shape[1]))
        u += (z - u @ directions.T) @ directions
        features = expansion.target.unflatten(expansion.points(u))
        thinned = evenly(len(z), N_CHECKED)
        some = {name: values[thinned] for name, values in (free | features).items()}
        checked = from_draws(self._joint, some, 1)
        stats.attrs["approximation_error"] = approximation_error(checked, expansion, z)
        return features
