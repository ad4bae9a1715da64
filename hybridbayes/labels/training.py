"""The labels that a fit learns from, which also say what its classes are."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..table.cells import find
from ..table.subsets import some_rows
from .classes import encode_labels, plain_labels, warn_about_classes
from .given import GivenLabels, read_y
from .raters import DistinctCells, find_rules, plain_answers
from .wrappers import refuse_wrappers, warn_about_wrappers

_MAX_SILENT_ROWS = 600  # with positives only, so many unlabeled rows stand for all of them


class Labels(NamedTuple):
    """y as a code for each row, which is −1 for no label and otherwise points into `answers`.

    `answers` is (code, rater, class), true for each class that the rater's answer allows. A rater
    who gave none allows all. The first codes are the plain labels, in the order of the classes.
    The other fields are as in `Gathering`.
    """

    classes: np.ndarray
    codes: np.ndarray
    answers: np.ndarray
    raters: tuple[Hashable, ...] = ()
    rules: tuple[tuple[int, int], ...] = ()
    order: tuple[int, ...] = ()


def read_labels(X: Any, y: Any, unlabeled_value: Any, positives_only: bool = False) -> Labels:
    """A training y, in any of its forms."""
    given = read_y(y)
    if positives_only:
        labels = _of_positives(given, unlabeled_value)
    elif given.raters or given.has_sets:
        labels = _of_sets_or_raters(given, unlabeled_value)
    else:
        labels = _of_one_column(given, unlabeled_value)
    warn_about_wrappers(labels.classes, labels.codes)
    given.check_goes_with(X)
    positions = [find(name, labels.classes.tolist()) for name in given.order]
    return labels._replace(order=tuple(k for k in positions if k >= 0))


def _of_one_column(given: GivenLabels, unlabeled_value: Any) -> Labels:
    cells = given.plain_column()
    classes, codes = encode_labels(cells, unlabeled_value, given.declared, expect_marker=True)
    refuse_wrappers(codes, unlabeled_value)
    warn_about_classes(classes, codes, given.declared, unlabeled_value)
    return Labels(classes, codes, plain_answers(len(classes)))


def _of_sets_or_raters(given: GivenLabels, unlabeled_value: Any) -> Labels:
    _refuse_one_hot(given.cells)
    cells = DistinctCells.of(given)
    classes, positions = encode_labels(
        cells.labels, unlabeled_value, given.declared, expect_marker=True
    )
    allowed = cells.allowed(positions, len(classes))
    says_something = ~allowed.all(axis=1)
    labeled = says_something[cells.codes].any(axis=1)
    if not labeled.any():
        raise ValueError("y has no labels: every set holds all the classes, which says nothing.")
    of_rows = allowed[cells.codes[labeled]]
    rules = find_rules(of_rows) if given.raters else ()

    usual = plain_answers(len(classes), given.cells.shape[1])
    # A rule's silence is an answer, so with rules a row that nobody labeled has a code too.
    silence = np.ones((1 if rules else 0, *usual.shape[1:]), dtype=bool)
    answers = np.concatenate([usual, of_rows, silence])
    numbers = pd.factorize(np.array([answer.tobytes() for answer in answers], dtype=object))[0]
    codes = np.full(len(labeled), numbers[-1] if rules else -1)
    codes[labeled] = numbers[len(usual) : len(usual) + len(of_rows)]
    _, first_of_each = np.unique(numbers, return_index=True)
    return Labels(classes, codes, answers[first_of_each], given.raters, rules)


def _of_positives(given: GivenLabels, unlabeled_value: Any) -> Labels:
    """The registry is a rule that names the second class, and its silence is evidence."""
    labels = plain_labels(given.plain_column(), unlabeled_value)
    known = pd.notna(labels)
    others = set(labels[known]) - {1}
    if others or known.all() or not known.any():
        found = f"has a label on {known.sum()} of {len(known)} rows"
        if others:
            found = f"holds {others.pop()!r}"
        raise ValueError(
            "With label_sampling='positives', y must be 1 or True on the known positives and "
            f"missing on all other rows, as y.where(y == 1) is. But it {found}."
        )
    classes = np.array([0, 1], dtype=bool if isinstance(labels[known][0], bool) else int)
    answers = np.r_[plain_answers(2), np.ones((1, 1, 2), bool)]
    positive, silent = 1, 2  # their codes among those answers
    codes = np.where(known, positive, -1)
    codes[some_rows(np.flatnonzero(~known), _MAX_SILENT_ROWS)] = silent
    return Labels(classes, codes, answers, rules=((0, positive),))


def _refuse_one_hot(cells: np.ndarray) -> None:
    flags = cells[pd.notna(cells).any(axis=1)]
    if cells.shape[1] > 1 and pd.notna(flags).all() and all(c in (0, 1) for c in flags.flat):
        ones = flags.astype(int)
        if ones.sum(axis=1).max(initial=0) == 1 and ones.any(axis=0).sum() > 1:
            raise ValueError(
                "y looks one-hot, with a column for each class, but its columns would be read as "
                "raters. Pass y.idxmax(axis=1).where(y.any(axis=1))."
            )
