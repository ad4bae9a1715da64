"""Values that go with a table's rows, such as labels, weights and groups, paired by position.

Nothing is ever reordered to fit. Where an index says that the positions would pair the wrong rows,
the values are refused.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .frames import count_rows


class RowIndex(NamedTuple):
    """How many rows a table has, and their `names` if it came from pandas.

    A fit drops some rows and reorders the others, so its names are for some `positions` only. Nor
    does it record whether its table had an index, so its names may be an array's `row_numbers`.
    """

    n_rows: int
    names: pd.Index | None
    positions: np.ndarray | slice = slice(None)
    row_numbers: bool = False

    @classmethod
    def of(cls, X: Any) -> Self:
        """That of a table as the user passed it."""
        return cls(count_rows(X), _index_of(X))

    def contradicts(self, index: pd.Index | None) -> bool:
        """Whether values on this index, which is of the right length, are for other rows."""
        if self.names is None or index is None:
            return False
        theirs = index[self.positions]
        if self.row_numbers and not theirs.isin(pd.RangeIndex(self.n_rows)).all():
            return False
        return not theirs.equals(self.names)


def check_lined_up(
    values: Any, rows: RowIndex, name: str, advice: str = "", shape: tuple[int, ...] | None = None
) -> None:
    """Raise unless each row clearly goes with the value in the same position.

    `name` is the user's argument, and `advice` follows an error about its size. A `shape` stands
    in for the values' own, as when each is a row of raters' answers.
    """
    shape = np.shape(values) if shape is None else shape
    wanted = f"{name} must give one value for each of the {rows.n_rows} rows"
    if len(shape) != 1:
        raise ValueError(f"{wanted} of X, but has the shape {shape}. {advice}".strip())
    if shape[0] != rows.n_rows:
        raise ValueError(
            f"X and {name} have different lengths: {wanted}, but has {shape[0]}. {advice}".strip()
        )
    if rows.contradicts(_index_of(values)):
        raise ValueError(
            f"X and {name} have different indexes. Pair them by index with "
            f"{name}.reindex(X.index), or by position with {name}.to_numpy()."
        )


def _index_of(values: Any) -> pd.Index | None:
    return values.index if isinstance(values, pd.DataFrame | pd.Series) else None
