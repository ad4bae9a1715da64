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
    if not len(one := frame.iloc[:1] if row is None else frame[frame.index.isin([row])][:1]):
        raise ValueError(f"X has no row {row!r}.")
    explained, p = estimator.explain(one).iloc[0], estimator.predict_proba(one)[0]
    base, shares, k = explained.iloc[-1], explained.iloc[:-1], 1 if len(p) == 2 else p.argmax()
    shares = shares[shares != 0].sort_values(key=abs, ascending=False)
    sizes = list(shares.iloc[: check_count("max_columns", max_columns)])
    names = [
        wrap(f"{name} = {_short(one[name].iloc[0])}", 34) for name in shares.index[: len(sizes)]
    ]
    if rest := len(shares) - len(sizes):
        sizes = [*sizes, shares.iloc[-rest:].sum()]
        names = [*names, f"{rest} other column{'s' * (rest > 1)}"]
    ax, ends = get_axes(ax, (7, 1.6 + 0.36 * len(sizes))), base + np.cumsum([0, *sizes])
    ax.use_sticky_edges = False  # which would hide the base under the frame
    ax.barh(
        range(len(sizes)),
        sizes,
        left=ends[:-1],
        color=["C1" if size > 0 else "C0" for size in sizes],
    )
    lines = [ax.axvline(base, color="0.5", ls=":"), ax.axvline(ends[-1], color="0.2", lw=1)]
    add_side_legend(ax, lines, ["a typical row", "this row"])
    ax.set_yticks(range(len(sizes)), names, fontsize="small", **LITERAL)
    ax.use_sticky_edges = False
    ax.invert_yaxis()
    name = wrap(estimator.classes_[k], 30)
    ax.set_xlabel(f"log odds of {name}", **LITERAL)
    ax.set_title(
        f"Row {wrap(one.index[0], 30)}: probability {p[k]:.2f}", fontsize="medium", **LITERAL
    )
    return ax


def _short(cell: Any) -> str:
    if isinstance(cell, SparseRow) or pd.isna(cell):
        return "its words" if isinstance(cell, SparseRow) else "missing"
    text = f"{cell:.4g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return text if len(text) <= 30 else f"{text[:29]}…"
