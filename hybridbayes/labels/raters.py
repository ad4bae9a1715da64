"""Answers: the classes that each rater's label allows, as (row, rater, class) truth values.

A plain label allows one class and a set allows its members. A rater who gave none allows all.
"""

from typing import NamedTuple, Self

import numpy as np

from .given import GivenLabels, distinct_cells, is_set

_MAX_RULE_CHANCE = 1e-3  # that a rater who is like the others names only one class so often


class DistinctCells(NamedTuple):
    """The different cells of y, with its sets taken apart into the `labels` that they hold.

    `codes` is (row, rater), and has each cell's position among the different ones, or −1 for a gap.
    `owners` has that position for each of the `labels`.
    """

    codes: np.ndarray
    labels: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, given: GivenLabels) -> Self:
        hashable = (frozenset(cell) if is_set(cell) else cell for cell in given.cells.flat)
        codes, cells = distinct_cells(np.fromiter(hashable, dtype=object))
        codes = codes.reshape(given.cells.shape)
        labels, owners = [], []
        for code, cell in enumerate(cells):
            members = list(cell) if is_set(cell) else [cell]
            if not members:
                row = int((codes == code).any(axis=1).argmax())
                raise ValueError(
                    f"y has an empty set in row {given.row_name(row)!r}. Name the classes that "
                    "the row may have, or use None to leave it unlabeled."
                )
            labels += members
            owners += [code] * len(members)
        return cls(codes, np.fromiter(labels, dtype=object), np.array(owners, dtype=int))

    def allowed(self, positions: np.ndarray, n_classes: int) -> np.ndarray:
        """(code, class), from each label's position among the classes, or −1 if it is none.

        The last line is for gaps, so that any of the `codes` picks its cell's line.
        """
        allowed = np.zeros((self.codes.max(initial=-1) + 2, n_classes), dtype=bool)
        is_class = positions >= 0
        allowed[self.owners[is_class], positions[is_class]] = True
        return allowed | ~allowed.any(axis=1, keepdims=True)


def plain_answers(n_classes: int, n_raters: int = 1) -> np.ndarray:
    """The answers in which every rater names the same one class."""
    return np.repeat(np.eye(n_classes, dtype=bool)[:, None], n_raters, axis=1)


def find_rules(allowed: np.ndarray) -> tuple[tuple[int, int], ...]:
    """The raters who name one class too often for chance, so that their silence is an answer."""
    counts = (allowed & ~allowed.all(axis=2, keepdims=True)).sum(axis=0)
    is_rule = (counts > 0).sum(axis=1) == 1
    others = counts[~is_rule].sum(axis=0)
    if others.any():
        shares = (others + 1) / (others.sum() + len(others))
        chance = shares[counts.argmax(axis=1)] ** counts.max(axis=1)
        is_rule &= chance < _MAX_RULE_CHANCE
    found = np.flatnonzero(is_rule)
    return tuple((int(rater), int(counts[rater].argmax())) for rater in found)


def votes(answers: np.ndarray) -> np.ndarray:
    """(code, class) shares. Each rater who answered has one vote, split over a set."""
    named = answers & ~answers.all(axis=2, keepdims=True)
    counts = (named / np.maximum(named.sum(axis=2, keepdims=True), 1)).sum(axis=1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)


def majority(shares: np.ndarray) -> np.ndarray:
    """The class with over half of the votes, and −1 where there is none."""
    return np.where(shares.max(axis=1, initial=0) > 0.5 + 1e-9, shares.argmax(axis=1), -1)
