"""One number for each row that a ledger has ever known, whichever table an event speaks of."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..ledger.events import Event, Kind
from .matching import GONE, OtherTableError, find_corrected, match
from .snapshot import Snapshot, Today

_FIRST_GONE = GONE - 1  # rows that have left are numbered downwards from here


class Changes(NamedTuple):
    """How today's table differs from the one before it."""

    new: int = 0
    gone: int = 0
    corrected: int = 0
    new_columns: tuple[str, ...] = ()
    gone_columns: tuple[str, ...] = ()


class Places:
    """A row's number is its position in today's table, or below `GONE` if it has left that.

    Without `today`, the table that was last written of stands for it. `links` are events that
    keep what matching has found, so that it need not be done again, nor need a table. `of` has
    the numbers of each table's rows, by the table's id.
    """

    def __init__(self, events: Sequence[Event], today: Today | None) -> None:
        tables = {event.id: event for event in events if event.kind == Kind.TABLE}
        mentions = map(_latest_table_in, reversed(events))
        newest_first = [name for name in dict.fromkeys(mentions) if name in tables]
        self._snapshots = {name: Snapshot.from_event(tables[name]) for name in newest_first}
        self._today = today
        self._known_links = [event for event in events if event.kind == Kind.SAME_ROWS]
        self.current = today.snapshot if today else self._snapshots[newest_first[0]]
        self.index = self.current.index
        self.of = {self.current.id: np.arange(len(self.index))}
        self.links: list[Event] = []
        self._names_of_gone: list[Hashable] = []
        self._corrected = {self.current.id: np.zeros(len(self.index), dtype=bool)}
        self._failure: OtherTableError | None = None
        for snapshot in self._snapshots.values():
            if snapshot.id not in self.of:
                self.of[snapshot.id] = self._numbers(snapshot)

    def check(self) -> None:
        """Raise unless today's table is one of the ledger's, or has rows of one."""
        if self._failure and not any((self.of[name] >= 0).any() for name in self._snapshots):
            raise self._failure

    def knows(self, event: Event) -> bool:
        """Whether the event says nothing new of which row is which."""
        if event.kind == Kind.TABLE:
            return event.id in self.of
        ours = (link.id for link in [*self.links, *self._known_links])
        return event.kind != Kind.SAME_ROWS or event.id in ours

    def address(self, rows: np.ndarray) -> dict[str, Any]:
        """The fields by which an event names these rows. Any that have left need an older table."""
        if (rows >= 0).all():
            return {"table": self.current.id, "rows": rows.tolist()}
        for table, numbers in self.of.items():
            found = pd.Index(numbers).get_indexer(rows)
            if (found >= 0).all():
                return {"table": table, "rows": found.tolist(), "today": self.current.id}
        raise ValueError("These rows were never in one table together. Tell each sheet by itself.")

    def names(self, rows: Sequence[int]) -> pd.Index:
        """By today's index or, for a row that has left, by its last."""
        if min(rows, default=0) >= 0:
            return self.index[np.asarray(rows, dtype=int)]
        here = self.index.tolist()
        names = [here[row] if row >= 0 else self._names_of_gone[_FIRST_GONE - row] for row in rows]
        return pd.Index(names).set_names(self.index.names)

    def corrected(self, table: str) -> np.ndarray:
        """Which of that table's rows have other cells today."""
        if table not in self._corrected:
            assert self._today is not None
            old = self._snapshots[table]
            self._corrected[table] = find_corrected(old, self._today, self.of[table])
        return self._corrected[table]

    @cached_property
    def changes(self) -> Changes:
        """Since the last other table that the ledger knows."""
        old = next((s for s in self._snapshots.values() if s.id != self.current.id), None)
        if old is None:
            return Changes()
        n_kept = int((self.of[old.id] >= 0).sum())
        columns = self.current.columns
        return Changes(
            new=len(self.index) - n_kept,
            gone=len(old.index) - n_kept,
            corrected=int(self.corrected(old.id).sum()),
            new_columns=tuple(name for name in columns if name not in old.columns),
            gone_columns=tuple(name for name in old.columns if name not in columns),
        )

    def _numbers(self, snapshot: Snapshot) -> np.ndarray:
        numbers, linked = self._by_links(snapshot)
        settled = linked and self.current.id in self._snapshots
        if self._today and not settled and (numbers < 0).any():
            self._add_matches(snapshot, numbers, linked)
        gone = np.flatnonzero(numbers == GONE)
        numbers[gone] = _FIRST_GONE - len(self._names_of_gone) - np.arange(len(gone))
        self._names_of_gone += snapshot.index[gone].tolist()
        return numbers

    def _by_links(self, snapshot: Snapshot) -> tuple[np.ndarray, bool]:
        """What earlier matching says of its rows, and whether there was any."""
        numbers = np.full(len(snapshot.index), GONE)
        linked = False
        for link in self._known_links:
            table, other = link.data["tables"]
            ours, theirs = link.arrays["pairs"]
            if other == snapshot.id:  # a link holds in both directions
                table, other = other, table
                ours, theirs = theirs, ours
            if table == snapshot.id and other in self.of:
                linked = True
                found = self.of[other][theirs]
                better = (numbers[ours] == GONE) | ((numbers[ours] < 0) & (found >= 0))
                numbers[ours[better]] = found[better]
        return numbers, linked

    def _add_matches(self, snapshot: Snapshot, numbers: np.ndarray, linked: bool) -> None:
        """Where there are links, only rows that have come back are still to be found."""
        assert self._today is not None
        later = [found for name, found in self.of.items() if linked and name != self.current.id]
        free = np.setdiff1d(np.arange(len(self.index)), np.concatenate([numbers, *later]))
        if not len(free):
            return
        try:
            found = match(snapshot, self._today)
        except OtherTableError as failure:
            if self._failure is None:
                self._failure = failure
            return
        new = np.flatnonzero((numbers < 0) & np.isin(found, free))
        if len(new):
            numbers[new] = found[new]
            tables = [snapshot.id, self.current.id]
            link = Event.now(Kind.SAME_ROWS, {"pairs": np.array([new, found[new]])}, tables=tables)
            self.links.append(replace(link, id="".join(tables)))


def _latest_table_in(event: Event) -> str | None:
    """The id of the table that was open when the event was made, if the event says."""
    if event.kind == Kind.TABLE:
        return event.id
    return event.data.get("today", event.data.get("table"))
