"""A table as a ledger knows it: its index, and digests in place of its cells."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ...table.frames import is_sparse
from ...table.originals import equal_by_chance
from ..ledger.events import Event, Kind, content_id, microseconds_now
from . import digests
from .names import index_as_json, index_from_json

type Group = tuple[str, ...]

_MOST_GROUPS = 32  # a wider table's neighbouring columns share a digest
# With so few columns, the others cannot show that a corrected text is the same row's.
_MOST_COLUMNS_FOR_SIGNATURES = 3
_FEWEST_TELLING_WORDS = 8  # sparse rows with fewer may be equal by chance
_ROWS_SEARCHED_FOR_TEXT = 1000
_SPACES_IN_A_TEXT = 2  # a column whose cells average more holds texts, and not names or codes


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
        return Event(self.id, microseconds_now(), Kind.TABLE, data, arrays)

    @classmethod
    def from_event(cls, event: Event) -> Self:
        """The inverse of `as_event`."""
        return cls(
            id=event.id,
            index=index_from_json(event.data["index"]),
            groups=tuple(map(tuple, event.data["groups"])),
            digests=event.arrays["digests"],
            text=event.data["text"],
            signatures=event.arrays["signatures"],
        )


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
        names = self.frame.columns.to_numpy(object)
        index = self.frame.index
        groups = [tuple(part) for part in np.array_split(names, min(len(names), _MOST_GROUPS))]
        found = self.digests(groups)
        text = self._longest_text()
        signatures = digests.signatures(self.frame[text]) if text else np.zeros(0, np.uint8)
        content = json.dumps([index_as_json(index), groups]).encode() + found.tobytes()
        return Snapshot(content_id(content), index, tuple(groups), found, text, signatures)

    @cached_property
    def by_chance(self) -> np.ndarray:
        """For each row, whether an unrelated row may well have all the same cells."""
        if is_sparse(self.frame):
            n_words = np.diff(self.frame.iloc[0, 0].matrix.indptr)
            return np.asarray(n_words < _FEWEST_TELLING_WORDS)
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
        if self.frame.shape[1] > _MOST_COLUMNS_FOR_SIGNATURES:
            return None
        head = self.frame[:_ROWS_SEARCHED_FOR_TEXT]
        spaces = {
            str(name): sum(cell.count(" ") for cell in cells if isinstance(cell, str))
            for name, cells in head.items()
        }
        longest = max(spaces, key=spaces.__getitem__)
        return longest if spaces[longest] > _SPACES_IN_A_TEXT * len(head) else None
