"""A sheet's columns."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import pandas as pd

LABEL = "label"
KEY = "sheet key"


class Layout(NamedTuple):
    """The headings of the rows' names, of the notes, and of each of the table's columns."""

    row: str
    note: str
    columns: dict[Hashable, str]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """No two are the same, whatever the table's columns are called."""
        columns = {
            name: f"{name} (table)" if folded(name) in (LABEL, KEY) else str(name)
            for name in frame.columns
        }
        taken = {LABEL, KEY, *map(folded, columns.values())}
        note = _unused(["note", "your note"], taken)
        index_names = [str(frame.index.name)] if frame.index.name else []
        row = _unused([*index_names, "row"], taken | {note})
        return cls(row, note, columns)

    @property
    def headings(self) -> list[str]:
        """From the left. The answers come first, so that they are in sight beside a wide table."""
        return [self.row, LABEL, self.note, *self.columns.values(), KEY]


def folded(heading: object) -> str:
    """A heading without its case, the spaces around it, or the quote that keeps it text."""
    return " ".join(str(heading).removeprefix("'").casefold().split())


def _unused(wishes: list[str], taken: set[str]) -> str:
    """The first heading that is not taken, or else the last with underscores added."""
    for wish in wishes:
        if folded(wish) not in taken:
            return wish
    return _unused([f"{wishes[-1]}_"], taken)
