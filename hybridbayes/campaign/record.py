"""What a ledger's events come to: readings, labels, pending rows, classes and audits."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from .audit import Audit
from .goal import Goal
from .identity.places import Places
from .ledger.events import CHANGES, PICKS, Event, How, Kind
from .readings import MOST_READINGS, Reading, settled, votes, with_answer

_FIRST_SETTINGS = ("seed",)  # which keep their first value, so that the batches stay the same


class Ask(NamedTuple):
    """Who was asked for a row, why, and the key of its line in a sheet."""

    by: str | None
    how: str
    key: str


class Answer(NamedTuple):
    """A line of `Campaign.answers_`."""

    row: int
    label: Any
    by: str | None
    time: int
    note: str | None


class Record:
    """Rows are known by their numbers in `places`. Any but an undoing event can be added later."""

    def __init__(self, events: Sequence[Event], places: Places) -> None:
        self.places = places
        self.settings: dict[str, Any] = {}
        self.goal = Goal()  # the campaign's, with its last audit's error and prob
        self.declared: list[Any] = []  # the classes that were named, whether or not they are used
        self.fixed = False  # whether there may be no other classes
        self.ordered = False
        self.old_names: dict[Any, Any] = {}  # of classes, with their present ones
        self.readings: dict[int, list[Reading]] = {}
        self.first_labels: dict[int, Any] = {}
        self.labels: dict[int, Any] = {}  # the settled ones
        self.unsettled: set[int] = set()  # rows whose readings differ
        self.label_counts: Counter[Any] = Counter()  # among all readings
        self.answers: list[Answer] = []
        self.notes: set[tuple[int, str | None]] = set()  # with their rows
        self.people: set[str] = set()  # who were asked or have answered, by name
        self.ever_told: set[tuple[int, Any]] = set()  # as they were spelled then, undone ones too
        self.last_told: set[tuple[int, Any]] = set()  # the rows and labels of the last `tell`
        self.told_by_key: dict[str, dict[str | None, Any]] = {}  # each person's label
        self.batches: dict[str, Event] = {}  # by the start of their sheets' keys
        self.pending: dict[int, Ask] = {}
        self.first_asked: dict[int, str] = {}  # how
        self.last_asked: dict[int, str | None] = {}  # who
        self.opinions: dict[int, float] = {}  # the expected error, by the number of labels
        self.audits: dict[str, Audit] = {}
        self.spent: set[str] = set()  # audits whose answers somebody has seen
        self.learning = True  # whether rows were picked since the last audit
        self.changes: list[str] = []  # the events that can still be undone
        self._undone = {event.data["event"] for event in events if event.kind == Kind.UNDONE}
        for event in events:
            self.add(event)

    @property
    def classes(self) -> list[Any]:
        """All that were declared, or that a reading has."""
        return list(dict.fromkeys([*self.declared, *+self.label_counts]))

    @property
    def last_audit(self) -> Audit | None:
        """The one that was drawn last, whether or not it has answers."""
        return next(reversed(self.audits.values()), None)

    def drawn_by(self, audit: Audit) -> np.ndarray:
        """The numbers of the rows that it asks for."""
        return np.asarray(self.places.of[audit.table][audit.pool[audit.drawn]])

    def present_name(self, label: Any) -> Any:
        """What a class is called since it was renamed."""
        return self.old_names.get(label, label)

    def rows_of(self, event: Event) -> list[int]:
        """The numbers of the rows that it is about."""
        return list(self.places.of[event.data["table"]][event.data["rows"]].tolist())

    def add(self, event: Event) -> None:
        """Take the next event into account."""
        self.opinions.update(event.data.get("opinions", ()))
        if event.kind == Kind.ANSWERED:  # no undoing gives an audit's risk back
            for audit_id in event.data.get("audits", ()):
                self._spend(audit_id)
            self.ever_told.update(zip(self.rows_of(event), event.data["labels"], strict=True))
        if event.id in self._undone:
            return
        if event.kind in CHANGES:
            self.changes.append(event.id)
        handlers: dict[str, Callable[[Event], None]] = {
            Kind.SETTINGS: self._settings,
            Kind.CLASSES: self._classes,
            Kind.ASKED: self._asked,
            Kind.ANSWERED: self._answered,
            Kind.ERASED: self._erased,
            Kind.RENAMED: self._renamed,
            Kind.AUDIT: self._audit,
            Kind.GROWN: self._grown,
        }
        if event.kind in handlers:
            handlers[event.kind](event)

    def _settings(self, event: Event) -> None:
        kept = {name: self.settings[name] for name in _FIRST_SETTINGS if name in self.settings}
        self.settings |= {**event.data, **kept}
        wishes = {name: event.data[name] for name in asdict(self.goal) if name in event.data}
        self.goal = replace(self.goal, **wishes)
        if "classes" in event.data:
            self.declared = list(dict.fromkeys(map(self.present_name, event.data["classes"])))
            self.fixed = True
        if event.data.get("find") is not None:
            self.goal = replace(self.goal, find=self.present_name(self.goal.find))
            self.declared = list(dict.fromkeys([*self.declared, self.goal.find]))

    def _classes(self, event: Event) -> None:
        names = event.data["names"]
        if event.data.get("ordered"):
            self.declared = [*map(self.present_name, names), *self.declared]
            self.ordered = True
        else:
            self.declared += names
            self.old_names = {old: new for old, new in self.old_names.items() if old not in names}
        self.declared = list(dict.fromkeys(self.declared))

    def _asked(self, event: Event) -> None:
        self.batches[event.id[:10]] = event
        self.people.update(filter(None, [event.data["by"]]))
        rows = self.rows_of(event)
        by = event.data["by"]
        for place, (row, how) in enumerate(zip(rows, event.data["how"], strict=True)):
            most_readings = MOST_READINGS if how == How.RECHECK else 1
            if len(self.readings.get(row, ())) < most_readings:
                self.pending[row] = Ask(by, how, event.sheet_key(place))
                self.last_asked[row] = by
            if how != How.RECHECK:
                self.first_asked.setdefault(row, how)
            self.learning |= how in PICKS

    def _answered(self, event: Event) -> None:
        rows = self.rows_of(event)
        data = event.data
        self.people.update(filter(None, data["by"]))
        self.last_told = set(zip(rows, data["labels"], strict=True))
        blank = [None] * len(rows)
        keys = data.get("keys", blank)
        notes = data.get("notes", blank)
        again = data.get("again", blank)
        for i, row in enumerate(rows):
            new = Reading(data["by"][i], self.present_name(data["labels"][i]), keys[i])
            self.answers.append(Answer(row, new.label, new.by, event.time, notes[i]))
            self.notes.add((row, notes[i]))
            if new.key:
                self.told_by_key.setdefault(new.key, {})[new.by] = new.label
            before = self.readings.get(row, [])
            if new.label is not None:
                self.first_labels.setdefault(row, new.label)
            elif votes(before) and not again[i]:  # "cannot say" erases nothing
                continue
            after = with_answer(before, new, bool(again[i]))
            self._set(row, after)
            if len(after) > len(before):
                self.pending.pop(row, None)

    def _erased(self, event: Event) -> None:
        for row in self.rows_of(event):
            self._set(row, [])
            self.pending.pop(row, None)
            self.first_labels.pop(row, None)

    def _renamed(self, event: Event) -> None:
        names = dict(event.data["names"])

        def new(label: Any) -> Any:
            return names.get(label, label)

        for row, readings in list(self.readings.items()):
            self._set(row, [reading._replace(label=new(reading.label)) for reading in readings])
        self.answers = [answer._replace(label=new(answer.label)) for answer in self.answers]
        self.first_labels = _mapped(self.first_labels, new)
        self.told_by_key = _mapped(self.told_by_key, lambda told: _mapped(told, new))
        self.audits = _mapped(self.audits, lambda audit: audit.renamed(new))
        self.declared = list(dict.fromkeys(map(new, self.declared)))
        self.goal = replace(self.goal, find=new(self.goal.find))
        former = _mapped(self.old_names, new) | names
        self.old_names = {old: now for old, now in former.items() if old not in names.values()}

    def _audit(self, event: Event) -> None:
        audit = Audit.from_event(event, dict(self.labels)).renamed(self.present_name)
        audit = replace(audit, find=self.goal.find)
        same = self.audits.pop(audit.id, None)
        if same is not None and audit.id in self.spent:  # two copies of the campaign drew it
            audit = replace(audit, size=same.size, stages=same.stages)
        self.audits[audit.id] = audit
        if not self.spent or audit.id in self.spent:  # or else its goal waits for its first answer
            self._adopt_goal(audit)
        if event.data.get("told"):
            self._spend(audit.id)
        self.learning = not event.data.get("frozen", True)
        drawn = set(self.drawn_by(audit).tolist())
        for row, ask in list(self.pending.items()):  # the audit that it replaces wants no more
            if ask.how == How.AUDIT and row not in drawn:
                del self.pending[row]

    def _spend(self, audit_id: str) -> None:
        if self.spent and audit_id not in self.spent and audit_id in self.audits:
            self._adopt_goal(self.audits[audit_id])
        self.spent.add(audit_id)

    def _adopt_goal(self, audit: Audit) -> None:
        self.goal = replace(self.goal, error=audit.error, prob=audit.prob)

    def _grown(self, event: Event) -> None:
        audit = self.audits[event.data["audit"]]
        self.audits[audit.id] = replace(audit, size=max(audit.size, event.data["size"]))

    def _set(self, row: int, readings: list[Reading]) -> None:
        for label in votes(self.readings.pop(row, [])):
            self.label_counts[label] -= 1
        self.labels.pop(row, None)
        self.unsettled.discard(row)
        if not readings:
            return
        self.readings[row] = readings
        for label in votes(readings):
            self.label_counts[label] += 1
        if (label := settled(readings)) is not None:
            self.labels[row] = label
        elif votes(readings):
            self.unsettled.add(row)


def _mapped[Key](values: Mapping[Key, Any], function: Callable[[Any], Any]) -> dict[Key, Any]:
    return {key: function(value) for key, value in values.items()}


def as_array(labels: Mapping[int, Any], n_rows: int) -> np.ndarray:
    """Labels by their rows' numbers, as one for each of today's rows, or None."""
    found = np.full(n_rows, None)
    here = [row for row in labels if row >= 0]
    found[here] = np.array([labels[row] for row in here], dtype=object)
    return found


def as_mask(rows: Iterable[int], n_rows: int) -> np.ndarray:
    """Which of today's rows are among these."""
    found = np.zeros(n_rows, dtype=bool)
    found[[row for row in rows if row >= 0]] = True
    return found
