"""How far a campaign has come, in words."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..printing import Printable, Section
from .identity.places import Changes
from .readings import votes
from .record import Record

_MOST_ROWS_NAMED = 10  # in a printed list


@dataclass(frozen=True, repr=False, eq=False)
class Status(Printable):
    """Where a campaign stands. Print it to read it in words.

    Attributes
    ----------
    counts : dict of class to int
        The labels that people have settled.
    n_rows : int
        The rows of the table.
    expected_error : float
        The share of the unlabeled rows that the model expects to get wrong. That is its own
        opinion, and NaN until two classes have labels.
    advice : {"label more", "audit", "recheck", "label the rest", "done"}
        What the job needs now, which `Campaign.next` gives.
    effort : float
        The readings that it expects to be left.
    people : DataFrame
        For each person, the ``count`` of their answers, the rows that are ``pending`` with them,
        and their ``agreement``: among rows that were read more than once, the share of their
        readings that have the settled label.
    disputed : Index
        The rows that no more readings will settle.
    cannot_say : Index
        The rows that nobody could label.
    changes : named tuple
        How the table differs from the one before: the numbers of ``new``, ``gone`` and
        ``corrected`` rows, and the names of ``new_columns`` and ``gone_columns``.
    """

    counts: dict[Any, int]
    n_rows: int
    expected_error: float
    advice: str
    effort: float
    people: pd.DataFrame
    disputed: pd.Index
    cannot_say: pd.Index
    changes: Changes

    def _headline(self) -> str:
        n_labels = sum(self.counts.values())
        return f"{n_labels} of {self.n_rows} rows have a label. Advice: {self.advice}."

    def _sections(self) -> list[Section]:
        opinion = [("no model yet", "It takes labels of two classes.")]
        if not np.isnan(self.expected_error):
            opinion = [
                ("error on the rest", f"{self.expected_error:.1%}"),
                ("to finish now", f"about {self.effort:.0f} more readings"),
            ]
        unsettled = {"disputed": self.disputed, "cannot say": self.cannot_say}
        return [
            ("Labels", [(str(label), str(count)) for label, count in self.counts.items()]),
            (
                "Rows without a label",
                [(n, _some(rows)) for n, rows in unsettled.items() if len(rows)],
            ),
            ("People", [_person(name, line) for name, line in self.people.iterrows()]),
            ("The table has changed", _describe_changes(self.changes)),
            ("The model's own opinion, which only an audit can check", opinion),
        ]


def people(record: Record, pending: list[int]) -> pd.DataFrame:
    """Each person's count, pending rows and agreement."""
    counts = Counter(answer.by for answer in record.answers)
    waiting = Counter(record.pending[row].by for row in pending)
    compared: Counter[str | None] = Counter()
    agreed: Counter[str | None] = Counter()
    for row, readings in record.readings.items():
        if len(readings) > 1 and len(votes(readings)) > 1:
            for reading in readings:
                if reading.label is not None:
                    compared[reading.by] += 1
                    agreed[reading.by] += reading.label == record.labels.get(row)
    names = list(counts + waiting)
    columns = {
        "count": [counts[name] for name in names],
        "pending": [waiting[name] for name in names],
        "agreement": [
            agreed[name] / compared[name] if compared[name] else np.nan for name in names
        ],
    }
    return pd.DataFrame(columns, pd.Index(names, object, name="by"))


def _person(name: Any, line: pd.Series) -> tuple[str, str]:
    said = f"{line['count']:.0f} answers"
    if line["pending"]:
        said += f", {line['pending']:.0f} rows pending"
    if not np.isnan(line["agreement"]):
        said += f", {line['agreement']:.0%} agreement on rows that were read again"
    return "(no name)" if name is None else str(name), said


def _some(rows: pd.Index) -> str:
    named = ", ".join(map(str, rows[:_MOST_ROWS_NAMED]))
    more = ", ..." if len(rows) > _MOST_ROWS_NAMED else ""
    return f"{len(rows)}: {named}{more}"


def _describe_changes(changes: Changes) -> list[tuple[str, str]]:
    lines = {
        "new rows": changes.new,
        "removed rows": f"{changes.gone}, whose labels stay in the ledger" if changes.gone else "",
        "corrected rows": changes.corrected,
        "new columns": ", ".join(changes.new_columns),
        "removed columns": ", ".join(changes.gone_columns),
    }
    return [(name, str(value)) for name, value in lines.items() if value]
