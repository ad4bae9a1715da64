"""Plain labels, one to a cell: which cells have one, and which class it is."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..table.cells import as_number, case_twins, plain
from ..warn import warn
from .given import distinct_cells

MAX_CLASSES = 200
_MARKER_SHARE = 0.6  # a class called -1 that has more of the rows may be the unlabeled ones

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


def is_auto(unlabeled_value: Any) -> bool:
    """Whether the user has left it to us to tell which label marks unlabeled rows."""
    return isinstance(unlabeled_value, str) and unlabeled_value == "auto"


def plain_labels(
    cells: np.ndarray, unlabeled_value: Any, classes: Collection[Any] = ()
) -> np.ndarray:
    """The labels as an object array of plain values, with None for unlabeled rows.

    A fraction is a label only if it is one of the `classes`.
    """
    codes, values = _factorize(cells, classes)
    return np.array([*_hide_marker(values, unlabeled_value), None], dtype=object)[codes]


def _factorize(cells: np.ndarray, classes: Collection[Any]) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels (−1 if missing), and those labels."""
    codes, uniques = distinct_cells(cells)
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
    if is_auto(unlabeled_value):
        refuse_ambiguous_minus_one({value for value in values if value is not None})
    elif not pd.isna(unlabeled_value):
        return [None if _same(value, plain(unlabeled_value)) else value for value in values]
    return values


def encode_labels(
    cells: np.ndarray,
    unlabeled_value: Any,
    declared: Collection[Any],
    *,
    expect_marker: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them (−1 if unlabeled).

    `declared` are the classes that y's dtype lists. With `expect_marker`, warn if the user named
    an `unlabeled_value` that no row has.
    """
    codes, given = _factorize(cells, declared)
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
    of_values = [positions.get(value, -1) for value in values]
    return classes, np.array([*of_values, -1])[codes]


def warn_about_classes(
    classes: np.ndarray, codes: np.ndarray, declared: Collection[Any], marker: Any
) -> None:
    """Warn where a training y may mean other classes than it was read to have."""
    minus_ones = [k for k, label in enumerate(classes.tolist()) if is_minus_one(label)]
    share = np.isin(codes, minus_ones).mean()
    if is_auto(marker) and (codes >= 0).all() and share > _MARKER_SHARE:
        warn(
            f"The label -1 counts as a class, and {share:.0%} of the rows have it. If it marks "
            "unlabeled rows, pass unlabeled_value=-1 and label rows of a second class. If it is a "
            "class, unlabeled_value=None says so."
        )
    known = [*classes.tolist(), ""]
    if not pd.isna(marker):
        known.append(marker)
    lacking = [name for name in declared if not any(_same(name, label) for label in known)]
    if lacking:
        warn(
            f"y's dtype lists {', '.join(map(repr, lacking))}, which no row has as its label, so "
            "no row will be given it. Label some such rows, or drop the unused categories."
        )


def undeclared_twins(labels: Iterable[Any], declared: Collection[Any]) -> list[str]:
    """The first labels that differ only in letter case, unless each is declared to be a class."""
    doubtful = (twins for twins in case_twins(labels) if not set(twins) <= set(declared))
    return next(doubtful, [])


def _refuse_two_spellings(classes: np.ndarray, declared: Collection[Any]) -> None:
    if twins := undeclared_twins(classes.tolist(), declared):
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


def has_fractions(classes: np.ndarray) -> bool:
    """Whether some class is a number such as 1.5."""
    return any(isinstance(label, float) and not label.is_integer() for label in classes.tolist())


def is_minus_one(value: Any) -> bool:
    """Whether a label is −1, as a number or as text."""
    return _same(value, -1)


def _same(value: Any, marker: Any) -> bool:
    if value is None:
        return False
    number = as_number(marker)
    return bool(value == marker) or (number is not None and as_number(value) == number)


def refuse_ambiguous_minus_one(found: set[Any]) -> None:
    """Raise if these labels hold a −1 that may be a class or a marker. Beside 1, it is a class."""
    if any(map(is_minus_one, found)) and {as_number(value) for value in found} != {-1, 1}:
        raise ValueError(
            "y holds -1, which may be a class or may mark unlabeled rows. Pass "
            "unlabeled_value=-1 if it marks them, or unlabeled_value=None if it is a class."
        )
