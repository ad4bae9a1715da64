"""What reading a table finds amiss, gathered over all of its rows and said once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np

from ...warn import warn
from ..column import Column
from .limits import EVERYTHING, beyond_gap, outside

_N_NUMBERS_SHOWN = 3
_N_CATEGORIES_SHOWN = 5
# Fewer cells than this must lie far outside the training range to be worth a warning.
_MIN_STRAYS = 5
# A gap that does harm, over the range of the rest. A fixed coupling is harmed by a smaller one.
_HARMFUL_GAP = 3.0
_HARMFUL_GAP_IF_FRAGILE = 0.5
_FATES = {
    "code": "Codes far outside the rest of their column count as missing",
    "wild": "Cells far outside the rest of their column count as its highest or lowest value",
}


class Surprises:
    """New categories, wild cells, and columns that have left their training range."""

    def __init__(self) -> None:
        self._unseen: dict[Hashable, dict[Any, None]] = {}
        self._examples: dict[str, dict[Column, dict[float, None]]] = defaultdict(dict)
        self._zoned: dict[Hashable, None] = {}
        self._counts: dict[Column, Counter[str]] = defaultdict(Counter)

    def note_unseen(self, name: Hashable, values: list[Any]) -> None:
        """Remember categories that fitting did not see."""
        if values:
            self._unseen.setdefault(name, {}).update(dict.fromkeys(values[:_N_CATEGORIES_SHOWN]))

    def note_zone(self, name: Hashable) -> None:
        """Remember that a column's times name their zone, as those in fitting did not."""
        self._zoned[name] = None

    def note_numbers(self, column: Column, x: np.ndarray, coded: np.ndarray) -> None:
        """Remember a numeric column's codes, its wild cells, and how far the rest have moved."""
        wild = outside(x, column.limits) & ~coded
        counts = self._counts[column]
        for fate, found in ("code", coded), ("wild", wild):
            if found.any():
                examples = np.unique(x[found])[: _N_NUMBERS_SHOWN + 1].tolist()
                self._examples[fate].setdefault(column, {}).update(dict.fromkeys(examples))
                counts[fate] += int(found.sum())
        counts.update(_count_strays(column, x[~(np.isnan(x) | coded | wild)]))

    def warn(self) -> None:
        """Give one warning for all wild cells, and one for each other column that is amiss."""
        messages = [
            f"Column {name!r} has categories that were not seen in fitting, such as "
            f"{', '.join(map(repr, list(values)[:_N_CATEGORIES_SHOWN]))}. They count as missing."
            for name, values in self._unseen.items()
        ]
        messages += [
            f"Column {name!r} has times with a zone, but those in fitting had none, so each is "
            "taken on its own clock. Convert them to the training rows' zone, and drop the zone "
            "with .dt.tz_localize(None)."
            for name in self._zoned
        ]
        if self._examples:
            fates = [
                f"{_FATES[fate]}: {'; '.join(self._describe(fate, column) for column in columns)}."
                for fate, columns in self._examples.items()
            ]
            messages.append(
                f"{' '.join(fates)} Correct any that are errors, or make them NaN. To take them as "
                "they are, fit with keep_outliers=True or a list of columns."
            )
        for column, counts in self._counts.items():
            telling = counts["stray"] if counts["stray"] >= _MIN_STRAYS else counts["far"]
            if column.extent and telling > counts["judged"] / 2:
                messages.append(
                    f"Column {column.name!r} has most of its values outside the training range "
                    f"({column.extent[0]:.6g} to {column.extent[1]:.6g}), or far closer to 0 than "
                    "in fitting, so these predictions may be wrong. Check that its unit is the "
                    "same."
                )
        for message in messages:
            warn(message)

    def _describe(self, fate: str, column: Column) -> str:
        counts = self._counts[column]
        values = list(self._examples[fate][column])
        shown = ", ".join(f"{value:.12g}" for value in values[:_N_NUMBERS_SHOWN])
        shown += ", ..." if len(values) > _N_NUMBERS_SHOWN else ""
        text = f"{counts[fate]} in column {column.name!r} ({shown})"
        if fate == "wild" and counts[fate] > counts["judged"] and len(values) > _N_NUMBERS_SHOWN:
            text += ", which lies mostly outside the training range, so check its unit"
        return text


def _count_strays(column: Column, x: np.ndarray) -> dict[str, int]:
    """How many cells could show a change of unit, how many do, and how many do so beyond doubt."""
    if column.extent is None:
        return {"judged": len(x)}
    low, high = column.extent
    spans_zero = low <= 0 <= high
    if spans_zero:
        x = x[x != 0]  # 0 is the same in any unit
    span = high - low
    margin = span * (0.05 + 2 / column.n_distinct)  # few values show less of their range
    shrunken = np.abs(x) < column.small / 5
    stray = outside(x, (low - margin, high + margin)) | shrunken
    far = outside(x, (low - margin - 2 * span, high + margin + 2 * span))
    far &= column.tied < 0.5  # a column that is mostly one value shows little of its range
    if not spans_zero:
        nearest_zero = min(abs(low), abs(high))
        far |= (x != 0) & (np.abs(x) < nearest_zero / 20)
    return {"judged": len(x), "stray": int(stray.sum()), "far": int(far.sum())}


def warn_about_far_cells(
    columns: Iterable[Column], raw: np.ndarray, classes: np.ndarray, fragile: Collection[Hashable]
) -> None:
    """One warning for kept cells that lie apart. Columns under a fixed coupling are `fragile`."""
    found = []
    for column, x in zip(columns, raw.T, strict=True):
        far = _beyond_either_gap(x, _HARMFUL_GAP)
        if column.name in fragile:  # as the feature model sees it
            far |= _beyond_either_gap(column.scale(x), _HARMFUL_GAP_IF_FRAGILE)
        if column.limits != EVERYTHING and far.any():
            of_far = set(classes[far]) - {-1}
            if of_far <= set(classes[~far]):  # or else the labels show that they are a class
                found.append(f"{far.sum()} in column {column.name!r} (such as {x[far][0]:.6g})")
    if found:
        warn(
            f"Some cells lie well apart from the rest of their column: {'; '.join(found)}. They "
            "are kept, and may be taken for a class. If they are errors, codes or in another unit, "
            "correct them or make them NaN. If they are real, fit with keep_outliers=True or a "
            "list of columns, and prefer coupling='learn'."
        )


def _beyond_either_gap(x: np.ndarray, gap: float) -> np.ndarray:
    return beyond_gap(x, gap) | beyond_gap(-x, gap)
