"""Numbers."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..cells import read_numbers
from ..column import Column
from ..labels.raters import majority
from ..quality.limits import EVERYTHING, find_wild, learn_limits, vouched
from ..quality.rounding import is_constant, round_outwards
from ..quality.surprises import Surprises
from ..weights import repeats
from .base import Encoder, Known, Reading

AN_ID = "an ID"
_ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id|id[\s_.-].*|unnamed: 0|index|rownames)|.*[a-z]I[Dd]")


class Number(Encoder):
    """One column, with limits beyond which a cell is wild."""

    kind = "number"

    @classmethod
    def fit(
        cls, name: Hashable, cells: pd.Series, reading: Reading, real: Iterable[float] = ()
    ) -> Encoder | str:
        x = read_numbers(name, cells)
        distinct, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        if not len(distinct) or is_constant(distinct, int(counts.sum())):
            return "constant" if len(distinct) else "empty"
        limits = EVERYTHING, EVERYTHING
        if not reading.keep_outliers:
            limits = learn_limits(distinct, counts, np.array(real))
        x = x[~np.isnan(x) & ~find_wild(x, *limits)]
        column = Column.of_numbers(name, x, reading.scaling)
        unique = column.whole and column.n_distinct == len(x) >= 10
        if reading.option is None and unique and _ID_NAME.fullmatch(str(name)):
            return AN_ID
        small = float(f"{np.quantile(np.abs(x[x != 0]), 0.1, method='lower'):.2g}")
        extent = round_outwards(float(x.min()), float(x.max()))
        column = replace(
            column, limits=limits[0], code_limits=limits[1], extent=extent, small=small
        )
        return cls(name, (column,))

    def taught(self, cells: pd.Series, known: Known, reading: Reading) -> Encoder:
        real = vouched(
            read_numbers(self.name, cells), majority(known.votes), self.columns[0].limits
        )
        if known.counts is not None:
            cells = cells.iloc[repeats(known.counts)[0]]
        refits = len(real) or known.counts is not None
        again = self.fit(self.name, cells, reading, real) if refits else self
        return again if isinstance(again, Encoder) else self

    def encode(self, cells: pd.Series) -> np.ndarray:
        return read_numbers(self.name, cells)[:, None]

    def read(self, cells: pd.Series, surprises: Surprises) -> np.ndarray:
        return surprises.tame(self.columns[0], read_numbers(self.name, cells))[:, None]

    def strange(self, cells: pd.Series) -> np.ndarray:
        return self.columns[0].wild(read_numbers(self.name, cells))

    def settings(self, values: list[Any]) -> np.ndarray:
        raw = self.encode(pd.Series(values, dtype=object))
        for value in raw[self.columns[0].wild(raw)][:1]:
            raise ValueError(
                f"{value:g} is far outside the training values of column {self.name!r}, so the "
                "model can say nothing about it. Check its unit."
            )
        return raw
