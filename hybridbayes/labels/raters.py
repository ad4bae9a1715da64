"""Labels that may be sets of classes, or come from several raters."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..table.cells import plain
from ..table.frames import native
from .classes import as_cells, declared_classes, encode_labels, is_set, warn_about_classes
from .wrappers import refuse_wrappers


class Labels(NamedTuple):
    """y as a code for each row, which is −1 for no label and otherwise points into `answers`.

    `answers` is (code, rater, class), true for each class that the rater's answer allows. A rater
    who gave none allows all. The first codes are the plain labels, in the order of the classes.
    `rules` has each rater's position and class, for those who only ever name one class.
    """

    classes: np.ndarray
    codes: np.ndarray
    answers: np.ndarray
    raters: tuple[Hashable, ...]
    rules: tuple[tuple[int, int], ...] = ()


def plain_answers(n_classes: int, n_raters: int = 1) -> np.ndarray:
    """The `answers` in which every rater names the same one class."""
    return np.repeat(np.eye(n_classes, dtype=bool)[:, None], n_raters, axis=1)


def read_answers(y: Any, unlabeled_value: Any) -> Labels:
    """Read y in any of its forms."""
    y = native(y)
    raters, declared = _raters(y), declared_classes(y)
    cells = np.column_stack([as_cells(y[name]) for name in y.columns] if raters else [as_cells(y)])
    if not raters and not any(map(is_set, cells[:, 0])):
        classes, codes = encode_labels(
            cells[:, 0], unlabeled_value, expect_marker=True, declared=declared
        )
        refuse_wrappers(codes, unlabeled_value)
        warn_about_classes(y, classes, codes, unlabeled_value)
        return Labels(classes, codes, plain_answers(len(classes)), ())
    _refuse_one_hot(cells)
    names = y.index if isinstance(y, pd.Series | pd.DataFrame) else range(len(cells))
    classes, rows, allowed = _allowed(cells, names, unlabeled_value, declared)
    says_something = ~allowed.all(axis=(1, 2))
    if not says_something.any():
        raise ValueError("y has no labels: every set holds all the classes, which says nothing.")
    usual = plain_answers(len(classes), cells.shape[1])
    rules = _rules(allowed) if raters else ()
    silence = np.ones((len(rules[:1]), *usual.shape[1:]), dtype=bool)
    given = np.concatenate([usual, allowed[says_something], silence])
    positions = pd.factorize(np.array([answer.tobytes() for answer in given], dtype=object))[0]
    codes = np.full(len(cells), positions[-1] if rules else -1)
    codes[rows[says_something]] = positions[len(usual) : len(given) - len(silence)]
    return Labels(classes, codes, given[np.unique(positions, return_index=True)[1]], raters, rules)


def _rules(allowed: np.ndarray) -> tuple[tuple[int, int], ...]:
    """The raters who name one class too often for chance, so that their silence is an answer."""
    counts = (allowed & ~allowed.all(axis=2, keepdims=True)).sum(axis=0)
    single = (counts > 0).sum(axis=1) == 1
    others = counts[~single].sum(axis=0)
    shares = (others + 1) / (others.sum() + len(others))
    chance = shares[counts.argmax(axis=1)] ** counts.max(axis=1) if others.any() else 0
    found = np.flatnonzero(single & (chance < 1e-3))
    return tuple((int(rater), int(counts[rater].argmax())) for rater in found)


def _refuse_one_hot(cells: np.ndarray) -> None:
    flags = cells[pd.notna(cells).any(axis=1)]
    if cells.shape[1] > 1 and pd.notna(flags).all() and all(c in (0, 1) for c in flags.flat):
        ones = flags.astype(int)
        if ones.sum(axis=1).max(initial=0) == 1 and ones.any(axis=0).sum() > 1:
            raise ValueError(
                "y looks one-hot, with a column for each class, but its columns would be read as "
                "raters. Pass y.idxmax(axis=1).where(y.any(axis=1))."
            )


def _allowed(
    cells: np.ndarray, names: Any, unlabeled_value: Any, declared: list[Any]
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
    classes, codes = encode_labels(members, unlabeled_value, expect_marker=True, declared=declared)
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


def votes(answers: np.ndarray) -> np.ndarray:
    """(code, class) shares. Each rater who answered has one vote, split over a set."""
    spoken = answers & ~answers.all(axis=2, keepdims=True)
    counts = (spoken / np.maximum(spoken.sum(axis=2, keepdims=True), 1)).sum(axis=1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)


def majority(shares: np.ndarray) -> np.ndarray:
    """The class with over half of the votes, and −1 where there is none."""
    return np.where(shares.max(axis=1, initial=0) > 0.5 + 1e-9, shares.argmax(axis=1), -1)
