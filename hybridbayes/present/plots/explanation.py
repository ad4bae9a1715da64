"""Why one row got its probability."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...arguments import check_count
from ...table.frames import SparseRow
from ..fitted import FittedEstimator
from .canvas import LITERAL, add_side_legend, get_axes, wrap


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
        How many of the largest shares to show. The others are summed.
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
    names, sizes = _bars(explained.iloc[:-1], one, max_columns)
    ends = base + np.cumsum([0, *sizes])
    probabilities = estimator.predict_proba(one)[0]
    k = 1 if len(probabilities) == 2 else probabilities.argmax()

    ax = get_axes(ax, (7, 1.6 + 0.36 * len(sizes)))
    ax.use_sticky_edges = False  # which would hide the base under the frame
    colors = ["C1" if size > 0 else "C0" for size in sizes]
    ax.barh(range(len(sizes)), sizes, left=ends[:-1], color=colors)
    lines = [ax.axvline(base, color="0.5", ls=":"), ax.axvline(ends[-1], color="0.2", lw=1)]
    add_side_legend(ax, lines, ["a typical row", "this row"])
    ax.set_yticks(range(len(sizes)), names, fontsize="small", **LITERAL)
    ax.invert_yaxis()
    ax.set_xlabel(f"log odds of {wrap(estimator.classes_[k], 30)}", **LITERAL)
    title = f"Row {wrap(one.index[0], 30)}: probability {probabilities[k]:.2f}"
    ax.set_title(title, fontsize="medium", **LITERAL)
    return ax


def _bars(shares: pd.Series, row: pd.DataFrame, most: int) -> tuple[list[str], list[float]]:
    """The names and sizes of the largest shares, and then of all the others together."""
    shares = shares[shares != 0].sort_values(key=abs, ascending=False)
    largest, rest = shares.iloc[:most], shares.iloc[most:]
    names = [wrap(f"{name} = {_short(row[name].iloc[0])}", 34) for name in largest.index]
    sizes = list(largest)
    if len(rest):
        names.append("1 other column" if len(rest) == 1 else f"{len(rest)} other columns")
        sizes.append(rest.sum())
    return names, sizes


def _short(cell: Any) -> str:
    if isinstance(cell, SparseRow):
        return "its words"
    if pd.isna(cell):
        return "missing"
    text = f"{cell:.4g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return text if len(text) <= 30 else f"{text[:29]}…"
