"""Why one row got its probability."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...arguments import check_count
from ...table.frames import SparseRow
from ..fitted import FittedEstimator
from .canvas import SMALL_LINE, add_side_legend, get_axes, lines_that_fit, make_room
from .names import LITERAL, plain, shorten, stack, wrap

_NAME_WIDTH = 34  # characters
_BAR_HEIGHT = 2 * SMALL_LINE  # the least, since a name may take two lines


def plot_explanation(
    estimator: FittedEstimator,
    X: Any,
    row: Hashable | None = None,
    *,
    max_columns: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Plot how each column moves one row's log odds, from the base of ``explain()``.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Fitted.
    X : table
        It holds the row.
    row : index label, optional
        By default, the first row.
    max_columns : int, default 12
        How many of the largest shares to show, if `ax` has room. The others are summed.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    frame = estimator.posterior_.spec.schema.align(X)
    one = frame.iloc[:1] if row is None else frame[frame.index.isin([row])].iloc[:1]
    if not len(one):
        raise ValueError(f"X has no row {row!r}.")
    max_columns = check_count("max_columns", max_columns)
    explained = estimator.explain(one).iloc[0]
    base = explained.iloc[-1]
    shares = explained.iloc[:-1]
    n_bars = min(int(np.count_nonzero(shares)), max_columns + 1)
    ax = get_axes(ax, (7, 1.6 + 0.36 * n_bars))
    bars_that_fit = lines_that_fit(ax, _BAR_HEIGHT)
    if n_bars > bars_that_fit:
        max_columns = max(bars_that_fit - 1, 1)
    names, sizes = _bars(shares, one, max_columns)
    ends = base + np.cumsum([0, *sizes])
    probabilities = estimator.predict_proba(one)[0]
    k = 1 if len(probabilities) == 2 else probabilities.argmax()

    ax.use_sticky_edges = False  # which would hide the base under the frame
    colors = ["C1" if size > 0 else "C0" for size in sizes]
    ax.barh(range(len(sizes)), sizes, left=ends[:-1], color=colors)
    lines = [ax.axvline(base, color="0.5", ls=":"), ax.axvline(ends[-1], color="0.2", lw=1)]
    add_side_legend(ax, lines, ["a typical row", "this row"])
    ax.set_yticks(range(len(sizes)), names, fontsize="small", **LITERAL)
    ax.invert_yaxis()
    ax.set_xlabel(wrap(f"log odds of {estimator.classes_[k]}", 40), **LITERAL)
    title = f"Row {shorten(one.index[0], 24)}: probability {probabilities[k]:.2f}"
    ax.set_title(title, fontsize="medium", **LITERAL)
    make_room(ax)
    return ax


def _bars(shares: pd.Series, row: pd.DataFrame, most: int) -> tuple[list[str], list[float]]:
    """The names and sizes of the largest shares, and then of all the others together."""
    shares = shares[shares != 0].sort_values(key=abs, ascending=False)
    largest, rest = shares.iloc[:most], shares.iloc[most:]
    names = [stack(name, f"= {_value(row[name].iloc[0])}", _NAME_WIDTH) for name in largest.index]
    sizes = list(largest)
    if len(rest):
        names.append("1 other column" if len(rest) == 1 else f"{len(rest)} other columns")
        sizes.append(rest.sum())
    return names, sizes


def _value(cell: Any) -> str:
    if isinstance(cell, SparseRow):
        return "its words"
    if pd.isna(cell):
        return "missing"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if 1e3 <= abs(cell) < 1e12 else f"{cell:.4g}"
    return plain(cell)
