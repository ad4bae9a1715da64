"""Labels: which rows have one, and which class it is."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from ..table.cells import as_number, case_twins, plain
from ..table.frames import count_rows, native, take_rows, unmask
from ..warn import warn

MAX_CLASSES = 200
_MOSTLY = 0.6

_ONLY_PLAIN = (
    "y has {}, which a fit can learn from, but this needs each label to be one known class. Pass "
    "one column, with None where the class is not settled."
)
# No class is called so.
_NO_LABEL = re.compile(
    r"nan|<na>|#n/a|(un|not[ _-]?)label+ed|no[ _-]?label|-9{3,}(\.0)?", re.IGNORECASE
)
# A class may be, as with a severity of "none".
_MAYBE_NO_LABEL = re.compile(
    r"#?n[/.]?a\.?|none|null|missing|unknown|\?+"
    r"|un(sure|certain|clear)|not[ _-]?(sure|known)|(do ?n[o'’]?t|can ?n?[o'’]?t) (know|tell|say)"
    r"|tbd|to[ _-]?do|skip(ped)?|(-99|9{3,})(\.0)?",
    re.IGNORECASE,
)


def read_labels(y: Any, unlabeled_value: Any = "auto", classes: Collection[Any] = ()) -> np.ndarray:
    """The labels as an object array of plain values, with None for unlabeled rows.

    A fraction is a label only if it is one of the `classes`.
    """
    codes, values = _factorize(y, classes)
    return np.array([*_hide_marker(values, unlabeled_value), None], dtype=object)[codes]


def declared_classes(y: Any) -> list[Any]:
    """Those that y's dtype lists, or the dtypes of its columns."""
    y = native(y)
    if hasattr(y, "columns") and hasattr(y, "dtypes"):
        dtypes = list(y.dtypes)
    else:
        dtypes = [getattr(y, "dtype", None)]
    listed = [getattr(dtype, "categories", ()) for dtype in dtypes]
    # Polars' Categorical lists the strings of all such columns in the process, and has no length.
    return [plain(name) for names in listed if hasattr(names, "__len__") for name in names]


def is_set(cell: Any) -> bool:
    """Whether a label is vague: one of several classes."""
    return isinstance(cell, set | frozenset)


def as_cells(y: Any) -> np.ndarray:
    """One column of labels as a vector, from whichever container."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if hasattr(y, "columns") and len(y.columns) > 1:
        raise ValueError(_ONLY_PLAIN.format("a column for each of several raters"))
    y = native(y)
    if str(getattr(y, "dtype", "")) == "Object":  # Polars holds sets so, and Arrow cannot
        y = y.to_list()
    y = y.to_arrow() if hasattr(type(y), "to_arrow") else unmask(y)
    if hasattr(type(y), "to_pylist"):  # Arrow: keep integers with nulls from becoming floats
        y = y.to_pandas(integer_object_nulls=True)
    y = y.astype(object) if isinstance(y, pd.Series | pd.DataFrame | pd.Categorical) else y
    if isinstance(y, list | tuple):
        y = np.array([None if cell is np.ma.masked else cell for cell in y], dtype=object)
    given = np.asarray(y)
    if given.ndim == 2 and given.shape[1] == 1:
        warn(DataConversionWarning("A column-vector y was passed when a 1d array was expected."))
        given = given[:, 0]
    if given.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one label a row, not of shape {given.shape}. For "
            "several raters, pass a DataFrame with a column for each. For one-hot labels, pass "
            "y.argmax(axis=1)."
        )
    return given.astype(object)


def _factorize(y: Any, classes: Collection[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels (−1 if missing), and those labels."""
    given = as_cells(y)
    if any(map(is_set, given)):
        raise ValueError(_ONLY_PLAIN.format("sets of classes"))
    try:
        codes, uniques = pd.factorize(given)
    except TypeError:
        raise ValueError(
            "Unknown label type: y holds a list or the like. For a row that is one of several "
            "classes, use a set, such as {'a', 'b'}."
        ) from None
    values = [None if plain(value) == "" else plain(value) for value in uniques]
    for value in values:
        if isinstance(value, complex):
            raise ValueError(f"Complex data not supported: y holds {value!r}.")
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"Unknown label type: y holds {value!r}, not a string or a number.")
        if isinstance(value, float) and not value.is_integer() and value not in classes:
            raise ValueError(
                f"Unknown label type: continuous. y holds {value!r}, but labels must be strings, "
                "whole numbers or booleans. If it is a class, such as half a star, declare the "
                "classes, as in y.astype(pd.CategoricalDtype([1, 1.5, 2], ordered=True))."
            )
    return codes, values


