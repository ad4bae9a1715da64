"""A finished table that comes back, in which only what somebody has changed is an answer."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import pandas as pd

from .progress import COPY, GIVEN, MODEL, SOURCES, Progress
from .record import Record
from .sheets.telling import Told

type FindClass = Callable[[object], Hashable]

_SOURCES_ATTR = "hybridbayes_sources"  # a finished table's columns inherit its attrs
_FEWEST_GUESSES = 20  # a person may well have read fewer rows unasked, and agreed on all


def mark(table: pd.DataFrame, record: Record) -> None:
    """Note its sources, so that its labels are known for what they are without that column."""
    codes = pd.Index(SOURCES).get_indexer(table["source"])
    table.attrs[_SOURCES_ATTR] = record.places.current.id, "".join(map(str, codes))


def with_marked_sources(lines: list[Told], told: Any, progress: Progress) -> list[Told]:
    """Lines that lack a source get the one that they had in the table that `told` was cut from."""
    marked = getattr(told, "attrs", {}).get(_SOURCES_ATTR)
    if not marked or any(line.source for line in lines):
        return lines
    table, codes = marked
    record = progress.record
    if table in record.places.of:
        rows = record.places.of[table].tolist()
        sources = {row: SOURCES[int(code)] for row, code in zip(rows, codes, strict=True)}
    else:
        sources = dict(enumerate(progress.table(record.goal)["source"]))
    return [line._replace(source=sources.get(line.row)) for line in lines]


def without_pasted_guesses(
    lines: list[Told], progress: Progress, find_class: FindClass
) -> list[Told]:
    """Drop the model's guesses if all came back unasked and unchanged: they were pasted in."""
    unasked = [line for line in lines if line.row not in progress.record.pending]
    if len(unasked) < _FEWEST_GUESSES or not progress.record.spent:
        return lines
    table = progress.table(progress.record.goal)
    guesses = table["label"][table["source"] == MODEL].to_dict()
    told = {line.row: line.label for line in unasked}
    if len(guesses) < _FEWEST_GUESSES or not guesses.keys() <= told.keys():
        return lines
    if any(find_class(told[row]) != guess for row, guess in guesses.items()):
        return lines
    return [line for line in lines if line.row not in guesses]


def changed_lines(lines: Sequence[Told], progress: Progress, find_class: FindClass) -> list[Told]:
    """The lines of a finished table that somebody has filled in or changed."""
    record = progress.record
    originals = progress.today.originals
    guesses = _all_guesses(record)
    renamed = {(row, record.present_name(label)) for row, label in record.ever_told}
    ever_told = record.ever_told | renamed
    ever_copied = {(originals[row], label) for row, label in ever_told if row >= 0}

    def is_as_handed_out(line: Told) -> bool:
        label = find_class(line.label)
        if line.label is None:
            return True
        if line.source == MODEL:  # without an audit, the guess is another campaign's
            return (line.row, label) in guesses or not guesses
        if label is None:
            return False
        if line.source == COPY and line.row >= 0:
            return (originals[line.row], label) in ever_copied
        unchanged = label == progress.labels.of(line.row) or (line.row, label) in ever_told
        return line.source == GIVEN and unchanged

    _refuse_other_rows(lines, {row for row, _ in guesses})
    return [line for line in lines if not is_as_handed_out(line)]


def _all_guesses(record: Record) -> set[tuple[int, Hashable]]:
    """Each row with the label that any audit's fit gave it."""
    guesses = set[tuple[int, Hashable]]()
    for audit in record.audits.values():
        rows = record.places.of[audit.table][audit.pool]
        guesses.update(zip(rows.tolist(), audit.guesses, strict=True))
    return guesses


def _refuse_other_rows(lines: Sequence[Told], guessed: set[int]) -> None:
    """A finished table has no cells to check, but its sources show if its index is another."""
    if guessed and any(line.source == MODEL and line.row not in guessed for line in lines):
        raise ValueError(
            "This finished table has the source 'model' on rows that the model never labeled, so "
            "no label was taken. It has another index than X, or is another campaign's. Keep its "
            "index, and hand it to the campaign that made it."
        )
