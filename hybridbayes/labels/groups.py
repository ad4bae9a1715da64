"""The groups that `by=` or `groups=` names, and other values that go with a fit's rows."""

from typing import Any

import numpy as np
import pandas as pd

from ..table.alignment import RowIndex, check_lined_up
from ..table.frames import as_frame
from ..table.schema import Schema
from ..table.weights import check_weights
from .rows import Rows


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


def of_training_rows(
    schema: Schema, rows: Rows, n_empty: int, given: Any, option: str
) -> np.ndarray:
    """The values of a column, or of an array that goes with the table of a fit, for its rows."""
    if pd.api.types.is_scalar(given):
        if given in rows.unencoded:
            return rows.unencoded[given].to_numpy()[rows.positions]
        for encoder, place in schema.places.items():
            if encoder.name == given and len(encoder.columns) == 1:
                return rows.raw[:, place.start]
        raise ValueError(
            f"{option} names {given!r}, which is not a column that the fit has kept. Pass its "
            f"values instead, as in {option}=X[{given!r}]."
        )
    numbered = rows.index.equals(pd.Index(rows.positions))
    fitted = RowIndex(len(rows.raw) + n_empty, rows.index, rows.positions, row_numbers=numbered)
    check_lined_up(given, fitted, option, "X is the whole table that was passed to fit.")
    return np.asarray(given, dtype=object)[rows.positions]


def training_weights(schema: Schema, rows: Rows, n_empty: int, weights: Any) -> np.ndarray:
    """The survey weight of each of a fit's rows, or 1."""
    if weights is None:
        return np.ones(len(rows.raw))
    values = of_training_rows(schema, rows, n_empty, weights, "weights")
    return check_weights(values, rows.index, "weights")


def training_units(schema: Schema, rows: Rows, n_empty: int, groups: Any) -> np.ndarray | None:
    """A code for the group of each of a fit's labeled rows."""
    if groups is None:
        return None
    values = of_training_rows(schema, rows, n_empty, groups, "groups")[: rows.n_labeled]
    units = pd.factorize(values, use_na_sentinel=False)[0]
    if not units.any():
        raise ValueError("groups puts all labeled rows in one group, so none can be left out.")
    return units


def _keys(X: Any, frame: pd.DataFrame, by: Any, option: str) -> list[pd.Series]:
    if not pd.api.types.is_list_like(by):
        by = [by]
    elif not isinstance(by, list | tuple) or (
        len(by) == len(frame) and not _names_columns(frame, by)
    ):
        check_lined_up(by, RowIndex.of(X), option, "It may name columns of X instead.")
        return [pd.Series(by, name=getattr(by, "name", None))]
    absent = [name for name in by if not _names_columns(frame, [name])]
    if absent or not by:
        fault = f"X has no column {absent[0]!r}" if absent else "it is empty"
        raise ValueError(
            f"{option} must name columns of X or give a value for each of its {len(frame)} rows, "
            f"but {fault}."
        )
    return [frame[name] for name in by]


def _names_columns(frame: pd.DataFrame, by: Any) -> bool:
    """Whether a list names columns. One that repeats an entry holds the rows' values."""
    known = all(pd.api.types.is_scalar(name) and name in frame.columns for name in by)
    return known and len(set(by)) == len(by)
