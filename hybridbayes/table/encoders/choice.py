"""Which encoder reads a column: the user's choice, or else a guess from its cells."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from ..cells import Cells, has_number_dtype
from ..distinct import MANY_LEVELS
from ..frames import is_sparse
from .base import ENCODERS, Encoder, Reading
from .category import MAX_LEVELS, Category, Ordered, Pooled
from .dates import Date
from .number import AN_ID, Number
from .prose import is_text

# Kinds whose encoders fit models, and so are defined in `shapes.text` and passed in.
TEXT = "text"
COUNTS = "counts"

_IGNORE = "ignore"
_TIMES = ("datetime", "datetime64", "date", "time", "period")
_FEWEST_IDS = 10  # so many cells that all differ are no category
_ID_SHARE = 0.9  # of the cells: a column with more different values than that is an ID


def fit_encoder(
    name: Hashable, series: pd.Series, reading: Reading, text_kinds: Iterable[type[Encoder]] = ()
) -> Encoder | str:
    """A column's encoder, or why it is ignored. Text is read only by one of `text_kinds`."""
    encoders = {kind: encoder for kind, encoder in ENCODERS.items() if not encoder.is_text}
    encoders |= {encoder.kind: encoder for encoder in text_kinds}
    if reading.option is None:
        kind = _guess(name, series)
    else:
        kind = _asked_for(name, reading.option, encoders)
    if kind in encoders:
        return encoders[kind].fit(name, series, reading)
    return "as you asked" if kind == _IGNORE else kind


def _asked_for(name: Hashable, option: Any, encoders: dict[str, type[Encoder]]) -> str:
    """The kind that an entry in `columns=` names or implies."""
    if isinstance(option, str) and option in (*encoders, _IGNORE):
        return option
    for kind, encoder in encoders.items():
        if encoder.takes(option):
            return kind
    raise ValueError(
        f"columns gives {name!r} as {option!r}, but takes one of 'number', 'category', 'text', "
        "'date', 'ignore', a list of levels in order, an hb.Text or an hb.Guess."
    )


def _guess(name: Hashable, series: pd.Series) -> str:
    """A kind, or `AN_ID`. The column's dtype decides where it can, and else its cells do."""
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    if has_number_dtype(series) or series.dtype.kind == "m":
        return Number.kind
    if declared and series.cat.ordered:
        return Ordered.kind
    if is_sparse(series.to_frame()):
        return COUNTS
    values = series.cat.categories if declared else series
    if series.dtype.kind == "M" or pd.api.types.infer_dtype(values) in _TIMES:
        return Date.kind
    return _guess_by_cells(Cells.read(name, series, dates=True), declared)


def _guess_by_cells(cells: Cells, declared: bool) -> str:
    """`declared` says that the column has pandas' dtype for categories."""
    if not declared and cells.look_like_dates():
        return Date.kind
    if not declared and cells.look_numeric():
        return Number.kind
    n_levels = len(cells.values)
    n_cells = int((cells.codes >= 0).sum())
    all_differ = n_levels == n_cells >= _FEWEST_IDS
    seldom_repeat = n_levels > max(MANY_LEVELS, n_cells / 2)
    too_many = all_differ or seldom_repeat or n_levels > MAX_LEVELS  # for a category
    if too_many or (n_levels > MANY_LEVELS and not declared):
        cells.refuse_units()  # whereas a few doses, such as "5 mg", are categories
    if too_many:
        cells.refuse_unsplit_rows()
    if (too_many or not declared) and is_text(cells, too_many):
        return TEXT
    if not too_many:
        return Category.kind
    return AN_ID if n_levels > _ID_SHARE * n_cells else Pooled.kind
