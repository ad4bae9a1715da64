"""What people have said of one row, and which label that settles."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

MOST_READINGS = 3  # of one row: enough for two of them to outvote a slip
# A label may well be a slip if the model gives it under this share of a blind guess's probability.
_UNLIKELY_SHARE = 0.2


class Reading(NamedTuple):
    """A `label` of None means "cannot say". `key` is that of the sheet's line, if it had one."""

    by: str | None
    label: Any
    key: str | None = None


def with_answer(readings: list[Reading], new: Reading, again: bool) -> list[Reading]:
    """A person's answer replaces their earlier ones, unless they were asked to read it `again`."""
    same_line = [(reading.key, reading.by) == (new.key, new.by) for reading in readings]
    if new.key and any(same_line):
        return [new if same else old for old, same in zip(readings, same_line, strict=True)]
    return [*(reading for reading in readings if again or reading.by != new.by), new]


def votes(readings: list[Reading]) -> list[Any]:
    """The labels of those who could say."""
    return [reading.label for reading in readings if reading.label is not None]


def settled(readings: list[Reading]) -> Any:
    """The label that more readings have than any other, or None."""
    if len(readings) == 1:
        return readings[0].label
    counts = Counter(votes(readings))
    most = max(counts.values(), default=0)
    leaders = [label for label, count in counts.items() if count == most]
    return leaders[0] if len(leaders) == 1 else None


def is_confirmed(readings: list[Reading]) -> bool:
    """Whether two readings or more gave a label, and all the same."""
    labels = votes(readings)
    return len(labels) > 1 and len(set(labels)) == 1


def lacks_a_second(readings: list[Reading]) -> bool:
    """Whether one reading gave a label, and another may be asked for."""
    return len(votes(readings)) == 1 and may_be_read_again(readings)


def may_be_read_again(readings: list[Reading]) -> bool:
    """Whether it has had fewer readings than the limit, and the last gave a label."""
    return 0 < len(readings) < MOST_READINGS and readings[-1].label is not None


def may_be_slips(p: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which labels' codes are unlikely under (row, class) probabilities that do not know them."""
    return np.asarray(p[np.arange(len(p)), labels] < _UNLIKELY_SHARE / p.shape[1])
