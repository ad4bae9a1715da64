"""Labels that may be sets of classes, or come from several raters."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .cells import plain
from .labels import as_cells, encode_labels, is_set


class Labels(NamedTuple):
    """y as a code for each row, which is −1 for no label and otherwise points into `answers`.

    `answers` is (code, rater, class), true for each class that the rater's answer allows. A rater
    who gave none allows all. The first codes are the plain labels, in the order of the classes.
    """

    classes: np.ndarray
    codes: np.ndarray
    answers: np.ndarray
    raters: tuple[Hashable, ...]


def plain_answers(n_classes: int, n_raters: int = 1) -> np.ndarray:
    """The `answers` in which every rater names the same one class."""
    return np.repeat(np.eye(n_classes, dtype=bool)[:, None], n_raters, axis=1)


def read_answers(y: Any, unlabeled_value: Any) -> Labels:
    """Read y in any of its forms."""
    raters = _raters(y)
    cells = np.column_stack([as_cells(y[name]) for name in y.columns] if raters else [as_cells(y)])
    if not raters and not any(map(is_set, cells[:, 0])):
        classes, codes = encode_labels(cells[:, 0], unlabeled_value, expect_marker=True)
        return Labels(classes, codes, plain_answers(len(classes)), ())
    names = y.index if isinstance(y, pd.Series | pd.DataFrame) else range(len(cells))
    classes, rows, allowed = _allowed(cells, names, unlabeled_value)
    says_something = ~allowed.all(axis=(1, 2))
    if not says_something.any():
        raise ValueError("y has no labels: every set holds all the classes, which says nothing.")
    usual = plain_answers(len(classes), cells.shape[1])
    given = np.concatenate([usual, allowed[says_something]])
    positions = pd.factorize(np.array([answer.tobytes() for answer in given], dtype=object))[0]
    codes = np.full(len(cells), -1)
    codes[rows[says_something]] = positions[len(usual) :]
    return Labels(classes, codes, given[np.unique(positions, return_index=True)[1]], raters)


def _allowed(
    cells: np.ndarray, names: Any, unlabeled_value: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes, the rows that are not all gaps, and their (row, rater, class) answers."""
    rows = np.flatnonzero(pd.notna(cells).any(axis=1))
    places, members = [], []
    for (i, rater), cell in np.ndenumerate(cells[rows]):
        if is_set(cell) and not cell:
            raise ValueError(
                f"y has an empty set in row {plain(names[rows[i]])!r}. Name the classes that the "
                "row may have, or use None to leave it unlabeled."
            )
        found = list(cell) if is_set(cell) else [cell]
        places += [(i, rater)] * len(found)
        members += found
    classes, codes = encode_labels(members, unlabeled_value, expect_marker=True)
    allowed = np.zeros((len(rows), cells.shape[1], len(classes)), dtype=bool)
    allowed[*np.array(places)[codes >= 0].T, codes[codes >= 0]] = True
    return classes, rows, allowed | ~allowed.any(axis=2, keepdims=True)


def _raters(y: Any) -> tuple[Hashable, ...]:
    """The columns' names, if y is a frame of several."""
    if not hasattr(y, "columns") or len(y.columns) < 2:
        return ()
    names = tuple(plain(name) for name in y.columns)
    names = tuple(name if isinstance(name, str | int | float) else str(name) for name in names)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"y's columns are raters, and their names {list(names)} must differ.")
    return names
