"""`read_y`, the only code that looks at the container in which labels come."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from ..table.alignment import RowIndex, check_lined_up
from ..table.cells import plain
from ..table.frames import native, unmask
from ..warn import warn


@dataclass(frozen=True, eq=False)
class GivenLabels:
    """What y holds, before any cell is taken for a class."""

    source: Any  # y itself
    cells: np.ndarray  # (row, rater) objects, with one column if there are no raters
    raters: tuple[Hashable, ...]  # the columns' names
    declared: list[Any]  # the classes that its dtype lists, or the dtypes of its columns
    order: list[Any]  # the same from the lowest, if its dtype orders them

    @property
    def has_sets(self) -> bool:
        """Whether some label is a set of classes."""
        return any(map(is_set, self.cells.flat))

    def plain_column(self) -> np.ndarray:
        """The cells as a vector, for what needs each label to be one class from one source."""
        if self.raters or self.has_sets:
            found = "a column for each of several raters" if self.raters else "sets of classes"
            raise ValueError(
                f"y has {found}, which a fit can learn from, but this needs each label to be one "
                "known class. Pass one column, with None where the class is not settled."
            )
        return self.cells[:, 0]

    def row_name(self, position: int) -> Any:
        """What to call a row in a message."""
        indexed = isinstance(self.source, pd.Series | pd.DataFrame)
        return plain(self.source.index[position]) if indexed else position

    def check_goes_with(self, X: Any) -> None:
        """Raise unless each row of X clearly goes with the labels in the same position."""
        advice = "Give every row a label, with None for the unlabeled ones."
        check_lined_up(self.source, RowIndex.of(X), "y", advice, shape=self.cells.shape[:1])


def read_y(y: Any, *, expect_raters: bool = False) -> GivenLabels:
    """From any container. A frame of one column is plain labels, unless raters are expected."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    y = native(y)
    n_columns = len(getattr(y, "columns", ()))
    if n_columns > 1 or (n_columns == 1 and expect_raters):
        raters = _rater_names(y)
        cells = np.column_stack([_as_vector(y[name]) for name in y.columns])
    else:
        raters = ()
        cells = _as_vector(y)[:, None]
    return GivenLabels(y, cells, raters, _declared_classes(y), _class_order(y))


def is_set(cell: Any) -> bool:
    """Whether a label is vague: one of several classes."""
    return isinstance(cell, set | frozenset)


def distinct_cells(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position among the distinct ones (−1 if it is missing), and those."""
    try:
        return pd.factorize(cells)
    except TypeError:
        raise ValueError(
            "Unknown label type: y holds a list or the like. For a row that is one of several "
            "classes, use a set, such as {'a', 'b'}."
        ) from None


def _rater_names(y: Any) -> tuple[Hashable, ...]:
    """The columns' names, in forms that a saved fit can hold."""
    names = tuple(plain(name) for name in y.columns)
    names = tuple(name if isinstance(name, str | int | float) else str(name) for name in names)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"y's columns are raters, and their names {list(names)} must differ.")
    return names


def _as_vector(y: Any) -> np.ndarray:
    """One column of labels as an object array."""
    if str(getattr(y, "dtype", "")) == "Object":  # Polars holds sets so, and Arrow cannot
        y = y.to_list()
    y = y.to_arrow() if hasattr(type(y), "to_arrow") else unmask(y)
    if hasattr(type(y), "to_pylist"):  # Arrow: keep integers with nulls from becoming floats
        y = y.to_pandas(integer_object_nulls=True)
    y = y.astype(object) if isinstance(y, pd.Series | pd.DataFrame | pd.Categorical) else y
    if isinstance(y, list | tuple):
        y = np.array([None if cell is np.ma.masked else cell for cell in y], dtype=object)
    cells = np.asarray(y)
    if cells.ndim == 2 and cells.shape[1] == 1:
        warn(DataConversionWarning("A column-vector y was passed when a 1d array was expected."))
        cells = cells[:, 0]
    if cells.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one label a row, not of shape {cells.shape}. For "
            "several raters, pass a DataFrame with a column for each. For one-hot labels, pass "
            "y.argmax(axis=1)."
        )
    return cells.astype(object)


def _declared_classes(y: Any) -> list[Any]:
    if hasattr(y, "columns") and hasattr(y, "dtypes"):
        dtypes = list(y.dtypes)
    else:
        dtypes = [getattr(y, "dtype", None)]
    listed = [getattr(dtype, "categories", ()) for dtype in dtypes]
    # Polars' Categorical lists the strings of all such columns in the process, and has no length.
    return [plain(name) for names in listed if hasattr(names, "__len__") for name in names]


def _class_order(y: Any) -> list[Any]:
    dtype = getattr(y, "dtype", None)
    if not getattr(dtype, "ordered", False):
        return []
    return [plain(name) for name in getattr(dtype, "categories", ())]
