"""Where a job stands, and what it needs next, as far as that takes no fit."""

from functools import cached_property

import numpy as np
import pandas as pd

from . import bound
from .guarantee import Finding, count_spent, find_all, unaudited
from .identity.snapshot import Today
from .labels import Labels
from .ledger.events import How
from .record import Record, as_array, as_mask

LABEL_MORE, AUDIT, RECHECK, REST, DONE = "label more", "audit", "recheck", "label the rest", "done"
GIVEN, COPY, MODEL, TODO, DISPUTED = SOURCES = "given", "copy", "model", "todo", "disputed"
_WORTH_AN_AUDIT = 0.9  # the share of some new rows that their audit may take


class Progress:
    """It is worked out anew whenever the ledger has grown."""

    def __init__(self, record: Record, today: Today) -> None:
        self.record, self.n_rows = record, len(today.frame)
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
        return list(dict.fromkeys([*self.labels.differing, *for_audits]))

    @cached_property
    def unaudited(self) -> np.ndarray:
        """The unread rows that are newer than the audits."""
        return unaudited(self.findings, self.record, self.labels)

    @cached_property
    def rest(self) -> list[int]:
        """The unread rows that the model may not label, the most doubtful first."""
        doubtful = [finding.rows[finding.covers][::-1] for finding in self.findings]
        rows = np.asarray(pd.unique(np.concatenate([*doubtful, np.arange(self.n_rows)])))
        todo = self.table(**self.record.goal)["source"].to_numpy() == TODO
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
        if not self.findings:
            return None
        if self._new_rows_are_worth_an_audit():
            return AUDIT
        return REST if self.rest else DONE

    def next_audit(self, error: float, prob: float) -> tuple[np.ndarray, int, float, bool]:
        """Its pool, allowance and risk, and whether it is of the whole table or of new rows."""
        risk = bound.risk(prob, count_spent(self.record))
        if self.findings and len(self.unaudited):
            n_older = sum(finding.n_rows - self._n_taken(finding) for finding in self.findings)
            return self.unaudited, bound.allowance(error, self.n_rows - n_older), risk, False
        no_label = pd.isna(self.labels.known) & ~self._contested
        return np.flatnonzero(no_label), bound.allowance(error, self.n_rows), risk, True

    def table(self, error: float, prob: float) -> pd.DataFrame:
        """Each row's label, probability and source, by position."""
        labels, known = self.labels.known.copy(), pd.notna(self.labels.known)
        p = np.where(known, 1.0, np.nan)
        sources = np.full(self.n_rows, TODO, dtype=object)
        sources[known] = COPY
        sources[pd.notna(self.labels.given)] = GIVEN
        sources[as_mask(self.labels.disputed, self.n_rows)[self.labels.representative]] = DISPUTED
        for finding in self.findings:
            audit, kept = finding.audit, finding.certified(error, prob)
            kept[kept] = ~(known | self._contested)[finding.rows[kept]]
            rows, classes = finding.rows[kept], list(dict.fromkeys(audit.classes))
            labels[rows], sources[rows] = audit.guesses[kept], MODEL
            guessed = pd.Index(classes, dtype=object).get_indexer(labels[rows])
            p[rows] = audit.probabilities(classes)[np.flatnonzero(kept), guessed]
        columns = {"label": pd.Series(labels, dtype=object), "probability": p, "source": sources}
        return pd.DataFrame(columns)

    def expected_readings(self) -> float:
        """The audit's rows, and those past the cut if its unread rows are as the model expects."""
        cuts = [finding.expected_cut(**self.record.goal) for finding in self.under_way]
        past = [f.rows[cut:][f.covers[cut:]] for f, cut in zip(self.under_way, cuts, strict=True)]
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

    def _n_taken(self, finding: Finding) -> int:
        """How many of its rows were corrected, and so go to the next audit."""
        return int(finding.owned[self.unaudited].sum())

    def _new_rows_are_worth_an_audit(self) -> bool:
        if not len(self.unaudited):
            return False
        pool, allowed, risk, _ = self.next_audit(**self.record.goal)
        return bound.smallest_audit(len(pool), allowed, risk) <= _WORTH_AN_AUDIT * len(pool)
