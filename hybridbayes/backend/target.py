"""A PyMC model as a density over one flat, unconstrained vector."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pymc as pm
from pytensor.graph import Variable, clone_replace
from scipy import optimize

from .density import Density
from .graphs import Evaluator, building, evaluate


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
        given = _initial_values(model, foreign) if foreign else {}
        dims = model.named_vars_to_dims
        self._origin = {
            rv.name: given[rv.name]
            if rv.name in foreign
            else np.zeros([len(model.coords[dim]) for dim in dims.get(rv.name, ())])
            for rv in model.free_RVs
        }
        ends = np.cumsum([0, *(value.size for value in self._origin.values())])
        self._slices = {name: slice(*ends[i : i + 2]) for i, name in enumerate(self._origin)}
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
        count = (np.cumsum([self._origin[name].size for name in names]) <= most).sum()
        return self.mask(names[:count])

    def flatten(self, point: Mapping[str, np.ndarray]) -> np.ndarray:
        """Join variables' values. Those left out, or outside their prior, are centred at 0."""
        given, outputs, parents = {}, {}, {}
        with building():
            for rv in self.model.free_RVs:
                if rv.name in point:
                    value, transform = rv.type(), self.model.rvs_to_transforms[rv]
                    given[value] = np.broadcast_to(point[rv.name], self._origin[rv.name].shape)
                    parents[rv] = value
                    free = transform.forward(value, *rv.owner.inputs) if transform else value
                    outputs[rv.name] = free
            graphs = [clone_replace(output, parents) for output in outputs.values()]
        flat = np.concatenate([value.ravel() for value in self._origin.values()], dtype=float)
        for name, value in zip(outputs, evaluate(graphs, given), strict=True):
            flat[self._slices[name]] = np.nan_to_num(value, posinf=0, neginf=0).ravel()
        return flat

    def unflatten(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """The free variables' values for each row of `flat`."""
        return dict(zip(self._origin, self._constrain(self._split(flat)), strict=True))

    def _split(self, flat: np.ndarray) -> list[np.ndarray]:
        return [
            flat[:, self._slices[n]].reshape(len(flat), *v.shape) for n, v in self._origin.items()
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
        moves, floor = ~self.mask(hold), density(start)[0]
        if not np.isfinite(floor):
            return start, floor

        def descent(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = density(flat)
            # The line search backs away from a large finite value but gives up at infinity.
            return -(value if np.isfinite(value) else floor - 10 * abs(floor)), -gradient * moves

        options = {"maxiter": max_steps, "ftol": 1e-11}
        floors = np.where(self.mask(at_least), start, -np.inf)
        bounds = optimize.Bounds(floors) if at_least else None
        result = optimize.minimize(
            descent, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return result.x, -float(result.fun)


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
        wanted = {rv.name: e for rv, e in zip(model.free_RVs, expressions, strict=True)}
        names = [name for name in wanted if name in names]
        return dict(zip(names, evaluate([wanted[name] for name in names], {}), strict=True))
