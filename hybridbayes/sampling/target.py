"""A PyMC model as a density over one flat, unconstrained vector."""

from collections.abc import Collection, Mapping

import numpy as np
import pymc as pm
from scipy import optimize

from .graphs import PYTENSOR_LOCK, Evaluator, evaluate
from .native import NativeDensity


class Target:
    """A compiled posterior. The free variables must have dims, and elementwise transforms."""

    def __init__(self, model: pm.Model, *, announce: bool = False) -> None:
        self._model = model
        self._shapes = {
            rv.name: tuple(len(model.coords[d]) for d in model.named_vars_to_dims.get(rv.name, ()))
            for rv in model.free_RVs
        }
        ends = np.cumsum([0, *(int(np.prod(shape)) for shape in self._shapes.values())])
        self._slices = {name: slice(*ends[i : i + 2]) for i, name in enumerate(self._shapes)}
        self.density = NativeDensity(model, list(self._shapes.values()), announce=announce)
        with PYTENSOR_LOCK:
            constrained = model.replace_rvs_by_values(model.free_RVs)
            self._constrain = Evaluator(constrained, model.value_vars)

    def flatten(self, point: Mapping[str, np.ndarray]) -> np.ndarray:
        """Join variables' values. Those left out, or outside their prior, are centred at 0."""
        given, outputs = {}, {}
        with PYTENSOR_LOCK:
            for rv in self._model.free_RVs:
                if rv.name in point:
                    value, transform = rv.type(), self._model.rvs_to_transforms[rv]
                    given[value] = np.broadcast_to(point[rv.name], self._shapes[rv.name])
                    outputs[rv.name] = (
                        transform.forward(value, *rv.owner.inputs) if transform else value
                    )
        flat = np.zeros(self.density.size)
        for name, value in zip(outputs, evaluate(list(outputs.values()), given), strict=True):
            flat[self._slices[name]] = np.nan_to_num(value, posinf=0, neginf=0).ravel()
        return flat

    def unflatten(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """The free variables' values for each row of `flat`."""
        parts = [flat[:, self._slices[n]].reshape(-1, *shape) for n, shape in self._shapes.items()]
        return dict(zip(self._shapes, self._constrain(parts), strict=True))

    def climb(
        self, start: np.ndarray, hold: Collection[str] = (), max_steps: int = 300
    ) -> tuple[np.ndarray, float]:
        """Go up to a mode with L-BFGS, leaving the variables in `hold` where they are."""
        moves = np.ones(self.density.size)
        for name in hold:
            moves[self._slices[name]] = 0
        floor = self.density(start)[0]
        if not np.isfinite(floor):
            return start, floor

        def descent(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.density(flat)
            # The line search backs away from a large finite value but gives up at infinity.
            return -(value if np.isfinite(value) else floor - 10 * abs(floor)), -gradient * moves

        options = {"maxiter": max_steps, "ftol": 1e-11}
        result = optimize.minimize(descent, start, jac=True, method="L-BFGS-B", options=options)
        return result.x, -float(result.fun)

    def log_width(self, mode: np.ndarray, names: Collection[str]) -> float:
        """Laplace's log volume of a mode along these variables, up to a constant."""
        parts = [part for name, part in self._slices.items() if name in names]
        moved = [i for part in parts for i in range(part.start, part.stop)]
        slope, curvature = self.density(mode)[1][moved], np.empty((len(moved), len(moved)))
        for line, i in enumerate(moved):
            nudged = mode + 1e-5 * (np.arange(len(mode)) == i)
            curvature[line] = (slope - self.density(nudged)[1][moved]) / 1e-5
        # No direction is much wider than its prior, however flat it is at the top.
        return -float(np.log(np.linalg.eigvalsh(curvature).clip(0.25)).sum()) / 2
