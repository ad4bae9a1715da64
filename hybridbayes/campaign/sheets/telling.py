"""What `tell` is given, as answers on today's rows."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...table.frames import native
from ..identity.names import find_rows
from ..ledger.events import KEY_PATTERN, Event
from ..record import Record
from .cells import first_difference
from .classes import CANNOT_SAY
from .columns import NOTES, Columns
from .layout import KEY, LABEL, Layout, folded

_FEWEST_RENUMBERED = 4  # fewer labels for rows 0, 1, ... may well be meant for those
_NOT_IN_X = -(2**62)  # no row's number, though those of rows that have left are negative too
_SERIES_HEADING = "the labels"
_LONGEST_QUOTE = 40  # characters of a cell, in a message


class Told(NamedTuple):
    """One line of what was told. Its `label` is as it was written, and None if it is blank."""

    row: int
    label: Any
    note: str | None = None
    key: str | None = None
    source: str | None = None  # in a finished table that is handed back


class Stray(NamedTuple):
    """A cell in a spare column of a file's line that has no label."""

    line: int
    heading: str
    cell: object

    @property
    def is_note(self) -> bool:
        """Whether its column is one for notes."""
        return NOTES.fullmatch(folded(self.heading)) is not None


class _Key(NamedTuple):
    """A line's key as text, with the batch and the place in it that it stands for."""

    text: str
    batch: Event
    place: int


def read_told(told: Any, frame: pd.DataFrame, record: Record, from_file: bool) -> list[Told]:
    """Each line that has a row. Raise if any cannot be placed, or its cells are another row's."""
    sheet = _Sheet(_as_frame(told, frame), frame, record, from_file)
    labels = sheet.lines[sheet.columns.label]
    blank = labels.isna() | labels.astype(str).str.strip().eq("")
    labels = labels.astype(object).where(~blank, None).tolist()
    rows = sheet.find_rows(answered=~blank.to_numpy())
    unanswered_in_file = blank & from_file
    sheet.check_cells(np.where(unanswered_in_file, _NOT_IN_X, rows))
    keys = [key.text if key else None for key in sheet.keys]
    notes = [_as_text(cell) for cell in sheet.cells(sheet.columns.note)]
    sources = [_as_text(cell) for cell in sheet.cells(sheet.columns.source)]
    found = map(Told, rows.tolist(), labels, notes, keys, sources)
    return [line for line in found if line.row != _NOT_IN_X]


