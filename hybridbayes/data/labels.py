"""Labels: which rows have one, and which class it is."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from .cells import as_number, plain, warn_about_case
from .table import count_rows, take_rows

MAX_CLASSES = 100


def read_labels(y: Any, unlabeled_value: Any = "auto") -> np.ndarray:
    """The labels as an object array of plain values, with None for unlabeled rows."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if not pd.api.types.is_scalar(unlabeled_value):
        raise ValueError(f"unlabeled_value must be one value, not {unlabeled_value!r}.")
    if hasattr(y, "to_pandas"):  # Polars: keep integers with nulls from becoming floats
        y = y.to_pandas(use_pyarrow_extension_array=True)
    y = y.astype(object) if isinstance(y, pd.Series | pd.DataFrame | pd.Categorical) else y
    given = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if given.ndim == 2 and given.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=2,
        )
        given = given[:, 0]
    if given.ndim != 1:
        raise ValueError(
            f"y should be a 1d array with one label a row, not of shape {given.shape}."
        )
    codes, uniques = pd.factorize(given.astype(object))
    values = [None if plain(value) == "" else plain(value) for value in uniques]
    for value in values:
        if isinstance(value, complex):
            raise ValueError(f"Complex data not supported: y holds {value!r}.")
        if not isinstance(value, str | int | float | None):
            raise ValueError(f"Unknown label type: y holds {value!r}, not a string or a number.")
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(
                f"Unknown label type: continuous. y holds {value!r}, but labels must be strings, "
                "whole numbers or booleans."
            )
    if isinstance(unlabeled_value, str) and unlabeled_value == "auto":
        _refuse_ambiguous_minus_one({value for value in values if value is not None})
    elif not pd.isna(unlabeled_value):
        values = [None if _same(value, plain(unlabeled_value)) else value for value in values]
    return np.array([*values, None], dtype=object)[codes]


def encode_labels(y: Any, unlabeled_value: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them (−1 if unlabeled)."""
    labels = read_labels(y, unlabeled_value)
    found = set(labels) - {None}
    if not found:
        raise ValueError("y has no labels: every row is unlabeled. Label some rows of each class.")
    if len(found) == 1:
        raise ValueError(f"y has only one class, {found.pop()!r}. Label rows of another too.")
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
    warn_about_case(classes, "the labels")
    for marker in sorted(found & {"nan", "NaN", "<NA>", "NA", "?"}):
        warnings.warn(
            f"The label {marker!r} counts as a class. If it marks unlabeled rows, pass "
            f"unlabeled_value={marker!r}.",
            stacklevel=2,
        )
    return classes, pd.Index(classes, dtype=object).get_indexer(labels)


def labeled_rows(
    X: Any, y: Any, unlabeled_value: Any, classes: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The labelled part of a table to be scored: its rows, their labels and their positions."""
    if isinstance(unlabeled_value, str) and unlabeled_value == "auto":
        # A fold may hold any subset of the labels, so the fitted classes settle what -1 is.
        labels = read_labels(y, None)
        if not any(map(is_minus_one, classes.tolist())):
            _refuse_ambiguous_minus_one({*labels, *classes.tolist()} - {None})
    else:
        labels = read_labels(y, unlabeled_value)
    check_pairing(X, y, count_rows(X), len(labels))
    rows = np.flatnonzero(pd.notna(labels))
    if not len(rows):
        raise ValueError("There is no labelled row to score.")
    return take_rows(X, rows), typed(labels[rows]), rows


def typed(labels: np.ndarray) -> np.ndarray:
    """An object array of numbers as a numeric one, which scikit-learn insists on."""
    return labels if isinstance(labels[0], str) else np.array(labels.tolist())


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
    return bool(value == marker) or (
        as_number(marker) is not None and as_number(value) == as_number(marker)
    )


def _refuse_ambiguous_minus_one(found: set[Any]) -> None:
    if any(map(is_minus_one, found)) and {as_number(value) for value in found} != {-1, 1}:
        raise ValueError(
            "y holds -1, which may be a class or may mark unlabeled rows. Pass "
            "unlabeled_value=-1 if it marks them, or unlabeled_value=None if it is a class."
        )
