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
    columns = [as_cells(y[name]) for name in (y.columns if raters else ())] or [as_cells(y)]
    cells = np.column_stack(columns)
    if not raters and not any(map(is_set, columns[0])):
        classes, codes = encode_labels(columns[0], unlabeled_value, expect_marker=True)
        return Labels(classes, codes, plain_answers(len(classes)), ())

    places, members = [], []
    for (row, rater), cell in np.ndenumerate(cells):
        if is_set(cell) and not cell:
            name = y.index[row] if isinstance(y, pd.Series | pd.DataFrame) else row
            raise ValueError(
                f"y has an empty set in row {plain(name)!r}. Name the classes that the row may "
                "have, or use None to leave it unlabeled."
            )
        found = list(cell) if is_set(cell) else [cell]
        places += [(row, rater)] * len(found)
        members += found
    classes, codes = encode_labels(members, unlabeled_value, expect_marker=True)
    allowed = np.zeros((*cells.shape, len(classes)), dtype=bool)
    allowed[*np.array(places)[codes >= 0].T, codes[codes >= 0]] = True
    allowed |= ~allowed.any(axis=2, keepdims=True)

    labeled, usual = ~allowed.all(axis=(1, 2)), plain_answers(len(classes), len(columns))
    if not labeled.any():
        raise ValueError("y has no labels: every set holds all the classes, which says nothing.")
    given = np.concatenate([usual, allowed[labeled]])
    positions = pd.factorize(np.array([answer.tobytes() for answer in given], dtype=object))[0]
    codes = np.full(len(cells), -1)
    codes[labeled] = positions[len(usual) :]
    return Labels(classes, codes, given[np.unique(positions, return_index=True)[1]], raters)


def _raters(y: Any) -> tuple[Hashable, ...]:
    """The columns' names, if y is a frame of several."""
    if not hasattr(y, "columns") or len(y.columns) < 2:
        return ()
    names = tuple(plain(name) for name in y.columns)
    names = tuple(name if isinstance(name, str | int | float) else str(name) for name in names)
    if len(set(map(str, names))) < len(names):
        raise ValueError(f"y's columns are raters, and their names {list(names)} must differ.")
    return names
