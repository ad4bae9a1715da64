"""Which encoder reads a column: the user's choice, or else a guess from its cells."""

from collections.abc import Hashable

import pandas as pd

from ..cells import Cells, has_number_dtype
from .base import ENCODERS, Encoder, Reading
from .category import Category, too_many_levels
from .number import Number


def fit_encoder(name: Hashable, series: pd.Series, reading: Reading) -> Encoder | str:
    """A column's encoder, or why it is ignored."""
    option = reading.option
    if isinstance(option, str) and option == "ignore":
        return "as you asked"
    if option is not None and not (isinstance(option, str) and option in ENCODERS):
        raise ValueError(
            f"columns gives {name!r} as {option!r}, but takes one of {[*ENCODERS, 'ignore']}."
        )
    return (ENCODERS[option] if option else _guess(name, series)).fit(name, series, reading)


def _guess(name: Hashable, series: pd.Series) -> type[Encoder]:
    if has_number_dtype(series):
        return Number
    cells = Cells.read(name, series)
    n_levels, n_cells = len(cells.values), (cells.codes >= 0).sum()
    if not isinstance(series.dtype, pd.CategoricalDtype):
        cells.refuse_dates()
        if cells.look_numeric():
            return Number
        if n_levels > 20:  # a few doses, such as "5 mg", are fine as categories
            cells.refuse_units()
    if n_levels == n_cells >= 10 or n_levels > max(20, n_cells / 2):
        raise too_many_levels(cells)
    return Category
