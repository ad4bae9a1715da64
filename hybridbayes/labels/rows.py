"""The training rows, in the order that the model wants them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..table.distinct import dominated, is_measurement
from ..table.encoders.base import Supervision
from ..table.schema import Schema
from ..table.subsets import some_of
from ..table.table import Table
from ..table.weights import check_label_weights, repeats
from .raters import majority, votes
from .training import Labels

_SIZE_OF_A_GAP = 1e3  # outweighs any cell, so that the fullest of some copies stands for them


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
    table: Table | None = None  # kept where the labels went into some columns
    memo: dict[Hashable, Any] = field(default_factory=dict)  # work that no label would change
    counts: np.ndarray | None = None  # how many times each row counts, if not once
    # The user's columns that were left out, or whose rare levels were merged, as they came.
    unencoded: Mapping[Hashable, pd.Series] = field(default_factory=dict)
    originals: np.ndarray | None = None  # a code that copies share, as in `find_originals`
    # By position, the rows in which a wild cell was made missing since it goes against the label.
    unedited: Mapping[int, np.ndarray] = field(default_factory=dict)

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
        return replace(
            self,
            raw=self.raw[rows],
            labels=self.labels[rows],
            index=self.index[rows],
            positions=self.positions[rows],
            counts=None if self.counts is None else self.counts[rows],
            originals=None if self.originals is None else self.originals[rows],
        )

    @property
    def times(self) -> np.ndarray:
        """How many times each row counts."""
        return np.ones(len(self.raw)) if self.counts is None else self.counts

    @property
    def repeated(self) -> tuple[Self, float]:
        """The rows written out as often as they count, and what each then counts for."""
        if self.counts is None:
            return self, 1.0
        rows, unit = repeats(self.counts)
        return replace(self.take(rows), counts=None, memo={}), unit

    def as_read(self) -> np.ndarray:
        """The raw matrix as it would be if no label were known, by which labels are scored."""
        raw = self.raw.copy()
        for row in np.flatnonzero(np.isin(self.positions, list(self.unedited))):
            gaps = np.isnan(raw[row])
            raw[row, gaps] = self.unedited[self.positions[row]][gaps]
        return raw

    def in_order(self) -> np.ndarray:
        """The raw matrix in the order of the user's table, which no label changes."""
        return self.raw[np.argsort(self.positions)]

    def distinct(self, schema: Schema) -> Self:
        """One row of each set of copies, counting once. What a fit keeps is learned from these."""
        if self.originals is None or np.bincount(self.originals).max() == 1:
            return replace(self, counts=None)
        # The choice rests on the cells, so that neither labels nor the rows' order change it.
        size = np.zeros(len(self.raw))
        for column, x in zip(schema.columns, self.raw.T, strict=True):
            if not (column.own or column.grouping):
                size += np.nan_to_num(np.abs(column.scale(x)), nan=_SIZE_OF_A_GAP)
        order = np.lexsort([self.positions, size.round(9)])
        _, first = np.unique(self.originals[order], return_index=True)
        return replace(self.take(np.sort(order[first])), counts=None)

    def for_moments(self, schema: Schema) -> np.ndarray:
        """The raw rows as often as they count, unless their means would then give one away."""
        measured = any(c.continuous and is_measurement(c.n_distinct) for c in schema.features)
        if measured and self.originals is not None and dominated(self.originals, self.counts):
            return self.distinct(schema).in_order()
        return self.repeated[0].in_order()

    def labeled(self) -> Self:
        """The labeled rows alone."""
        return self.take(slice(self.n_labeled))

    def shortened(self, most: int, most_labeled: int | None = None) -> Self:
        """At most so many of the unlabeled rows, and all or so many of the others."""
        n = self.n_labeled
        labeled = some_of(n, most_labeled) if most_labeled else np.arange(n)
        unlabeled = n + some_of(len(self.raw) - n, most)
        return self.take(np.r_[labeled, unlabeled])

    def with_refitted_rivals(self, schema: Schema) -> Self:
        """With the logits of texts' rival models worked out from these rows and labels alone."""
        if self.table is None:
            return self
        raw = self.raw.copy()
        votes = np.pad(self.votes, [(0, len(self.raw) - self.n_labeled), (0, 0)])
        supervision = Supervision(self.labels >= 0, votes, self.classes)
        for encoder, place in schema.places.items():
            if any(part.rival for part in encoder.parts):
                outputs = self.table.outputs(encoder.name, supervision, self.positions)
                raw[:, place][:, : outputs.shape[1]] = outputs  # its clues owe nothing to labels
        return replace(self, raw=raw)

    def hiding(self, rows: np.ndarray | slice) -> Self:
        """The same rows, with these unlabeled too."""
        labels = self.labels.copy()
        labels[rows] = -1
        return replace(self, labels=labels).take(np.argsort(labels < 0, kind="stable"))


def read_rows(
    table: Table, labels: Labels, counts: np.ndarray | None = None, generative: bool = True
) -> tuple[Schema, Rows]:
    """The schema, and all rows but those that count 0 times, or are empty and unlabeled."""
    counted = np.ones(len(labels.codes), dtype=bool) if counts is None else counts > 0
    labeled = (labels.codes >= 0) & counted
    if counts is not None:
        if len(np.unique(labels.codes[labeled])) < 2:
            raise ValueError(
                "The labeled rows with a sample_weight above zero are of one class or none."
            )
        check_label_weights(counts[labeled])
    shares = votes(labels.answers)[labels.codes] * labeled[:, None]
    names = tuple(labels.classes.tolist())
    supervision = Supervision(labeled, shares, majority(shares), generative, counts, names)
    schema, raw, errors = table.with_labels(supervision)
    unedited = {int(row): raw[row].copy() for row in np.flatnonzero(errors.any(axis=1))}
    raw[errors] = np.nan
    unlabeled = ~labeled & counted & (_filled(schema, raw) > 0)
    order = np.r_[np.flatnonzero(labeled), np.flatnonzero(unlabeled)]
    merged = [e.name for e in schema.encoders if e.has_rare]
    unencoded = {name: table.frame[name] for name in [*dict(schema.ignored), *merged]}
    return schema, Rows(
        raw=raw[order],
        labels=labels.codes[order],
        answers=labels.answers,
        index=table.frame.index[order],
        positions=order,
        table=table if schema.has_rivals else None,
        memo=table.memo,
        counts=None if counts is None else counts[order],
        unencoded=unencoded,
        unedited=unedited,
        originals=table.originals[order],
    )


def row_keys(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """A hash of each row's cells."""
    cells = {}
    for j, column in enumerate(schema.columns):
        if column.own and not (
            column.scaler or column.n_distinct
        ):  # it does not say which rows are alike
            continue
        x = raw[:, j].round(4) if column.own else raw[:, j]
        cells[j] = np.nan_to_num(x, nan=np.inf) + 0.0  # the sum turns -0.0 into 0.0
    return pd.util.hash_pandas_object(pd.DataFrame(cells), index=False).to_numpy()


def too_empty(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """The rows that have so few cells that nobody could label them."""
    filled = _filled(schema, raw)
    return filled <= np.quantile(filled, 0.75) / 3


def _filled(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """How many of the user's columns each row has a cell of, other than its groups."""
    firsts = [place.start for encoder, place in schema.places.items() if not encoder.is_group]
    return (~np.isnan(raw[:, firsts])).sum(axis=1)
