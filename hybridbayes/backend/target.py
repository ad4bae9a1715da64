"""A PyMC model as a density over one flat, unconstrained vector."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pymc as pm
from pytensor.graph import Variable, clone_replace
from scipy import optimize

from .density import Density
from .graphs import Evaluator, building, evaluate

_CLIMBING_TOLERANCE = 1e-11  # a climb ends when a step gains less than this share of the height
# The line search backs away from a large finite value but gives up at infinity. So a point with
# no density counts as lower than the start, by this many times the start's absolute height.
_DROP_OUTSIDE_SUPPORT = 10


class Target:
    """A posterior that can be climbed and sampled.

    Free variables must have dims and transforms that keep their shape, unless they are named in
    `foreign`. Those start where PyMC would start them. `extras` and `rough` are as in `Density`.
    """

    def __init__(
        self,
        model: pm.Model,
        foreign: Collection[str] = (),
        extras: Sequence[Variable] = (),
        rough: bool = False,
    ) -> None:
        self.model = model
        self._origin = _origin(model, foreign)
        self._slices: dict[str, slice] = {}
        start = 0
        for name, value in self._origin.items():
            self._slices[name] = slice(start, start + value.size)
            start += value.size
        self.density = Density(model, list(self._origin.values()), extras, rough=rough)
        with building():
            constrained = model.replace_rvs_by_values(model.free_RVs)
            self._constrain = Evaluator(constrained, model.value_vars)

    def dims(self, name: str) -> tuple[str, ...]:
        """A free variable's."""
        return self.model.named_vars_to_dims.get(name, ())

    def mask(self, names: Collection[str]) -> np.ndarray:
        """Which coordinates belong to these variables."""
        return np.concatenate([np.full(v.size, name in names) for name, v in self._origin.items()])

    def smallest_variables(self, most: int) -> np.ndarray:
        """Which coordinates belong to the smallest variables that have at most so many in all."""
        names = sorted(self._origin, key=lambda name: self._origin[name].size)
        totals = np.cumsum([self._origin[name].size for name in names])
        count = np.count_nonzero(totals <= most)
        return self.mask(names[:count])

    def flatten(self, point: Mapping[str, np.ndarray]) -> np.ndarray:
        """Join variables' values. Those left out, or outside their prior, are centred at 0."""
        with building():
            rvs = [rv for rv in self.model.free_RVs if rv.name in point]
            inputs = {rv: rv.type() for rv in rvs}
            # A transform may depend on other variables, whose values are given too.
            graphs = [clone_replace(self._unconstrained(rv, inputs[rv]), inputs) for rv in rvs]
        given = {
            inputs[rv]: np.broadcast_to(point[rv.name], self._origin[rv.name].shape) for rv in rvs
        }
        flat = np.concatenate([value.ravel() for value in self._origin.values()], dtype=float)
        for rv, value in zip(rvs, evaluate(graphs, given), strict=True):
            flat[self._slices[rv.name]] = np.nan_to_num(value, posinf=0, neginf=0).ravel()
        return flat

    def _unconstrained(self, rv: Variable, value: Variable) -> Variable:
        transform = self.model.rvs_to_transforms[rv]
        return transform.forward(value, *rv.owner.inputs) if transform else value

    def unflatten(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """The free variables' values for each row of `flat`."""
        return dict(zip(self._origin, self._constrain(self._split(flat)), strict=True))

    def _split(self, flat: np.ndarray) -> list[np.ndarray]:
        return [
            flat[:, self._slices[name]].reshape(len(flat), *value.shape)
            for name, value in self._origin.items()
        ]

    def climb(
        self,
        start: np.ndarray,
        hold: Collection[str] = (),
        max_steps: int = 300,
        at_least: Collection[str] = (),
    ) -> tuple[np.ndarray, float]:
        """Go up to a mode with L-BFGS. Variables in `hold` stay, and those `at_least` only rise."""
        density = self.density.copy()  # so that climbs can run in threads
        moving = ~self.mask(hold)
        first_height, _ = density(start)
        if not np.isfinite(first_height):
            return start, first_height

        def descent(flat: np.ndarray) -> tuple[float, np.ndarray]:
            height, gradient = density(flat)
            if not np.isfinite(height):
                height = first_height - _DROP_OUTSIDE_SUPPORT * abs(first_height)
            return -height, -gradient * moving

        options = {"maxiter": max_steps, "ftol": _CLIMBING_TOLERANCE}
        lowest = np.where(self.mask(at_least), start, -np.inf)
        bounds = optimize.Bounds(lowest) if at_least else None
        result = optimize.minimize(
            descent, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return result.x, -float(result.fun)


def _origin(model: pm.Model, foreign: Collection[str]) -> dict[str, np.ndarray]:
    """Each free variable's unconstrained value: zeros, or PyMC's start for a foreign one."""
    initial = _initial_values(model, foreign) if foreign else {}
    origin = {}
    for rv in model.free_RVs:
        if rv.name in foreign:
            origin[rv.name] = initial[rv.name]
        else:
            dims = model.named_vars_to_dims.get(rv.name, ())
            origin[rv.name] = np.zeros([len(model.coords[dim]) for dim in dims])
    return origin


def _initial_values(model: pm.Model, names: Collection[str]) -> dict[str, np.ndarray]:
    from pymc.initial_point import make_initial_point_expression

    for rv in model.free_RVs:
        if not rv.dtype.startswith("float"):
            raise ValueError(f"NUTS cannot sample {rv.name!r}, which is discrete. Sum it out.")
    with building():
        expressions = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        wanted = {
            rv.name: expression
            for rv, expression in zip(model.free_RVs, expressions, strict=True)
            if rv.name in names
        }
        values = evaluate(list(wanted.values()), {})
    return dict(zip(wanted, values, strict=True))