def stray_answers(sheet: pd.DataFrame, frame: pd.DataFrame) -> list[Stray]:
    """What a file has beside a blank label, which may be an answer in the wrong column."""
    layout = Layout.of(frame)
    ours = {folded(heading) for heading in layout.headings if heading != layout.note}
    ours |= {"source", "probability"}  # of a finished table
    label = next(name for name in sheet.columns if folded(name) == LABEL)
    key = next((name for name in sheet.columns if folded(name) == KEY), None)
    blank = sheet[sheet[label].isna()]
    if key is not None:  # other lines are remarks and totals
        blank = blank[blank[key].notna()]
    spare = [name for name in sheet.columns[1:] if folded(name) not in ours]
    return [
        Stray(line, name, cell) for name in spare for line, cell in blank[name].dropna().items()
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
    lines = pd.Series(told, dtype=object).to_frame(_SERIES_HEADING)
    lines.attrs = {"nameless": isinstance(told, pd.Series) and told.name in (None, LABEL)}
    return lines


class _Sheet:
    """Some `lines`, and the rows that they are about."""

    def __init__(
        self, lines: pd.DataFrame, frame: pd.DataFrame, record: Record, from_file: bool
    ) -> None:
        self.lines = lines
        self._frame = frame
        self._record = record
        self._from_file = from_file
        self.columns = Columns(lines, frame, from_file)
        self.keys = [self._read_key(cell) for cell in self.cells(self.columns.key)]

    def cells(self, name: Hashable | None) -> list[Any]:
        """A column's, or None for each if there is no such column."""
        return [None] * len(self.lines) if name is None else self.lines[name].tolist()

    def find_rows(self, answered: np.ndarray) -> np.ndarray:
        """Each line's row, by its key or else by its name."""
        names = self._row_names()
        rows = find_rows(self._frame.index, names)
        rows[rows < 0] = _NOT_IN_X
        batches = {key.batch for key in self.keys if key}
        asked = {batch: self._record.rows_of(batch) for batch in batches}
        for i, key in enumerate(self.keys):
            if key:
                rows[i] = asked[key.batch][key.place]
        named = np.zeros(len(rows), bool) if self._from_file else ~pd.isna(names.to_flat_index())
        lost = (rows == _NOT_IN_X) & (answered | named)
        if lost.any():
            raise self._lost(int(lost.argmax()), names)
        return rows

    def check_cells(self, rows: np.ndarray) -> None:
        """Raise if a line has another row's cells, unless the table was corrected since."""
        checked = np.flatnonzero((rows >= 0) & ~self._corrected_since_asked())
        for name, heading in self.columns.shared.items():
            ours = self._frame[name].iloc[rows[checked]]
            theirs = self.lines[heading].iloc[checked]
            place = first_difference(ours, theirs)
            if place is not None:
                raise ValueError(
                    f"{self._line(int(checked[place]))} has {_short(theirs.iloc[place])} in column "
                    f"{name!r}, but row {ours.index.tolist()[place]!r} of X has "
                    f"{_short(ours.iloc[place])}, so no label was taken. Its index may have been "
                    "lost, as it is by pd.read_csv without index_col=0, or only some columns were "
                    "sorted. If the cell was merely edited, remove that column and tell it again."
                )

    def _read_key(self, cell: object) -> _Key | None:
        """None unless the cell is the key of a row that this campaign asked for."""
        parts = KEY_PATTERN.fullmatch(str(cell).strip().lower())
        if parts is None or parts["batch"] not in self._record.batches:
            return None
        key = _Key(parts.group(), self._record.batches[parts["batch"]], int(parts["place"]))
        return key if key.place < len(key.batch.data["rows"]) else None

    def _corrected_since_asked(self) -> np.ndarray:
        found = np.zeros(len(self.keys), dtype=bool)
        for i, key in enumerate(self.keys):
            if key:
                batch = key.batch.data
                position = batch["rows"][key.place]
                found[i] = self._record.places.corrected(batch["table"])[position]
        return found

    def _row_names(self) -> pd.Index:
        lines, columns = self.lines, self.columns
        numbered = lines.index.dtype.kind == "i"
        if columns.names and (self._from_file or (numbered and lines.index.name is None)):
            cells = lines[columns.names].astype(object).map(_unquoted).to_numpy(object).tolist()
            names = [levels[0] if len(levels) == 1 else _as_tuple(levels) for levels in cells]
            return pd.Index(names, dtype=object, tupleize_cols=False)
        if self._from_file:
            return pd.Index([None] * len(lines), dtype=object)
        from_zero = numbered and lines.index.equals(pd.RangeIndex(len(lines)))
        unchecked = not columns.shared and columns.key is None
        if from_zero and unchecked and lines.attrs.get("nameless", True):
            self._refuse_a_batch_without_its_index()
        return lines.index

    def _refuse_a_batch_without_its_index(self) -> None:
        n = len(self.lines)
        record = self._record
        meant = find_rows(self._frame.index, self.lines.index).tolist()
        if n < _FEWEST_RENUMBERED or n == len(self._frame) or set(meant) <= set(record.pending):
            return
        labels = zip(meant, self.cells(self.columns.label), strict=True)
        if all((row, _or_none(label)) in record.ever_told for row, label in labels):
            return  # the same call once more
        if n in _sizes_of_open_batches(record):
            raise ValueError(
                f"These {n} labels are for rows 0 to {n - 1}, but the {n} rows that were asked for "
                "are others, so no label was taken. Keep the batch's index, as pd.read_csv(..., "
                "index_col=0) does. If you do mean those rows, pass labels.to_dict()."
            )

    def _line(self, i: int) -> str:
        name = self.lines.index.tolist()[i]
        return f"Line {name} of the sheet" if self._from_file else f"The frame's row {name!r}"

    def _lost(self, i: int, names: pd.Index) -> ValueError:
        if self._from_file and pd.isna(names[i]):
            label = self.lines[self.columns.label].iloc[i]
            return ValueError(
                f"{self._line(i)} has the label {label!r} but no row's name or {KEY!r}, so no "
                "label was taken. Restore those, or clear that label."
            )
        return ValueError(
            f"Row {names.tolist()[i]!r} is not in X, so no label was taken. Keep each batch's "
            "index, as pd.read_csv(..., index_col=0) does."
        )


def _sizes_of_open_batches(record: Record) -> set[int]:
    """How many rows each batch, each person and the last audit still wait for."""
    sizes = set(Counter(ask.by for ask in record.pending.values()).values())
    for batch in record.batches.values():
        sizes.add(sum(row in record.pending for row in record.rows_of(batch)))
    if audit := record.last_audit:
        sizes.add(sum(row not in record.readings for row in record.drawn_by(audit).tolist()))
    return sizes


def _or_none(label: object) -> object:
    return None if pd.isna(label) or label == CANNOT_SAY else label


def _as_text(cell: object) -> str | None:
    text = "" if pd.isna(cell) else str(cell).strip()
    return text if text else None


def _as_tuple(levels: list[Hashable]) -> tuple[Hashable, ...] | None:
    return None if all(map(pd.isna, levels)) else tuple(levels)


def _unquoted(cell: object) -> object:
    return cell.removeprefix("'") if isinstance(cell, str) else cell


def _short(cell: object) -> str:
    text = " ".join(str(cell).split())
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")
