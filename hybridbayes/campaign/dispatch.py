"""Which rows go to whom."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..warn import warn
from . import bound
from .books import Books
from .guarantee import count_spent
from .learner import Learner, can_learn
from .ledger.events import PICKS, Event, How, Kind
from .progress import AUDIT, DONE, LABEL_MORE, RECHECK, REST, Progress
from .readings import may_be_read_again, votes
from .record import as_mask

_SMALLEST_BATCH = 10  # of picks
_LARGEST_BATCH = 100
_GROWTH = 1 / 3  # of the labels so far are picked at once, since each batch costs a fit
_SMALLEST_SHARE = 50  # rows, of a stage that several people share


class Dispatcher:
    """Rows are chosen with no lock held, since that takes a fit, and chosen again if taken."""

    def __init__(self, books: Books, learner: Learner) -> None:
        self._books = books
        self._learner = learner

    def current(self) -> Progress:
        """How things stand. The learner hears of what it needs to."""
        progress = self._books.current()
        record = progress.record
        self._learner.order = record.declared if record.ordered else []
        self._learner.has_picked = not {*PICKS, How.REST}.isdisjoint(record.first_asked.values())
        return progress

    def ask(self, n: int, by: str | None) -> list[int]:
        """New picks."""
        return self._assign(lambda progress: self._picks(progress, n), by)

    def recheck(self, by: str | None) -> list[int]:
        """The rows that need another reading, with those that the person has been asked for."""

        def choose(progress: Progress) -> dict[int, How]:
            rows = [*progress.to_recheck, *self._likely_slips(progress)]
            return self._rechecks(progress, _for_a_fresh_eye(progress, rows, by))

        self._assign(choose, by)
        progress = self.current()
        pending = progress.record.pending
        return [row for row in _own(progress, by) if pending[row].how == How.RECHECK]

    def next(self, n: int | None, by: str | None) -> list[int]:
        """What is pending for the person, or else what the job needs."""
        progress = self.current()
        if progress.advice == DONE:
            return []
        if waiting := _own(progress, by):
            return waiting[:n]
        return self._assign(lambda now: self._needed(now, n, by), by)

    def audit(self, n: int | None, error: float, prob: float) -> list[int]:
        """The rows of the audit that is under way, or else of a new one."""
        progress = self.current()
        if not (progress.to_audit and _still_stands(progress, n, error, prob)):
            self._draw(progress, n, error, prob)
            progress = self.current()
        pending = progress.record.pending
        return [row for row in progress.to_audit if row not in pending or not pending[row].by]

    def appraise(self, progress: Progress) -> tuple[str, float, float]:
        """The advice, the error that the model expects, and the readings that are left."""
        labels, advice = progress.labels, progress.advice
        if not labels.unread.any():
            return advice or DONE, 0.0, float(len(labels.differing))
        if progress.under_way and (progress.findings or progress.to_audit):
            doubts = np.concatenate([f.doubts_of_unread() for f in progress.under_way])
            if progress.to_audit:
                effort = progress.expected_readings()
            else:
                effort = len({*progress.to_recheck, *progress.rest})
            return advice or AUDIT, float(doubts.sum() / max(len(doubts), 1)), float(effort)
        if not can_learn(labels.given):
            return advice or LABEL_MORE, np.nan, np.nan
        pool, allowed, risk, _ = progress.next_audit(**progress.record.goal)
        error, effort, pays = self._learner.appraise(labels.given, len(pool), allowed, risk)
        return advice or (LABEL_MORE if pays else AUDIT), error, effort

    def _needed(self, progress: Progress, n: int | None, by: str | None) -> dict[int, How]:
        if rows := _free(progress, progress.to_audit):
            return dict.fromkeys(_share(progress, rows, n, by), How.AUDIT)
        if rows := _free(progress, progress.to_recheck):
            return self._rechecks(progress, _best_read_by(progress, rows, by), n)
        advice = progress.advice
        if progress.to_audit or (advice == RECHECK and progress.findings) or advice == DONE:
            return {}  # the rows that others have will decide what is left
        if advice == REST:
            rows = _free(progress, progress.rest)
            return dict.fromkeys(_share(progress, rows, n, by), How.REST)
        if advice == RECHECK or self.appraise(progress)[0] == LABEL_MORE:
            size = np.clip(_GROWTH * len(progress.record.labels), _SMALLEST_BATCH, _LARGEST_BATCH)
            return self._picks(progress, n or int(size))
        if not progress.findings and (rows := _free(progress, self._likely_slips(progress))):
            return self._rechecks(progress, _best_read_by(progress, rows, by), n)
        self._draw(progress, None, **progress.record.goal)
        return self._needed(self.current(), n, by)

    def _picks(self, progress: Progress, n: int) -> dict[int, How]:
        labels, rows = progress.labels, np.arange(progress.n_rows)
        taken = ~labels.unread | as_mask(progress.pending, len(rows))[labels.representative]
        free = labels.askable(rows[~taken])
        if not len(free):
            return {}
        seed = progress.record.settings["seed"]
        return self._learner.pick(labels.given, free, rows[taken], min(n, len(free)), seed)

    def _rechecks(
        self, progress: Progress, rows: list[int], n: int | None = None
    ) -> dict[int, How]:
        """In an order that does not show which of them are in doubt."""
        rng = np.random.default_rng(
            [progress.record.settings["seed"], len(progress.record.answers)]
        )
        return dict.fromkeys(rng.permutation(_free(progress, rows)).tolist()[:n], How.RECHECK)

    def _likely_slips(self, progress: Progress) -> list[int]:
        """Labels that were read once, and that the model or a copy's label speaks against."""
        labels = progress.labels
        if progress.findings:
            rows = [row for finding in progress.findings for row in finding.unlikely_labels()]
            rows += self._learner.likely_slips(progress.frozen_labels(), labels.given)
        else:
            rows = self._learner.likely_slips(labels.given, labels.given)
        readings = {row: labels.readings(row) for row in [*rows, *labels.unlike_their_copies]}
        return [
            int(r) for r, its in readings.items() if len(votes(its)) == 1 and may_be_read_again(its)
        ]

    def _assign(self, choose: Callable[[Progress], Mapping[int, How]], by: str | None) -> list[int]:
        while True:
            before = self.current()
            wanted = choose(before)
            if not wanted:
                return []
            with self._books.writing() as (progress, events):
                rows = [row for row in wanted if _may_ask(progress, row, wanted[row])]
                if rows:
                    data = progress.record.places.address(np.array(rows))
                    data |= {"how": [wanted[row] for row in rows], "by": by}
                    events.append(Event.now(Kind.ASKED, **data, opinions=self._opinions()))
            if rows:
                return rows

    def _draw(self, progress: Progress, n: int | None, error: float, prob: float) -> None:
        """Freeze the fit, and record a random sample of the pool unless somebody was quicker."""
        record = progress.record
        pool, allowed, risk, whole = progress.next_audit(error, prob)
        if not len(pool):
            raise ValueError("Every row has a label, so there is nothing to audit. Call finish().")
        earlier, known_audits = count_spent(record), list(record.audits)
        classes, p = self._learner.predict(progress.labels.given, pool)
        order = np.argsort(-p.max(axis=1), kind="stable")
        n = bound.plan(1 - p.max(axis=1), allowed, risk)[0] if n is None else min(n, len(pool))
        if n < (least := bound.smallest_audit(len(pool), allowed, risk)):
            warn(
                f"An audit of {n} rows is too small to certify an error of {error:g} at prob="
                f"{prob:g}, even if the model gets all right. It takes {least}. Call "
                f"audit({least}) before you label these."
            )
        rng = np.random.default_rng([record.settings["seed"], earlier, len(pool)])
        drawn = rng.permutation(len(pool))[:n]
        arrays = {"pool": pool[order], "p": p[order], "drawn": drawn}
        details = {
            "table": record.places.current.id,
            "classes": classes,
            "whole": whole,
            "earlier": earlier,
            "error": error,
            "prob": prob,
            "opinions": self._opinions(),
            # If nobody could say of any of its rows, no answer is to come that would spend it.
            "told": not progress.labels.unread[pool[order][drawn]].any(),
        }
        with self._books.writing() as (now, events):
            if list(now.record.audits) == known_audits:
                events.append(Event.now(Kind.AUDIT, arrays, **details))

    def _opinions(self) -> list[tuple[int, float]]:
        return list(self._learner.opinions.items())[-2:]


