"""Rows by the labels of an index, which files respell."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

MIDNIGHT = " 00:00:00"  # which a date gains or loses on its way through a file


def find_rows(index: pd.Index, names: pd.Index) -> np.ndarray:
    """Each name's position, or −1. A file turns dates into text, and "007" into 7."""
    index, names = index.to_flat_index(), names.to_flat_index()
    found = index.get_indexer(names)
    lost = found < 0
    if not lost.any() or (index.dtype.kind == names.dtype.kind == "i"):
        return found
    if isinstance(index, pd.DatetimeIndex):
        zoned = index.tz is not None
        times = pd.to_datetime(names[lost], errors="coerce", utc=zoned, format="ISO8601")
        found[lost] = index.get_indexer(times)
        return found
    spelled = pd.Series(np.arange(len(index)), list(map(_spelling, index)))
    spelled = spelled[~spelled.index.duplicated(keep=False)]
    found[lost] = spelled.reindex(list(map(_spelling, names[lost])), fill_value=-1)
    return found


def index_as_json(index: pd.Index) -> list[dict[str, Any]]:
    """Its levels. Entries that are no numbers, text or times become text."""
    levels = []
    for level in map(index.get_level_values, range(index.nlevels)):
        values = [v if isinstance(v, str | int | float) else str(v) for v in level.tolist()]
        name = level.name if isinstance(level.name, str | int | None) else str(level.name)
        dtype = str(level.dtype) if isinstance(level, pd.DatetimeIndex) else None
        levels.append({"name": name, "values": values, "times": dtype})
    return levels


def index_from_json(levels: list[dict[str, Any]]) -> pd.Index:
    """The inverse of `index_as_json`."""
    built = [pd.Index(level["values"], level["times"], name=level["name"]) for level in levels]
    return built[0] if len(built) == 1 else pd.MultiIndex.from_arrays(built)


def as_text(name: Hashable) -> str:
    """A row's name as a sheet shows it."""
    levels = name if isinstance(name, tuple) else [name]
    return ", ".join(str(level).removesuffix(MIDNIGHT) for level in levels)


def _spelling(name: Hashable) -> str:
    """What is left of a name whether or not a file has made a number of it."""
    levels = [level.strip().removesuffix(".0") for level in as_text(name).split(", ")]
    return ", ".join(level.lstrip("0") if level.isdecimal() else level for level in levels)
