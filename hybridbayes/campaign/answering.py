"""From what was told to the event that records what is new in it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .identity.snapshot import Today
from .ledger.events import KEY_PATTERN, Event, How, Kind
from .progress import COPY, GIVEN, MODEL, Progress
from .readings import votes
from .record import Record
from .sheets.telling import FINISHED, Told


class _Answer(NamedTuple):
    row: int
    label: Any
    by: str | None
    note: str | None
    key: str | None
    again: bool


def without_the_campaigns_own(lines: Sequence[Told], progress: Progress, find: Any) -> list[Told]:
    """Of a finished table that is handed back, the lines that somebody has filled in or changed.

    `find` gives the class that a cell spells.
    """
    places, guesses = progress.record.places, set[tuple[int, Any]]()
    for audit in progress.record.audits.values():
        rows = places.of[audit.table][audit.pool]
        guesses.update(zip(rows.tolist(), audit.guesses, strict=True))
    sources = progress.table(**progress.record.goal)["source"].to_numpy()

    def is_ours(line: Told) -> bool:
        source = sources[line.row] if line.source == FINISHED else line.source
        label = find(line.label)
        if source == MODEL:
            return (line.row, label) in guesses
        told_before = (line.row, label) in progress.record.ever_told
        unchanged = label is not None and (label == progress.labels.of(line.row) or told_before)
        return line.label is None or (source in (GIVEN, COPY) and unchanged)

    return [line for line in lines if not is_ours(line)]


def as_events(
    lines: Sequence[Told], labels: Sequence[Any], by: str | None, record: Record, today: Today
) -> list[Event]:
    """One event, or none if nothing is new. `labels` are the lines' classes."""
    _refuse_two_labels(lines, labels, record)
    audit = next(reversed(record.audits.values()), None)
    drawn = record.places.of[audit.table][audit.pool[audit.drawn]] if audit else np.zeros(0, int)
    audited = set(drawn.tolist())
    answers: dict[tuple[int, str | None], _Answer] = {}
    for line, label in zip(lines, labels, strict=True):
        # A gap says "cannot say" only of a row that was asked for.
        if line.label is not None or line.row in record.pending or line.row in audited:
            answer, place = _as_answer(line, label, by, record), (line.row, line.key)
            if _is_news(answer, record) and (label is not None or place not in answers):
                answers[place] = answer
    if not answers:
        return []
    rows, classes, people, notes, keys, again = map(list, zip(*answers.values(), strict=True))
    data = record.places.address(np.array(rows))
    data.update(labels=classes, by=people)
    optional = {"notes": notes, "keys": keys, "again": again}
    data |= {name: values for name, values in optional.items() if any(values)}
    if audit and _reveals(np.array(rows), drawn, today):
        data["audits"] = [audit.id]
    return [Event.now(Kind.ANSWERED, **data)]


def _reveals(rows: np.ndarray, drawn: np.ndarray, today: Today) -> bool:
    """Whether any of the rows is an audited one, or a copy of one."""
    ours, audited = (np.where(r < 0, r, today.originals[r.clip(0)]) for r in (rows, drawn))
    return bool(np.isin(ours, audited).any())


def _as_answer(line: Told, label: Any, by: str | None, record: Record) -> _Answer:
    """An answer without a name is from whoever was asked for it."""
    ask = record.pending.get(line.row)
    if by is None and line.key and (key := KEY_PATTERN.fullmatch(line.key)):
        by = record.batches[key["batch"]].data["by"]
    elif by is None and ask:
        by = ask.by
    asked_again = ask is not None and ask.how == How.RECHECK
    again = bool(ask and asked_again and line.key in (None, ask.key) and ask.by in (None, by))
    return _Answer(line.row, label, by, line.note, line.key, again)


def _is_news(answer: _Answer, record: Record) -> bool:
    """Whether it is more than a call that was made twice, or a sheet that came back twice."""
    if answer.key in record.told_by_key:
        return bool(record.told_by_key[answer.key] != answer.label)
    readings = record.readings.get(answer.row, [])
    if answer.again or not readings:
        return True
    if answer.note and record.notes.get(answer.row) != answer.note:
        return True
    if answer.label is None:
        return False
    theirs = [reading for reading in readings if reading.by == answer.by]
    upheld = record.labels.get(answer.row) == answer.label
    return not (theirs and (upheld or set(votes(theirs)) == {answer.label}))


def _refuse_two_labels(lines: Sequence[Told], labels: Sequence[Any], record: Record) -> None:
    found: dict[tuple[int, str | None], Any] = {}
    for line, label in zip(lines, labels, strict=True):
        if pd.notna(label) and found.setdefault((line.row, line.key), label) != label:
            raise ValueError(
                f"Row {record.places.names([line.row]).tolist()[0]!r} is given two labels, "
                f"{found[line.row, line.key]!r} and {label!r}, so no label was taken."
            )
