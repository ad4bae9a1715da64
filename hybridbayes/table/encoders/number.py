"""Numbers."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...labels.raters import majority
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
_ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id|id[\s_.-].*|unnamed: 0|index|rownames)|.*[a-z]I[Dd]")


class Number(Encoder):
    """One column. A value beyond its `edges` counts as the nearer one, and a code as missing.

    Its state has those edges, and the doubtful `codes` that the training rows used as such.
    """

    kind = "number"

    @classmethod
    def fit(
        cls, name: Hashable, cells: pd.Series, reading: Reading, real: Iterable[float] = ()
    ) -> Encoder | str:
        x, rows = read_numbers(name, cells), reading.originals_of(cells)
        n_distinct_rows, filled = len(np.unique(rows)), ~np.isnan(x)
        x, rows = x[filled], rows[filled]
        if not len(x) or is_constant(np.unique(x), len(x)):
            return "constant" if len(x) else "empty"

        limits, code_limits, codes = EVERYTHING, EVERYTHING, []
        if not reading.keep_outliers:
            code_limits = learn_code_limits(x, rows, np.array(real))
            codes = learn_own_codes(x, rows, code_limits)
            measured = ~find_codes(x, code_limits, codes)
            limits = learn_limits(x[measured], np.array(real))
            kept = measured & ~outside(x, limits)
            x, rows = x[kept], rows[kept]

        column = Column.of_numbers(name, x, reading.scaling)
        if reading.option is None:
            if column.whole and column.n_distinct == len(x) >= 10 and _ID_NAME.fullmatch(str(name)):
                return AN_ID
            if rests_on_few(x, rows, n_distinct_rows):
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
        real = confirmed_by_labels(measured, majority(supervision.votes), self.columns[0].limits)
        if supervision.counts is not None:
            rows = repeats(supervision.counts)[0]
            reading = reading._replace(originals=reading.originals_of(cells)[rows])
            cells = cells.iloc[rows]
        refits = len(real) or supervision.counts is not None
        again = self.fit(self.name, cells, reading, real) if refits else self
        return again if isinstance(again, Encoder) else self

    def errors(self, cells: pd.Series, supervision: Supervision) -> np.ndarray:
        """Which training cells are wild, and go against their row's label."""
        x = read_numbers(self.name, cells)
        measured = np.where(self._coded(x), np.nan, x)
        return contradicted_by_labels(measured, majority(supervision.votes), self.columns[0].limits)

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
        for value in raw[self._wild(raw)][:1]:
            raise ValueError(
                f"{value:g} is far outside the training values of column {self.name!r}, so the "
                "model can say nothing about it. Check its unit."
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
