"""JoDiG's screening, as Q-Q plots."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from .canvas import LITERAL, add_legend, get_axes

_PER_ROW, _MOST = 4, 24


def plot_screening(
    estimator: Any, *, columns: Sequence[Hashable] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a normal Q-Q plot of each numeric column's labeled rows, marked with its verdict.

    Each class is centred on its own mean and all share one scale, so a class that bends away
    from the line is not normal, and one with another slope has another spread.

    Parameters
    ----------
    estimator : JoDiGClassifier
        Fitted, with its training rows.
    columns : list, optional
        By default the continuous columns, at most 24, the smallest p-values first.
    ax : matplotlib Axes, optional
        The area to fill. The panels are its ``child_axes``.

    Returns
    -------
    matplotlib Axes
    """
    check_is_fitted(estimator)
    model = estimator.model_
    if model._screening is None:
        raise ValueError("Only a JoDiGClassifier screens its columns.")
    labeled, schema = model._joint.rows.labeled(), model._joint.spec.schema
    verdicts = {verdict.column: verdict for verdict in model._screening.verdicts}
    numeric = {c.name: j for j, c in enumerate(schema.columns) if c.scaler and not c.own}
    if columns is None:
        columns = [column.name for column in schema.columns if column.continuous]
        columns.sort(key=lambda name: np.nan_to_num(verdicts[name].p_value, nan=2))
        columns = columns[:_MOST]
    if not len(columns) or not set(columns) <= set(numeric):
        raise ValueError(f"columns must be among the numeric {list(numeric)}, not {list(columns)}.")

    classes = range(len(estimator.classes_))
    across = min(len(columns), _PER_ROW)
    down = math.ceil(len(columns) / across)
    ax = get_axes(ax, (max(2.3 * across, 4), 2.2 * down + 0.5))
    ax.set_axis_off()
    # Titles shrink to their panel, which in a small axes is an inch or less.
    width, height = np.array([ax.bbox.width / across, ax.bbox.height / down]) * 72 / ax.figure.dpi
    size = min(8.5, width / 16, height / 12)
    for i, name in enumerate(columns):
        left, bottom = i % across / across, 1 - (i // across + 1) / down
        corner = left + 0.1 / across, bottom + 0.12 / down
        panel = ax.inset_axes((*corner, 0.85 / across, 0.66 / down))
        x = schema.columns[numeric[name]].scale(labeled.raw[:, numeric[name]])
        _quantiles(panel, [x[(labeled.labels == k) & ~np.isnan(x)] for k in classes])
        verdict = verdicts[name]
        finding = "not tested" if np.isnan(verdict.p_value) else f"p = {verdict.p_value:.2g}"
        color = "firebrick" if verdict.block == "discriminative" else "black"
        shown = str(name) if len(str(name)) <= 24 else f"{str(name)[:12]}…{str(name)[-11:]}"
        title = f"{shown}\n{verdict.block}, {finding}"
        panel.set_title(title, fontsize=size, pad=size / 3, color=color, **LITERAL)
        panel.tick_params(labelsize=0.8 * size, length=size / 3, pad=size / 4)
    handles = [Line2D([], [], marker=".", ls="", color=f"C{k}") for k in classes]
    title = "residual quantiles against normal quantiles"
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 5, "frameon": False}
    add_legend(ax, handles, estimator.classes_, title=title, title_fontsize="small", **place)
    return ax


def _quantiles(panel: Axes, samples: list[np.ndarray]) -> None:
    residuals = [np.sort(x - x.mean()) if len(x) else x for x in samples]
    scale = np.sqrt(sum(r @ r for r in residuals) / max(1, sum(map(len, residuals)))) or 1.0
    panel.axline((0, 0), slope=1, color="0.7", lw=1)
    for k, r in enumerate(residuals):
        expected = stats.norm.ppf((np.arange(len(r)) + 0.5) / max(1, len(r)))
        panel.plot(expected, r / scale, ".", color=f"C{k}", markersize=4)
