"""What `tell` is given, as answers on today's rows."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...data.frames import native
from ..identity.names import find_rows
from ..ledger.events import KEY_PATTERN
from ..record import Record
from .cells import first_difference
from .layout import KEY, LABEL, Layout, folded

FINISHED = "hybridbayes_finished"  # among the attrs of a finished table, and so of its columns
_NOTES = re.compile(r"notes?|comments?|remarks?|your note")
_LOST_INDEX = ("unnamed: 0", "index")  # what pandas calls an index that became a column
_FEWEST_RENUMBERED = 4  # fewer labels for rows 0, 1, ... may well be meant for those
_NOT_IN_X = -(2**62)


class Told(NamedTuple):
    """One line of what was told. Its `label` is as it was written, and None if it is blank."""

    row: int
    label: Any
    note: str | None
    key: str | None
    source: str | None  # in a finished table that is handed back


def read_told(told: Any, frame: pd.DataFrame, record: Record, from_file: bool) -> list[Told]:
    """Each line that has a row. Raise if any cannot be placed, or its cells are another row's."""
    sheet = _Sheet(_as_frame(told, frame), frame, record, from_file)
    lines, labels = sheet.lines, sheet.lines[sheet.label]
    blank = labels.isna() | labels.astype(str).str.strip().eq("")
    labels = labels.astype(object).where(~blank, None).tolist()
    rows, keys = sheet.find_rows(~blank.to_numpy())
    sheet.check_cells(np.where(blank & from_file, _NOT_IN_X, rows), keys)
    notes = [None if pd.isna(n) else str(n).strip() or None for n in sheet.column(sheet.note)]
    sources = sheet.column(sheet.source)
    if sheet.source is None and getattr(told, "attrs", {}).get(FINISHED):
        sources = [FINISHED] * len(lines)
    found = map(Told, rows.tolist(), labels, notes, keys, sources)
    return [line for line in found if line.row != _NOT_IN_X]


def stray_answers(sheet: pd.DataFrame, frame: pd.DataFrame) -> list[tuple[int, str, Any, bool]]:
    """What a file has in spare columns beside a blank label: line, heading, cell, and if a note."""
    layout = Layout.of(frame)
    ours = {folded(heading) for heading in layout.headings if heading != layout.note}
    label = next(name for name in sheet.columns if folded(name) == LABEL)
    blank = sheet[sheet[label].isna()]
    if KEY in map(folded, sheet.columns):  # other lines are remarks and totals
        blank = blank[blank[next(name for name in sheet if folded(name) == KEY)].notna()]
    spare = [
        name for name in sheet.columns[1:] if folded(name) not in {*ours, "source", "probability"}
    ]
    return [
        (line, name, cell, bool(_NOTES.fullmatch(folded(name))))
        for name in spare
        for line, cell in blank[name].dropna().items()
    ]


def _as_frame(told: Any, frame: pd.DataFrame) -> pd.DataFrame:
    told = native(told)
    if isinstance(told, pd.DataFrame):
        return told
    if not isinstance(told, pd.Series | Mapping):
        raise ValueError(
            f"tell takes a Series on the rows' index, a DataFrame or a sheet's path, not a "
            f"{type(told).__name__}. Pass pd.Series(labels, index=batch.index)."
        )
    lines = pd.Series(told, dtype=object).to_frame(_ALONE)
    lines.attrs = {"nameless": isinstance(told, pd.Series) and told.name in (None, LABEL)}
    return lines


_ALONE = "the labels"  # heads a Series


