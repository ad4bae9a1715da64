"""Numbers."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..cells import read_numbers
from ..column import Column
from ..distinct import blurred_quantiles, blurred_range, rests_on_few
from ..quality.codes import find_codes, learn_code_limits, learn_own_codes, looks_like_code
from ..quality.limits import (
    EVERYTHING,
    Interval,
    confirmed_by_labels,
    contradicted_by_labels,
    learn_limits,
    outside,
)
from ..quality.rounding import is_constant
from ..quality.surprises import Surprises
from ..weights import repeats
from .base import Encoder, Reading, Supervision

AN_ID = "an ID"
# Ordinary new rows often pass the range of a few training rows, and holding one of their cells
# would bend its relation to the others. So the edges leave room: about this many mean gaps
# between training values, and at most this share of the range.
_ROOM_IN_GAPS = 15
_MOST_ROOM = 0.25
_FEWEST_IDS = 10  # whole numbers that all differ; fewer may do so by chance
_ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id|id[\s_.-].*|unnamed: 0|index|rownames)|.*[a-z]I[Dd]")


class Number(Encoder):
    """One column. A value beyond its `edges` counts as the nearer one, and a code as missing.

    Its state has those edges, and the doubtful `codes` that the training rows used as such.
    """

    kind = "number"
    is_number = True

    @classmethod
    def fit(
        cls, name: Hashable, cells: pd.Series, reading: Reading, real: Iterable[float] = ()
    ) -> Encoder | str:
        """The `real` values are believed wherever they lie, since the labels confirm them."""
        x = read_numbers(name, cells)
        originals = reading.originals_of(cells)
        filled = ~np.isnan(x)
        x, rows = x[filled], originals[filled]
        if not len(x):
            return "empty"
        if is_constant(np.unique(x), len(x)):
            return "constant"

        limits = code_limits = EVERYTHING
        codes = []
        if not reading.keep_outliers:
            code_limits = learn_code_limits(x, rows, np.array(real))
            codes = learn_own_codes(x, rows, code_limits)
            measured = ~find_codes(x, code_limits, codes)
            limits = learn_limits(x[measured], np.array(real))
            kept = measured & ~outside(x, limits)
            x, rows = x[kept], rows[kept]

        column = Column.of_numbers(name, x, reading.scaling)
        if reading.option is None:
            numbered = column.whole and column.n_distinct == len(x) >= _FEWEST_IDS
            if numbered and _ID_NAME.fullmatch(str(name)):
                return AN_ID
            if rests_on_few(x, rows, len(np.unique(originals))):
                return "nearly constant" if column.tied > 0.5 else "nearly empty"
        extent = blurred_range(x, rows)
        (small,) = blurred_quantiles(np.abs(x[x != 0]), rows[x != 0], [0.1])
        column = replace(
            column,
            limits=limits,
            code_limits=code_limits,
            extent=extent,
            small=float(f"{small:.2g}"),
        )
        edges = EVERYTHING if reading.keep_outliers else _find_edges(extent, column.whole, len(x))
        return cls(name, (column,), {"edges": edges, "codes": codes})

    def with_labels(self, cells: pd.Series, supervision: Supervision, reading: Reading) -> Encoder:
        x = read_numbers(self.name, cells)
        measured = np.where(looks_like_code(x), np.nan, x)
        real = confirmed_by_labels(measured, supervision.classes, self.columns[0].limits)
        if supervision.counts is None and not len(real):
            return self
        if supervision.counts is not None:
            rows, _ = repeats(supervision.counts)
            reading = reading._replace(originals=reading.originals_of(cells)[rows])
            cells = cells.iloc[rows]
        again = self.fit(self.name, cells, reading, real)
        return again if isinstance(again, Encoder) else self

    def errors(self, cells: pd.Series, supervision: Supervision) -> np.ndarray:
        x = read_numbers(self.name, cells)
        measured = np.where(self._coded(x), np.nan, x)
        return contradicted_by_labels(measured, supervision.classes, self.columns[0].limits)

    def encode(self, cells: pd.Series) -> np.ndarray:
        return read_numbers(self.name, cells)[:, None]

    def read(self, cells: pd.Series, surprises: Surprises) -> np.ndarray:
        x = read_numbers(self.name, cells)
        coded = self._coded(x)
        surprises.note_numbers(self.columns[0], x, coded)
        return np.where(coded, np.nan, x.clip(*self.state["edges"]))[:, None]

    def is_novel(self, cells: pd.Series) -> np.ndarray:
        return self._wild(read_numbers(self.name, cells))

    def settings(self, values: list[Any]) -> np.ndarray:
        raw = self.encode(pd.Series(values, dtype=object))
        wild = raw[self._wild(raw)]
        if len(wild):
            raise ValueError(
                f"{wild[0]:g} is far outside the training values of column {self.name!r}, so "
                "the model can say nothing about it. Check its unit."
            )
        return raw

    def _coded(self, x: np.ndarray) -> np.ndarray:
        return find_codes(x, self.columns[0].code_limits, self.state["codes"])

    def _wild(self, x: np.ndarray) -> np.ndarray:
        return self._coded(x) | outside(x, self.columns[0].limits)


def _find_edges(extent: Interval, whole: bool, n_cells: int) -> Interval:
    """The training range with some room, but not past 0 if no training value is."""
    low, high = extent
    room = (high - low) * min(_ROOM_IN_GAPS / n_cells, _MOST_ROOM)
    room = float(np.floor(room)) if whole else room
    floor = 0.0 if low >= 0 else -np.inf
    ceiling = 0.0 if high <= 0 else np.inf
    return max(low - room, floor), min(high + room, ceiling)
