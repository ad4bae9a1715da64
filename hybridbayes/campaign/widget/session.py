"""One person's labeling, row by row, apart from how it is drawn."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

from ...table.cells import as_number
from .. import editing
from ..answering import as_events
from ..dispatch import Dispatcher
from ..ledger.events import Event, How
from ..progress import AUDIT, DONE, LABEL_MORE, RECHECK, REST, Progress
from ..sheets.classes import CANNOT_SAY, Spelling
from ..sheets.telling import Told
from ..status import Status, make_status
from .cards import Cards, sendable

type Change = Callable[[Callable[[Progress], list[Event]]], None]

# All ways of picking are one stage, so that nobody learns why a row was picked.
_STAGES: dict[str, str] = {How.AUDIT: AUDIT, How.RECHECK: RECHECK, How.REST: REST}


class Phase(StrEnum):
    """What is on the screen."""

    ROW = "row"
    LEARNING = "learning"
    PRICE = "price"  # of a search's audit, which is yet to be drawn
    WAITING = "waiting"  # for rows that others have
    FAILED = "failed"
    DONE = "done"


class _Saved(NamedTuple):
    event: str
    row: int
    n_readings: int  # of the row, with this one


class Session:
    """`handle` is quick and fits nothing. Where it leaves the phase at LEARNING, call `learn`.

    A row on the screen has a ticket, which is the key under which it was asked for. An answer names
    its ticket, and is taken only while that is pending.
    """

    def __init__(
        self, dispatcher: Dispatcher, change: Change, cards: Cards, by: str | None, has_file: bool
    ) -> None:
        self._dispatcher = dispatcher
        self._change = change
        self._cards = cards
        self._by = by
        self._has_file = has_file
        self._progress = dispatcher.current()  # as it was when the screen last changed
        self._classes: dict[str, Any] = {}  # by their names on the buttons
        self._rows: list[int] = []  # of the batch, with the one on the screen first
        self._details: dict[str, Any] = {}  # of that one
        self._saved: list[_Saved] = []
        self._effort = math.nan
        self._price: int | None = None
        self._error = ""
        self._notice = ""
        self.phase = Phase.LEARNING
        self._show_next()
        if self._rows:
            self._effort = self._status(may_fit=False).effort

    def handle(self, request: Mapping[str, Any]) -> None:
        """Do what the person asked for, or say on the screen why not."""
        self._error = self._notice = ""
        match request:
            case {"do": "answer", "ticket": ticket, "label": label, "note": note}:
                with self._showing_errors("The answer was not saved."):
                    self._answer(ticket, label, note)
            case {"do": "undo"}:
                with self._showing_errors("Nothing was undone."):
                    self._undo()
            case {"do": "add", "name": name}:
                with self._showing_errors("The class was not added."):
                    self._add_class(name)
            case {"do": "go on"} if self.phase != Phase.ROW:
                self.phase = Phase.LEARNING

    def learn(self) -> None:
        """Get the next batch, which may take a fit."""
        with self._moving_on(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)  # no cell is running that could show them
            self._fetch_batch()
            doubts = [str(found.message) for found in caught if found.category is UserWarning]
            self._notice = " ".join(dict.fromkeys([self._notice, *doubts])).strip()

    def screen(self) -> dict[str, Any]:
        """All that the browser is told, as plain JSON."""
        record = self._progress.record
        screen = {
            "phase": self.phase.value,
            "by": self._by,
            "has_file": self._has_file,
            "classes": list(self._classes),
            "may_add": not record.fixed,
            "may_undo": bool(self._saved),
            "error": sendable(self._error),
            "notice": sendable(self._notice),
        }
        if self.phase == Phase.PRICE:
            return screen | {"audit_size": self._price, "goal": record.goal.describe()}
        if self.phase == Phase.WAITING:
            holders = [ask.by for row, ask in record.pending.items() if row >= 0]
            return screen | {"holders": list(dict.fromkeys(holders))}
        if self.phase != Phase.ROW:
            return screen
        in_batch = len(self._rows)
        left = None if math.isnan(self._effort) else max(round(self._effort), in_batch)
        return screen | self._details | {"in_batch": in_batch, "left": left}

    def _answer(self, ticket: str, name: str | None, note: str) -> None:
        """A `name` of None means "cannot say"."""
        saved: list[_Saved] = []

        def make(progress: Progress) -> list[Event]:
            record = progress.record
            rows = [row for row in self._own(progress) if record.pending[row].key == ticket]
            if not rows:
                return []
            label = None if name is None else record.present_name(self._classes[name])
            line = Told(rows[0], CANNOT_SAY if label is None else label, note=note.strip() or None)
            (event,) = as_events([line], [label], progress, author=lambda *_: self._by)
            saved.append(_Saved(event.id, line.row, len(record.readings.get(line.row, [])) + 1))
            return [event]

        self._change(make)
        self._saved += saved
        self._effort -= len(saved)
        if not saved:
            self._error = "That row no longer waits for an answer, so this one was not taken."
        self._show_next()

    def _undo(self) -> None:
        standing = set(self._dispatcher.current().record.changes)
        self._saved = [saved for saved in self._saved if saved.event in standing]
        if not self._saved:
            raise ValueError("No answer that was given here stands.")
        last = self._saved[-1]

        def make(progress: Progress) -> list[Event]:
            record = progress.record
            is_as_left = len(record.readings.get(last.row, [])) == last.n_readings
            is_still_ours = record.last_asked[last.row] == self._by
            if not (last.event in record.changes and is_as_left and is_still_ours):
                raise ValueError("Somebody else has taken up that row since.")
            return editing.undoing([last.event], record)

        self._change(make)
        self._saved.pop()
        self._effort += 1
        self._notice = "Your last answer was taken back."
        self._show_next(first=last.row)

    def _add_class(self, typed: str) -> None:
        def make(progress: Progress) -> list[Event]:
            record, name = progress.record, " ".join(typed.split())
            if record.fixed:
                raise ValueError("The classes are fixed by classes=.")
            known = Spelling(record.classes, {}, fixed=False, marker=None).find(name)
            if known is not None:
                raise ValueError(f"{known!r} is a class already.")
            are_numbers = any(not isinstance(other, str) for other in record.classes)
            number = as_number(name) if are_numbers else None
            return editing.addition(name if number is None else number, record)

        self._change(make)
        if self.phase == Phase.ROW:
            self._show_next(first=self._rows[0])

    def _show_next(self, first: int | None = None) -> None:
        """Go to a row that is pending for the person already, which takes no fit."""
        self._price = None
        with self._moving_on():
            own = self._own(self._look())
            if first in own:
                self._rows = [first, *(row for row in own if row != first)]
            else:
                self._rows = [] if self._progress.advice == DONE else own
            self._details = self._describe(self._rows[0]) if self._rows else {}
            self.phase = Phase.ROW if self._rows else Phase.LEARNING

    def _describe(self, row: int) -> dict[str, Any]:
        ask = self._progress.record.pending[row]
        stage = _STAGES.get(ask.how, LABEL_MORE)
        return {"ticket": ask.key, "row": self._cards.of(row), "stage": stage}

    def _fetch_batch(self) -> None:
        progress = self._look()
        status = self._status(may_fit=not self._own(progress))
        if self._price != status.audit_size and _is_about_to_pay(progress, status):
            self._price, self.phase = status.audit_size, Phase.PRICE
            return
        self._dispatcher.next(None, self._by)
        self._show_next()
        if self.phase == Phase.LEARNING:
            self.phase = Phase.DONE if self._progress.advice == DONE else Phase.WAITING
        frozen = self._status(may_fit=False).effort  # there may be an audit by now
        self._effort = status.effort if math.isnan(frozen) else frozen

    def _look(self) -> Progress:
        """Catch up with the ledger. Classes keep their places, and so their keys."""
        self._progress = self._dispatcher.current()
        classes = {sendable(name): name for name in self._progress.record.classes}
        kept = {name: classes[name] for name in self._classes if name in classes}
        self._classes = kept | classes
        return self._progress

    def _own(self, progress: Progress) -> list[int]:
        pending = progress.record.pending
        return [row for row in progress.labels.pending if pending[row].by == self._by]

    def _status(self, may_fit: bool) -> Status:
        plan = self._dispatcher.plan if may_fit else lambda _: None
        return make_status(self._progress, plan, self._progress.today.frame.index)

    @contextmanager
    def _showing_errors(self, outcome: str) -> Iterator[None]:
        """Whatever goes wrong must be shown, since a notebook hides a widget's exceptions."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self._error = f"{outcome} {str(error) or type(error).__name__}"

    @contextmanager
    def _moving_on(self) -> Iterator[None]:
        with self._showing_errors("The next rows could not be chosen."):
            self.phase = Phase.FAILED  # unless the block gets as far as another
            yield


def _is_about_to_pay(progress: Progress, status: Status) -> bool:
    """Whether `next` would draw or grow a search's audit, with no finds to confirm before that."""
    to_confirm = set(progress.to_confirm) - set(progress.record.pending)
    is_due = status.advice == AUDIT and not progress.to_audit and not to_confirm
    return status.goal.is_search and is_due
