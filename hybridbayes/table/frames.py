"""Any table that a user passes, as a pandas frame."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import _safe_indexing

from .cells import SEPARATORS, wrong_separator

MAX_COLUMNS = 2000
# A null would otherwise turn these into floats, which merge long IDs.
_LONG_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def native(X: Any) -> Any:
    """The frame or series inside a narwhals one."""
    return X.to_native() if hasattr(type(X), "to_native") else X


@dataclass(frozen=True, slots=True, eq=False)
class SparseRow:
    """A cell that stands for a row of a sparse matrix, which is thus a table of one column."""

    matrix: sparse.csr_array
    position: int


def is_sparse(frame: pd.DataFrame) -> bool:
    """Whether a frame stands for a sparse matrix."""
    return frame.shape[1] == 1 and len(frame) > 0 and isinstance(frame.iloc[0, 0], SparseRow)


def is_texts(X: Any) -> bool:
    """Whether X is a list or Series of strings, some of which may be missing."""
    if not isinstance(X, list | tuple) and len(getattr(X, "shape", ())) != 1:
        return False
    return all(map(_is_text_or_missing, X)) and len(X) > 0


def _is_text_or_missing(cell: object) -> bool:
    if isinstance(cell, float):
        return math.isnan(cell)
    return isinstance(cell, str) or cell is None or cell is pd.NA


def has_names(X: Any) -> bool:
    """Whether the table names its columns."""
    return hasattr(X, "columns") or isinstance(X, Mapping)


def as_frame(X: Any) -> pd.DataFrame:
    """View any accepted table as a pandas frame. Arrays get positions as names."""
    X = native(X)
    if sparse.issparse(X):
        matrix = sparse.csr_array(X)
        return pd.DataFrame({"counts": [SparseRow(matrix, i) for i in range(matrix.shape[0])]})
    if is_texts(X):
        name = X.name if getattr(X, "name", None) else "text"
        index = X.index if isinstance(X, pd.Series) else None
        return pd.DataFrame({name: np.asarray(X, dtype=object)}, index)
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a {type(X).__name__}, which has no rows yet. Pass X.collect().")
    if not has_names(X):
        X = _as_matrix(X)
    if not isinstance(X, Mapping) and X.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has {X.shape[1]} columns and the limit is {MAX_COLUMNS}. Select columns or "
            "reduce them first, for example with PCA."
        )
    X = X.to_arrow() if hasattr(type(X), "to_arrow") else X
    if isinstance(X, pa.Table):
        X = X.to_pandas(types_mapper=_LONG_INTEGERS.get)
    frame = X.to_pandas() if hasattr(type(X), "to_pandas") else pd.DataFrame(X, copy=False)
    _check_columns(frame)
    return frame


def _as_matrix(X: Any) -> np.ndarray:
    X = unmask(X)
    matrix = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asanyarray(X)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, not {matrix.ndim}-dimensional. Reshape your "
            "data, and check that all rows have the same length."
        )
    return matrix


def _check_columns(frame: pd.DataFrame) -> None:
    """Raise if there are none, if two have one name, or if all were read as one."""
    if not frame.shape[1]:
        raise ValueError(
            f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required."
        )
    repeated = frame.columns[frame.columns.astype(object).map(str).duplicated()]
    if len(repeated):
        raise ValueError(f"Column name {repeated[0]!r} is repeated. Rename or drop one of them.")
    if frame.shape[1] == 1 and len(frame):
        _refuse_joined_header(frame.columns[0], frame.iloc[0, 0])


def unmask(values: Any) -> Any:
    """A masked array as a plain one with NaN in its masked cells; anything else as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(object), np.nan)


def _refuse_joined_header(name: Hashable, cell: object) -> None:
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
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X if isinstance(X, list) else as_frame(X))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows, in the same kind of container."""
    X = native(X) if hasattr(X, "shape") or isinstance(X, list) else as_frame(X)
    return _safe_indexing(X, rows)
