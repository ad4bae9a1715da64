"""Which rows go to whom."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from .books import Books
from .drawing import draw_audit, grow_audits
from .forecast import make_forecast
from .goal import Goal
from .guesses import pick_guessed
from .learner import Learner, can_learn
from .ledger.events import PICKS, Event, How, Kind
from .planning import Plan, batch_size
from .progress import DONE, RECHECK, REST, Progress
from .readings import lacks_a_second, may_be_read_again
from .record import as_mask

# Of a batch, this share goes to rows that people must read anyway. The others are picked from the
# whole table, since a model that is sure of itself may be wrong where it has no doubt.
_WANTED_SHARE = 0.7
_MOST_EXPLORED = 100  # rows of a batch
_SMALLEST_SHARE = 50  # rows, of a stage that several people share
_LABELS_TO_DOUBT_A_FIND = 100  # with fewer, most true finds look like slips too


class Dispatcher:
    """Rows are chosen with no lock held, since that takes a fit, and chosen again if taken."""

    def __init__(self, books: Books, learner: Learner) -> None:
        self._books = books
        self._learner = learner
        self._plan: Plan | None = None

    def current(self) -> Progress:
        """How things stand. The learner hears of what it needs to."""
        progress = self._books.current()
        record = progress.record
        self._learner.order = record.declared if record.ordered else []
        self._learner.has_picked = not {*PICKS, How.REST}.isdisjoint(record.first_asked.values())
        return progress

    def ask(self, n: int, by: str | None) -> list[int]:
        """New picks. A search's are the likeliest rows."""

        def choose(progress: Progress) -> dict[int, How]:
            if progress.record.goal.is_search:
                return self._batch(progress, n)
            return self._picks(progress, n, {})

        return self._assign(choose, by)

    def recheck(self, by: str | None) -> list[int]:
        """The rows that need another reading, with those that the person has been asked for."""

        def choose(progress: Progress) -> dict[int, How]:
            rows = [*progress.to_recheck, *progress.to_confirm, *self._likely_slips(progress)]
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

    def audit(self, n: int | None, goal: Goal) -> list[int]:
        """The rows of the audit that is under way or should grow, or else of a new one."""
        progress = self.current()
        if n is None and goal == progress.record.goal and not progress.record.learning:
            progress = self._grow(progress)
        if not (progress.to_audit and _still_stands(progress, n, goal)):
            self._draw(progress, n, goal)
            progress = self.current()
        pending = progress.record.pending
        return [row for row in progress.to_audit if row not in pending or not pending[row].by]

    def plan(self, progress: Progress) -> Plan | None:
        """What a quick fit expects of an audit now. It takes two classes and a pool."""
        if self._plan is None or self._plan.progress is not progress:
            goal = progress.record.goal
            scope = progress.next_audit(goal)
            pool = scope.pool
            if not (len(pool) and can_learn(progress.labels.given)):
                return None
            forecast = make_forecast(self._learner, progress.labels.given, pool, goal, quick=True)
            self._plan = Plan(progress, scope, forecast)
        return self._plan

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
        if progress.to_grow:
            return self._needed(self._grow(progress), n, by)
        if progress.needs_a_fit:
            plan = self.plan(progress)
            learning = advice == RECHECK or plan is None or plan.should_learn
            if rows := _free(progress, self._to_settle_first(progress, learning)):
                return self._rechecks(progress, _best_read_by(progress, rows, by), n)
            if learning:
                return self._batch(progress, n)
        self._draw(progress, None, progress.record.goal)
        return self._needed(self.current(), n, by)

    def _to_settle_first(self, progress: Progress, learning: bool) -> list[int]:
        """Labels to read again before a fit is frozen, or before false finds mislead a search."""
        if not learning:
            return [*progress.to_confirm, *self._likely_slips(progress)]
        record = progress.record
        if record.goal.is_search and len(record.labels) >= _LABELS_TO_DOUBT_A_FIND:
            return self._likely_slips(progress)
        return []

    def _batch(self, progress: Progress, n: int | None) -> dict[int, How]:
        """Rows to learn from: mostly those that the plan wants, once it wants any."""
        plan = self.plan(progress)
        wanted = plan.wanted if plan else {}
        free = set(_free_to_pick(progress).tolist())
        size = batch_size(progress) if n is None else n
        share = 1 if progress.record.goal.is_search else _WANTED_SHARE
        rows = [row for row in wanted if row in free][: round(share * size)]
        n_explored = size - len(rows)
        if n is None:
            n_explored = min(n_explored, _MOST_EXPLORED)
        chosen = {row: wanted[row] for row in rows}
        return chosen | self._picks(progress, n_explored, chosen)

    def _picks(self, progress: Progress, n: int, chosen: Iterable[int]) -> dict[int, How]:
        """Rows from the whole table, other than those that were `chosen` for this batch."""
        picks = dict.fromkeys(self._guessed(progress, n, chosen), How.GUESSED)
        free = _free_to_pick(progress, [*chosen, *picks])
        if n_more := min(n - len(picks), len(free)):
            taken = np.flatnonzero(_is_taken(progress, [*chosen, *picks]))
            seed = progress.record.settings["seed"]
            picks |= self._learner.pick(progress.labels.given, free, taken, n_more, seed)
        return picks

    def _guessed(self, progress: Progress, n: int, chosen: Iterable[int]) -> list[int]:
        """Rows that a guess takes for classes with no label yet. Some are left to explore."""
        record = progress.record
        return pick_guessed(
            self._learner.table,
            record.classes,
            progress.labels.given,
            _free_to_pick(progress, chosen),
            math.ceil(_WANTED_SHARE * n),
            only=record.goal.find,
        )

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
        if not progress.needs_a_fit:
            rows = [row for finding in progress.findings for row in finding.unlikely_labels()]
            rows += self._learner.likely_slips(progress.frozen_labels(), labels.given)
        else:
            rows = self._learner.likely_slips(labels.given, labels.given)
        suspects = dict.fromkeys([*rows, *labels.unlike_their_copies.tolist()])
        return [row for row in suspects if lacks_a_second(labels.readings(row))]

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

    def _draw(self, progress: Progress, n: int | None, goal: Goal) -> None:
        """Freeze the fit, and record a random sample of the pool unless somebody was quicker."""
        known_audits = list(progress.record.audits)
        arrays, data = draw_audit(progress, self._learner, n, goal)
        with self._books.writing() as (now, events):
            if list(now.record.audits) == known_audits:
                events.append(Event.now(Kind.AUDIT, arrays, **data, opinions=self._opinions()))

    def _grow(self, progress: Progress) -> Progress:
        if progress.to_grow:
            with self._books.writing() as (now, events):
                events += grow_audits(now)
        return self.current()

    def _opinions(self) -> list[tuple[int, float]]:
        return list(self._learner.opinions.items())[-2:]


def _own(progress: Progress, by: str | None) -> list[int]:
    return [row for row in progress.labels.pending if progress.record.pending[row].by == by]


def _free(progress: Progress, rows: Iterable[int]) -> list[int]:
    return [row for row in dict.fromkeys(rows) if row not in progress.record.pending]


def _is_taken(progress: Progress, chosen: Iterable[int]) -> np.ndarray:
    """Which rows have been read, asked for or chosen, or have a copy that has."""
    asked = as_mask([*progress.pending, *chosen], progress.n_rows)
    return np.asarray(~progress.labels.unread | asked[progress.labels.representative])


def _free_to_pick(progress: Progress, chosen: Iterable[int] = ()) -> np.ndarray:
    return progress.labels.askable(np.flatnonzero(~_is_taken(progress, chosen)))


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


def _still_stands(progress: Progress, n: int | None, goal: Goal) -> bool:
    """Whether the last audit has answers, or is the one that would be drawn again."""
    record, audit = progress.record, progress.under_way[-1].audit
    if audit.id in record.spent:
        return True
    same_size = n is None or (n == audit.size and not audit.stages)
    same_goal = (goal.error, goal.prob) == (audit.error, audit.prob)
    return same_size and same_goal and audit.trained_on == record.labels
