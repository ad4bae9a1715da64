"""What a campaign tells its report. None of it names a row, or holds a cell or a note."""

from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from ..course import Course


class Standing(Enum):
    """What the job needs now."""

    LEARNING = auto()  # no audit has begun
    AUDIT = auto()
    RECHECKS = auto()
    REST = auto()
    DONE = auto()


class Sources(NamedTuple):
    """The table's rows, by where their label comes from or why they have none."""

    people: int
    copies: int
    model: int
    unread: int
    unsettled: int  # their readings differ, and another may settle them
    disputed: int
    cannot_say: int

    @property
    def n_rows(self) -> int:
        """All of them."""
        return sum(self)

    @property
    def n_labeled(self) -> int:
        """Those that have a label."""
        return self.people + self.copies + self.model


class Estimate(NamedTuple):
    """A share with its interval. All are NaN if it is a share of no rows."""

    mean: float
    lower: float
    upper: float


class Quality(NamedTuple):
    """A class in the finished table, by the audit, and its recall by the frozen fit."""

    precision: Estimate
    recall: Estimate
    expected_recall: float


class ClassFacts(NamedTuple):
    """`by_people` counts copies too. `share` takes an audit, and `quality` the model's labels."""

    name: str
    by_people: int
    by_model: int
    share: Estimate | None
    quality: Quality | None


class Person(NamedTuple):
    """`agreement` is with the settled label on rows that were read again, or NaN."""

    name: str | None
    n_answers: int
    agreement: float


class Agreement(NamedTuple):
    """The rows to which two readings gave a label, and those where the first two gave the same."""

    n_rows: int
    n_agreeing: int
    n_by_two_people: int  # of `n_rows`, where the two readings have different names


class Facts(NamedTuple):
    """`n_allowed` wrong labels are within the guaranteed error, and intervals have `interval` mass.

    `n_replaced` audits spent risk and no longer stand. `aim_changed` says that an audit was drawn
    for another guarantee than today's. `period` runs from the first answer to the last, if known.
    """

    standing: Standing
    course: Course
    sources: Sources
    n_allowed: int
    n_replaced: int
    n_unaudited: int
    aim_changed: bool
    classes: list[ClassFacts]
    interval: float
    people: list[Person]
    agreement: Agreement
    period: tuple[pd.Timestamp, pd.Timestamp] | None
    is_jodig: bool
