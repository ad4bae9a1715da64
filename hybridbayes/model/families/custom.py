"""A user's own block, adapted to what the core needs."""

from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from scipy import optimize

from ...backend.graphs import Evaluator, building, evaluate
from ...table.distinct import is_measurement, middle
from ..priors import Prior
from .family import Arrays, Family, Pair, Reported, Scope, Tensors

_TRIAL_VALUE = 0.1  # of every parameter, to try the density on and to start from
_MOST_START_ROWS = 500  # a start need only be rough, and the user's density may be slow


class CustomFamily(Family):
    """Calls the block's `parameter_shapes`, `log_density` and `random`."""

    scaled = False

    @property
    def depth(self) -> int:
        return self.d

    def _shapes_for(self, n_classes: int) -> dict[str, tuple[int, ...]]:
        shapes = self.block.parameter_shapes(n_classes)
        return {key: tuple(np.atleast_1d(shape).astype(int)) for key, shape in shapes.items()}

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return self._shapes_for(self.n_classes)

    def _dims(self, key: str, scope: Scope) -> tuple[str, ...]:
        """An axis is the classes' if it grows with them, else the columns' if it is as long."""
        dims: list[str] = []
        longer = self._shapes_for(self.n_classes + 1)[key]
        for axis, (size, grown) in enumerate(zip(self._shapes[key], longer, strict=True)):
            if (size, grown) == (self.n_classes, self.n_classes + 1) and "class_" not in dims:
                dims.append("class_")
            elif size == grown == self.d and f"{self.name}_column" not in dims:
                dims.append(scope.dim("column", self.names))
            else:
                dims.append(scope.dim(f"{key}_axis_{axis}", range(size)))
        return tuple(dims)

    def _placeholders(self) -> Tensors:
        return {key: pt.tensor(shape=(None,) * len(shape)) for key, shape in self._shapes.items()}

    def calibrate(self, x: np.ndarray) -> Arrays:
        return {"stand_in": np.array([_stand_in(cells) for cells in x.T])}

    def check(self, x: np.ndarray) -> None:
        with building():
            params = self._placeholders()
            rows = pt.matrix()
            cells = pt.as_tensor(self.block.log_density(rows, params))
        given = {params[key]: np.full(shape, _TRIAL_VALUE) for key, shape in self._shapes.items()}
        (values,) = evaluate([cells], given | {rows: self.encode(x)["x"]})
        if values.shape != (len(x), self.n_classes, self.d):
            raise ValueError(
                f"{type(self.block).__name__}.log_density must return (row, class, column), here "
                f"{(len(x), self.n_classes, self.d)}, not {values.shape}."
            )
        outside = ~np.isfinite(values).all(axis=1) & ~np.isnan(x)
        if outside.any():
            row, j = np.argwhere(outside)[0]
            raise ValueError(
                f"Column {self.names[j]!r} holds {x[row, j]:g}, which is outside the support of "
                f"its {type(self.block).__name__} block."
            )

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        return dict.fromkeys(self._shapes, Prior("Normal", mu=0, sigma=1))

    def parameters(self, scope: Scope) -> Tensors:
        return {key: scope.variable(key, *self._dims(key, scope)) for key in self._shapes}

    def report(self, params: Tensors, scope: Scope) -> Reported:
        return {key: (value, self._dims(key, scope)) for key, value in params.items()}

    def encode(self, x: np.ndarray) -> Arrays:
        seen = ~np.isnan(x)
        return {"x": np.where(seen, x, self.constants["stand_in"]), "seen": seen.astype(float)}

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        cells = self.block.log_density(data["x"], params)
        return (cells * data["seen"][:, None, :]).sum(axis=2).T, pt.zeros(())

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        """Maximise the weighted likelihood under the default priors, on a few hundred rows."""
        keep = np.flatnonzero(weights.any(axis=1))[:_MOST_START_ROWS]
        arrays = self.encode(x[keep]) | {"weights": weights[keep].T}
        with building():
            params = self._placeholders()
            data = {key: pt.matrix() for key in arrays}
            terms, _ = self.log_density(params, data)
            loss = sum((value**2).sum() for value in params.values()) / 2
            loss -= (terms * data["weights"]).sum()
            outputs = [loss, *pt.grad(loss, list(params.values()))]
            function = Evaluator(outputs, fixed=[*params.values(), *data.values()])
        ends = np.cumsum([int(np.prod(shape)) for shape in self._shapes.values()])

        def split(flat: np.ndarray) -> list[np.ndarray]:
            return list(map(np.reshape, np.split(flat, ends[:-1]), self._shapes.values()))

        def descent(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, *gradients = function(fixed=[*split(flat), *arrays.values()])
            return value.item(), np.concatenate([gradient.ravel() for gradient in gradients])

        first = np.full(ends[-1], _TRIAL_VALUE)
        best = optimize.minimize(descent, first, jac=True, method="L-BFGS-B")
        return dict(zip(self._shapes, split(best.x), strict=True))

    def random(
        self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator
    ) -> np.ndarray | None:
        try:
            return np.asarray(self.block.random(classes, reported, rng), dtype=float)
        except NotImplementedError:
            return None


def _stand_in(cells: np.ndarray) -> float:
    """A value for missing cells that is in the support, and is no row's own measurement."""
    values = np.unique(cells[~np.isnan(cells)])
    if not is_measurement(len(values)):
        return float(np.nanquantile(cells, 0.5, method="lower"))
    whole = (values == values.round()).all()
    return float(round(middle(values))) if whole else middle(values)
