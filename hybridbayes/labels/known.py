"""Labels that come with a table after fitting, as evidence on its rows' classes."""

from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..table.cells import find
from .classes import as_cells, check_pairing, is_set, read_labels
from .raters import majority, votes


class Vocabulary(Protocol):
    """A fit's classes and raters."""

    @property
    def classes(self) -> np.ndarray: ...
    @property
    def raters(self) -> tuple[Hashable, ...]: ...


def read_known(
    spec: Vocabulary, X: Any, y: Any, n_rows: int, unlabeled_value: Any, strict: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """A code for each row, and the (code, rater, class) answers as in `Labels`.

    Unlike a training y it may lack classes, and a row with no label has an answer that allows all.
    Unless `strict`, so has one with an unknown label.
    """
    if y is None:
        return np.zeros(n_rows, int), np.ones((1, 1, len(spec.classes)), bool)
    auto = isinstance(unlabeled_value, str) and unlabeled_value == "auto"
    marker, classes = None if auto else unlabeled_value, spec.classes.tolist()
    raters = [_read_rater(cells, classes, marker, strict) for cells in _columns(spec, y)]
    check_pairing(X, y, n_rows, len(raters[0][0]))
    distinct, codes = np.unique([codes for codes, _ in raters], axis=1, return_inverse=True)
    answers = [allowed[given] for (_, allowed), given in zip(raters, distinct, strict=True)]
    return codes.ravel(), np.stack(answers, axis=1)


def read_classes(
    spec: Vocabulary, X: Any, y: Any, n_rows: int, unlabeled_value: Any, strict: bool = True
) -> np.ndarray:
    """Each row's class by the majority of its votes, and −1 where there is none."""
    codes, answers = read_known(spec, X, y, n_rows, unlabeled_value, strict)
    return majority(votes(answers))[codes]


def _columns(spec: Vocabulary, y: Any) -> list[np.ndarray]:
    several = hasattr(y, "columns") and len(y.columns) > 1
    if not spec.raters and several:
        raise ValueError(
            "y has a column for each of several raters, but the fit had one source of labels, so "
            "it does not know how far to trust each. Pass one column, or fit with the raters."
        )
    if not spec.raters or not hasattr(y, "columns"):
        return [as_cells(y)]
    names = {str(name): name for name in y.columns}
    if not several and not set(names) & set(map(str, spec.raters)):
        return [as_cells(y[y.columns[0]])]
    if set(names) != set(map(str, spec.raters)):
        raise ValueError(
            f"y's columns must be the fit's raters {list(spec.raters)}, not {list(y.columns)}. "
            "Give a rater who labeled none of these rows an empty column."
        )
    return [as_cells(y[names[str(rater)]]) for rater in spec.raters]


def _read_rater(
    cells: np.ndarray, classes: list[Any], marker: Any, strict: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the distinct answers, and the classes that those allow."""
    hashable = [frozenset(cell) if is_set(cell) else cell for cell in cells]
    codes, distinct = pd.factorize(pd.Series(hashable, dtype=object))
    allowed = np.zeros((len(distinct) + 1, len(classes)), dtype=bool)
    for code, answer in enumerate(distinct):
        if is_set(answer) and not answer:
            raise ValueError("y has an empty set. Use None to leave a row unlabeled.")
        for label in read_labels(list(answer) if is_set(answer) else [answer], marker, classes):
            if strict and label is not None and find(label, classes) < 0:
                raise ValueError(
                    f"y holds {label!r}, which is not one of the classes {classes}. Use None for "
                    "a row whose class is unknown."
                )
            allowed[code, find(label, classes)] |= find(label, classes) >= 0
    return codes, allowed | ~allowed.any(axis=1, keepdims=True)
