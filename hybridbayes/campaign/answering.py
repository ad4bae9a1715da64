"""From what was told to the event that records what is new in it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .identity.snapshot import Today
from .ledger.events import KEY_PATTERN, Event, How, Kind
from .progress import Progress
from .readings import may_be_read_again, votes
from .record import Record
from .sheets.telling import Told


class _Answer(NamedTuple):
    row: int
    label: Any
    by: str | None
    note: str | None
    key: str | None
    again: bool


def who_answered(by: str | None, record: Record, line: Told, label: Any) -> str | None:
    """An answer without a name is from whoever was asked for it."""
    if by is not None:
        return by
    if line.key and (key := KEY_PATTERN.fullmatch(line.key)):
        asked, told = record.batches[key["batch"]].data["by"], record.told_by_key.get(line.key, {})
        agreeing = [name for name, theirs in told.items() if theirs == label]
        if agreeing:  # the same sheet once more
            return agreeing[0]
        return asked or next(reversed(told), None)
    asked = record.last_asked.get(line.row)
    readers = {reading.by for reading in record.readings.get(line.row, [])}
    return asked if line.row in record.pending or readers == {asked} else None


def as_events(
    lines: Sequence[Told],
    labels: Sequence[Any],
    progress: Progress,
    author: Callable[[Told, Any], str | None],
) -> list[Event]:
    """One event, or none if nothing is new. `labels` are the lines' classes."""
    record, audit = progress.record, progress.record.last_audit
    _refuse_two_labels(lines, labels, record)
    drawn = record.drawn_by(audit) if audit else np.zeros(0, int)
    audited = set(drawn.tolist())
    told_twice = record.last_told <= set(zip((line.row for line in lines), labels, strict=True))
    answers: dict[tuple[int, str | None], _Answer] = {}
    for line, label in zip(lines, labels, strict=True):
        if line.label is None and line.row not in record.pending and line.row not in audited:
            continue  # a gap says "cannot say" only of a row that was asked for
        answer, place = _as_answer(line, label, author(line, label), record), (line.row, line.key)
        if _is_news(answer, record, told_twice) and (label is not None or place not in answers):
            answers[place] = answer
    if not answers:
        return []
    rows, classes, people, notes, keys, again = map(list, zip(*answers.values(), strict=True))
    data = record.places.address(np.array(rows))
    data.update(labels=classes, by=people)
    optional = {"notes": notes, "keys": keys, "again": again}
    data |= {name: values for name, values in optional.items() if any(values)}
    if audit and _reveals(np.array(rows), drawn, progress.today):
        data["audits"] = [audit.id]
    return [Event.now(Kind.ANSWERED, **data)]


def _reveals(rows: np.ndarray, drawn: np.ndarray, today: Today) -> bool:
    """Whether any of the rows is an audited one, or a copy of one."""
    ours, audited = (np.where(r < 0, r, today.originals[r.clip(0)]) for r in (rows, drawn))
    return bool(np.isin(ours, audited).any())


def _as_answer(line: Told, label: Any, by: str | None, record: Record) -> _Answer:
    ask, again = record.pending.get(line.row), False
    if ask is not None and ask.how == How.RECHECK:
        again = line.key in (None, ask.key) and ask.by in (None, by)
    return _Answer(line.row, label, by, line.note, line.key, again)


def _is_news(answer: _Answer, record: Record, told_twice: bool) -> bool:
    """Whether it is more than a call that was made twice, or a sheet that came back twice."""
    readings = record.readings.get(answer.row, [])
    has_new_note = answer.note is not None and (answer.row, answer.note) not in record.notes
    told = record.told_by_key.get(answer.key or "", {})
    if answer.by in told:
        stands = (answer.by, answer.label, answer.key) in readings
        return bool(told[answer.by] != answer.label or (has_new_note and stands))
    if None in told and told[None] == answer.label:  # it only lacked its name the first time
        return False
    if answer.again or not readings or has_new_note:
        return True
    return answer.label is not None and not _repeats(answer, record, told_twice)


def _repeats(answer: _Answer, record: Record, told_twice: bool) -> bool:
    """Whether the person has said so already. Saying it again later does settle a dispute."""
    readings = record.readings[answer.row]
    last = readings[-1]
    if answer.by is None and last.by is not None and last.label == answer.label:
        return True
    theirs = [reading for reading in readings if reading.by == answer.by]
    if not theirs:
        return False
    if record.labels.get(answer.row) == answer.label or set(votes(theirs)) == {answer.label}:
        return True
    return bool(theirs[-1].label == answer.label and (told_twice or may_be_read_again(readings)))


def _refuse_two_labels(lines: Sequence[Told], labels: Sequence[Any], record: Record) -> None:
    found: dict[tuple[int, str | None], Any] = {}
    for line, label in zip(lines, labels, strict=True):
        if pd.notna(label) and found.setdefault((line.row, line.key), label) != label:
            raise ValueError(
                f"Row {record.places.names([line.row]).tolist()[0]!r} is given two labels, "
                f"{found[line.row, line.key]!r} and {label!r}, so no label was taken."
            )
