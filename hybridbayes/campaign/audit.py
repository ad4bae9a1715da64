"""A random audit of a frozen fit, as it was drawn."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .ledger.events import Event
from .stages import Stage


@dataclass(frozen=True, eq=False)
class Audit:
    """The `pool` of rows that had no label, surest first, and the frozen fit's (row, class) `p`.

    The pool holds positions in its `table`. `order` holds places in the pool at random, of which
    the first `size` are drawn. Only an audit with `stages` has more, and can grow. An audit that is
    not of the `whole` table is of new rows only. `earlier` audits are known to have spent their
    risk before it, and the fit had the labels `trained_on`. Only format 1 kept the `fit` itself.
    """

    table: str
    pool: np.ndarray
    classes: list[Any]
    p: np.ndarray
    order: np.ndarray
    size: int
    stages: list[Stage]
    whole: bool
    earlier: int
    error: float
    prob: float
    trained_on: Mapping[int, Any]
    fit: np.ndarray | None = None
    find: Any = None  # the class that was searched for when it was drawn

    @classmethod
    def from_event(cls, event: Event, trained_on: Mapping[int, Any]) -> Self:
        """The audit that an event records."""
        names = "table", "classes", "whole", "earlier", "error", "prob"
        fields: dict[str, Any] = {name: event.data[name] for name in names}
        arrays = event.arrays
        drawn = arrays["drawn"]
        return cls(
            **fields,
            pool=arrays["pool"],
            p=arrays["p"],
            order=np.r_[drawn, arrays.get("reserve", drawn[:0])],
            size=len(drawn),
            stages=[Stage(*stage) for stage in event.data.get("stages", ())],
            trained_on=trained_on,
            fit=arrays.get("fit"),
        )

    @property
    def drawn(self) -> np.ndarray:
        """The places in the pool that people are to read."""
        return self.order[: self.size]

    @cached_property
    def id(self) -> str:
        """Two copies of a campaign that drew the same audit have drawn only one."""
        content = np.r_[self.pool, self.order].astype("<i8").tobytes()
        return hashlib.sha256(self.table.encode() + content).hexdigest()[:32]

    @cached_property
    def guesses(self) -> np.ndarray:
        """The fit's label for each row of the pool."""
        return np.array(self.classes, dtype=object)[self.p.argmax(axis=1)]

    def renamed(self, new: Callable[[Any], Any]) -> Self:
        """With other names for its classes, some of which may then be the same."""
        classes = list(map(new, self.classes))
        if classes == self.classes and new(self.find) == self.find:
            return self
        trained_on = {row: new(label) for row, label in self.trained_on.items()}
        return replace(self, classes=classes, trained_on=trained_on, fit=None, find=new(self.find))

    def probabilities(self, classes: list[Any]) -> np.ndarray:
        """As (row of the pool, class), for classes that include its own."""
        return np.asarray(self.p @ np.eye(len(classes))[[classes.index(k) for k in self.classes]])