class _Sheet:
    """Some `lines`, and which of their columns has the labels, notes, keys and sources."""

    def __init__(
        self, lines: pd.DataFrame, frame: pd.DataFrame, record: Record, from_file: bool
    ) -> None:
        self.lines, self._frame, self._record, self._from_file = lines, frame, record, from_file
        layout, headings = Layout.of(frame), {folded(name): name for name in lines.columns}
        self._key = headings.pop(KEY, None)
        written = from_file or self._key is not None  # by us, with the table's `label` renamed
        self._shared: dict[Hashable, Hashable] = {}
        for name, heading in layout.columns.items():
            if (wanted := folded(heading if written else name)) in headings:
                self._shared[name] = headings.pop(wanted)
        names = [folded(layout.row), *_LOST_INDEX]
        self._names = next((headings.pop(name) for name in names if name in headings), None)
        finished = {LABEL, "probability", "source"} <= set(map(folded, lines.columns))
        self.source = next(
            (name for name in lines.columns if finished and folded(name) == "source"), None
        )
        if finished:  # the finished table's own columns are not the table's of the same names
            self._shared = {
                k: v
                for k, v in self._shared.items()
                if folded(v) not in (LABEL, "probability", "source")
            }
            headings[LABEL] = next(name for name in lines.columns if folded(name) == LABEL)
        self.note = next((headings.pop(n) for n in list(headings) if _NOTES.fullmatch(n)), None)
        self.label = headings.get(LABEL) or self._only(list(headings.values()))

    def column(self, name: Hashable | None) -> list[Any]:
        """Its cells, or None for each if there is no such column."""
        return [None] * len(self.lines) if name is None else self.lines[name].tolist()

    def find_rows(self, answered: np.ndarray) -> tuple[np.ndarray, list[str | None]]:
        """Each line's row, by its key or else by its name, and the keys that are known."""
        names = self._row_names()
        rows = find_rows(self._frame.index, names)
        rows[rows < 0] = _NOT_IN_X
        keys: list[str | None] = [None] * len(rows)
        asked: dict[str, list[int]] = {}
        for i, cell in enumerate(self.column(self._key)):
            key = KEY_PATTERN.fullmatch(str(cell).strip().lower())
            if key and (batch := self._record.batches.get(key["batch"])):
                if batch.id not in asked:
                    asked[batch.id] = self._record.rows_of(batch)
                if int(key["place"]) < len(asked[batch.id]):
                    rows[i], keys[i] = asked[batch.id][int(key["place"])], key[0]
        named = np.zeros(len(rows), bool) if self._from_file else ~pd.isna(names.to_flat_index())
        for i in np.flatnonzero((rows == _NOT_IN_X) & (answered | named))[:1]:
            raise self._lost(int(i), names)
        return rows, keys

    def check_cells(self, rows: np.ndarray, keys: list[str | None]) -> None:
        """Raise if a line has another row's cells, unless the table was corrected since."""
        checked = np.flatnonzero((rows >= 0) & ~self._corrected_since(keys))
        for name, heading in self._shared.items():
            ours, theirs = self._frame[name].iloc[rows[checked]], self.lines[heading].iloc[checked]
            if (place := first_difference(ours, theirs)) is not None:
                raise ValueError(
                    f"{self._line(int(checked[place]))} has {_short(theirs.iloc[place])} in column "
                    f"{name!r}, but row {ours.index.tolist()[place]!r} of X has "
                    f"{_short(ours.iloc[place])}, so no label was taken. Its index may have been "
                    "lost, as it is by pd.read_csv without index_col=0, or only some columns were "
                    "sorted. If the cell was merely edited, remove that column and tell it again."
                )

    def _corrected_since(self, keys: list[str | None]) -> np.ndarray:
        found = np.zeros(len(keys), dtype=bool)
        for i, key in enumerate(keys):
            if key and (parts := KEY_PATTERN.fullmatch(key)):
                batch = self._record.batches[parts["batch"]].data
                found[i] = self._record.places.corrected(batch["table"])[
                    batch["rows"][int(parts["place"])]
                ]
        return found

    def _row_names(self) -> pd.Index:
        lines = self.lines
        numbered = not isinstance(lines.index, pd.MultiIndex) and lines.index.dtype.kind == "i"
        fresh = numbered and lines.index.equals(pd.RangeIndex(len(lines)))
        if self._names is not None and (self._from_file or (numbered and lines.index.name is None)):
            cells = lines[self._names].map(
                lambda c: c.removeprefix("'") if isinstance(c, str) else c
            )
            return pd.Index(cells, dtype=object)
        if self._from_file:
            return pd.Index([None] * len(lines), dtype=object)
        if fresh and not self._shared and self._key is None and lines.attrs.get("nameless", True):
            self._refuse_a_batch_without_its_index()
        return lines.index

    def _refuse_a_batch_without_its_index(self) -> None:
        n, record = len(self.lines), self._record
        meant = set(find_rows(self._frame.index, self.lines.index).tolist())
        if n < _FEWEST_RENUMBERED or n == len(self._frame) or meant <= set(record.pending):
            return
        batches = [record.rows_of(batch) for batch in record.batches.values()]
        waiting = any(len(rows) == n and set(rows) <= set(record.pending) for rows in batches)
        audits = list(record.audits.values())[-1:]
        if waiting or any(len(a.drawn) == n and a.id not in record.spent for a in audits):
            raise ValueError(
                f"These {n} labels are for rows 0 to {n - 1}, but the {n} rows that were asked for "
                "are others, so no label was taken. Keep the batch's index, as pd.read_csv(..., "
                "index_col=0) does. If you do mean those rows, pass labels.to_dict()."
            )

    def _only(self, others: list[Hashable]) -> Hashable:
        filled = [
            n for n in others if self.lines[n].notna().any() or not str(n).startswith("Unnamed")
        ]
        if len(filled) != 1:
            raise ValueError(
                "tell needs one column that X lacks, for the labels, but found "
                f"{filled or 'none'}. Pass that column alone, or call it 'label'."
            )
        return filled[0]

    def _line(self, i: int) -> str:
        name = self.lines.index.tolist()[i]
        return f"Line {name} of the sheet" if self._from_file else f"The frame's row {name!r}"

    def _lost(self, i: int, names: pd.Index) -> ValueError:
        if self._from_file and pd.isna(names[i]):
            return ValueError(
                f"{self._line(i)} has the label {self.lines[self.label].iloc[i]!r} but no row's "
                f"name or {KEY!r}, so no label was taken. Restore those, or clear that label."
            )
        return ValueError(
            f"Row {names.tolist()[i]!r} is not in X, so no label was taken. Keep each batch's "
            "index, as pd.read_csv(..., index_col=0) does."
        )


def _short(cell: Any) -> str:
    text = str(cell)
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
