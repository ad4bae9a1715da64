"""Whole tables: from frames, arrays and lists to a matrix of raw values."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import _safe_indexing

from .cells import SEPARATORS, plain, wrong_separator
from .columns import Column, Kind, learn_column, learn_groups, nearly_empty
from .scaling import SCALINGS
from .surprises import Surprises

MAX_COLUMNS = 2000
# About how many cells are parsed at a time, however small the chunks that are handed out.
_BATCH = 2**22
# A null would otherwise turn these into floats, which merge long IDs.
_LONG_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def native(X: Any) -> Any:
    """The frame or series inside a narwhals one."""
    return X.to_native() if hasattr(type(X), "to_native") else X


def has_names(X: Any) -> bool:
    """Whether the table names its columns."""
    return hasattr(X, "columns") or isinstance(X, Mapping)


def as_frame(X: Any) -> pd.DataFrame:
    """View any accepted table as a pandas frame. Arrays get positions as names."""
    X = native(X)
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix, which is not supported. Pass X.toarray().")
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a {type(X).__name__}, which has no rows yet. Pass X.collect().")
    if not has_names(X):
        X = unmask(X)
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asanyarray(X)
        if X.ndim != 2:
            raise ValueError(
                f"X must be a table of rows and columns, not {X.ndim}-dimensional. Reshape your "
                "data, and check that all rows have the same length."
            )
    if not isinstance(X, Mapping) and X.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]} columns and the limit is {MAX_COLUMNS}. Select columns or "
            "reduce them first, for example with PCA."
        )
    X = X.to_arrow() if hasattr(type(X), "to_arrow") else X
    if isinstance(X, pa.Table):
        X = X.to_pandas(types_mapper=_LONG_INTEGERS.get)
    frame = X.to_pandas() if hasattr(type(X), "to_pandas") else pd.DataFrame(X, copy=False)
    if not frame.shape[1]:
        raise ValueError(
            f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
        )
    repeated = frame.columns[frame.columns.astype(object).map(str).duplicated()]
    if len(repeated):
        raise ValueError(f"Column name {repeated[0]!r} is repeated. Rename or drop one of them.")
    if frame.shape[1] == 1 and len(frame):
        _refuse_joined_header(frame.columns[0], frame.iloc[0, 0])
    return frame


def unmask(values: Any) -> Any:
    """A masked array as a plain one with NaN in its masked cells; anything else as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(object), np.nan)


def _refuse_joined_header(name: Hashable, cell: Any) -> None:
    for separator in SEPARATORS:
        n = str(name).replace(", ", "").count(separator)
        if n > 1 or (n and isinstance(cell, str) and separator in cell):
            raise wrong_separator(name, separator)


def writable_index(index: pd.Index) -> pd.Index:
    """The index if netCDF can hold it, and otherwise its entries as text."""
    index = index.to_flat_index()
    if not isinstance(index.dtype, np.dtype):
        index = pd.Index(index.to_numpy(), tupleize_cols=False)
    simple = isinstance(index.dtype, np.dtype) and index.dtype.kind in "biufmM"
    return index if simple else pd.Index(list(map(str, index)), dtype=object)


