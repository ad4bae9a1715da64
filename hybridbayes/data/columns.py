"""What fitting learns about one column, and how later tables are read by it."""

import re
import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

import numpy as np
import pandas as pd

from .cells import Cells, as_number, has_number_dtype, read_numbers, warn_about_case
from .limits import EVERYTHING, Interval, find_wild, learn_limits, vouched
from .rounding import is_constant, round_outwards
from .scaling import Scaler

MAX_LEVELS = 500
_NO_GROUP = "(missing)"

type Kind = Literal["number", "category", "group"]

_ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id|id[\s_.-].*|unnamed: 0|index|rownames)|.*[a-z]I[Dd]")


@dataclass(frozen=True)
class Column:
    """A column that varies: numbers with a `scaler`, or categories with `levels`.

    `reference` is a typical raw value: the mean, rounded if all values are `whole`, or the code
    of the commonest level. `tied` is the share of cells that hold the commonest value.

    A number is wild outside `limits`, and a code like −999 outside `code_limits` too. The other
    training values cover `extent`, and a tenth of those that are not 0 are at most `small` in
    size. Both are rounded, so that a saved fit does not quote a row's cells.

    A `grouping` column's levels are those with a label. Any other value gets a negative code of
    its own. Labeled rows without a value form one more level.
    """

    name: Hashable
    reference: float
    n_distinct: int
    tied: float
    scaler: Scaler | None = None
    whole: bool = False
    levels: tuple[Any, ...] = ()
    limits: Interval = EVERYTHING
    code_limits: Interval = EVERYTHING
    extent: Interval | None = None
    small: float = 0.0
    grouping: bool = False

    @property
    def continuous(self) -> bool:
        """Numeric, with three or more distinct values."""
        return self.scaler is not None and self.n_distinct >= 3

    def read(self, series: pd.Series) -> tuple[np.ndarray, list[Any]]:
        """Raw numbers or level codes, NaN where missing, and the categories never seen before."""
        if self.scaler is not None:
            return read_numbers(self.name, series), []
        cells = Cells.read(self.name, series, dates=self.grouping)
        codes = self._codes(cells.values)
        if self.grouping:  # a new level gets a negative hash of its name
            hashes = [-1 - zlib.crc32(_spelling(value).encode()) for value in cells.values]
            gap = self.levels.index(_NO_GROUP) if _NO_GROUP in self.levels else np.nan
            return np.r_[np.where(np.isnan(codes), hashes, codes), gap][cells.codes], []
        unseen = [value for value, code in zip(cells.values, codes, strict=True) if code != code]
        return np.r_[codes, np.nan][cells.codes], unseen

    def _codes(self, values: list[Any]) -> np.ndarray:
        """Each value's level, or NaN.

        A CSV file turns "003" into 3, True into "True", and a 32-bit 0.1 into a 64-bit one. But
        two texts that name groups, such as "1.1" and "1.10", stay apart.
        """
        known = {_spelling(level): code for code, level in enumerate(self.levels)}
        by_number: dict[Decimal | None, list[int]] = {}
        for code, level in enumerate(self.levels):
            by_number.setdefault(_exactly(level), []).append(code)
        by_number.pop(None, None)

        def place(value: Any) -> float:
            if (text := _spelling(value)) in known:
                return known[text]
            alike = by_number.get(_exactly(value), [])
            if self.grouping and isinstance(value, str):
                alike = [code for code in alike if not isinstance(self.levels[code], str)]
            if len(alike) > 1:
                raise ValueError(
                    f"In column {self.name!r}, {value!r} could be {self.levels[alike[0]]!r} or "
                    f"{self.levels[alike[1]]!r}. Read the column as text, with dtype=str."
                )
            return alike[0] if alike else np.nan

        return np.array(list(map(place, values)), dtype=float)

    def wild(self, raw: np.ndarray) -> np.ndarray:
        """Which cells lie so far outside the training values that they count as missing."""
        return find_wild(raw, self.limits, self.code_limits)

    def scale(self, raw: np.ndarray) -> np.ndarray:
        """Numbers in the model's units; level codes as they are."""
        return raw if self.scaler is None else self.scaler.forward(raw)


def learn_column(
    name: Hashable,
    series: pd.Series,
    scaling: str,
    wanted: Kind | None = None,
    keep_outliers: bool = False,
    labels: np.ndarray | None = None,
) -> Column | Literal["empty", "constant"]:
    """Describe a training column, or say why it carries nothing.

    `wanted` is the kind that the user's block for this column needs; without it the cells decide.
    """
    if wanted == "category" or not (wanted == "number" or has_number_dtype(series)):
        cells = Cells.read(name, series)
        if wanted is not None or isinstance(series.dtype, pd.CategoricalDtype):
            return _learn_categories(cells, wanted)
        cells.refuse_dates()
        if not cells.look_numeric():
            if len(cells.values) > 20:  # a few doses, such as "5 mg", are fine as categories
                cells.refuse_units()
            return _learn_categories(cells, wanted)
    return _learn_numbers(name, read_numbers(name, series), scaling, wanted, keep_outliers, labels)


