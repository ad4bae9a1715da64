"""A ledger, kept up to date with what it comes to on today's table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .identity.matching import OtherTableError
from .identity.places import Places
from .identity.snapshot import Today
from .ledger import format_1
from .ledger.database import not_a_campaign
from .ledger.events import Event, Kind
from .ledger.ledger import Ledger
from .progress import Progress
from .record import Record


class Books:
    """`given` is the table as the user passed it, by which a file of format 1 knows it."""

    def __init__(self, today: Today, given: pd.DataFrame, path: Path | None) -> None:
        self.today = today
        self._given = given
        self.ledger = Ledger(path, self._read_format_1)
        self._record = Record([], Places([], today))
        self._progress = Progress(self._record, today)
        self._n_replayed = 0
        self._n_reorderings = 0

    def current(self) -> Progress:
        """With all that others have written."""
        self.ledger.refresh()
        return self._replayed()

    @contextmanager
    def writing(self) -> Iterator[tuple[Progress, list[Event]]]:
        """How things stand, which no other writer can change, and a list for events to add."""
        with self.ledger.writing() as added:
            progress = self._replayed()
            yield progress, added
            if added:
                added[:0] = self._introductions()

    def flush(self) -> None:
        """Write what is held, and say which table it is about."""
        with self.ledger.writing() as added:
            self._replayed()
            added += self._introductions()

    def copy_from(self, path: Path) -> None:
        """Take in a file's events, without being tied to it."""
        if not path.stat().st_size:
            raise not_a_campaign(path, "it is empty")
        other = Books(self.today, self._given, path)
        other.current()
        self.ledger.hold(other.ledger.events)

    def save(self, path: Path, overwrite: bool) -> None:
        """Both the file and this ledger then have all events of either."""
        self.current()
        other = Books(self.today, self._given, path)
        if overwrite and path != self.ledger.path:
            self.ledger.hold(self._introductions())
            self.ledger.overwrite(path)
            return
        other.current()  # raises before any merging if it is of another table
        other.ledger.hold(self.ledger.events)
        other.flush()
        self.ledger.hold(other.ledger.events)

    def _introductions(self) -> list[Event]:
        """The events about today's table that the ledger lacks."""
        links = [link for link in self._record.places.links if link.id not in self.ledger]
        known = self.today.snapshot.id in self.ledger
        return links if known else [self.today.snapshot.as_event(), *links]

    def _replayed(self) -> Progress:
        events = self.ledger.events
        places = self._record.places
        reordered = self.ledger.n_reorderings != self._n_reorderings
        new = events if reordered else events[self._n_replayed :]
        if not new:
            return self._progress
        if not all(map(places.knows, new)):
            places = self._find_places()
        has_undoing = any(event.kind == Kind.UNDONE for event in new)
        if reordered or has_undoing or places is not self._record.places:
            self._record = Record(events, places)
        else:
            for event in new:
                self._record.add(event)
        self._n_replayed = len(events)
        self._n_reorderings = self.ledger.n_reorderings
        self._progress = Progress(self._record, self.today)
        return self._progress

    def _find_places(self) -> Places:
        places = Places(self.ledger.events, self.today)
        try:
            places.check()
        except OtherTableError as error:
            raise ValueError(
                f"X is another table than the one in {self.ledger.path}: {error}. Its labels could "
                "land on other rows, so pass the table with the index that it had. "
                "hb.Campaign.read_labels(path) gives the labels without one."
            ) from None
        return places

    def _read_format_1(self, path: Path) -> list[Event]:
        return format_1.read_events(path, self._given, self.today.snapshot)
