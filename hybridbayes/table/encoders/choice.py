"""Which encoder reads a column: the user's choice, or else a guess from its cells."""

from collections.abc import Hashable, Mapping, Set

import pandas as pd

from ...shapes.text.pretrained import Pretrained, Text
from ...shapes.text.topics import WordCounts, Words
from ..cells import Cells, has_number_dtype
from ..frames import is_sparse
from .base import ENCODERS, Encoder, Reading
from .category import MAX_LEVELS, Category, Ordered, Pooled
from .dates import Date
from .number import AN_ID, Number
from .prose import is_text

_TIMES = ("datetime", "datetime64", "date", "time", "period")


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
    n_levels, n_cells = len(cells.values), int((cells.codes >= 0).sum())
    if not declared and cells.look_like_dates():
        return Date.kind
    if not declared and cells.look_numeric():
        return Number.kind
    many = n_levels == n_cells >= 10 or n_levels > min(max(20, n_cells / 2), MAX_LEVELS)
    if many or (n_levels > 20 and not declared):  # a few doses, such as "5 mg", are categories
        cells.refuse_units()
    if many:
        cells.refuse_unsplit_rows()
    if (many or not declared) and is_text(cells, many):
        return Words.kind
    if not many:
        return Category.kind
    return AN_ID if n_levels > 0.9 * n_cells else Pooled.kind
