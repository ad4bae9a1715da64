"""What fitting learns about one column, and how later tables are read by it."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from .cells import Cells, as_number, has_number_dtype, read_numbers, warn_about_case
from .scaling import Scaler

MAX_LEVELS = 500

type Kind = Literal["number", "category"]

_ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id|id[\s_.-].*|unnamed: 0|index|rownames)|.*[a-z]I[Dd]")


@dataclass(frozen=True)
class Column:
    """A column that varies: numbers with a `scaler`, or categories with `levels`.

    `reference` is a typical raw value: the mean, rounded if all values are `whole`, or the code
    of the commonest level. `tied` is the share of cells that hold the commonest value.
    """

    name: Hashable
    reference: float
    n_distinct: int
    tied: float
    scaler: Scaler | None = None
    whole: bool = False
    levels: tuple[Any, ...] = ()

    @property
    def continuous(self) -> bool:
        """Numeric, with three or more distinct values."""
        return self.scaler is not None and self.n_distinct >= 3

    def read(self, series: pd.Series) -> tuple[np.ndarray, list[Any]]:
        """Raw numbers or level codes, NaN where missing, and the categories never seen before."""
        if self.scaler is not None:
            return read_numbers(self.name, series), []
        cells = Cells.read(self.name, series)
        by_text = {str(level): code for code, level in enumerate(self.levels)}
        by_number = {as_number(level): code for code, level in enumerate(self.levels)}
        by_number.pop(None, None)
        codes = [by_text.get(str(v), by_number.get(as_number(v), np.nan)) for v in cells.values]
        unseen = [value for value, code in zip(cells.values, codes, strict=True) if code != code]
        return np.array([*codes, np.nan], dtype=float)[cells.codes], unseen

    def scale(self, raw: np.ndarray) -> np.ndarray:
        """Numbers in the model's units; level codes as they are."""
        return raw if self.scaler is None else self.scaler.forward(raw)


def learn_column(
    name: Hashable, series: pd.Series, scaling: str, wanted: Kind | None = None
) -> Column | Literal["empty", "constant"]:
    """Describe a training column, or say why it carries nothing.

    `wanted` is the kind that the user's block for this column needs; without it the cells decide.
    """
    if wanted != "category" and has_number_dtype(series):
        return _learn_numbers(name, read_numbers(name, series), scaling, wanted)
    cells = Cells.read(name, series)
    if wanted == "number":
        return _learn_numbers(name, read_numbers(name, series), scaling, wanted)
    if wanted is None and not isinstance(series.dtype, pd.CategoricalDtype):
        cells.refuse_dates()
        if cells.look_numeric():
            return _learn_numbers(name, read_numbers(name, series), scaling, wanted)
    return _learn_categories(cells, wanted)


def _learn_numbers(
    name: Hashable, x: np.ndarray, scaling: str, wanted: Kind | None
) -> Column | Literal["empty", "constant"]:
    observed = x[~np.isnan(x)]
    distinct, counts = np.unique(observed, return_counts=True)
    if len(distinct) < 2:
        return "constant" if len(distinct) else "empty"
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
    return Column(name, reference, len(distinct), tied, scaler, whole)


def _learn_categories(cells: Cells, wanted: Kind | None) -> Column | Literal["empty", "constant"]:
    n_levels, n_observed = len(cells.values), int((cells.codes >= 0).sum())
    if n_levels < 2:
        return "constant" if n_levels else "empty"
    mostly_unique = n_levels == n_observed >= 10 or n_levels > max(20, n_observed / 2)
    if n_levels > MAX_LEVELS or (mostly_unique and wanted is None):
        raise ValueError(
            f"Column {cells.name!r} has {n_levels} different values in {n_observed} rows, such as "
            f"{str(cells.values[0])[:40]!r}, so it looks like free text or an ID. Drop it, or "
            f"group its values into categories that repeat (the limit is {MAX_LEVELS} levels)."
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
