"""What the audits certify on today's table."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import bound
from .audit import Audit
from .goal import Goal
from .identity.places import Places
from .labels import Labels
from .readings import lacks_a_second, may_be_slips, votes
from .record import Record
from .stages import GrowingAudit, Stage

_DECOYS = 0.5  # rows to recheck that are not in doubt, for each one that is
_FEWEST_DECOYS = 2


class Finding:
    """One audit, on the rows of its pool that it still `covers`: those that are there unchanged.

    `rows` are the pool's numbers. It stands for the `owned` rows of today's, and has their
    allowance. `earlier` audits have spent their risk.
    """

    def __init__(
        self, audit: Audit, earlier: int, owned: np.ndarray, record: Record, labels: Labels
    ) -> None:
        self.audit = audit
        self.earlier = earlier
        self.owned = owned
        self.n_rows = int(owned.sum())
        self._record = record
        self._labels = labels
        self.rows = record.places.of[audit.table][audit.pool]
        self.covers = _unchanged(audit, record.places)[audit.pool] & owned[self.rows.clip(0)]
        audited = self.rows[audit.drawn].tolist()
        answers = np.array([labels.of(row) for row in audited], object)
        wrong = record.goal.mistakes(answers, audit.guesses[audit.drawn])
        was_read = np.array([bool(labels.readings(row)) for row in audited])
        # A mistake stays when its row goes, since the row may have gone for that reason.
        counted = self.covers[audit.drawn] | (wrong & was_read)
        self.drawn = audit.drawn[counted]
        self.answers = answers[counted]
        self._wrong = wrong[counted]
        self._counted = self.covers.copy()  # the pool, as the bound sees it
        self._counted[self.drawn] = True
        self._places = np.cumsum(self._counted) - 1
        self._certified: dict[Goal, np.ndarray] = {}

    @cached_property
    def unread(self) -> np.ndarray:
        """The audited rows that are still to be asked for or answered."""
        return self._labels.askable(self.rows[self.drawn[self.covers[self.drawn]]])

    @cached_property
    def rechecks(self) -> list[int]:
        """The rows whose only reading differs from the guess, and some decoys on which it agrees.

        The draw is in random order, so its first agreeing rows are a random sample of them.
        """
        differing: list[int] = []
        agreeing: list[int] = []
        for place in self.drawn[self.covers[self.drawn]]:
            row = self._labels.representative_of(int(self.rows[place]))
            if given := votes(self._labels.readings(row)):
                if given[0] == self.audit.guesses[place]:
                    agreeing.append(row)
                else:
                    differing.append(row)
        rows = dict.fromkeys(with_decoys(differing, agreeing))
        return [row for row in rows if lacks_a_second(self._labels.readings(row))]

    @property
    def shows_a_new_class(self) -> bool:
        """Whether a random row is of a class that the frozen fit had never heard of."""
        heard_of = {None, *self.audit.classes, *self.audit.trained_on.values()}
        return not heard_of.issuperset(self.answers.tolist())

    def certified(self, goal: Goal) -> np.ndarray:
        """Which rows of the pool lie before the cut."""
        if goal not in self._certified:
            self._certified[goal] = self._before_cut(
                self._wrong, goal, self._allowance(goal), self._count_slips()
            )
        return self._certified[goal]

    def may_label(self, goal: Goal) -> np.ndarray:
        """Which rows of the pool may keep the fit's label, if they have no other."""
        allowed = self.certified(goal).copy()
        if self.audit.stages:  # their bound is on the rows that were not drawn
            allowed[self.drawn] = False
        return allowed

    def expected_to_certify(self, goal: Goal) -> np.ndarray:
        """`certified`, if the audited rows are wrong as often as the model expects."""
        surest_first = np.argsort(self.drawn)
        doubts = goal.doubts(self.audit.classes, self.audit.p[self.drawn[surest_first]])
        wrong = np.zeros(len(self.drawn), dtype=bool)
        wrong[surest_first] = np.diff(np.floor(np.cumsum(doubts) + 0.5), prepend=0) > 0
        n_found = int(self._labels.having(goal.find)[self.owned].sum())  # once confirmed
        return self._before_cut(wrong, goal, goal.allowance(self.n_rows, n_found), n_slips=0)

    def better_size(self, goal: Goal) -> int | None:
        """The size to grow to, if that is expected to save more readings than it takes."""
        if not self.audit.stages or not self.covers.any():
            return None
        doubts = goal.doubts(self.audit.classes, self.audit.p)
        unread = self.covers & self._labels.unread[self.rows.clip(0)]
        growing = self._as_growing(self._wrong, goal, self._allowance(goal), self._count_slips())
        size = growing.best_size(doubts[self._counted], unread[self._counted])
        return int(self._turns[size - 1]) + 1 if size > len(self.drawn) else None

    def unlikely_labels(self) -> list[int]:
        """The rows whose label the frozen fit speaks against."""
        classes = list(dict.fromkeys(self.audit.classes))
        rows, p = self.rows[self.covers], self.audit.probabilities(classes)[self.covers]
        codes = pd.Index(classes, dtype=object).get_indexer(self._labels.given[rows])
        return list(rows[(codes >= 0) & may_be_slips(p, codes)].tolist())

    @cached_property
    def _turns(self) -> np.ndarray:
        """Where the rows that count stand in the audit's random order."""
        return np.flatnonzero(self._counted[self.audit.order])

    def _allowance(self, goal: Goal) -> int:
        n_found = int((self._labels.confirmed(goal.find) & self.owned).sum())
        return goal.allowance(self.n_rows, n_found)

    def _as_growing(
        self, wrong: np.ndarray, goal: Goal, allowed: int, n_slips: int
    ) -> GrowingAudit:
        stages = [
            Stage(int(np.searchsorted(self._turns, size)), share)
            for size, share in self.audit.stages
        ]
        return GrowingAudit(
            stages,
            n_pool=int(self._counted.sum()),
            allowed=allowed,
            risk=bound.risk(goal.prob, self.earlier),
            places=self._places[self.drawn],
            wrong=wrong,
            hidden=bound.hidden_share(n_slips, len(self.drawn)),
        )

    def _before_cut(self, wrong: np.ndarray, goal: Goal, allowed: int, n_slips: int) -> np.ndarray:
        if self.audit.stages:
            cut = self._as_growing(wrong, goal, allowed, n_slips).cut
        else:
            cut = bound.cut(
                int(self._counted.sum()),
                len(self.drawn),
                self._places[self.drawn[wrong]],
                allowed,
                bound.risk(goal.prob, self.earlier),
                n_slips,
            )
        return np.asarray(self.covers & (self._places < cut))

    def _count_slips(self) -> int:
        """The audited rows whose first label did not stand."""
        rows = map(self._labels.representative_of, self.rows[self.drawn].tolist())
        first = self._record.first_labels
        return sum(row in first and first[row] != self._labels.of(row) for row in rows)


