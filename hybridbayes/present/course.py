"""What a campaign tells its plot."""

from typing import NamedTuple, Protocol


class AuditResult(NamedTuple):
    """The labels that its fit had, its rows that have an answer, and the mistakes among those."""

    n_labels: int
    n_answers: int
    n_mistakes: int


class Course(NamedTuple):
    """The error that the model expected, by its number of labels, and the audits."""

    opinions: dict[int, float]
    audits: list[AuditResult]


class HasCourse(Protocol):
    """A campaign, which lies above the plots in the layers."""

    def status(self) -> object:
        """Calling it brings the model's opinion up to date."""

    @property
    def course_(self) -> Course:
        """How it has gone so far."""
