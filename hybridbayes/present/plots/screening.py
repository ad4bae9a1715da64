"""JoDiG's screening, as Q-Q plots."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import stats

from ...model.screening import Verdict
from ..fitted import FittedEstimator
from .canvas import SMALL_LETTER, add_legend, class_colors, get_axes, make_room, room
from .names import LITERAL, shorten, wrap

_PANELS_PER_ROW = 4
_MOST_PANELS = 24
_LONGEST_NAME = 24  # characters, over a panel
_CLASS_WIDTH = 32  # characters, in the legend
_LEGEND_MARK = 0.65  # inches that a legend's mark and gaps take
_POINTS_PER_INCH = 72


def plot_screening(
    estimator: FittedEstimator, *, columns: Sequence[Hashable] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a normal Q-Q plot of each numeric column's labeled rows, marked with its verdict.

    Each class is centred on its own mean and all share one scale, so a class that bends away
    from the line is not normal, and one with another slope has another spread. Ten classes or more
    share one colour.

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
    posterior = estimator.posterior_
    screening = estimator.model_.screening
    if screening is None:
        raise ValueError("Only a JoDiGClassifier screens its columns.")
    labeled = posterior.rows.labeled()
    schema = posterior.spec.schema
    verdicts = {verdict.column: verdict for verdict in screening.verdicts}
    numeric = {c.name: j for j, c in enumerate(schema.columns) if c.scaler and not c.own}
    if columns is None:
        columns = [column.name for column in schema.columns if column.continuous]
        columns.sort(key=lambda name: np.nan_to_num(verdicts[name].p_value, nan=np.inf))
        columns = columns[:_MOST_PANELS]
    if not len(columns) or not set(columns) <= set(numeric):
        raise ValueError(f"columns must be among the numeric {list(numeric)}, not {list(columns)}.")

    across = min(len(columns), _PANELS_PER_ROW)
    down = math.ceil(len(columns) / across)
    classes = estimator.classes_
    many = posterior.has_many_classes
    colors = class_colors(1).repeat(len(classes), axis=0) if many else class_colors(len(classes))
    names = [f"{len(classes)} classes"] if many else [wrap(name, _CLASS_WIDTH) for name in classes]
    width = max(2.3 * across, 5.6)
    legend_rows = math.ceil(len(names) / _legend_columns(names, width))
    ax = get_axes(ax, (width, 2.2 * down + 0.3 + 0.35 * legend_rows))
    ax.set_axis_off()
    _add_key(ax, names, colors[: len(names)])
    make_room(ax)
    font_size = _font_size(ax, across, down)
    for i, name in enumerate(columns):
        panel = _add_panel(ax, i, across, down)
        j = numeric[name]
        x = schema.columns[j].scale(labeled.raw[:, j])
        samples = [x[(labeled.labels == k) & ~np.isnan(x)] for k in range(len(classes))]
        _draw_quantiles(panel, samples, colors)
        _write_verdict(panel, verdicts[name], font_size)
    return ax


def _legend_columns(names: list[str], inches: float) -> int:
    """How many of these fit side by side."""
    longest = max(len(line) for name in names for line in name.split("\n"))
    return max(int(inches / (longest * SMALL_LETTER + _LEGEND_MARK)), 1)


def _add_key(ax: Axes, names: list[str], colors: np.ndarray) -> None:
    """The classes' colours, below the panels."""
    handles = [Line2D([], [], marker=".", ls="", color=color) for color in colors]
    width, _ = room(ax)
    title = "residual quantiles against normal quantiles"
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False}
    add_legend(ax, handles, names, title=title, ncols=_legend_columns(names, width), **place)


def _font_size(ax: Axes, across: int, down: int) -> float:
    """Titles shrink to their panel, which in a small axes is an inch or less."""
    points_per_pixel = _POINTS_PER_INCH / ax.figure.dpi
    width = ax.bbox.width / across * points_per_pixel
    height = ax.bbox.height / down * points_per_pixel
    return min(8.5, width / 16, height / 12)


def _add_panel(ax: Axes, i: int, across: int, down: int) -> Axes:
    """The i-th panel of a grid, with room in its cell for ticks and a title."""
    row, column = divmod(i, across)
    left = (column + 0.1) / across
    bottom = 1 - (row + 0.88) / down
    return ax.inset_axes((left, bottom, 0.85 / across, 0.66 / down))


def _draw_quantiles(panel: Axes, samples: list[np.ndarray], colors: np.ndarray) -> None:
    """Each class's residuals, in units of their pooled standard deviation."""
    residuals = [np.sort(x - x.mean()) if len(x) else x for x in samples]
    pooled = np.concatenate(residuals)
    scale = pooled.std() if pooled.any() else 1.0
    panel.axline((0, 0), slope=1, color="0.7", lw=1)
    for own, color in zip(residuals, colors, strict=True):
        expected = stats.norm.ppf((np.arange(len(own)) + 0.5) / max(1, len(own)))
        panel.plot(expected, own / scale, ".", color=color, markersize=4)


def _write_verdict(panel: Axes, verdict: Verdict, font_size: float) -> None:
    name = shorten(verdict.column, _LONGEST_NAME)
    finding = "not tested" if np.isnan(verdict.p_value) else f"p = {verdict.p_value:.2g}"
    color = "firebrick" if verdict.block == "discriminative" else "black"
    title = f"{name}\n{verdict.block}, {finding}"
    panel.set_title(title, fontsize=font_size, pad=font_size / 3, color=color, **LITERAL)
    panel.locator_params(nbins=5)
    panel.tick_params(labelsize=0.8 * font_size, length=font_size / 3, pad=font_size / 4)
