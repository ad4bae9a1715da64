"""Today's rows' labels: those that people gave, and those that copies take."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .identity.snapshot import Today
from .readings import Reading, is_confirmed, may_be_read_again
from .record import Record, as_array, as_mask


class Labels:
    """Arrays have an entry for each of today's rows.

    Copies are read once. A row's `representative` is itself if somebody has read it, and otherwise
    the copy that was read, or that was asked for, or else the first.
    """

    def __init__(self, record: Record, today: Today) -> None:
        n_rows = len(today.frame)
        self._record = record
        self._originals = today.originals
        self.given = as_array(record.labels, n_rows)
        was_read = as_mask(record.readings, n_rows)
        self.representative = self._find_representatives(was_read, as_mask(record.pending, n_rows))
        self.known = self.given[self.representative]
        self.unread = ~was_read[self.representative]
        self.pending = [
            row for row in record.pending if row >= 0 and self.representative[row] == row
        ]

    def of(self, row: int) -> Any:
        """The settled label of any row that the ledger knows, or None."""
        return self._record.labels.get(self.representative_of(row))

    def readings(self, row: int) -> list[Reading]:
        """Those of the row, or of its copy."""
        return self._record.readings.get(self.representative_of(row), [])

    def representative_of(self, row: int) -> int:
        """Its representative. A row that has left the table has no copies."""
        return row if row < 0 else int(self.representative[row])

    def askable(self, rows: np.ndarray) -> np.ndarray:
        """Of the unread rows among these positions, one of each set of copies, in their order."""
        return np.asarray(pd.unique(self.representative[rows[self.unread[rows]]]))

    def having(self, label: Any) -> np.ndarray:
        """Which rows have this label, themselves or through a copy. None is no row's label."""
        return np.asarray(pd.notna(self.known) & (self.known == label))

    def confirmed(self, label: Any) -> np.ndarray:
        """Which rows have this label from two readings, and no other from any."""
        found = self.having(label)
        found[found] = [is_confirmed(self.readings(row)) for row in np.flatnonzero(found).tolist()]
        return found

    @cached_property
    def differing(self) -> list[int]:
        """The rows whose readings differ, and that another reading may settle."""
        readings = self._record.readings
        return sorted(
            r for r in self._record.unsettled if r >= 0 and may_be_read_again(readings[r])
        )

    @cached_property
    def disputed(self) -> list[int]:
        """Those that no more readings will settle."""
        return sorted({row for row in self._record.unsettled if row >= 0} - set(self.differing))

    @cached_property
    def unlike_their_copies(self) -> np.ndarray:
        """The rows that people labeled otherwise than a copy of theirs."""
        rows = np.flatnonzero(pd.notna(self.given))
        codes = pd.Series(pd.factorize(self.given[rows])[0]).groupby(self._originals[rows])
        return rows[(codes.transform("min") != codes.transform("max")).to_numpy()]

    def _find_representatives(self, was_read: np.ndarray, pending: np.ndarray) -> np.ndarray:
        rows = np.arange(len(was_read))
        if (self._originals == rows).all() or len(self.unlike_their_copies):
            return rows  # in the second case, the cells do not settle a row's class
        best_first = np.lexsort([rows, ~pending, ~was_read, pd.isna(self.given)])
        originals, first = np.unique(self._originals[best_first], return_index=True)
        best = best_first[first][np.searchsorted(originals, self._originals)]
        return np.where(was_read, rows, best)
