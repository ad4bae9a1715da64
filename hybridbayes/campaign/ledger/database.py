"""A campaign's file: one SQLite table of events, to which several processes can add."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from .events import Event

CAMPAIGN_FORMAT = 3
SECONDS_TO_WAIT = 120  # for another writer
_APPLICATION_ID = int.from_bytes(b"hbcp")  # by which SQLite marks the file as a campaign
_CREATE_TABLE = """
    CREATE TABLE events (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, time INTEGER NOT NULL,
        kind TEXT NOT NULL, data TEXT NOT NULL, arrays BLOB
    )
"""


class Database:
    """An open transaction. Events are numbered from 1, in the order in which they were added."""

    def __init__(self, connection: sqlite3.Connection, blank: bool) -> None:
        self._connection = connection
        self._blank = blank

    def last(self) -> tuple[int, str] | None:
        """The last event's number and id."""
        query = "SELECT number, id FROM events ORDER BY number DESC LIMIT 1"
        return None if self._blank else self._connection.execute(query).fetchone()

    def has(self, number: int, event_id: str) -> bool:
        """Whether that event still has that number."""
        if self._blank:
            return False
        query = "SELECT 1 FROM events WHERE number = ? AND id = ?"
        return self._connection.execute(query, (number, event_id)).fetchone() is not None

    def after(self, number: int) -> list[Event]:
        """The events that were added later than this one."""
        query = "SELECT id, time, kind, data, arrays FROM events WHERE number > ?"
        lines = [] if self._blank else self._connection.execute(query, (number,))
        return [
            Event(event_id, time, kind, json.loads(data), _unpack(arrays))
            for event_id, time, kind, data, arrays in lines
        ]

    def clear(self) -> None:
        """Remove every event."""
        self._connection.execute("DELETE FROM events")

    def add(self, events: Iterable[Event]) -> None:
        """Add those of the events that the file lacks."""
        self._connection.executemany(
            "INSERT OR IGNORE INTO events (id, time, kind, data, arrays) VALUES (?, ?, ?, ?, ?)",
            ((e.id, e.time, e.kind, json.dumps(e.data), _pack(e)) for e in events),
        )


@contextmanager
def transaction(path: Path, *, write: bool) -> Iterator[Database]:
    """What is added is on disk when the block ends, and none of it is if the block fails."""
    # Even a reader may have to roll back what a killed writer began, so it asks to write if it can.
    address = f"{path.as_uri()}?mode={'rwc' if write else 'rw'}"
    try:
        opened = sqlite3.connect(address, SECONDS_TO_WAIT, isolation_level=None, uri=True)
        with closing(opened):
            opened.execute("PRAGMA trusted_schema = OFF")
            opened.execute("PRAGMA synchronous = EXTRA")
            opened.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            blank = _is_blank(opened, path)
            if blank and write:
                opened.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                opened.execute(_CREATE_TABLE)
            if write:  # so that an earlier release refuses events that it would misread
                opened.execute(f"PRAGMA user_version = {CAMPAIGN_FORMAT}")
            yield Database(opened, blank=blank and not write)
            opened.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise OSError(
            f"{path} could not be {'written' if write else 'read'}: {error}. Nothing was changed."
        ) from error
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise not_a_campaign(path, error) from error


def not_a_campaign(path: Path, cause: object) -> ValueError:
    """The error for any other file."""
    return ValueError(f"{path} is not a saved campaign, or it is damaged: {cause}.")


def too_new(path: Path, version: int) -> ValueError:
    """The error for a file from a later release."""
    return ValueError(
        f"{path} has campaign format {version}, which is newer than this release's "
        f"{CAMPAIGN_FORMAT}. Upgrade hybridbayes."
    )


def _is_blank(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether it is yet to be set up. Raise if it is something else than a campaign."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if application == _APPLICATION_ID:
        if version > CAMPAIGN_FORMAT:
            raise too_new(path, version)
        return False
    if path.stat().st_size:
        raise not_a_campaign(path, "it holds something else")
    return True


def _pack(event: Event) -> bytes | None:
    if not event.arrays:
        return None
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **event.arrays)
    return content.getvalue()


def _unpack(content: bytes | None) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(content), allow_pickle=False)) if content else {}
