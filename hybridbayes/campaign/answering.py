"""From what was told to the event that records what is new in it."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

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
    label: Hashable
    by: str | None
    note: str | None
    key: str | None
    again: bool  # whether it answers a recheck, and so corrects no earlier reading


def who_answered(by: str | None, record: Record, line: Told, label: Hashable) -> str | None:
    """An answer without a name is from whoever was asked for it."""
    if by is not None:
        return by
    if line.key and (key := KEY_PATTERN.fullmatch(line.key)):
        told = record.told_by_key.get(line.key, {})
        agreeing = [name for name, theirs in told.items() if theirs == label]
        if agreeing:  # the same sheet once more
            return agreeing[0]
        asked = record.batches[key["batch"]].data["by"]
        last_to_answer = next(reversed(told), None)
        return asked if asked else last_to_answer
    asked = record.last_asked.get(line.row)
    readers = {reading.by for reading in record.readings.get(line.row, [])}
    return asked if line.row in record.pending or readers == {asked} else None


def as_events(
    lines: Sequence[Told],
    labels: Sequence[Hashable],
    progress: Progress,
    author: Callable[[Told, Hashable], str | None],
) -> list[Event]:
    """One event, or none if nothing is new. `labels` are the lines' classes."""
    record = progress.record
    _refuse_two_labels(lines, labels, record)
    audit = record.last_audit
    drawn = record.drawn_by(audit) if audit else np.zeros(0, int)
    asked_for = {*record.pending, *drawn.tolist()}
    told_now = {(line.row, label) for line, label in zip(lines, labels, strict=True)}
    told_twice = record.last_told <= told_now
    answers: dict[tuple[int, str | None], _Answer] = {}
    for line, label in zip(lines, labels, strict=True):
        if line.label is None and line.row not in asked_for:
            continue  # a gap says "cannot say" only of a row that was asked for
        place = line.row, line.key
        if label is None and place in answers:
            continue  # nor does "cannot say" replace another line's answer
        by = author(line, label)
        answer = _Answer(line.row, label, by, line.note, line.key, _is_recheck(line, by, record))
        if _is_news(answer, record, told_twice):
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
    return bool(np.isin(_originals(rows, today), _originals(drawn, today)).any())


def _originals(rows: np.ndarray, today: Today) -> np.ndarray:
    """The first copy of each row. A row that has left the table stands for itself."""
    return np.where(rows < 0, rows, today.originals[rows.clip(0)])


def _is_recheck(line: Told, by: str | None, record: Record) -> bool:
    """Whether the line answers a pending recheck: on its sheet, and from whoever was asked."""
    ask = record.pending.get(line.row)
    if ask is None or ask.how != How.RECHECK:
        return False
    return line.key in (None, ask.key) and ask.by in (None, by)


def _is_news(answer: _Answer, record: Record, told_twice: bool) -> bool:
    """Whether it is more than a call that was made twice, or a sheet that came back twice."""
    readings = record.readings.get(answer.row, [])
    has_new_note = answer.note is not None and (answer.row, answer.note) not in record.notes
    told = record.told_by_key.get(answer.key, {}) if answer.key else {}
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


def _refuse_two_labels(lines: Sequence[Told], labels: Sequence[Hashable], record: Record) -> None:
    found: dict[tuple[int, str | None], Hashable] = {}
    for line, label in zip(lines, labels, strict=True):
        if pd.isna(label):
            continue
        first = found.setdefault((line.row, line.key), label)
        if first != label:
            (name,) = record.places.names([line.row]).tolist()
            raise ValueError(
                f"Row {name!r} is given two labels, {first!r} and {label!r}, so no label was taken."
            )