def count_rows(X: Any) -> int:
    """The length of anything that some estimator might take as X."""
    return X.shape[0] if hasattr(X, "shape") else len(X if isinstance(X, list) else as_frame(X))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows, in the same kind of container."""
    X = native(X) if hasattr(X, "shape") or isinstance(X, list) else as_frame(X)
    return _safe_indexing(X, rows)


@dataclass(frozen=True)
class Schema:
    """The training table's columns: all `names`, those in use, and why the others are not."""

    names: tuple[Hashable, ...]
    named: bool
    scaling: str
    columns: tuple[Column, ...]
    ignored: tuple[tuple[Hashable, str], ...]

    @classmethod
    def learn(
        cls,
        X: Any,
        scaling: str,
        wanted: Mapping[Hashable, Kind | None],
        keep_outliers: bool | Iterable[Hashable] = False,
        labels: np.ndarray | None = None,
    ) -> Self:
        """Describe a training table. `wanted` holds the columns that the user's blocks name.

        `labels` has a code for each row's label, and −1 where it has none.
        """
        if not isinstance(scaling, str) or scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {SCALINGS}, not {scaling!r}.")
        frame = as_frame(X)
        names = tuple(name if isinstance(name, str) else plain(name) for name in frame.columns)
        for name in names:
            if not isinstance(name, str | int | float):
                raise ValueError(f"Column name {name!r} is not a string or a number. Rename it.")
        for asked in wanted:
            if asked not in names:
                raise ValueError(f"A block names column {asked!r}, which X does not have.")
        kept = _read_keep_outliers(keep_outliers, names)
        labeled = np.ones(len(frame), dtype=bool) if labels is None else labels >= 0
        learned: dict[Hashable, Column | str] = {}
        for name, (_, cells) in zip(names, frame.items(), strict=True):
            if wanted.get(name) == "group":
                learned[name] = learn_groups(name, cells[labeled])
                continue
            found = learn_column(name, cells, scaling, wanted.get(name), name in kept, labels)
            learned[name] = found
            if isinstance(found, Column) and name not in wanted and cells.isna().any():
                seen = ~np.isnan(found.read(cells)[0])
                if nearly_empty(seen.sum(), len(seen)) and not seen[labeled].any():
                    learned[name] = "nearly empty"  # and no label says what it means
        columns = tuple(column for column in learned.values() if isinstance(column, Column))
        if all(column.grouping for column in columns):
            raise ValueError(
                f"Every column of X{' but its groups' if columns else ''} is constant or empty: "
                "there is nothing to learn."
            )
        ignored = tuple((name, why) for name, why in learned.items() if isinstance(why, str))
        return cls(names, has_names(X), scaling, columns, ignored)

    @property
    def features(self) -> tuple[Column, ...]:
        """The columns in use, but for those that only group the rows."""
        return tuple(column for column in self.columns if not column.grouping)

    def read(self, X: Any, tame: bool = True) -> np.ndarray:
        """The columns in use as a float matrix: raw numbers, level codes, NaN where missing.

        Wild cells are missing too. Without `tame`, numbers stay as they came, with no warning.
        """
        return np.concatenate(list(self.chunks(X, 2**62, tame)))

    def chunks(self, X: Any, n_rows: int, tame: bool = True) -> Iterator[np.ndarray]:
        """Like `read`, but `n_rows` at a time. Warnings come once, after the last."""
        frame, surprises = self.align(X), Surprises()
        batch = n_rows * max(_BATCH // (n_rows * len(self.columns)), 1)
        for start in range(0, max(len(frame), 1), batch):
            part = frame.iloc[start : start + batch]
            raw = np.empty((len(part), len(self.columns)))
            for j, column in enumerate(self.columns):
                x, unseen = column.read(part[column.name])
                surprises.note_unseen(column, unseen)
                raw[:, j] = surprises.tame(column, x) if tame and column.scaler else x
            for first in range(0, max(len(raw), 1), n_rows):
                yield raw[first : first + n_rows]
        surprises.warn()

    def align(self, X: Any) -> pd.DataFrame:
        """A frame that has every column in use under its training name."""
        frame = as_frame(X)
        if self.named and has_names(X):
            absent = [column.name for column in self.columns if column.name not in frame.columns]
            if absent:
                raise ValueError(
                    f"X lacks {', '.join(map(repr, absent[:10]))}, which the model was fitted on. "
                    "Add each such column, filled with NaN if its values are unknown."
                )
            return frame
        if frame.shape[1] != len(self.names):
            raise ValueError(
                f"X has {frame.shape[1]} features, but hybridbayes is expecting "
                f"{len(self.names)} features as input."
            )
        if self.named and self.names != tuple(frame.columns):
            warnings.warn(
                "X has no column names but the model was fitted with them, so its columns are "
                "taken in the training order.",
                stacklevel=2,
            )
        return frame.set_axis(pd.Index(self.names, dtype=object), axis="columns")


def _read_keep_outliers(option: Any, names: tuple[Hashable, ...]) -> set[Hashable]:
    """The columns whose far-off cells are to be believed."""
    if isinstance(option, bool | np.bool_):
        return set(names if option else ())
    if not pd.api.types.is_list_like(option) or isinstance(option, Mapping):
        raise ValueError(
            f"keep_outliers must be True, False or a list of column names, not {option!r}."
        )
    asked = list(option)
    for name in asked:
        if not pd.api.types.is_scalar(name) or name not in names:
            raise ValueError(f"keep_outliers names column {name!r}, which X does not have.")
    return set(asked)
