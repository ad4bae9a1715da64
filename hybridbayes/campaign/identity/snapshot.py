"""A table as a ledger knows it: its index, and digests in place of its cells."""

import hashlib
import json
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...table.frames import is_sparse
from ...table.originals import equal_by_chance
from ..ledger.events import Event, Kind
from . import digests
from .names import index_as_json, index_from_json

type Group = tuple[str, ...]

_MOST_GROUPS = 32  # a wider table's neighbouring columns share a digest
_NARROW = 3  # with so few columns, the others cannot show that a corrected text is the same row's
_SENTENCE = 8  # sparse rows with fewer words are equal by chance


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`digests` is (row, group of columns). A narrow table's longest `text` has `signatures`."""

    id: str
    index: pd.Index
    groups: tuple[Group, ...]
    digests: np.ndarray
    text: str | None
    signatures: np.ndarray

    @property
    def columns(self) -> list[str]:
        """Their names."""
        return [name for group in self.groups for name in group]

    def as_event(self) -> Event:
        """It has the same id whoever makes it."""
        data = {"index": index_as_json(self.index), "groups": self.groups, "text": self.text}
        arrays = {"digests": self.digests, "signatures": self.signatures}
        return Event(self.id, time.time_ns() // 1000, Kind.TABLE, data, arrays)

    @classmethod
    def from_event(cls, event: Event) -> Self:
        """The inverse of `as_event`."""
        index, groups = index_from_json(event.data["index"]), map(tuple, event.data["groups"])
        found, signatures = event.arrays["digests"], event.arrays["signatures"]
        return cls(event.id, index, tuple(groups), found, event.data["text"], signatures)


class Today:
    """The table that a campaign was opened with."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame.set_axis(list(map(str, frame.columns)), axis="columns")
        self._digests: dict[Group, np.ndarray] = {}

    def digests(self, groups: list[Group]) -> np.ndarray:
        """As (row, group), by any snapshot's groups."""
        for group in set(groups) - set(self._digests):
            whole = digests.combined(digests.of_cells(self.frame[name]) for name in group)
            self._digests[group] = whole.astype(np.uint32)
        found = [self._digests[group] for group in groups]
        return np.array(found, np.uint32).reshape(len(groups), len(self.frame)).T

    @cached_property
    def snapshot(self) -> Snapshot:
        """Its id is a digest of all that it holds."""
        names, index = self.frame.columns.to_numpy(object), self.frame.index
        groups = [tuple(part) for part in np.array_split(names, min(len(names), _MOST_GROUPS))]
        found, text = self.digests(groups), self._longest_text()
        signatures = digests.signatures(self.frame[text]) if text else np.zeros(0, np.uint8)
        content = json.dumps([index_as_json(index), groups]).encode() + found.tobytes()
        name = hashlib.sha256(content).hexdigest()[:32]
        return Snapshot(name, index, tuple(groups), found, text, signatures)

    @cached_property
    def by_chance(self) -> np.ndarray:
        """For each row, whether a stranger may well have all the same cells."""
        if is_sparse(self.frame):
            return np.asarray(np.diff(self.frame.iloc[0, 0].matrix.indptr) < _SENTENCE)
        return equal_by_chance(self.frame)

    @cached_property
    def originals(self) -> np.ndarray:
        """For each row, the first that it is an exact copy of, which may be itself."""
        rows = np.arange(len(self.frame))
        keys = pd.Series(digests.combined(self.snapshot.digests.T))
        if not keys.duplicated().any():
            return rows
        if not is_sparse(self.frame):  # digests are of rounded cells
            exact = pd.util.hash_pandas_object(self.frame.astype(str), index=False)
            keys = pd.Series(exact.to_numpy())
        firsts = pd.Series(rows).groupby(keys).transform("first").to_numpy()
        return np.where(self.by_chance, rows, firsts)

    def _longest_text(self) -> str | None:
        if self.frame.shape[1] > _NARROW:
            return None
        spaces = {
            str(name): sum(cell.count(" ") for cell in cells if isinstance(cell, str))
            for name, cells in self.frame[:1000].items()
        }
        longest = max(spaces, key=spaces.__getitem__)
        return longest if spaces[longest] > 2 * min(len(self.frame), 1000) else None
