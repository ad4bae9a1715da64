"""A column that says which site, patient or batch a row belongs to."""

from collections.abc import Hashable

import pandas as pd

from .base import Block, columns_of


class Group(Block):
    """Give each level of a column an intercept, drawn from a population with a learned sd.

    The draws hold ``<column>_sd`` and ``<column>_intercept``. A level that had no labeled row is
    drawn from the population, so its predictions are less sure.

    Parameters
    ----------
    column : name or position
        It may hold numbers, words or IDs, in any number.

    Examples
    --------
    >>> Group("site")
    Group('site')
    """

    column_kind = "group"

    def __init__(self, column: Hashable) -> None:
        if column is None or not pd.api.types.is_scalar(column):
            raise ValueError(
                f"Group takes one column, not {column!r}. For several, list one Group for each."
            )
        super().__init__([column])

    def __repr__(self) -> str:
        (column,) = columns_of(self)
        return f"Group({column!r})"
