"""Labels as they come back from a person or a spreadsheet."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data.cells import as_number
from ..data.labels.classes import encode_labels, is_minus_one, read_labels


def read_told(told: Any, frame: pd.DataFrame, known: list[Any], marker: Any) -> dict[int, Any]:
    """Each row's label by its position, and None for "cannot say"."""
    series, spelled = _as_series(told, frame), {_spelling(label): label for label in known}
    auto = isinstance(marker, str) and marker == "auto"
    labels = read_labels(series, None if auto else marker)
    texts = any(isinstance(label, str) for label in known)
    numbers = not texts and all(as_number(label) is not None for label in labels[pd.notna(labels)])
    found: dict[int, Any] = {}
    for row, name, label in zip(
        _positions(series.index, frame.index).tolist(), series.index, labels, strict=True
    ):
        if label is not None:  # a spreadsheet turns 1 into 1.0 or "1", and "1" into 1
            label = int(label) if isinstance(label, float) else label
            label = str(label) if texts else _number(label) if numbers and known else label
            label = spelled.setdefault(_spelling(label), label)
        if found.setdefault(row, label) != label:
            raise ValueError(f"Row {name!r} is given two labels, {found[row]!r} and {label!r}.")
    if len(spelled) > 1:  # raises now what the next fit would
        encode_labels(
            list(spelled.values()),
            "auto" if auto and any(map(is_minus_one, spelled.values())) else None,
        )
    return found


def _number(label: Any) -> Any:
    return int(float(label)) if isinstance(label, str) and float(label).is_integer() else label


def _spelling(label: Any) -> str:
    return "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def _as_series(told: Any, frame: pd.DataFrame) -> pd.Series:
    if isinstance(told, pd.Series | Mapping):
        return pd.Series(told, dtype=object)
    if not isinstance(told, pd.DataFrame):
        raise ValueError(
            f"tell takes a Series on the rows' index, not a {type(told).__name__}. Pass "
            "pd.Series(labels, index=batch.index)."
        )
    ours = set(map(str, frame.columns))
    new = [
        name
        for name in told
        if str(name) not in ours
        and (told[name].notna().any() or not str(name).startswith("Unnamed"))
    ]
    new = ["label"] if "label" in new else new
    if len(new) != 1:
        raise ValueError(
            f"tell needs one column that X lacks, for the labels, but found {new or 'none'}. Pass "
            "that column alone, or call it 'label'."
        )
    return told[new[0]]


def _positions(told: pd.Index, index: pd.Index) -> np.ndarray:
    """A file turns dates into text, and "007" into 7."""
    found = index.get_indexer(told)
    if (found < 0).any():
        dated = isinstance(index, pd.DatetimeIndex)
        if dated:
            told = pd.to_datetime(told, errors="coerce", utc=index.tz is not None, format="ISO8601")
        keys = (
            [index, told]
            if dated
            else [pd.Index(list(map(_key, names)), dtype=object) for names in (index, told)]
        )
        if keys[0].is_unique:
            found = np.where(found < 0, keys[0].get_indexer(keys[1]), found)
    if (found < 0).any():
        raise ValueError(
            f"Row {told[found < 0].tolist()[0]!r} is not in X, so no label was taken. Keep each "
            "batch's index, as pd.read_csv(..., index_col=0) does."
        )
    return found


def _key(name: Any) -> str:
    text = str(name).strip().removesuffix(".0")
    return str(int(text)) if text.isdecimal() else text