def with_decoys(in_doubt: list[int], others: list[int]) -> list[int]:
    """Rows to read again, with the first of the others, so that nobody can tell which are which."""
    if not in_doubt:
        return []
    return in_doubt + others[: max(math.ceil(_DECOYS * len(in_doubt)), _FEWEST_DECOYS)]


def find_all(record: Record, labels: Labels, with_untold: bool) -> list[Finding]:
    """The audits that stand for some of today's rows, the oldest first.

    One that nobody has answered counts only `with_untold`, and only if it is the last. One that
    was drawn for another kind of goal has spent its risk, but its order and size do not serve.
    """
    audits = list(record.audits.values())
    counted = [a for a in audits if a.id in record.spent or (with_untold and a is audits[-1])]
    owners = _find_owners(counted, record.places, record.goal.find)
    findings, earlier = [], -1
    for j, audit in enumerate(counted):
        earlier = max(earlier + 1, audit.earlier)
        if (owners == j).any():
            findings.append(Finding(audit, earlier, owners == j, record, labels))
    return findings


def count_spent(record: Record) -> int:
    """How many audits have spent their share of the risk."""
    count = 0
    for audit in record.audits.values():
        count = max(count, audit.earlier)  # format 1 kept no more of earlier audits than this
        if audit.id in record.spent:
            count += 1
    return count


def _find_owners(audits: Sequence[Audit], places: Places, find: Any) -> np.ndarray:
    """Which audit stands for each of today's rows, or −1."""
    owners = np.full(len(places.index), -1)
    for j, audit in enumerate(audits):
        if audit.find != find:
            continue
        rows = places.of[audit.table]
        here, pool = rows[rows >= 0], rows[audit.pool]
        owners[here if audit.whole else here[owners[here] < 0]] = j
        owners[pool[pool >= 0]] = j
    return owners


def _unchanged(audit: Audit, places: Places) -> np.ndarray:
    return np.asarray((places.of[audit.table] >= 0) & ~places.corrected(audit.table))


def unaudited(findings: Sequence[Finding], record: Record, labels: Labels) -> np.ndarray:
    """The unread rows that came, or were corrected, after the audits that stand."""
    known = np.zeros(len(labels.known), dtype=bool)
    for finding in findings:
        rows = record.places.of[finding.audit.table]
        known[rows[_unchanged(finding.audit, record.places)]] = True
    return np.flatnonzero(labels.unread & ~known & pd.isna(labels.known))
