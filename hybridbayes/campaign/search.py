"""The options `find` and `recall`, and how they meet what a campaign has."""

from typing import Any

from ..arguments import check_fraction
from .ledger.events import Event, Kind
from .record import Record
from .sheets.classes import Spelling, check_classes, read_classes
from .sheets.slips import objection


def check_search(find: Any, recall: float | None, error: float | None, record: Record) -> None:
    """Raise, before anything is written, if they ask for two guarantees or half of one."""
    if find is not None:
        read_classes([find], "find")
    if recall is not None:
        check_fraction("recall", recall)
        if find is None and not record.goal.is_search:
            raise ValueError("recall= needs the class that it is about. Name it with find=.")
    if error is not None and (find is not None or recall is not None):
        raise ValueError(
            "A campaign guarantees either an error or the recall of the class to find. Pass "
            "error=, or find= and recall=."
        )


def search_settings(
    find: Any, recall: float | None, error: float | None, record: Record
) -> list[Event]:
    """An event if they change the goal. To name an `error` ends a search."""
    given: dict[str, Any] = {}
    if error is not None:
        given["find"] = None
    if find is not None:
        given["find"] = _class_to_find(find, record)
    if recall is not None:
        given["recall"] = float(recall)
    new = {name: value for name, value in given.items() if getattr(record.goal, name) != value}
    return [Event.now(Kind.SETTINGS, **new)] if new else []


def _class_to_find(find: Any, record: Record) -> Any:
    """As the campaign spells it. It may have no label yet, unless it looks like a slip."""
    (name,) = read_classes([find], "find")
    known = Spelling(record.classes, record.old_names, record.fixed, None).find(name)
    if known is not None:
        return known
    other_type = any(isinstance(other, str) != isinstance(name, str) for other in record.classes)
    if record.fixed or other_type or (record.classes and objection(name, record.classes)):
        raise ValueError(
            f"find={name!r} is not one of the classes {record.classes}. If it has no label yet, "
            "list it in classes=."
        )
    check_classes([*record.classes, name])
    return name
