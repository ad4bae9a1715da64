"""The training rows, in the order that the model wants them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .labels.classes import check_pairing
from .labels.raters import Labels, read_answers
from .labels.wrappers import warn_about_wrappers
from .schema import Schema
from .table import Table


@dataclass(frozen=True, eq=False)
class Rows:
    """Raw values and the evidence on each row's class, the labeled rows first.

    `labels` and `answers` are as in `Labels`. `index` is the user's, and `positions` says where
    each row stood in the user's table.
    """

    raw: np.ndarray
    labels: np.ndarray
    answers: np.ndarray
    index: pd.Index
    positions: np.ndarray

    @cached_property
    def n_labeled(self) -> int:
        """How many rows have a label."""
        return int((self.labels >= 0).sum())

    @property
    def plain(self) -> bool:
        """Whether every label is one class, from one source."""
        return self.answers.shape[:2] == (self.answers.shape[2], 1)

    @cached_property
    def votes(self) -> np.ndarray:
        """(labeled row, class) shares of the raters' votes."""
        return votes(self.answers)[self.labels[: self.n_labeled]]

    @property
    def voted(self) -> np.ndarray:
        """Which labeled rows somebody named a class for. Rules may all have been silent."""
        return self.votes.sum(axis=1) > 0

    @cached_property
    def classes(self) -> np.ndarray:
        """Each row's class by the majority of its votes, and −1 where there is none."""
        best = majority(self.votes)
        return np.pad(best, (0, len(self.raw) - len(best)), constant_values=-1)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Some of the rows, which must still have the labeled ones first."""
        raw, labels, index = self.raw[rows], self.labels[rows], self.index[rows]
        return replace(self, raw=raw, labels=labels, index=index, positions=self.positions[rows])

    def labeled(self) -> Self:
        """The labeled rows alone."""
        return self.take(slice(self.n_labeled))

    def shortened(self, most: int, most_labeled: int | None = None) -> Self:
        """At most so many of the unlabeled rows, and all or so many of the others."""
        n = self.n_labeled
        return self.take(np.r_[some_of(n, most_labeled or n), n + some_of(len(self.raw) - n, most)])

    def hiding(self, rows: Any) -> Self:
        """The same rows, with these unlabeled too."""
        labels = self.labels.copy()
        labels[rows] = -1
        return replace(self, labels=labels).take(np.argsort(labels < 0, kind="stable"))


def votes(answers: np.ndarray) -> np.ndarray:
    """(code, class) shares. Each rater who answered has one vote, split over a set."""
    spoken = answers & ~answers.all(axis=2, keepdims=True)
    counts = (spoken / np.maximum(spoken.sum(axis=2, keepdims=True), 1)).sum(axis=1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)


def majority(shares: np.ndarray) -> np.ndarray:
    """The class with over half of the votes, and −1 where there is none."""
    return np.where(shares.max(axis=1, initial=0) > 0.5 + 1e-9, shares.argmax(axis=1), -1)


def some_of(n: int, most: int) -> np.ndarray:
    """At most `most` fixed positions in range(n). A regular step could pick a single class."""
    # Unlike a Generator's, a RandomState's stream is the same in every release of NumPy.
    return np.arange(n) if n <= most else np.sort(np.random.RandomState(0).choice(n, most, False))


def some_rows(values: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows, always the same."""
    return values[some_of(len(values), most)]


def read_rows(table: Table, y: Any, unlabeled_value: Any) -> tuple[Schema, Labels, Rows]:
    """The schema, the labels, and all rows but the unlabeled ones that are empty."""
    labels, index = read_answers(y, unlabeled_value), table.frame.index
    warn_about_wrappers(labels.classes, labels.codes)
    check_pairing(table.given, y, len(index), len(labels.codes))
    (schema, raw), labeled = table.taught(labels.codes), labels.codes >= 0
    empty = (np.isnan(raw) | [column.grouping for column in schema.columns]).all(axis=1)
    order = np.r_[np.flatnonzero(labeled), np.flatnonzero(~labeled & ~empty)]
    rows = Rows(raw[order], labels.codes[order], labels.answers, index[order], order)
    return schema, labels, rows


def row_keys(raw: np.ndarray) -> np.ndarray:
    """A hash of each row's cells."""
    cells = pd.DataFrame(np.nan_to_num(raw, nan=np.inf) + 0.0)
    return pd.util.hash_pandas_object(cells, index=False).to_numpy()


def too_empty(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """The rows that have so few cells that nobody could label them."""
    filled = (~np.isnan(raw))[:, [not column.grouping for column in schema.columns]].mean(axis=1)
    return filled <= np.quantile(filled, 0.75) / 3
