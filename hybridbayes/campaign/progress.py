"""Where a job stands, and what it needs next, as far as that takes no fit."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import bound
from .goal import Goal
from .guarantee import Finding, count_spent, find_all, unaudited, with_decoys
from .identity.snapshot import Today
from .labels import Labels
from .ledger.events import How
from .readings import lacks_a_second
from .recall import Expectation
from .record import Record, as_array, as_mask

# The advice.
LABEL_MORE = "label more"
AUDIT = "audit"
RECHECK = "recheck"
REST = "label the rest"
DONE = "done"

# Where a row's label in the finished table comes from.
GIVEN = "given"
COPY = "copy"
MODEL = "model"
TODO = "todo"
DISPUTED = "disputed"
SOURCES = GIVEN, COPY, MODEL, TODO, DISPUTED

_WORTH_AN_AUDIT = 0.9  # the share of some new rows that their audit may take


class Scope(NamedTuple):
    """An audit's rows, allowance and risk, and whether it is of the whole table or of new rows."""

    pool: np.ndarray
    allowed: int
    risk: float
    whole: bool


class Progress:
    """It is worked out anew whenever the ledger has grown."""

    def __init__(self, record: Record, today: Today) -> None:
        self.record = record
        self.n_rows = len(today.frame)
        self.today = today

    @cached_property
    def labels(self) -> Labels:
        """Those of today's rows."""
        return Labels(self.record, self.today)

    @cached_property
    def findings(self) -> list[Finding]:
        """The audits on which the guarantee rests."""
        return find_all(self.record, self.labels, with_untold=False)

    @cached_property
    def under_way(self) -> list[Finding]:
        """Those, or the one that was drawn to replace them."""
        return find_all(self.record, self.labels, with_untold=True)

    @cached_property
    def to_audit(self) -> list[int]:
        """The audited rows that nobody has read."""
        return [int(row) for finding in self.under_way for row in finding.unread]

    @cached_property
    def to_recheck(self) -> list[int]:
        """The rows whose readings differ, and those that an audit needs read again."""
        for_audits = [row for finding in self.findings for row in finding.rechecks]
        finds = self.to_confirm if self.findings else []
        return list(dict.fromkeys([*self.labels.differing, *for_audits, *finds]))

    @cached_property
    def to_confirm(self) -> list[int]:
        """A search's finds that were read only once, among some other rows."""
        goal = self.record.goal
        if not goal.is_search:
            return []
        first = {row: label for row, label in self.record.first_labels.items() if row >= 0}
        finds = [row for row in first if self.labels.given[row] == goal.find]
        others = [row for row, label in first.items() if label != goal.find]
        rows = with_decoys(finds, others)
        return [row for row in rows if lacks_a_second(self.labels.readings(row))]

    @cached_property
    def to_grow(self) -> dict[str, int]:
        """The size to which each audit should grow, by its id, once its rows are settled."""
        if self.to_audit or self.to_recheck or self.needs_a_fit:
            return {}
        sizes = {found.audit.id: found.better_size(self.record.goal) for found in self.findings}
        return {audit: size for audit, size in sizes.items() if size is not None}

    @cached_property
    def needs_a_fit(self) -> bool:
        """Whether no audit stands, or the last has shown a class that its fit would lose whole."""
        if not self.findings:
            return True
        last = self.findings[-1]
        return not self.record.goal.is_search and last.shows_a_new_class

    @cached_property
    def unaudited(self) -> np.ndarray:
        """The unread rows that are newer than the audits."""
        return unaudited(self.findings, self.record, self.labels)

    @cached_property
    def rest(self) -> list[int]:
        """The unread rows that the model may not label, the most doubtful first."""
        doubtful = [finding.rows[finding.covers][::-1] for finding in self.findings]
        rows = np.asarray(pd.unique(np.concatenate([*doubtful, np.arange(self.n_rows)])))
        todo = self.table(self.record.goal)["source"].to_numpy() == TODO
        return list(self.labels.askable(rows[todo[rows]]).tolist())

    @cached_property
    def pending(self) -> list[int]:
        """The rows that were asked for or drawn, and have no answer yet."""
        return list(dict.fromkeys([*self.labels.pending, *self.to_audit]))

    @cached_property
    def advice(self) -> str | None:
        """None while it is for the model to say whether to learn more or to audit."""
        if not self.labels.unread.any():
            return RECHECK if self.labels.differing else DONE
        if self.to_audit:
            return AUDIT
        if self.to_recheck:
            return RECHECK
        if self.needs_a_fit:
            return None
        if self.to_grow or self._new_rows_are_worth_an_audit():
            return AUDIT
        return REST if self.rest else DONE

    def next_audit(self, goal: Goal) -> Scope:
        """What it would be of. It counts on the finds so far being confirmed."""
        risk = bound.risk(goal.prob, count_spent(self.record))
        is_its_own = np.ones(self.n_rows, dtype=bool)
        whole = self.needs_a_fit or not len(self.unaudited)
        if whole and goal.is_search:  # a row of which nobody could say has been put before a person
            pool = np.flatnonzero(self.labels.unread)
        elif whole:
            pool = np.flatnonzero(pd.isna(self.labels.known) & ~self._contested)
        else:
            pool = self.unaudited
            for finding in self.findings:
                is_its_own &= ~finding.owned
            is_its_own[pool] = True  # corrected rows go to the next audit
        n_found = int(self.labels.having(goal.find)[is_its_own].sum())
        return Scope(pool, goal.allowance(int(is_its_own.sum()), n_found), risk, whole)

    @cached_property
    def frozen(self) -> tuple[np.ndarray, Expectation]:
        """The rows without a label that audits cover, and what the frozen fits expect of them."""
        return self._expect(self.findings)

    @cached_property
    def frozen_or_drawn(self) -> Expectation:
        """The same expectation, by an audit that has no answers yet if there is one."""
        return self._expect(self.under_way)[1]

    def table(self, goal: Goal) -> pd.DataFrame:
        """Each row's label, probability and source, by position."""
        labels = self.labels.known.copy()
        known = pd.notna(labels)
        p = np.where(known, 1.0, np.nan)
        sources = np.full(self.n_rows, TODO, dtype=object)
        sources[known] = COPY
        sources[pd.notna(self.labels.given)] = GIVEN
        sources[as_mask(self.labels.disputed, self.n_rows)[self.labels.representative]] = DISPUTED
        by_model = self._by_model(goal)
        for finding in self.findings:
            audit = finding.audit
            kept = finding.covers & by_model[finding.rows.clip(0)]
            rows = finding.rows[kept]
            labels[rows] = audit.guesses[kept]
            sources[rows] = MODEL
            classes = list(dict.fromkeys(audit.classes))
            guessed = pd.Index(classes, dtype=object).get_indexer(labels[rows])
            p[rows] = audit.probabilities(classes)[np.flatnonzero(kept), guessed]
        columns = {"label": pd.Series(labels, dtype=object), "probability": p, "source": sources}
        return pd.DataFrame(columns)

    def expected_readings(self) -> float:
        """The audit's rows, and those past the cut if its unread rows are as the model expects."""
        past = [
            finding.rows[finding.covers & ~finding.expected_to_certify(self.record.goal)]
            for finding in self.under_way
        ]
        return len({*self.to_audit, *self.labels.askable(np.concatenate(past)).tolist()})

    def frozen_labels(self) -> np.ndarray:
        """Those that the last audit's fit had."""
        return as_array(next(reversed(self.record.audits.values())).trained_on, self.n_rows)

    def how_asked(self) -> dict[int, str]:
        """Why each of today's rows was first asked for."""
        drawn = [int(row) for f in self.under_way for row in f.rows[f.drawn]]
        found = dict.fromkeys(drawn, How.AUDIT.value) | self.record.first_asked
        return {row: str(found[row]) for row in sorted(found) if row >= 0}

    @cached_property
    def _contested(self) -> np.ndarray:
        return np.asarray(as_mask(self.record.unsettled, self.n_rows)[self.labels.representative])

    def _by_model(self, goal: Goal) -> np.ndarray:
        """The rows that the audits let it label, less those that a class's recall needs read."""
        by_model = np.zeros(self.n_rows, dtype=bool)
        for finding in self.findings:
            by_model[finding.rows[finding.may_label(goal)]] = True
        by_model &= pd.isna(self.labels.known) & ~self._contested
        if not goal.is_search:
            rows, expectation = self.frozen
            to_read = expectation.rows_to_read(by_model[rows], self.labels.unread[rows])
            by_model[rows[to_read]] = False
        return by_model

    def _expect(self, findings: list[Finding]) -> tuple[np.ndarray, Expectation]:
        unlabeled = pd.isna(self.labels.known)
        guessed = {name for finding in findings for name in finding.audit.classes}
        classes = sorted(guessed | set(self.labels.known[~unlabeled]))
        rows = [np.zeros(0, dtype=int)]
        p = [np.zeros((0, len(classes)))]
        for finding in findings:
            inside = finding.covers & unlabeled[finding.rows.clip(0)]
            rows.append(finding.rows[inside])
            p.append(finding.audit.probabilities(classes)[inside])
        return np.concatenate(rows), Expectation(classes, np.vstack(p), self.labels.known)

    def _new_rows_are_worth_an_audit(self) -> bool:
        if not len(self.unaudited):
            return False
        pool, allowed, risk, _ = self.next_audit(self.record.goal)
        return bound.smallest_audit(len(pool), allowed, risk) <= _WORTH_AN_AUDIT * len(pool)
