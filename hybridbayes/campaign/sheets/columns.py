"""Which column of what was told holds what."""

import re
from collections.abc import Hashable, Iterable

import pandas as pd

from ..progress import SOURCES
from .layout import KEY, LABEL, Layout, folded

NOTES = re.compile(r"notes?|comments?|remarks?|your note")
_LOST_INDEX = ("unnamed: 0", "index")  # what pandas calls an index that became a column
_LEAST_SHARE_OF_SOURCES = 0.9  # among a column's cells, if it is `source` under another heading


class Columns:
    """The headings of the `label`, `note`, `key`, rows' `names` and a finished table's `source`.

    `shared` has the heading of each of the table's columns that is there.
    """

    def __init__(self, lines: pd.DataFrame, frame: pd.DataFrame, from_file: bool) -> None:
        self._lines = lines
        self._free = list(lines.columns)  # the headings that have no meaning yet
        layout = Layout.of(frame)
        self.key = self._take([KEY])
        self.source = self._find_source(frame)
        label = None
        if self.source is not None:  # its own columns are not the table's of the same names
            self._take([self.source])
            self._take(["probability"])
            label = self._take([LABEL])
        self.shared = self._take_shared(layout)
        self.names = self._take_names(frame.index, layout)
        self.note = self._take(name for name in self._free if NOTES.fullmatch(folded(name)))
        if label is None:
            label = self._take([LABEL])
        if label is None and from_file and not self._spare():
            label = self._reclaim_label()
        self.label = self._only_spare() if label is None else label

    def _take(self, wishes: Iterable[Hashable]) -> Hashable | None:
        """Claim a free column by the first heading that one has, in the same case if possible."""
        for wish in wishes:
            alike = [name for name in self._free if folded(name) == folded(wish)]
            if alike:
                found = next((name for name in alike if str(name) == str(wish)), alike[0])
                self._free.remove(found)
                return found
        return None

    def _take_shared(self, layout: Layout) -> dict[Hashable, Hashable]:
        """Claim the columns of X. In a sheet of ours, its own `label` has another heading."""
        exact = set(map(str, self._free))
        shared = {}
        for name in sorted(layout.columns, key=lambda name: str(name) not in exact):
            ours = layout.columns[name]
            heading = self._take([ours] if self.key is not None else [ours, name])
            if heading is not None:
                shared[name] = heading
        return shared

    def _take_names(self, index: pd.Index, layout: Layout) -> list[Hashable]:
        """Claim the rows' names: one column, or one for each level of the index, or none."""
        if index.nlevels > 1:
            free = list(self._free)
            levels = [
                self._take([name, f"level_{j}", f"Unnamed: {j}"])
                for j, name in enumerate(index.names)
            ]
            if None not in levels:
                return levels
            self._free = free
        own = [] if folded(index.name) in ("none", LABEL) else [index.name]
        heading = self._take([layout.row, *own, *_LOST_INDEX])
        return [] if heading is None else [heading]

    def _find_source(self, frame: pd.DataFrame) -> Hashable | None:
        """A finished table's `source`, known by its cells since X may have one too."""
        headings = set(map(folded, self._free))
        if LABEL not in headings:
            return None
        for name in self._free:
            is_in_table = name in frame.columns and _are_sources(frame[name]).any()
            if folded(name) == LABEL or (is_in_table and "probability" not in headings):
                continue
            found = _are_sources(self._lines[name])
            if "source" in folded(name) and found.any():
                return name
            if not is_in_table and found.mean() >= _LEAST_SHARE_OF_SOURCES:
                return name
        return None

    def _reclaim_label(self) -> Hashable | None:
        """With no other column for them, a file's answers are in `label` though X has one too."""
        for name, heading in self.shared.items():
            if folded(heading) == LABEL:
                return self.shared.pop(name)
        return None

    def _spare(self) -> list[Hashable]:
        """The free columns, but for those that have neither a heading nor a cell."""
        return [
            name
            for name in self._free
            if self._lines[name].notna().any() or not str(name).startswith("Unnamed")
        ]

    def _only_spare(self) -> Hashable:
        spare = self._spare()
        if len(spare) != 1:
            raise ValueError(
                "tell needs one column that X lacks, for the labels, but found "
                f"{spare or 'none'}. Pass that column alone, or call it 'label'."
            )
        return spare[0]


def _are_sources(cells: pd.Series) -> pd.Series:
    return cells.map(lambda cell: isinstance(cell, str) and cell in SOURCES).astype(bool)
