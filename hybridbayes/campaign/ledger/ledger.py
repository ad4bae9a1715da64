"""Events that only grow, kept in step with a file if there is one."""

import os
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from ...io.netcdf import write_whole
from .database import SECONDS_TO_WAIT, Database, transaction
from .events import Event
from .format_1 import is_format_1, read_labels


class Ledger:
    """Two copies merge by a union of their `events`, which are in the order of their times.

    `read_old` gives the events of a file of format 1. `n_reorderings` counts the times that events
    came in anywhere but at the end, so that a reader knows when to start again.
    """

    def __init__(self, path: Path | None, read_old: Callable[[Path], list[Event]]) -> None:
        self.path = path
        self._read_old = read_old
        self.events: list[Event] = []
        self.n_reorderings = 0
        self._ids: set[str] = set()
        self._unsaved: list[Event] = []
        self._last_read: tuple[int, str] | None = None
        self._has_read_old = False

    def __contains__(self, event_id: str) -> bool:
        return event_id in self._ids

    def hold(self, events: Iterable[Event]) -> None:
        """Take events, which go to the file with the next write."""
        new = self._merge(events)
        if self.path is not None:
            self._unsaved += new

    def latest(self, event: Event) -> Event:
        """The event, placed after all others even if somebody's clock is ahead."""
        if self.events and event.time <= self.events[-1].time:
            return replace(event, time=self.events[-1].time + 1)
        return event

    def refresh(self) -> None:
        """Take in what others have written. The file is not changed."""
        if self.path is None or not self.path.exists():
            return
        if not self._is_old(self.path):
            with transaction(self.path, write=False) as database:
                self._catch_up(database)
        elif not self._has_read_old:
            self.hold(self._read_old(self.path))
            self._has_read_old = True

    @contextmanager
    def writing(self) -> Iterator[list[Event]]:
        """Keep other writers out, and then add the events that were put on the list, or none."""
        added: list[Event] = []
        if self.path is None:
            yield added
            self._merge(self._in_turn(added))
            return
        if self._is_old(self.path):
            self._convert(self.path)
        with transaction(self.path, write=True) as database:
            self._catch_up(database)
            yield added
            added = self._in_turn(added)
            database.add([*self._unsaved, *added])
            last = database.last()
        self._merge(added)
        self._unsaved = []
        self._last_read = last

    def overwrite(self, path: Path) -> None:
        """Write these events in place of another campaign's."""
        if is_format_1(path):
            read_labels(path)  # raises if it is some other archive
            _keep_copy(path)
            self._replace_file(path)
            return
        with transaction(path, write=True) as database:
            database.clear()
            database.add(self.events)

    def _replace_file(self, path: Path) -> None:
        """Write these events in place of whatever is there, once the new file is complete."""
        draft = path.with_name(f".saving-{uuid.uuid4().hex}")
        try:
            with transaction(draft, write=True) as database:
                database.add(self.events)
            write_whole(path, memoryview(draft.read_bytes()))
        finally:
            draft.unlink(missing_ok=True)

    def _is_old(self, path: Path) -> bool:
        """A database is not looked at again, since closing a file drops a process's locks on it."""
        return self._last_read is None and is_format_1(path)

    def _in_turn(self, added: list[Event]) -> list[Event]:
        """These events, timed so that they follow all others, and each other in this order."""
        start = max((self.latest(event).time for event in added), default=0)
        return [replace(event, time=start + turn) for turn, event in enumerate(added)]

    def _merge(self, events: Iterable[Event]) -> list[Event]:
        """Add those that are new, and return them."""
        unseen = {event.id: event for event in events if event.id not in self._ids}
        new = sorted(unseen.values(), key=_order)
        at_the_end = not new or not self.events or new[0].order > self.events[-1].order
        self.events += new
        self._ids.update(event.id for event in new)
        if not at_the_end:
            self.events.sort(key=_order)
            self.n_reorderings += 1
        return new

    def _catch_up(self, database: Database) -> None:
        if self._last_read and database.has(*self._last_read):
            number, _ = self._last_read
            self._merge(database.after(number))
        else:  # it is new to us, or was replaced, so it may lack anything that we have
            theirs = database.after(0)
            self._merge(theirs)
            saved = {event.id for event in theirs}
            self._unsaved = [event for event in self.events if event.id not in saved]
        self._last_read = database.last()

    def _convert(self, path: Path) -> None:
        """Rewrite a file of format 1, and keep it as it was under another name."""
        lock = path.with_name(f".{path.name}.lock")  # or two could each replace the other's
        with closing(sqlite3.connect(lock, SECONDS_TO_WAIT, isolation_level=None)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            if is_format_1(path):
                self.hold(self._read_old(path))
                _keep_copy(path)
                self._replace_file(path)
        lock.unlink(missing_ok=True)


def as_path(path: str | os.PathLike[str]) -> Path:
    """An absolute path, which stays right when the working folder changes."""
    return Path(path).expanduser().resolve()


def _order(event: Event) -> tuple[int, str]:
    return event.order


def _keep_copy(path: Path) -> None:
    content = path.read_bytes()
    copy = path.with_name(f"{path.name}.format1")
    while copy.exists() and copy.read_bytes() != content:
        copy = copy.with_name(f"{copy.name}.new")
    write_whole(copy, memoryview(content))
    copy.chmod(path.stat().st_mode)
