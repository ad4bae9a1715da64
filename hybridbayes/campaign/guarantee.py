"""What the audits certify on today's table."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from . import bound
from .audit import Audit
from .identity.places import Places
from .labels import Labels
from .readings import may_be_read_again, may_be_slips, votes
from .record import Record

_DECOYS = 0.5  # rows to recheck that agree with the model, for each one that differs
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
        wrong = answers != audit.guesses[audit.drawn]
        was_read = np.array([bool(labels.readings(row)) for row in audited])
        # A mistake stays when its row goes, since the row may have gone for that reason.
        counted = self.covers[audit.drawn] | (wrong & was_read)
        self.drawn = audit.drawn[counted]
        self.answers = answers[counted]
        self._wrong = wrong[counted]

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
        n_decoys = max(math.ceil(_DECOYS * len(differing)), _FEWEST_DECOYS) if differing else 0
        rows = dict.fromkeys(differing + agreeing[:n_decoys])
        return [row for row in rows if self._was_read_once(row)]

    def certified(self, error: float, prob: float) -> np.ndarray:
        """Which rows of the pool may keep the fit's label. No settled answer counts as wrong."""
        counted = self.covers.copy()
        counted[self.drawn] = True
        places = np.cumsum(counted) - 1
        cut = bound.cut(
            int(counted.sum()),
            len(self.drawn),
            places[self.drawn[self._wrong]],
            bound.allowance(error, self.n_rows),
            bound.risk(prob, self.earlier),
            self._count_slips(),
        )
        return np.asarray(self.covers & (places < cut))

    def expected_cut(self, error: float, prob: float) -> int:
        """The cut if the audited rows are wrong as often as the model expects."""
        drawn = np.sort(self.drawn)
        expected = np.floor(np.cumsum(1 - self.audit.p[drawn].max(axis=1)) + 0.5)
        mistakes = drawn[np.diff(expected, prepend=0) > 0]
        allowed, risk = bound.allowance(error, self.n_rows), bound.risk(prob, self.earlier)
        return bound.cut(len(self.rows), len(drawn), mistakes, allowed, risk)

    def doubts_of_unread(self) -> np.ndarray:
        """The chance that the fit gives itself of being wrong, on each row that nobody has read."""
        unread = self.covers & self._labels.unread[self.rows.clip(0)]
        return np.asarray(1 - self.audit.p[unread].max(axis=1))

    def unlikely_labels(self) -> list[int]:
        """The rows whose label the frozen fit speaks against."""
        classes = list(dict.fromkeys(self.audit.classes))
        rows, p = self.rows[self.covers], self.audit.probabilities(classes)[self.covers]
        codes = pd.Index(classes, dtype=object).get_indexer(self._labels.given[rows])
        return list(rows[(codes >= 0) & may_be_slips(p, codes)].tolist())

    def _was_read_once(self, row: int) -> bool:
        readings = self._labels.readings(row)
        return len(votes(readings)) == 1 and may_be_read_again(readings)

    def _count_slips(self) -> int:
        """The audited rows whose first label did not stand."""
        rows = map(self._labels.representative_of, self.rows[self.drawn].tolist())
        first = self._record.first_labels
        return sum(row in first and first[row] != self._labels.of(row) for row in rows)


def find_all(record: Record, labels: Labels, with_untold: bool) -> list[Finding]:
    """The audits that stand for some of today's rows, the oldest first.

    One that nobody has answered counts only `with_untold`, and only if it is the last.
    """
    audits = list(record.audits.values())
    counted = [a for a in audits if a.id in record.spent or (with_untold and a is audits[-1])]
    owners = _find_owners(counted, record.places)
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


def _find_owners(audits: Sequence[Audit], places: Places) -> np.ndarray:
    """Which audit stands for each of today's rows, or −1."""
    owners = np.full(len(places.index), -1)
    for j, audit in enumerate(audits):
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
