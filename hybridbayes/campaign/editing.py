"""Events that change what was told: erasing, renaming, a new class, and undoing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..table.cells import case_twins, plain
from .identity.names import find_rows
from .ledger.events import Event, Kind
from .record import Record
from .sheets.classes import check_classes, read_classes


def erasure(rows: Any, record: Record) -> list[Event]:
    """The event that erases these rows, or none if none of them has a reading or is pending."""
    names = _read_names(rows, record)
    found = find_rows(record.places.index, names)
    if (found < 0).any():
        raise ValueError(
            f"Row {names[found < 0].tolist()[0]!r} is not in X, so nothing was erased."
        )
    in_use = [row for row in pd.unique(found) if row in record.readings or row in record.pending]
    if not in_use:
        return []
    return [Event.now(Kind.ERASED, **record.places.address(np.array(in_use)))]


def renaming(names: Any, record: Record) -> list[Event]:
    """The event that renames classes, or none if they have their new names already."""
    if not isinstance(names, Mapping | pd.Series):
        raise ValueError(f"rename takes a dict such as {{'old': 'new'}}, not {names!r}.")
    audited = [name for audit in record.audits.values() for name in audit.classes]
    known = [*record.classes, *audited]
    pairs = {}
    for old, new in names.items():
        old = plain(old)
        (new,) = read_classes([new])
        if old not in known and record.old_names.get(old) != new:
            raise ValueError(f"{old!r} is not one of the classes {record.classes}.")
        if old in known and old != new:
            pairs[old] = new
    after = list(dict.fromkeys(pairs.get(name, name) for name in known))
    check_classes(after)
    for twins in case_twins(after):
        if not set(twins) <= set(known):
            raise ValueError(
                f"That would leave {' and '.join(map(repr, twins))}, which differ only in letter "
                "case. To merge two classes, spell the new name as the other class is spelled."
            )
    return [Event.now(Kind.RENAMED, names=list(pairs.items()))] if pairs else []


def addition(name: Any, record: Record) -> list[Event]:
    """The event that declares a class, or none if it is declared already."""
    (name,) = read_classes([name])
    check_classes(list(dict.fromkeys([*record.classes, name])))
    return [] if name in record.declared else [Event.now(Kind.CLASSES, names=[name])]


def undoing(own: Sequence[str], record: Record) -> list[Event]:
    """The event that undoes the last of one's `own` changes that stands, or else anybody's last."""
    if not record.changes:
        raise ValueError("There is nothing to undo: no tell, erase or rename stands.")
    standing = set(record.changes)
    own_standing = [change for change in own if change in standing]
    last = own_standing[-1] if own_standing else record.changes[-1]
    return [Event.now(Kind.UNDONE, event=last)]


def _read_names(rows: Any, record: Record) -> pd.Index:
    index = record.places.index
    if isinstance(rows, pd.DataFrame):
        are_answers = {"row", "label", "by", "time"} <= set(rows.columns)
        return pd.Index(rows["row"].tolist()) if are_answers else rows.index
    if isinstance(rows, pd.Series):
        return _names_in_series(rows, record)
    if isinstance(rows, tuple) and isinstance(index, pd.MultiIndex):
        rows = [rows]
    names = pd.Index(list(rows) if pd.api.types.is_list_like(rows) else [rows])
    is_mask = names.dtype.kind == "b" and len(names) == len(index)
    return index[names.to_numpy()] if is_mask else names


def _names_in_series(rows: pd.Series, record: Record) -> pd.Index:
    """It may be a mask, a column of names, or some rows' labels or texts."""
    index = record.places.index
    values = pd.Index(rows.tolist())
    are_labels = set(values.dropna()) <= set(record.classes)
    if rows.dtype.kind == "b":
        is_mask = len(rows) == len(index) or not are_labels
        return rows.index[rows.fillna(False).to_numpy(bool)] if is_mask else rows.index
    if rows.name is not None and rows.name in ("row", index.name):
        return values
    are_names = not are_labels and (find_rows(index, values) >= 0).all()
    return values if are_names else rows.index
