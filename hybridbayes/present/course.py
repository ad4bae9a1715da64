"""What a campaign tells its plot. A moment of the job is the number of readings until then."""

from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np


class Stage(StrEnum):
    """What a reading was for, in the order of a job."""

    LEARNING = "learning"
    AUDIT = "audit"
    RECHECKS = "rechecks"
    REST = "the rest"


class Aim(NamedTuple):
    """What is to be guaranteed: the `error`, or the `recall` if there is a class to `find`."""

    prob: float
    error: float
    find: str | None
    recall: float


class AuditResult(NamedTuple):
    """An audit that stands for `n_rows` of the table, of a fit to `n_labels`.

    Of the `n_pool` rows that had no label it drew `n_drawn`, of which `n_answers` have one now.
    `n_mistakes` of those count against the model: wrong labels, or in a search rows of the class.
    It was read from the moment `start` to `end`. `expected` has, for each moment since its start,
    the mistakes that the frozen fit expected among the pool's unread rows.
    """

    n_rows: int
    n_labels: int
    n_pool: int
    n_drawn: int
    n_answers: int
    n_mistakes: int
    start: int
    end: int
    expected: np.ndarray


class Course(NamedTuple):
    """How a job has gone so far.

    `stages` has an entry for each reading. `opinions` has, by moment, the wrong labels that a fit
    expected if it labeled all unread rows, as a share of all rows. `finds` has, for each moment
    from 0, a search's rows that had been read and have its class today.
    """

    aim: Aim
    stages: list[Stage]
    opinions: dict[int, float]
    audits: list[AuditResult]
    finds: np.ndarray


class HasCourse(Protocol):
    """A campaign, which lies above the plots in the layers."""

    def status(self) -> object:
        """Calling it brings the model's opinion up to date."""

    @property
    def course_(self) -> Course:
        """How it has gone so far."""


def percent(share: float) -> str:
    """A share that the user chose, with all of its digits."""
    return f"{100 * share:.10g}%"
