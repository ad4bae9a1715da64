"""Which encoder reads a column: the user's choice, or else a guess from its cells."""

import re
from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cells, has_number_dtype
from ..frames import is_sparse
from ..subsets import some_of
from .base import ENCODERS, Encoder, Reading
from .category import MAX_LEVELS, Category, Ordered, Pooled
from .dates import Date
from .number import AN_ID, Number
from .pretrained import Pretrained, Text
from .text import WordCounts, Words
from .words import UNSPACED

_TIMES = ("datetime", "datetime64", "date", "time", "period")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def fit_encoder(name: Hashable, series: pd.Series, reading: Reading) -> Encoder | str:
    """A column's encoder, or why it is ignored."""
    option = reading.option
    if isinstance(option, Text):
        kind = Pretrained.kind
    elif pd.api.types.is_list_like(option) and not isinstance(option, Set | Mapping):
        kind = Ordered.kind
    else:
        kind = _guess(name, series) if option is None else option
    if not isinstance(kind, str) or kind not in (*ENCODERS, "ignore", AN_ID):
        raise ValueError(
            f"columns gives {name!r} as {option!r}, but takes one of 'number', 'category', 'text', "
            "'date', 'ignore', a list of levels in order, or an hb.Text."
        )
    if kind in ENCODERS:
        return ENCODERS[kind].fit(name, series, reading)
    return "as you asked" if kind == "ignore" else AN_ID


def _guess(name: Hashable, series: pd.Series) -> str:
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    if has_number_dtype(series) or series.dtype.kind == "m":
        return Number.kind
    if declared and series.cat.ordered:
        return Ordered.kind
    if is_sparse(series.to_frame()):
        return WordCounts.kind
    if (
        series.dtype.kind == "M"
        or pd.api.types.infer_dtype(series.cat.categories if declared else series) in _TIMES
    ):
        return Date.kind
    cells = Cells.read(name, series, dates=True)
    n_levels, n_cells = len(cells.values), (cells.codes >= 0).sum()
    if not declared and cells.look_like_dates():
        return Date.kind
    if not declared and cells.look_numeric():
        return Number.kind
    many = n_levels == n_cells >= 10 or n_levels > min(max(20, n_cells / 2), MAX_LEVELS)
    if many or (n_levels > 20 and not declared):  # a few doses, such as "5 mg", are categories
        cells.refuse_units()
    if not many:
        return Category.kind
    cells.refuse_unsplit_rows()
    unique = n_levels > 0.9 * n_cells
    if _is_prose(cells.values, bool(n_levels > n_cells / 2)):
        return Words.kind
    return AN_ID if unique else Pooled.kind


def _is_prose(values: list[Any], varied: bool) -> bool:
    """Names and postcodes have two words or so, but those are capitalised or hold digits."""
    texts = [str(values[i]) for i in some_of(len(values), 500)]
    words = [word for text in texts for word in text.split()]
    length = (len(words) + sum(len(_UNSPACED.findall(text)) for text in texts) / 2) / len(texts)
    plain = np.mean([word.isalpha() and word.islower() for word in words])
    return bool(length >= 2.8 or (length >= 1.5 and varied and plain > 0.4))
