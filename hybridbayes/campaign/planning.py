"""Whether to go on learning or to audit, by the readings that each is expected to take.

A row that the audit would leave to people is a free training label. So a job learns from such
rows while they would fill a batch, and audits once they would not. A search compares the
readings in all with and without more of the likeliest rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import bound
from .forecast import Forecast
from .learner import count_labels
from .ledger.events import How
from .progress import Progress, Scope
from .recall import Expectation
from .stages import plan_stages

_SMALLEST_BATCH = 10
# Each batch costs a fit, so it is a share of the labels so far. A search gains more from each fit.
_BATCH_SHARE = 1 / 3
_SEARCH_BATCH_SHARE = 1 / 4
_MOST_LABELS = 3000  # beyond which fits are slow, and more labels teach little
_FEWEST_LABELS = 20  # before the model's opinion of itself is worth anything
_FEWEST_OF_A_CLASS = 3  # labels; a class with fewer suggests that others have none
_LABELS_A_CLASS = 8  # on average, after which the classes are taken to be known
# A search goes on until it has read this share of what its audit would. Until then the model may
# know few of the class, and each further find makes the audit much smaller.
_LEAST_SEARCH = 1 / 4
_ROOM_TO_SPARE = 1 / 2  # of its allowance, which the model must expect to stay within
_BATCHES_AHEAD = (1, 2, 4)  # the allowance rises in steps, which one batch may not reach


def batch_size(progress: Progress) -> int:
    """How many rows to learn from next."""
    share = _SEARCH_BATCH_SHARE if progress.record.goal.is_search else _BATCH_SHARE
    return max(int(share * len(progress.record.labels)), _SMALLEST_BATCH)


@dataclass(frozen=True, eq=False)
class Plan:
    """What would follow from an audit now, if the forecast for its pool is right."""

    progress: Progress
    scope: Scope
    forecast: Forecast

    @cached_property
    def expectation(self) -> Expectation:
        """Of each class's recall."""
        return Expectation(self.forecast.classes, self.forecast.p, self.progress.labels.known)

    @cached_property
    def audit_size(self) -> int:
        """The rows of its first stage."""
        return plan_stages(self.forecast.doubts, self.scope.allowed, self.scope.risk)[0].size

    @property
    def readings(self) -> float:
        """The audit's, those of the rows that it would leave, and the finds' second ones."""
        share_unaudited = 1 - self.audit_size / len(self.forecast.p)
        n_left = len(self._left_to_people) * share_unaudited
        return self.audit_size + n_left + len(self.progress.to_confirm)

    @property
    def should_learn(self) -> bool:
        """Whether another batch is expected to take fewer readings in all than an audit now."""
        n_labels = len(self.progress.record.labels)
        if self.progress.record.goal.is_search:
            return not self._is_ready_to_certify() or self._searching_pays()
        fills_a_batch = len(self._left_to_people) > batch_size(self.progress)
        return not self._knows_the_classes or (fills_a_batch and n_labels < _MOST_LABELS)

    @property
    def wanted(self) -> dict[int, How]:
        """The table's rows that are best read next, in order, unless it is too early to say."""
        if self.progress.record.goal.is_search:
            likeliest = self.scope.pool[self._most_doubtful_first].tolist()
            return dict.fromkeys(likeliest, How.LIKELY) if self._has_a_find else {}
        if not self._knows_the_classes:
            return {}
        return {int(self.scope.pool[place]): how for place, how in self._left_to_people.items()}

    def _is_ready_to_certify(self) -> bool:
        """Whether a search has come far enough for its audit to pass with room to spare."""
        record = self.progress.record
        if not self._has_a_find or len(record.labels) < _LEAST_SEARCH * self.audit_size:
            return False
        return bool(self.forecast.doubts.sum() <= _ROOM_TO_SPARE * (self.scope.allowed + 1))

    def _searching_pays(self) -> bool:
        """Whether the finds among the likeliest rows would shrink the audit by more than those."""
        goal = self.progress.record.goal
        n_found = int(self.progress.labels.having(goal.find).sum())
        doubts = self.forecast.doubts[self._most_doubtful_first]

        def readings_with(n_more: int) -> float:
            allowed = goal.allowance(self.progress.n_rows, n_found + round(doubts[:n_more].sum()))
            return n_more + bound.plan(doubts[n_more:], allowed, self.scope.risk).readings

        sizes = [n_batches * batch_size(self.progress) for n_batches in _BATCHES_AHEAD]
        now = readings_with(0)
        return any(readings_with(size) < now for size in sizes if size < len(doubts))

    @property
    def _most_doubtful_first(self) -> np.ndarray:
        return self.forecast.surest_first[::-1]

    @cached_property
    def _left_to_people(self) -> dict[int, How]:
        """Places in the pool: those past the expected cut, and those that recall needs."""
        goal = self.progress.record.goal
        cut = bound.plan(self.forecast.doubts, self.scope.allowed, self.scope.risk).cut
        doubtful = self._most_doubtful_first[: len(self.forecast.p) - cut]
        unread = self.progress.labels.unread[self.scope.pool]
        left = dict.fromkeys(doubtful[unread[doubtful]].tolist(), How.DOUBTFUL)
        if goal.is_search:
            return left
        by_model = np.ones(len(self.forecast.p), dtype=bool)
        by_model[doubtful] = False
        likely = self.expectation.rows_to_read(by_model, unread)
        return left | dict.fromkeys(likely.tolist(), How.LIKELY)

    @property
    def _has_a_find(self) -> bool:
        return self.progress.record.goal.find in self.forecast.classes

    @property
    def _knows_the_classes(self) -> bool:
        counts = list(count_labels(self.progress.labels.given).values())
        n_labels = sum(counts)
        has_a_thin_class = min(counts) < _FEWEST_OF_A_CLASS
        still_finding = has_a_thin_class and n_labels < _LABELS_A_CLASS * len(counts)
        return n_labels >= min(_FEWEST_LABELS, len(self.forecast.p)) and not still_finding