def _hide_marker(values: list[Any], unlabeled_value: Any) -> list[Any]:
    """The distinct labels, with None for the one that marks unlabeled rows."""
    if not pd.api.types.is_scalar(unlabeled_value):
        raise ValueError(f"unlabeled_value must be one value, not {unlabeled_value!r}.")
    if isinstance(unlabeled_value, str) and unlabeled_value == "auto":
        _refuse_ambiguous_minus_one({value for value in values if value is not None})
    elif not pd.isna(unlabeled_value):
        return [None if _same(value, plain(unlabeled_value)) else value for value in values]
    return values


def encode_labels(
    y: Any, unlabeled_value: Any, *, expect_marker: bool = False, declared: Collection[Any] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them (−1 if unlabeled).

    With `expect_marker`, warn if the user named an `unlabeled_value` that no row has. `declared`
    has the classes of a dtype that y has lost.
    """
    declared = [*declared, *declared_classes(y)]
    codes, given = _factorize(y, declared)
    values = _hide_marker(given, unlabeled_value)
    found = set(values) - {None}
    if not found:
        raise ValueError("y has no labels: every row is unlabeled. Label some rows of each class.")
    if len(found) == 1:
        raise ValueError(
            f"y has only one class, {found.pop()!r}. Label rows of another too. If only positives "
            "can be known, mark them with 1 and pass label_sampling='positives'."
        )
    if len(found) > MAX_CLASSES:
        raise ValueError(f"y has {len(found)} classes and the limit is {MAX_CLASSES}.")
    words = [label for label in found if isinstance(label, str)]
    if 0 < len(words) < len(found):
        number = next(label for label in found if not isinstance(label, str))
        raise ValueError(
            f"y mixes text and numbers, such as {min(words)!r} and {number!r}. Use one or the "
            "other, or name the one that marks unlabeled rows with unlabeled_value=."
        )
    classes = np.array(sorted(found), dtype=object if words else None)
    _refuse_two_spellings(classes, declared)
    if unlabeled_value is not None:
        _check_markers(classes)
    named = not pd.isna(unlabeled_value) and plain(unlabeled_value) not in ("auto", "")
    if expect_marker and named and values == given:
        warn(
            f"unlabeled_value={unlabeled_value!r} matches no row of y, whose classes are "
            f"{classes.tolist()}. If one of those marks unlabeled rows, name it instead. "
            "scikit-learn's cross_val_predict and ensembles recode y, which turns unlabeled rows "
            "into a class: fit the classifier outside them."
        )
    positions = {label: k for k, label in enumerate(classes.tolist())}
    return classes, np.array([*(positions.get(value, -1) for value in values), -1])[codes]


def warn_about_classes(y: Any, classes: np.ndarray, codes: np.ndarray, marker: Any) -> None:
    """Warn where a training y may mean other classes than it was read to have."""
    auto = isinstance(marker, str) and marker == "auto"
    marked = np.array([*map(is_minus_one, classes.tolist())])
    share = marked[codes.clip(0, len(classes) - 1)].mean()
    if auto and (codes >= 0).all() and share > _MOSTLY:
        warn(
            f"The label -1 counts as a class, and {share:.0%} of the rows have it. If it marks "
            "unlabeled rows, pass unlabeled_value=-1 and label rows of a second class. If it is a "
            "class, unlabeled_value=None says so."
        )
    declared = declared_classes(y)
    known = [*classes.tolist(), "", *([] if pd.isna(marker) else [marker])]
    if lacking := [name for name in declared if not any(_same(name, k) for k in known)]:
        warn(
            f"y's dtype lists {', '.join(map(repr, lacking))}, which no row has as its label, so "
            "no row will be given it. Label some such rows, or drop the unused categories."
        )


def _refuse_two_spellings(classes: np.ndarray, declared: Collection[Any]) -> None:
    for twins in case_twins(classes.tolist()):
        if not all(name in declared for name in twins):
            raise ValueError(
                f"The labels {' and '.join(map(repr, twins))} differ only in letter case or form. "
                "If they are one class, unify them, for example with y.str.lower(). If they are "
                "not, list each in y's dtype, as y.astype('category') does."
            )


def is_plain_marker(label: Any) -> bool:
    """Whether a label can only mean the lack of one."""
    return bool(_NO_LABEL.fullmatch(str(label)))


def is_marker(label: Any) -> bool:
    """Whether a label is spelled like the lack of one."""
    return is_plain_marker(label) or bool(_MAYBE_NO_LABEL.fullmatch(str(label)))


def _check_markers(classes: np.ndarray) -> None:
    for label in filter(is_marker, classes.tolist()):
        remedy = (
            f"If it marks unlabeled rows, pass unlabeled_value={label!r}. If it is a class, "
            "unlabeled_value=None says so."
        )
        if is_plain_marker(label):
            raise ValueError(f"The label {label!r} would count as a class. {remedy}")
        warn(f"The label {label!r} counts as a class. {remedy}")


def labeled_rows(
    X: Any, y: Any, unlabeled_value: Any, classes: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The labeled part of a table to be scored: its rows, their labels and their positions."""
    known = [*classes.tolist(), *declared_classes(y)]
    if isinstance(unlabeled_value, str) and unlabeled_value == "auto":
        # A fold may hold any subset of the labels, so the fitted classes settle what -1 is.
        labels = read_labels(y, None, known)
        if not any(map(is_minus_one, classes.tolist())):
            _refuse_ambiguous_minus_one({*labels, *classes.tolist()} - {None})
    else:
        labels = read_labels(y, unlabeled_value, known)
    check_pairing(X, y, count_rows(X), len(labels))
    rows = np.flatnonzero(pd.notna(labels))
    if not len(rows):
        raise ValueError("There is no labeled row to score.")
    return take_rows(X, rows), typed(labels[rows]), rows


def typed(labels: np.ndarray) -> np.ndarray:
    """An object array of numbers as a numeric one, which scikit-learn insists on."""
    return labels if isinstance(labels[0], str) else np.array(labels.tolist())


def has_fractions(classes: np.ndarray) -> bool:
    """Whether some class is a number such as 1.5."""
    return any(isinstance(label, float) and not label.is_integer() for label in classes.tolist())


def read_class_prior(class_prior: Any, classes: np.ndarray) -> np.ndarray:
    """The shares in the order of the classes."""
    given = {plain(k): v for k, v in class_prior.items()} if hasattr(class_prior, "items") else {}
    if set(given) != set(classes.tolist()):
        raise ValueError(
            f"class_prior must map each of the classes {classes.tolist()} to its share, not "
            f"{class_prior!r}."
        )
    shares = np.array([as_number(str(given[label])) for label in classes.tolist()], dtype=float)
    if not ((shares > 0).all() and abs(shares.sum() - 1) < 0.011):
        raise ValueError(
            f"class_prior's shares must be positive and sum to 1, not {class_prior!r}."
        )
    return shares / shares.sum()


def check_pairing(X: Any, y: Any, n_rows: int, n_labels: int) -> None:
    """Raise unless each row of X clearly goes with the label in the same position."""
    if n_rows != n_labels:
        raise ValueError(
            f"X and y have different lengths: {n_rows} rows and {n_labels} labels. Give every "
            "row a label, with None for the unlabeled ones."
        )
    indexed = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    if indexed and not X.index.equals(y.index):
        raise ValueError(
            "X and y have different indexes. Pair them by index with y.reindex(X.index), or by "
            "position with y.to_numpy()."
        )


def is_minus_one(value: Any) -> bool:
    """Whether a label is −1, as a number or as text."""
    return _same(value, -1)


def _same(value: Any, marker: Any) -> bool:
    if value is None:
        return False
    number = as_number(marker)
    return bool(value == marker) or (number is not None and as_number(value) == number)


def _refuse_ambiguous_minus_one(found: set[Any]) -> None:
    if any(map(is_minus_one, found)) and {as_number(value) for value in found} != {-1, 1}:
        raise ValueError(
            "y holds -1, which may be a class or may mark unlabeled rows. Pass "
            "unlabeled_value=-1 if it marks them, or unlabeled_value=None if it is a class."
        )


def class_order(y: Any) -> list[Any]:
    """The classes from the lowest, if y's dtype orders them."""
    dtype = getattr(native(y), "dtype", None)
    ordered = getattr(dtype, "ordered", False) and hasattr(dtype, "categories")
    return list(map(plain, getattr(dtype, "categories", ()))) if ordered else []
