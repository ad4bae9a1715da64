"""Categories: plain, ordered, and the groups that rows come in."""

import zlib
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..cells import Cells, as_number, warn_about_case
from ..column import Column
from ..distinct import FEWEST_DISTINCT, rare_levels
from ..quality.surprises import Surprises
from .base import Encoder, Reading, Supervision
from .number import Number

MAX_LEVELS = 500  # that get a weight each; more are pooled
_MOST_LEVELS_LISTED = 20  # in a message
_NO_GROUP = "(missing)"
_RARE = "(rare)"
_ALL_RARE = f"no level has {FEWEST_DISTINCT} distinct rows"


class Category(Encoder):
    """One column of codes, for levels in sorted order.

    Of many levels, the rare ones may name people. They become one level, which new ones join.
    """

    kind = "category"
    heading = "categories"
    _reads_dates: ClassVar[bool] = False  # whether dates may be levels

    @classmethod
    def fit(cls, name: Hashable, series: pd.Series, reading: Reading) -> Encoder | str:
        cells = Cells.read(name, series)
        if len(cells.values) < 2:
            return "constant" if cells.values else "empty"
        if len(cells.values) > MAX_LEVELS:
            return Pooled.fit(name, series, reading)
        values = _savable(cells.values)
        if any(isinstance(v, float) and np.isinf(v) for v in values):
            raise ValueError(f"Column {name!r} holds an infinity (inf). Replace it or drop it.")
        warn_about_case(_sorted(values), f"column {name!r}")
        rare = _rare(cells, reading)
        values = [_RARE if hidden else value for value, hidden in zip(values, rare, strict=True)]
        levels = _sorted(set(values))
        if len(levels) < 2:
            return _ALL_RARE
        codes = np.array([levels.index(value) for value in values])
        counts = np.bincount(codes[cells.codes[cells.codes >= 0]])
        tied = float(counts.max() / counts.sum())
        column = Column(name, float(counts.argmax()), len(levels), tied, levels=levels)
        return cls(name, (column,), {"rare": True} if rare.any() else {})

    @property
    def has_rare(self) -> bool:
        return bool(self.state.get("rare"))

    @property
    def values(self) -> list[Any]:
        return list(self.columns[0].levels)

    @property
    def reference(self) -> Any:
        return self.values[int(self.columns[0].reference)]

    def _match(self, series: pd.Series) -> tuple[Cells, np.ndarray]:
        """The cells, and the level of each of their values, or NaN.

        A CSV file turns "003" into 3, True into "True", and a 32-bit 0.1 into a 64-bit one. But
        two texts that name groups, such as "1.1" and "1.10", stay apart.
        """
        levels = self.values
        cells = Cells.read(self.name, series, dates=self._reads_dates)
        known = {_spelling(level): code for code, level in enumerate(levels)}
        by_number: dict[Decimal | None, list[int]] = {}
        for code, level in enumerate(levels):
            by_number.setdefault(_exactly(level), []).append(code)
        by_number.pop(None, None)

        def place(value: Any) -> float:
            text = _spelling(value)
            if text in known:
                return known[text]
            alike = by_number.get(_exactly(value), [])
            if self.columns[0].grouping and isinstance(value, str):
                alike = [code for code in alike if not isinstance(levels[code], str)]
            if len(alike) > 1:
                raise ValueError(
                    f"In column {self.name!r}, {value!r} could be {levels[alike[0]]!r} or "
                    f"{levels[alike[1]]!r}. Read the column as text, with dtype=str."
                )
            return alike[0] if alike else np.nan

        return cells, np.array(list(map(place, cells.values)), dtype=float)

    def encode(self, cells: pd.Series) -> np.ndarray:
        return self.read(cells, Surprises())

    def read(self, series: pd.Series, surprises: Surprises) -> np.ndarray:
        cells, codes = self._match(series)
        unknown = np.flatnonzero(np.isnan(codes))
        if not self.has_rare:
            surprises.note_unseen(self.name, [cells.values[j] for j in unknown])
        elif _RARE in self.values:
            codes[unknown] = self.values.index(_RARE)
        return np.r_[codes, np.nan][cells.codes, None]

    def is_novel(self, series: pd.Series) -> np.ndarray:
        cells, codes = self._match(series)
        return np.r_[np.isnan(codes) & (not self.has_rare), False][cells.codes]

    def settings(self, values: list[Any]) -> np.ndarray:
        series = pd.Series(values, dtype=object)
        cells, codes = self._match(series)
        for value, code in zip(values, np.r_[codes, np.nan][cells.codes], strict=True):
            if np.isnan(code) and not pd.isna(value):
                raise self._no_such_level(value)
        return self.encode(series)

    def _no_such_level(self, value: Any) -> ValueError:
        which = "levels that have a label" if self.columns[0].grouping else "levels"
        if self.has_rare:
            which += f" (of {FEWEST_DISTINCT} distinct rows or more)"
        listed = ", ".join(map(repr, self.values[:_MOST_LEVELS_LISTED]))
        if len(self.values) > _MOST_LEVELS_LISTED:
            listed += ", ..."
        return ValueError(f"{value!r} is not among column {self.name!r}'s {which}: {listed}.")