def _own(progress: Progress, by: str | None) -> list[int]:
    return [row for row in progress.labels.pending if progress.record.pending[row].by == by]


def _free(progress: Progress, rows: Iterable[int]) -> list[int]:
    return [row for row in dict.fromkeys(rows) if row not in progress.record.pending]


def _may_ask(progress: Progress, row: int, how: How) -> bool:
    labels = progress.labels
    if labels.representative_of(row) in progress.record.pending:
        return False
    if how == How.RECHECK:
        return may_be_read_again(labels.readings(row))
    return bool(labels.unread[row])


def _share(progress: Progress, rows: list[int], n: int | None, by: str | None) -> list[int]:
    """The first `n` of a stage's rows, or one person's part, so that some are left for others."""
    if n is None and by is not None:
        n_people = max(len(progress.record.people | {by}), 2)  # a second may not have begun yet
        n = max(math.ceil(len(rows) / n_people), _SMALLEST_SHARE)
    return rows[:n]


def _for_a_fresh_eye(progress: Progress, rows: Iterable[int], by: str | None) -> list[int]:
    """Those that the person has not read, or that everybody else has read too."""
    others = progress.record.people - {by}
    readers = {row: {reading.by for reading in progress.labels.readings(row)} for row in rows}
    return [
        row for row, names in readers.items() if by is None or by not in names or others <= names
    ]


def _best_read_by(progress: Progress, rows: list[int], by: str | None) -> list[int]:
    """Rather than leave the job unfinished, people read their own rows again."""
    fresh = _for_a_fresh_eye(progress, rows, by)
    return fresh if fresh else rows


def _still_stands(progress: Progress, n: int | None, error: float, prob: float) -> bool:
    """Whether the last audit has answers, or is the one that would be drawn again."""
    record, audit = progress.record, progress.under_way[-1].audit
    if audit.id in record.spent:
        return True
    same = n in (None, len(audit.drawn)) and (error, prob) == (audit.error, audit.prob)
    return same and audit.trained_on == record.labels
