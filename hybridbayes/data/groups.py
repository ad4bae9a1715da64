"""The groups that `by=` or `groups=` names."""

from typing import Any

import numpy as np
import pandas as pd

from .frames import as_frame
from .rows import Rows
from .schema import Schema


def read_groups(X: Any, by: Any, option: str = "by") -> tuple[np.ndarray, pd.Index | None]:
    """Each row's position among the sorted groups, and those. Missing values are a group too."""
    frame = as_frame(X)
    if by is None:
        return np.zeros(len(frame), dtype=int), None
    keys = _keys(X, frame, by, option)
    names = ["group" if key.name in (None, "") else key.name for key in keys]
    keys = [key.reset_index(drop=True) for key in keys]
    grouped = keys[0].groupby(keys, dropna=False, observed=True)
    groups = grouped.size().index.set_names(names)
    # Missing values go first, or pandas takes the result for unsorted and warns at each look-up.
    levels = [groups.get_level_values(j) for j in range(groups.nlevels)]
    order = np.lexsort(pd.MultiIndex.from_arrays(levels).codes[::-1])
    return np.argsort(order)[grouped.ngroup().to_numpy()], groups[order]


def read_units(X: Any, groups: Any) -> np.ndarray | None:
    """A code for each row's group, from a column's name or from values."""
    return None if groups is None else read_groups(X, groups, "groups")[0]


def training_units(schema: Schema, rows: Rows, n_empty: int, groups: Any) -> np.ndarray | None:
    """The same for a fit's labeled rows, from the table that it was given."""
    if groups is None:
        return None
    names = [column.name for column in schema.columns]
    if pd.api.types.is_scalar(groups):
        if groups not in names:
            raise ValueError(
                f"groups names {groups!r}, which is not a column that the fit uses. Pass its "
                f"values instead, as in groups=X[{groups!r}]."
            )
        codes = rows.raw[: rows.n_labeled, names.index(groups)]
    else:
        table = np.empty((len(rows.raw) + n_empty, 1))
        codes = read_groups(table, groups, "groups")[0][rows.labeled().positions]
        given = groups.index[rows.positions] if isinstance(groups, pd.Series) else rows.index
        named = not rows.index.equals(pd.Index(rows.positions))  # an array's rows have no names
        if named and not given.equals(rows.index) and given.isin(rows.index).any():
            raise ValueError("groups is in another order than X was. Use groups.reindex(X.index).")
    units = np.unique(codes, return_inverse=True)[1]
    if not units.any():
        raise ValueError("groups puts all labeled rows in one group, so none can be left out.")
    return units


def _keys(X: Any, frame: pd.DataFrame, by: Any, option: str) -> list[pd.Series]:
    if not pd.api.types.is_list_like(by):
        by = [by]
    elif not isinstance(by, list | tuple) or (len(by) == len(frame) and not _names(frame, by)):
        return [_values(X, frame, by, option)]
    absent = [name for name in by if not _names(frame, [name])]
    if absent or not by:
        raise ValueError(
            f"{option} must name columns of X or give a value for each of its {len(frame)} rows, "
            + (f"but X has no column {absent[0]!r}." if absent else "but it is empty.")
        )
    return [frame[name] for name in by]


def _names(frame: pd.DataFrame, by: Any) -> bool:
    """Whether a list names columns. One that repeats an entry holds the rows' values."""
    known = all(pd.api.types.is_scalar(name) and name in frame.columns for name in by)
    return known and len(set(by)) == len(by)


def _values(X: Any, frame: pd.DataFrame, by: Any, option: str) -> pd.Series:
    if np.ndim(by) != 1 or len(by) != len(frame):
        raise ValueError(
            f"{option} must name columns of X or give one value for each of its {len(frame)} "
            f"rows, but it has the shape {np.shape(by)}."
        )
    if isinstance(X, pd.DataFrame) and isinstance(by, pd.Series) and not X.index.equals(by.index):
        raise ValueError(
            f"X and {option} have different indexes. Pair them by index with "
            f"{option}.reindex(X.index), or by position with {option}.to_numpy()."
        )
    return pd.Series(by, name=getattr(by, "name", None))
