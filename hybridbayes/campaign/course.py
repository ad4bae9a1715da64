"""How a job has gone so far, reading by reading, from a replay of its ledger."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..present.course import Aim, AuditResult, Course, Stage
from .guarantee import Finding
from .ledger.events import PICKS, Event, How, Kind
from .progress import Progress
from .record import Record

_STAGE_OF_ASK: dict[str, Stage] = {
    **dict.fromkeys(PICKS, Stage.LEARNING),
    How.AUDIT: Stage.AUDIT,
    How.RECHECK: Stage.RECHECKS,
    How.REST: Stage.REST,
}


class _Tally(NamedTuple):
    """The readings and labels after one `tell`, and the rows that the table then had."""

    n_readings: int
    n_labels: int
    n_rows: int


class _History:
    """The stage of each reading that was not undone, and the moment at which each row was read."""

    def __init__(self, events: Sequence[Event], progress: Progress) -> None:
        self.stages: list[Stage] = []
        self.tallies: list[_Tally] = []
        self._read_at: dict[int, int] = {}
        self._labels = progress.labels
        self._unasked = _stages_of_unasked_rows(progress)
        self._then = Record([], progress.record.places)
        undone = {event.data["event"] for event in events if event.kind == Kind.UNDONE}
        for event in events:
            if event.id in undone:
                continue
            if event.kind == Kind.ANSWERED:
                self._add_answers(event)
            else:
                self._then.add(event)

    def moments(self, rows: np.ndarray) -> np.ndarray:
        """When those of these rows that have been read were, themselves or in a copy. Else 0."""
        read = map(self._labels.representative_of, rows.tolist())
        return np.array([self._read_at[r] if r in self._then.readings else 0 for r in read], int)

    def running_total(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each moment from 0, the count or the weight of those rows that had been read."""
        totals = np.bincount(self.moments(rows), weights, minlength=len(self.stages) + 1)
        totals[0] = 0
        return np.cumsum(totals)

    def _add_answers(self, event: Event) -> None:
        """Answers that were told at once have no order, so they take that of their stages."""
        then = self._then
        answers = [(self._stage_of(row), row) for row in then.rows_of(event)]
        for stage in Stage:
            for row in (row for its_stage, row in answers if its_stage == stage):
                self.stages.append(stage)
                if row not in then.readings:
                    self._read_at[row] = len(self.stages)
        then.add(event)
        n_rows = len(then.places.of[event.data["table"]])
        self.tallies.append(_Tally(len(self.stages), len(then.labels), n_rows))

    def _stage_of(self, row: int) -> Stage:
        if row in self._then.readings:
            return Stage.RECHECKS
        ask = self._then.pending.get(row)
        if ask and ask.how in _STAGE_OF_ASK:
            return _STAGE_OF_ASK[ask.how]
        return self._unasked.get(row, Stage.LEARNING)


def trace_course(
    events: Sequence[Event], progress: Progress, opinions: Mapping[int, float]
) -> Course:
    """`opinions` are those of this process's fits, which the ledger may lack as yet."""
    goal = progress.record.goal
    history = _History(events, progress)
    found = np.flatnonzero(progress.labels.having(goal.find))
    return Course(
        aim=Aim(goal.prob, goal.error, str(goal.find) if goal.is_search else None, goal.recall),
        stages=history.stages,
        opinions=_by_moment({**opinions, **progress.record.opinions}, history.tallies),
        audits=[_result(finding, progress, history) for finding in progress.findings],
        finds=history.running_total(found),
    )


def _stages_of_unasked_rows(progress: Progress) -> dict[int, Stage]:
    """`audit()` and `finish()` hand out rows with no event, so the audits say what those are."""
    record = progress.record
    audits = [audit for audit in record.audits.values() if audit.id in record.spent]
    stages: dict[int, Stage] = {}
    for audit in audits:
        stages |= dict.fromkeys(record.places.of[audit.table][audit.pool].tolist(), Stage.REST)
    for audit in audits:
        drawn = map(progress.labels.representative_of, record.drawn_by(audit).tolist())
        stages |= dict.fromkeys(drawn, Stage.AUDIT)
    return stages


def _by_moment(opinions: Mapping[int, float], tallies: list[_Tally]) -> dict[int, float]:
    """Errors on the unlabeled rows by the number of labels, as shares of all rows by moment."""
    shares = {}
    for n_labels, error in sorted(opinions.items()):
        tally = next((tally for tally in tallies if tally.n_labels >= n_labels), None)
        if tally is not None:  # or else its labels were undone
            moment = tally.n_readings - (tally.n_labels - n_labels)
            shares[moment] = error * max(1 - n_labels / tally.n_rows, 0)
    return shares


def _result(finding: Finding, progress: Progress, history: _History) -> AuditResult:
    goal, audit = progress.record.goal, finding.audit
    answered = pd.notna(finding.answers)
    mistakes = answered & goal.mistakes(finding.answers, audit.guesses[finding.drawn])
    read = history.moments(finding.rows[finding.drawn]).tolist()
    moments = [moment for moment in read if moment and history.stages[moment - 1] == Stage.AUDIT]
    now = len(history.stages)
    start = min(moments) - 1 if moments else now
    doubts = goal.doubts(audit.classes, audit.p)[finding.covers]
    expected = doubts.sum() - history.running_total(finding.rows[finding.covers], doubts)
    return AuditResult(
        n_rows=finding.n_rows,
        # Format 1 does not say which labels came after the audit, but those are in its pool.
        n_labels=len(audit.trained_on.keys() - set(finding.rows.tolist())),
        n_pool=len({*np.flatnonzero(finding.covers).tolist(), *finding.drawn.tolist()}),
        n_drawn=len(finding.drawn),
        n_answers=int(answered.sum()),
        n_mistakes=int(mistakes.sum()),
        start=start,
        end=max(moments, default=now),
        expected=expected[start:].clip(min=0),
    )
