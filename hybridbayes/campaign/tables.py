"""What a campaign hands to the user, on the index of X."""

from collections.abc import Collection, Hashable
from pathlib import Path

import numpy as np
import pandas as pd

from ..warn import warn
from .identity.places import Places
from .ledger import format_1
from .ledger.database import not_a_campaign, transaction
from .ledger.events import Kind
from .record import Record

_FIRST_REAL_TIME = 10**6  # microseconds; format 1 kept no times


def as_labels(labels: Collection[Hashable], index: pd.Index) -> pd.Series:
    """The labels as a Series. Whole numbers and booleans stay so beside gaps."""
    series = pd.Series(np.asarray(labels, dtype=object), index, name="label").infer_objects()
    texts = any(isinstance(label, str) for label in set(labels))
    return series.convert_dtypes() if series.hasnans and not texts else series


def answers(record: Record) -> pd.DataFrame:
    """One line for each answer, in the order in which they came."""
    found = pd.DataFrame(
        record.answers, columns=["row", "label", "by", "time", "note"], dtype=object
    )
    times = found["time"].to_numpy(np.int64)
    return found.assign(
        row=record.places.names(found["row"].tolist()).to_flat_index(),
        label=as_labels(found["label"], found.index),
        time=pd.to_datetime(times, unit="us", utc=True).where(times >= _FIRST_REAL_TIME),
    )


def read_labels(path: Path) -> pd.Series:
    """The settled labels in a file."""
    if format_1.is_format_1(path):
        return format_1.read_labels(path)
    path.stat()  # raises if there is none
    with transaction(path, write=False) as database:
        events = sorted(database.after(0), key=lambda event: event.order)
    if not any(event.kind == Kind.TABLE for event in events):
        raise not_a_campaign(path, "it is empty")
    places = Places(events, None)
    labels = Record(events, places).labels
    # Today's rows in their order, and then those that have left.
    rows = np.array(sorted(labels, key=lambda row: (row < 0, abs(row))), dtype=int)
    names = places.names(rows.tolist())
    reused = (rows < 0) & (names.isin(places.index) | names.duplicated())
    if reused.any():
        warn(
            f"{reused.sum()} labels are not among these, since their rows have left the table and "
            "others have their names now. Open the campaign with the earlier table to get them."
        )
    return as_labels([labels[row] for row in rows[~reused].tolist()], names[~reused])