class Grouping(Category):
    """Only levels with a label are kept. Any other gets a negative hash of its name."""

    kind = "group"
    heading = "groups"
    is_group = True
    _reads_dates = True

    @classmethod
    def fit(cls, name: Hashable, series: pd.Series, reading: Reading) -> Encoder | str:
        return cls(name, (Column(name, np.nan, 0, 0.0, grouping=True),))

    def with_labels(self, series: pd.Series, supervision: Supervision, reading: Reading) -> Encoder:
        cells = Cells.read(self.name, series[supervision.labeled], dates=True)
        if not cells.values and self.is_group:
            raise ValueError(
                f"Column {self.name!r} is a Group, but it is empty in every labeled row."
            )
        values = _savable(cells.values)
        if (cells.codes < 0).any():
            values.append(_NO_GROUP)
        levels = _sorted({_spelling(value): value for value in values}.values())
        column = replace(self.columns[0], n_distinct=len(levels), levels=levels)
        return replace(self, columns=(column,))

    def describe(self) -> str:
        return f"{self.name} ({len(self.values)} with labels)"

    def read(self, series: pd.Series, surprises: Surprises) -> np.ndarray:
        cells, codes = self._match(series)
        levels = self.values
        if self.has_rare:
            others = [levels.index(_RARE)] * len(cells.values)
        else:
            others = [-1 - zlib.crc32(_spelling(value).encode()) for value in cells.values]
        gap = levels.index(_NO_GROUP) if _NO_GROUP in levels else np.nan
        return np.r_[np.where(np.isnan(codes), others, codes), gap][cells.codes, None]


class Pooled(Grouping):
    """Levels too many or too rare for a weight each. They are pulled towards no effect."""

    kind = "pooled"
    heading = "pooled levels"
    is_group = False
    is_pooled = True

    @classmethod
    def fit(cls, name: Hashable, series: pd.Series, reading: Reading) -> Encoder | str:
        if _rare(Cells.read(name, series, dates=True), reading).all():
            return _ALL_RARE
        return super().fit(name, series, reading)

    def with_labels(self, series: pd.Series, supervision: Supervision, reading: Reading) -> Encoder:
        cells = Cells.read(self.name, series, dates=True)
        rare = np.r_[_rare(cells, reading), False][cells.codes]
        merged = series.astype(object).mask(rare, _RARE)
        state = {"rare": True} if rare[supervision.labeled].any() else {}
        return replace(super().with_labels(merged, supervision, reading), state=state)


class Ordered(Category):
    """One column of numbers: each level's rank."""

    kind = "ordered"
    heading = "ordered"
    _reads_dates = True

    @classmethod
    def takes(cls, option: Any) -> bool:
        return pd.api.types.is_list_like(option) and not isinstance(option, Set | Mapping)

    @classmethod
    def fit(cls, name: Hashable, series: pd.Series, reading: Reading) -> Encoder | str:
        listed = pd.api.types.is_list_like(reading.option)
        if not (listed or isinstance(series.dtype, pd.CategoricalDtype)):
            raise ValueError(f"For column {name!r}, give columns= the list of its levels in order.")
        order = pd.Series(list(reading.option if listed else series.cat.categories), dtype=object)
        levels = _savable(Cells.read(name, order, dates=True).values)
        draft = cls(name, (Column(name, 0, 0, 0),), {"values": levels})
        unlisted = draft.is_novel(series)
        if unlisted.any():
            raise ValueError(
                f"Column {name!r} has {series[unlisted].iloc[0]!r}, which is not among the levels "
                f"that columns= lists: {levels}."
            )
        if not listed and order.map(lambda level: not isinstance(level, pd.Interval)).all():
            ranks = np.nan_to_num(draft.encode(series)[:, 0], nan=-1).astype(int)
            rare = _rare(Cells(name, levels, ranks), reading)
            if rare.any() and not any(isinstance(level, str) for level in levels):
                return Number.fit(name, series, reading)  # which keeps the order without the levels
            common = [level for level, hidden in zip(levels, rare, strict=True) if not hidden]
            draft = replace(draft, state={"values": common, "rare": bool(rare.any())})
        ranks = draft.encode(series)[:, 0]
        seen, counts = np.unique(ranks[~np.isnan(ranks)], return_counts=True)
        if len(seen) < 3:
            return Category.fit(name, series, reading)
        commonest = float(seen[counts.argmax()])
        column = replace(Column.of_numbers(name, ranks, reading.scaling), reference=commonest)
        return replace(draft, columns=(column,))

    @property
    def values(self) -> list[Any]:
        return list(self.state["values"])

    def describe(self) -> str:
        return f"{self.name} ({' < '.join(map(str, self.values))})"


def _rare(cells: Cells, reading: Reading) -> np.ndarray:
    """Which of a column's values are not to be kept."""
    return rare_levels(cells.codes, reading.originals_of(cells.codes), len(cells.values))


def _savable(values: list[Any]) -> list[Any]:
    """Decimals and the like become floats, so that levels can be saved as JSON."""
    return [value if isinstance(value, str | int) else float(value) for value in values]


def _sorted(levels: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(levels, key=lambda value: (isinstance(value, str), value)))


def _spelling(value: Any) -> str:
    """One text for 7, 7.0 and "7", since a gap turns a column of integers into floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _exactly(value: Any) -> Decimal | None:
    """The number that a cell holds or spells, with all the digits of a long ID."""
    if isinstance(value, float) and abs(value) < 2**23 and float(np.float32(value)) == value:
        value = np.float32(value)  # whose shortest spelling is what a file holds
    try:
        number = Decimal(str(int(value) if isinstance(value, bool) else value))
    except InvalidOperation:
        return None
    return number if number.is_finite() and as_number(value) is not None else None
