"""How far a campaign has come, in words."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..printing import Printable, Section
from .goal import Goal
from .identity.places import Changes
from .learner import count_labels
from .planning import Plan
from .progress import AUDIT, DONE, LABEL_MORE, Progress
from .readings import votes
from .recall import Expectation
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
    expected_recall : Series
        The share of each class that would get its label if the model labeled all those rows. That
        is its own opinion too.
    advice : {"label more", "audit", "recheck", "label the rest", "done"}
        What the job needs now, which `Campaign.next` gives.
    effort : float
        The readings that it expects to be left.
    audit_size : int or None
        The rows that an audit would take if it were drawn now, or that the one under way has.
    goal : named values
        The ``error`` and ``prob`` to be guaranteed, or the class to ``find`` and its ``recall``.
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
    expected_recall: pd.Series
    advice: str
    effort: float
    audit_size: int | None
    goal: Goal
    people: pd.DataFrame
    disputed: pd.Index
    cannot_say: pd.Index
    changes: Changes

    def _headline(self) -> str:
        n_labels = sum(self.counts.values())
        finds = ""
        if self.goal.is_search:
            finds = f", and {self.counts.get(self.goal.find, 0)} are {self.goal.find!r}"
        return f"{n_labels} of {self.n_rows} rows have a label{finds}. Advice: {self.advice}."

    def _sections(self) -> list[Section]:
        opinion = [("no model yet", "It takes labels of two classes.")]
        if not np.isnan(self.expected_error):
            opinion = [
                ("error on the rest", f"{self.expected_error:.1%}"),
                ("to finish now", f"about {self.effort:.0f} more readings"),
                *self._recalls(),
            ]
        audit = [("is to certify", self.goal.describe())]
        if self.audit_size is not None:
            audit.append(("takes", f"{self.audit_size} random rows"))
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
            ("The audit", audit),
        ]

    def _recalls(self) -> list[tuple[str, str]]:
        """The classes that it expects to miss most."""
        lowest = self.expected_recall.dropna().sort_values(kind="stable")[:_MOST_ROWS_NAMED]
        return [(f"recall of {name}", f"{recall:.0%}") for name, recall in lowest.items()]


class _Outlook(NamedTuple):
    advice: str
    expectation: Expectation | None
    effort: float
    audit_size: int | None


def make_status(
    progress: Progress, plan: Callable[[Progress], Plan | None], index: pd.Index
) -> Status:
    """`plan` takes a fit, so it is asked only where no audit has frozen one."""
    record = progress.record
    advice, expectation, effort, audit_size = _look_ahead(progress, plan)
    expected_error = np.nan
    expected_recall = pd.Series(index=pd.Index([], name="class"), dtype=float)
    if expectation is not None:
        expected_error = expectation.error
        expected_recall = expectation.recall(np.ones(len(expectation.p), dtype=bool))
    unsaid = [row for row, its in record.readings.items() if row >= 0 and not votes(its)]
    return Status(
        counts=count_labels(progress.labels.given),
        n_rows=len(index),
        expected_error=expected_error,
        expected_recall=expected_recall,
        advice=advice,
        effort=effort,
        audit_size=audit_size,
        goal=record.goal,
        people=people(record, progress.labels.pending),
        disputed=index[progress.labels.disputed],
        cannot_say=index[sorted(unsaid)],
        changes=record.places.changes,
    )


def _look_ahead(progress: Progress, make_plan: Callable[[Progress], Plan | None]) -> _Outlook:
    advice = progress.advice
    if not progress.labels.unread.any():
        effort = len(progress.labels.differing)
        return _Outlook(advice or DONE, progress.frozen_or_drawn, float(effort), None)
    if progress.to_audit or not progress.needs_a_fit:
        sizes = {finding.audit.id: finding.audit.size for finding in progress.under_way}
        audit_size = sum((sizes | progress.to_grow).values())
        if progress.to_audit:
            readings = progress.expected_readings()
        else:
            readings = len({*progress.to_recheck, *progress.rest})
        return _Outlook(advice or AUDIT, progress.frozen_or_drawn, float(readings), audit_size)
    plan = make_plan(progress)
    if plan is None:
        return _Outlook(advice or LABEL_MORE, None, np.nan, None)
    if advice is None:
        advice = LABEL_MORE if plan.should_learn else AUDIT
    return _Outlook(advice, plan.expectation, plan.readings, plan.audit_size)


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
