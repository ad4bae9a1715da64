"""What can happen to a campaign. Each kind's fields are its format, as in docs/saving.md."""

import hashlib
import re
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np


class Kind(StrEnum):
    """By their names in a file."""

    SETTINGS = "settings"
    TABLE = "table"
    SAME_ROWS = "same rows"
    CLASSES = "classes"
    ASKED = "asked"
    ANSWERED = "answered"
    ERASED = "erased"
    RENAMED = "renamed"
    AUDIT = "audit"
    GROWN = "grown"
    UNDONE = "undone"


class How(StrEnum):
    """How a row came to be asked for."""

    SPREAD = "spread"
    TELLING = "telling"
    RANDOM = "random"
    GUESSED = "guessed"
    DOUBTFUL = "doubtful"
    LIKELY = "likely"
    AUDIT = "audit"
    REST = "rest"
    RECHECK = "recheck"


PICKS = (How.SPREAD, How.TELLING, How.RANDOM, How.GUESSED, How.DOUBTFUL, How.LIKELY)
CHANGES = (Kind.ANSWERED, Kind.ERASED, Kind.RENAMED)  # which can be undone
KEY_PATTERN = re.compile(r"k(?P<batch>[0-9a-f]{10})x(?P<place>[0-9]{1,9})x")  # of `sheet_key`
_ID_DIGITS = 32  # as many as a UUID has


def microseconds_now() -> int:
    """The time as an event holds it."""
    return time.time_ns() // 1000


def content_id(content: bytes) -> str:
    """The id of an event that is the same one whoever makes it."""
    return hashlib.sha256(content).hexdigest()[:_ID_DIGITS]


@dataclass(frozen=True, eq=False)
class Event:
    """`data` is plain JSON, and `time` is in microseconds since 1970, or tiny if unknown.

    An event about rows names a `table` event by its id, and gives their positions in that table.
    """

    id: str
    time: int
    kind: str
    data: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def now(cls, kind: Kind, arrays: Mapping[str, np.ndarray] | None = None, **data: Any) -> Self:
        """A new event, with a random id and the present time."""
        return cls(
            uuid.uuid4().hex, microseconds_now(), kind, data, {} if arrays is None else arrays
        )

    @property
    def order(self) -> tuple[int, str]:
        """Where it stands in any ledger that has it."""
        return self.time, self.id

    def sheet_key(self, place: int) -> str:
        """What a sheet calls the row at this place in a batch. No spreadsheet respells it."""
        return f"k{self.id[:10]}x{place}x"
