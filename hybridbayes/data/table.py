"""Whole tables: from frames, arrays and lists to a matrix of raw values."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from .cells import plain
from .columns import Column, Kind, learn_column
from .scaling import SCALINGS

MAX_COLUMNS = 2000


def has_names(X: Any) -> bool:
    """Whether the table names its columns."""
    return hasattr(X, "columns") or isinstance(X, Mapping)


def as_frame(X: Any) -> pd.DataFrame:
    """View any accepted table as a pandas frame. Arrays get positions as names."""
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix, which is not supported. Pass X.toarray().")
    if not has_names(X):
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
    frame = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X, copy=False)
    if not frame.shape[1]:
        raise ValueError(
            f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
        )
    repeated = frame.columns[frame.columns.astype(object).map(str).duplicated()]
    if len(repeated):
        raise ValueError(f"Column name {repeated[0]!r} is repeated. Rename or drop one of them.")
    return frame


def count_rows(X: Any) -> int:
    """The length of anything that some estimator might take as X."""
    return X.shape[0] if hasattr(X, "shape") else len(X if isinstance(X, list) else as_frame(X))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows, in the same kind of container."""
    X = X if hasattr(X, "shape") or isinstance(X, list) else as_frame(X)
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
    def learn(cls, X: Any, scaling: str, wanted: Mapping[Hashable, Kind | None]) -> Self:
        """Describe a training table. `wanted` holds the columns that the user's blocks name."""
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
        learned = {
            name: learn_column(name, frame.iloc[:, j], scaling, wanted.get(name))
            for j, name in enumerate(names)
        }
        columns = tuple(column for column in learned.values() if isinstance(column, Column))
        if not columns:
            raise ValueError("Every column of X is constant or empty: there is nothing to learn.")
        ignored = tuple((name, why) for name, why in learned.items() if isinstance(why, str))
        return cls(names, has_names(X), scaling, columns, ignored)

    def read(self, X: Any) -> np.ndarray:
        """The columns in use as a float matrix: raw numbers, level codes, NaN where missing."""
        return np.concatenate(list(self.chunks(X, 2**62)))

    def chunks(self, X: Any, n_rows: int) -> Iterator[np.ndarray]:
        """Like `read`, but `n_rows` at a time. New categories warn once, after the last."""
        frame = self.align(X)
        unseen: dict[Hashable, dict[Any, None]] = {}
        for start in range(0, max(len(frame), 1), n_rows):
            part = frame.iloc[start : start + n_rows]
            raw = np.empty((len(part), len(self.columns)))
            for j, column in enumerate(self.columns):
                raw[:, j], new = column.read(part[column.name])
                if new:
                    unseen.setdefault(column.name, {}).update(dict.fromkeys(new[:5]))
            yield raw
        for name, values in unseen.items():
            warnings.warn(
                f"Column {name!r} has categories that were not seen in fitting, such as "
                f"{', '.join(map(repr, list(values)[:5]))}. They count as missing.",
                stacklevel=2,
            )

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