def nearly_empty(n_cells: int, n_rows: int) -> bool:
    """Whether a column has too few cells, and too many gaps, to tell its correlations."""
    return n_cells < min(30, n_rows / 4)


def learn_groups(name: Hashable, labeled: pd.Series) -> Column:
    """Describe a grouping column from its cells in the labeled rows."""
    cells = Cells.read(name, labeled, dates=True)
    if not cells.values:
        raise ValueError(f"Column {name!r} is a Group, but it is empty in every labeled row.")
    values = [v if isinstance(v, str | int) else float(v) for v in cells.values]
    values += [_NO_GROUP] if (cells.codes < 0).any() else []
    levels = {_spelling(value): value for value in values}.values()
    ordered = tuple(sorted(levels, key=lambda value: (isinstance(value, str), value)))
    return Column(name, np.nan, len(ordered), 0.0, levels=ordered, grouping=True)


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


def _learn_numbers(
    name: Hashable,
    x: np.ndarray,
    scaling: str,
    wanted: Kind | None,
    keep_outliers: bool,
    labels: np.ndarray | None,
) -> Column | Literal["empty", "constant"]:
    distinct, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    if not len(distinct) or is_constant(distinct, int(counts.sum())):
        return "constant" if len(distinct) else "empty"
    limits = (EVERYTHING, EVERYTHING) if keep_outliers else learn_limits(distinct, counts)
    if labels is not None and len(real := vouched(x, labels, limits[0])):
        limits = learn_limits(distinct, counts, real)
    kept = ~find_wild(distinct, *limits)
    distinct, counts = distinct[kept], counts[kept]
    observed = np.repeat(distinct, counts)
    whole = bool(np.all(distinct == np.round(distinct)))
    unique = len(distinct) == len(observed) >= 10
    if wanted is None and whole and unique and _ID_NAME.fullmatch(str(name)):
        raise ValueError(
            f"Column {name!r} looks like an ID or a row number: each row has its own whole "
            "number. Drop it or make it the index. If it is a measurement, rename it."
        )
    scaler = Scaler.fit(observed, power=scaling == "power" and len(distinct) >= 3)
    reference = float(np.round(scaler.mean)) if whole else scaler.mean
    tied = float(counts.max() / counts.sum())
    small = np.quantile(np.abs(observed[observed != 0]), 0.1, method="lower")
    return Column(
        name,
        reference,
        len(distinct),
        tied,
        scaler,
        whole,
        limits=limits[0],
        code_limits=limits[1],
        extent=round_outwards(float(distinct[0]), float(distinct[-1])),
        small=float(f"{small:.2g}"),
    )


def _learn_categories(cells: Cells, wanted: Kind | None) -> Column | Literal["empty", "constant"]:
    n_levels, n_observed = len(cells.values), int((cells.codes >= 0).sum())
    if n_levels < 2:
        return "constant" if n_levels else "empty"
    mostly_unique = n_levels == n_observed >= 10 or n_levels > max(20, n_observed / 2)
    if n_levels > MAX_LEVELS or (mostly_unique and wanted is None):
        cells.refuse_units()
        cells.refuse_unsplit_rows()
        raise ValueError(
            f"Column {cells.name!r} has {n_levels} different values in {n_observed} rows, such as "
            f"{str(cells.values[0])[:40]!r}, so it looks like free text or an ID. Drop it, or "
            f"group its values into categories that repeat (the limit is {MAX_LEVELS} levels). "
            f"If it names patients or sites, pass blocks=[hb.Group({cells.name!r})]."
        )
    # Decimals and the like become floats or text, so that levels can be saved as JSON.
    values = [v if isinstance(v, str | int) else float(v) for v in cells.values]
    if any(isinstance(v, float) and np.isinf(v) for v in values):
        raise ValueError(f"Column {cells.name!r} holds an infinity (inf). Replace it or drop it.")
    levels = tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))
    warn_about_case(levels, f"column {cells.name!r}")
    counts = np.bincount(cells.codes[cells.codes >= 0])[[values.index(v) for v in levels]]
    tied = float(counts.max() / n_observed)
    return Column(cells.name, float(counts.argmax()), n_levels, tied, levels=levels)
