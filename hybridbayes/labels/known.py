"""Labels that come with a table after fitting, as evidence on its rows' classes or to score by."""

from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..table.cells import find
from ..table.frames import count_rows, take_rows
from .classes import is_auto, is_minus_one, plain_labels, refuse_ambiguous_minus_one
from .gathering import Gathering
from .given import GivenLabels, read_y
from .raters import DistinctCells, majority, votes


class Fitted(Protocol):
    """A fit's classes, and how its own labels were gathered."""

    @property
    def classes(self) -> np.ndarray: ...
    @property
    def gathering(self) -> Gathering: ...


def read_known(
    fit: Fitted, X: Any, y: Any, unlabeled_value: Any, strict: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row, and the (code, rater, class) answers as in `Labels`.

    Unlike a training y it may lack classes, and a row with no label has an answer that allows all.
    Unless `strict`, so has one with an unknown label.
    """
    classes = fit.classes.tolist()
    if y is None:
        return np.zeros(count_rows(X), int), np.ones((1, 1, len(classes)), bool)
    given = read_y(y, expect_raters=fit.gathering.has_raters)
    columns = _columns_of_raters(given, fit.gathering.raters)
    cells = DistinctCells.of(given)
    marker = None if is_auto(unlabeled_value) else unlabeled_value
    labels = plain_labels(cells.labels, marker, classes)
    positions = np.array([find(label, classes) for label in labels], dtype=int)
    unknown = labels[pd.notna(labels) & (positions < 0)]
    if strict and len(unknown):
        raise ValueError(
            f"y holds {unknown[0]!r}, which is not one of the classes {classes}. Use None for "
            "a row whose class is unknown."
        )
    given.check_goes_with(X)
    distinct, codes = np.unique(cells.codes[:, columns], axis=0, return_inverse=True)
    return codes.ravel(), cells.allowed(positions, len(classes))[distinct]


def read_classes(
    fit: Fitted, X: Any, y: Any, unlabeled_value: Any, strict: bool = True
) -> np.ndarray:
    """Each row's class by the majority of its votes, and −1 where there is none."""
    codes, answers = read_known(fit, X, y, unlabeled_value, strict)
    return majority(votes(answers))[codes]


def labeled_rows(
    X: Any, y: Any, unlabeled_value: Any, classes: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The labeled part of a table to be scored: its rows, their labels and their positions.

    The labels may be other classes than the fitted ones, which any estimator may have.
    """
    given = read_y(y)
    auto = is_auto(unlabeled_value)
    known = [*classes.tolist(), *given.declared]
    labels = plain_labels(given.plain_column(), None if auto else unlabeled_value, known)
    # A fold may hold any subset of the labels, so the fitted classes settle what -1 is.
    if auto and not any(map(is_minus_one, classes.tolist())):
        refuse_ambiguous_minus_one({*labels, *classes.tolist()} - {None})
    given.check_goes_with(X)
    rows = np.flatnonzero(pd.notna(labels))
    if not len(rows):
        raise ValueError("There is no labeled row to score.")
    return take_rows(X, rows), _typed(labels[rows]), rows


def _typed(labels: np.ndarray) -> np.ndarray:
    """An object array of numbers as a numeric one, which scikit-learn insists on."""
    return labels if isinstance(labels[0], str) else np.array(labels.tolist())


def _columns_of_raters(given: GivenLabels, raters: tuple[Hashable, ...]) -> list[int]:
    """The column of each of the fit's raters, or the one column if it holds settled classes."""
    theirs, ours = list(map(str, given.raters)), list(map(str, raters))
    if len(theirs) <= 1 and not set(theirs) & set(ours):
        return [0]
    if not ours:
        raise ValueError(
            "y has a column for each of several raters, but the fit had one source of labels, so "
            "it does not know how far to trust each. Pass one column, or fit with the raters."
        )
    if set(theirs) != set(ours):
        raise ValueError(
            f"y's columns must be the fit's raters {list(raters)}, not {list(given.raters)}. "
            "Give a rater who labeled none of these rows an empty column."
        )
    return [theirs.index(name) for name in ours]
