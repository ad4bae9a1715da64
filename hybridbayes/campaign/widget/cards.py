"""A row as plain text, for the person who labels it."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ..identity.names import MIDNIGHT, as_text

_ROWS_SAMPLED = 200
_SHORTEST_TEXT = 25  # characters, on average over a column
_LONGEST_FIELD = 80  # characters, of one cell


class Cards:
    """`shown` gives the cells that a person may see, by the rows' positions."""

    def __init__(self, shown: Callable[[list[int]], pd.DataFrame], n_rows: int) -> None:
        self._shown = shown
        sample = shown(list(range(min(n_rows, _ROWS_SAMPLED))))
        self._is_text = [_holds_texts(cells) for _, cells in sample.items()]

    def of(self, row: int) -> dict[str, Any]:
        """Its name, and the (column, cell) pairs of its texts and of its other fields."""
        frame = self._shown([row])
        texts: list[list[str]] = []
        fields: list[list[str]] = []
        for (column, cells), is_text in zip(frame.items(), self._is_text, strict=True):
            cell = _spell(cells.iloc[0])
            place = texts if is_text or len(cell) > _LONGEST_FIELD else fields
            place.append([sendable(column), cell])
        return {"name": sendable(as_text(frame.index[0])), "texts": texts, "fields": fields}


def sendable(value: object) -> str:
    """As text, without the half characters that cannot be sent to a browser."""
    return str(value).encode(errors="replace").decode()


def _holds_texts(cells: pd.Series) -> bool:
    lengths = [len(cell) for cell in cells if isinstance(cell, str)]
    return bool(lengths) and sum(lengths) >= _SHORTEST_TEXT * len(lengths)


def _spell(cell: Any) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.8g}"
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(MIDNIGHT)
    return sendable(cell)
