"""The groups that `by=` names."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.table import as_frame


def read_groups(X: Any, by: Any) -> tuple[np.ndarray, pd.Index | None]:
    """Each row's position among the sorted groups, and those. Missing values are a group too."""
    frame = as_frame(X)
    if by is None:
        return np.zeros(len(frame), dtype=int), None
    keys = _keys(X, frame, by)
    names = ["group" if key.name in (None, "") else key.name for key in keys]
    keys = [key.reset_index(drop=True) for key in keys]
    grouped = keys[0].groupby(keys, dropna=False, observed=True)
    groups = grouped.size().index.set_names(names)
    # Missing values go first, or pandas takes the result for unsorted and warns at each look-up.
    levels = [groups.get_level_values(j) for j in range(groups.nlevels)]
    order = np.lexsort(pd.MultiIndex.from_arrays(levels).codes[::-1])
    return np.argsort(order)[grouped.ngroup().to_numpy()], groups[order]


def _keys(X: Any, frame: pd.DataFrame, by: Any) -> list[pd.Series]:
    if not pd.api.types.is_list_like(by):
        by = [by]
    elif not isinstance(by, list | tuple) or (len(by) == len(frame) and not _names(frame, by)):
        return [_values(X, frame, by)]
    absent = [name for name in by if not _names(frame, [name])]
    if absent or not by:
        raise ValueError(
            f"by must name columns of X or give a value for each of its {len(frame)} rows, but "
            + (f"X has no column {absent[0]!r}." if absent else "it is empty.")
        )
    return [frame[name] for name in by]


def _names(frame: pd.DataFrame, by: Any) -> bool:
    """Whether a list names columns. One that repeats an entry holds the rows' values."""
    known = all(pd.api.types.is_scalar(name) and name in frame.columns for name in by)
    return known and len(set(by)) == len(by)


def _values(X: Any, frame: pd.DataFrame, by: Any) -> pd.Series:
    if np.ndim(by) != 1 or len(by) != len(frame):
        raise ValueError(
            f"by must name columns of X or give one value for each of its {len(frame)} rows, but "
            f"it has the shape {np.shape(by)}."
        )
    if isinstance(X, pd.DataFrame) and isinstance(by, pd.Series) and not X.index.equals(by.index):
        raise ValueError(
            "X and by have different indexes. Pair them by index with by.reindex(X.index), or by "
            "position with by.to_numpy()."
        )
    return pd.Series(by, name=getattr(by, "name", None))
