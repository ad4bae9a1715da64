"""x_D: the columns that are conditioned on and never modelled."""

import numpy as np

from .base import NamedColumns
from .categorical import level_indicators, level_statistics
from .family import Arrays, Family, Statistic


class Discriminative(NamedColumns):
    """Columns of any kind that are used to predict, and never modelled.

    Parameters
    ----------
    columns : list
        Names or positions.
    name : str, optional
        Has no effect: all such columns form one part, named ``discriminative``.
    screen : bool, default True
        Has no effect: there is no assumption to test.
    """

    column_kind = None

    def family_class(self) -> type[Family]:
        return _Discriminative


class _Discriminative(Family):
    """It has statistics and no density. A number that was missing in training gets an indicator."""

    def calibrate(self, x: np.ndarray) -> Arrays:
        return {"incomplete": np.isnan(x).any(axis=0)}

    def statistics(self) -> list[Statistic]:
        statistics = []
        for column, incomplete in zip(self.columns, self.constants["incomplete"], strict=True):
            if column.levels:
                statistics += level_statistics(column)
                continue
            statistics.append(Statistic(str(column.name)))
            if incomplete:
                statistics.append(Statistic(f"{column.name} is missing"))
        return statistics

    def sufficient(self, x: np.ndarray) -> np.ndarray:
        parts = []
        for j, column in enumerate(self.columns):
            if column.levels:
                parts.append(level_indicators(column, x[:, j]))
                continue
            parts.append(x[:, j])
            if self.constants["incomplete"][j]:
                parts.append(np.isnan(x[:, j]))
        return np.column_stack(parts)
