"""Answers as they arrive, in any form, and the events that they come to."""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..labels.given import read_y
from . import handing_back
from .answering import as_events, who_answered
from .ledger.events import Event
from .progress import Progress
from .sheets.classes import CANNOT_SAY, Spelling
from .sheets.layout import LABEL, folded
from .sheets.reading import read_sheet
from .sheets.telling import Told, read_told, stray_answers

# What pd.read_csv turns into gaps.
_READ_AS_GAPS = frozenset(["None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>"])


class Inbox:
    """It reads answers against how things stand, and changes nothing. `marker` means no label."""

    def __init__(
        self,
        frame: pd.DataFrame,
        progress: Progress,
        marker: Any,
        guess_columns: Sequence[Hashable],
    ) -> None:
        self._guess_columns = guess_columns
        self._frame = frame
        self._progress = progress
        record = progress.record
        self._spelling = Spelling(record.classes, record.old_names, record.fixed, marker)

    def from_python(self, told: Any, by: str | None) -> list[Event]:
        """A Series, a dict or a frame, in which a gap means "cannot say"."""
        lines = read_told(told, self._frame, self._progress.record, from_file=False)
        lines = handing_back.with_marked_sources(lines, told, self._progress)
        if isinstance(told, pd.DataFrame):
            self._refuse_vanished_class(lines)
            lines = self._without_pasted_guesses(lines)
        if isinstance(told, pd.Series) and not self._progress.record.fixed:
            self._spelling.declare(read_y(told).declared)
        return self._events(lines, by, from_file=False)

    def from_sheet(self, path: Path, by: str | None) -> list[Event]:
        """A file, in which a blank stays pending."""
        sheet, unicode = read_sheet(path)
        lines = read_told(sheet, self._frame, self._progress.record, from_file=True)
        lines = [line for line in lines if line.label is not None]
        self._refuse_untouched_guesses(lines, path)
        for stray in stray_answers(sheet, self._frame):
            is_a_class = self._spelling.find(stray.cell) is not None
            if is_a_class or not (lines or stray.is_note):
                raise ValueError(
                    f"Line {stray.line} of {path.name} has no label, but has {stray.cell!r} under "
                    f"{stray.heading!r}, so no label was taken. Move answers to the column "
                    "'label', or clear that cell."
                )
        if not unicode:
            self._refuse_garbled(lines, path)
        return self._events(self._without_pasted_guesses(lines), by, from_file=True)

    def from_y(self, labels: pd.Series) -> list[Event]:
        """Labels by position. Any that was ever told is skipped, since a cell may be run again."""
        record = self._progress.record
        classes = self._spelling.read(labels.tolist(), lenient=True)
        told = {(row, record.present_name(label)) for row, label in record.ever_told}
        lines = [
            Told(row, label)
            for row, label in zip(labels.index.tolist(), classes, strict=True)
            if label is not None and (row, label) not in told
        ]
        new_labels = [line.label for line in lines]
        return as_events(lines, new_labels, self._progress, author=lambda *_: None)

    def refuse_to_replace(self, path: Path) -> None:
        """Raise if the file holds work that the ledger lacks, or is no sheet."""
        if not path.exists() or not path.stat().st_size:
            return
        try:
            has_work = self._holds_work(path)
        except ValueError as error:
            raise ValueError(
                f"{path} is there already, and cannot be read as one of this campaign's sheets, so "
                f"it was not replaced. Choose another path. Reading it says: {error}"
            ) from None
        if has_work:
            raise ValueError(
                f"{path} holds answers or notes that the campaign lacks, so it was not replaced. "
                "Tell it first, or choose another path."
            )

    def _holds_work(self, path: Path) -> bool:
        if self.from_sheet(path, by=None):
            return True
        sheet, _ = read_sheet(path)
        return bool(stray_answers(sheet, self._frame))

    def _events(self, lines: list[Told], by: str | None, from_file: bool) -> list[Event]:
        if any(line.source for line in lines):
            lines = handing_back.changed_lines(lines, self._progress, self._spelling.find)
        labels = self._spelling.read([line.label for line in lines], from_file)
        record = self._progress.record
        return as_events(lines, labels, self._progress, partial(who_answered, by, record))

    def _without_pasted_guesses(self, lines: list[Told]) -> list[Told]:
        return handing_back.without_pasted_guesses(lines, self._progress, self._spelling.find)

    def _refuse_untouched_guesses(self, lines: Sequence[Told], path: Path) -> None:
        """A column of guesses may be called "label", which in a user's own file means answers."""
        if not lines or any(line.key or line.source or line.row < 0 for line in lines):
            return
        for name in self._guess_columns:
            if folded(name) != LABEL:
                continue
            guesses = self._frame[name].iloc[[line.row for line in lines]].dropna()
            if [str(cell).strip() for cell in guesses] == [str(line.label) for line in lines]:
                raise ValueError(
                    f"The labels in {path.name} are just the guesses of X's column {name!r}, so "
                    "none was taken. Write the sheet with next(path=), which leaves guesses off."
                )

    def _refuse_vanished_class(self, lines: Sequence[Told]) -> None:
        at_risk = [name for name in self._spelling.known if name in _READ_AS_GAPS]
        spelled = {line.label for line in lines if isinstance(line.label, str)}
        gaps = any(line.label is None and not line.source for line in lines)
        lost = [name for name in at_risk if name not in spelled]
        if gaps and lost:
            raise ValueError(
                f"The frame has missing labels, and pd.read_csv makes the class {lost[0]!r} one, "
                "so no label was taken. Tell the file's path, or read it with "
                f'keep_default_na=False. For "cannot say", write {CANNOT_SAY!r}.'
            )

    def _refuse_garbled(self, lines: Sequence[Told], path: Path) -> None:
        """An old encoding turns other scripts into other letters, or into question marks."""
        foreign = any(not _fits_old_encoding(str(name)) for name in self._spelling.known)
        for label in {str(line.label) for line in lines}:
            doubtful = not label.isascii() or (foreign and "?" in label)
            if doubtful and self._spelling.find(label) is None:
                raise ValueError(
                    f"{path.name} was saved in an old encoding, which may have garbled the label "
                    f"{label!r}, so no label was taken. Save it as CSV UTF-8 or .xlsx."
                )


def _fits_old_encoding(text: str) -> bool:
    return text.encode("cp1252", "ignore").decode("cp1252") == text
