"""Categories, independent given the class."""

import numpy as np
import pytensor.tensor as pt
from scipy import linalg

from ...backend.graphs import constant
from ...table.column import Column
from ..priors import Prior
from .base import NamedColumns
from .contrasts import contrasts
from .family import Arrays, Family, Pair, Reported, Scope, Statistic, Tensors


class Categorical(NamedColumns):
    """Booleans, categories and short strings, with level probabilities for each class.

    Parameters
    ----------
    columns : list
        Names or positions. Numbers in these columns are read as the names of levels.
    name : str, optional
        The prefix of the block's variables and priors.
    screen : bool, default True
        Has no effect: any one column fits this family, so JoDiG has nothing to test.
    """

    column_kind = "category"

    def family_class(self) -> type[Family]:
        return _Categorical


def one_hot(column: Column, codes: np.ndarray) -> np.ndarray:
    """(row, level) indicators, NaN where missing."""
    hot = codes[:, None] == np.arange(len(column.levels))
    return np.where(np.isnan(codes)[:, None], np.nan, hot)


def level_statistics(column: Column) -> list[Statistic]:
    """Every level has an indicator, so none is a baseline; but two levels need only one."""
    levels = column.levels[1:] if len(column.levels) == 2 else column.levels
    return [Statistic(f"{column.name}={level}", is_level=len(levels) > 1) for level in levels]


def level_indicators(column: Column, codes: np.ndarray) -> np.ndarray:
    """The values of `level_statistics`."""
    return one_hot(column, codes)[:, -len(level_statistics(column)) :]


class _Categorical(Family):
    """All columns' levels lie side by side on one axis, so one graph serves any table."""

    scaled = False
    discrete = True

    @property
    def _sizes(self) -> list[int]:
        return [len(column.levels) for column in self.columns]

    @property
    def _basis(self) -> np.ndarray:
        return linalg.block_diag(*map(contrasts, self._sizes))

    def statistics(self) -> list[Statistic]:
        return [statistic for column in self.columns for statistic in level_statistics(column)]

    def sufficient(self, x: np.ndarray) -> np.ndarray:
        return np.hstack(list(map(level_indicators, self.columns, x.T)))

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        return {"logits": Prior("Normal", mu=0, sigma=1.5)}

    def parameters(self, scope: Scope) -> Tensors:
        between = scope.dim("level_contrast", range(sum(self._sizes) - self.d))
        logits = scope.variable("logits", "class_", between) @ constant(self._basis.T)
        owners = np.repeat(np.eye(self.d), self._sizes, axis=0)  # (level, column)
        log_totals = pt.log(pt.exp(logits) @ constant(owners))
        return {"log_p": logits - log_totals @ constant(owners.T)}

    def report(self, params: Tensors, scope: Scope) -> Reported:
        levels = [f"{column.name}={level}" for column in self.columns for level in column.levels]
        return {"probabilities": (pt.exp(params["log_p"]), ("class_", scope.dim("level", levels)))}

    def encode(self, x: np.ndarray) -> Arrays:
        indicators = np.hstack(list(map(one_hot, self.columns, x.T)))
        return {"hot": np.nan_to_num(indicators).T}

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        return params["log_p"] @ data["hot"], pt.zeros(())

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        counts = self.encode(x)["hot"] @ weights
        return {"logits": np.log(counts + 1).T @ self._basis}

    def random(self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator) -> np.ndarray:
        ends = np.cumsum(self._sizes)
        by_column = np.split(reported["probabilities"][classes], ends[:-1], axis=1)
        codes = [rng.multinomial(1, p).argmax(axis=1) for p in by_column]
        return np.column_stack(codes).astype(float)
