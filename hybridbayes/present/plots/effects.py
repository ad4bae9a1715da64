"""Which columns matter."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...answers.summary import summary
from ...arguments import check_count, check_fraction
from ...posterior.posterior import INTERVAL
from ..fitted import FittedEstimator
from .canvas import (
    ABOVE_AND_BELOW,
    SIDE_LEGEND,
    SMALL_LETTER,
    SMALL_LINE,
    add_side_legend,
    class_colors,
    get_axes,
    lines_that_fit,
    make_room,
    room,
)
from .names import LITERAL, join, plain, shorten, stack, wrap

_NAMES_SHARE = 0.55  # of the width that the legend leaves
_MARK_HEIGHT = 0.07  # inches
_TITLE_WIDTH = 36  # characters
_SHORTEST_NAME = 20  # characters on a line
_UNSPOKEN_REFERENCES = "absent", "no guess"


def plot_effects(
    estimator: FittedEstimator, *, prob: float = 0.89, max_effects: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the effects of ``summary()``, with numbers' per standard deviation, strongest first.

    An effect is strong if it is both large and sure: its size is discounted by the width of its
    interval. A hollow mark means that it is curved: see `plot_effect_curve`. With ten classes or
    more, each line is one column's effect on one class, against the average of all classes.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Fitted.
    prob : float, default 0.89
        The posterior mass of the intervals.
    max_effects : int, default 20
        How many columns and levels to show. Fewer are shown if `ax` has no room for their names.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    posterior = estimator.posterior_
    prob = check_fraction("prob", prob)
    max_effects = check_count("max_effects", max_effects)
    many = posterior.has_many_classes
    table = summary(posterior, prob, centred=many)
    if table.empty:
        raise ValueError("This fit has pooled levels alone. Compare some with effect().")
    first, *others = posterior.spec.classes[posterior.spec.display_order]
    n_series = 1 if many else len(others)

    scaled = table[INTERVAL].mul(table["column_sd"].fillna(1), axis=0)
    intervals = scaled.to_numpy().reshape(-1, n_series, len(INTERVAL))
    curved = table["curved"].to_numpy().reshape(-1, n_series)
    lines = table.iloc[::n_series]
    order = _strongest_first(intervals)[:max_effects]

    ax = get_axes(ax, (9 if n_series > 1 else 8, _height(len(order), n_series)))
    has_legend = n_series > 1 or curved[order].any()
    names = _names_that_fit(ax, lines.iloc[order], many, has_legend, n_series)
    order = order[: len(names)]
    ax.axvline(0, color="0.7", lw=1)
    handles = _draw_intervals(ax, intervals[order], curved[order])
    ax.set_yticks(range(len(order)), names, fontsize="small", **LITERAL)
    ax.set_ylim(len(order) - 0.5, -0.5)
    ax.set_xlabel(f"change in log odds for\none sd or level ({prob:.0%} interval)")

    title = []
    if many:
        title.append("Each class vs all classes")
    elif n_series == 1:
        title.append(stack(others[0], f"vs {first}", _TITLE_WIDTH))
    if len(order) < len(lines):
        title.append(f"The {len(order)} strongest of {len(lines):,} effects")
    ax.set_title("\n".join(title), fontsize="medium", **LITERAL)
    if n_series > 1:
        _add_key(ax, dict(zip(handles, others, strict=True)), curved[order], f"Each vs {first}")
    else:
        _add_key(ax, {}, curved[order])
    make_room(ax)
    return ax


def _strongest_first(intervals: np.ndarray) -> np.ndarray:
    """The lines' order, by their strongest series.

    A mean counts in full if its interval is narrow beside it, and by half if that just reaches 0.
    Sureness alone would favour a column that the fit has switched off, whose interval is tiny.
    """
    mean, lower, upper = np.moveaxis(intervals, -1, 0)
    doubt = (upper - lower) / 2
    sureness = mean**2 / np.maximum(mean**2 + doubt**2, 1e-300)
    strength = np.abs(mean) * sureness
    return np.argsort(-strength.max(axis=1), kind="stable")


def _height(n_lines: int, n_series: int) -> float:
    """Inches that leave room for each line's marks and name, and for the legend."""
    line = max(2.3 * SMALL_LINE, 0.1 + _MARK_HEIGHT * n_series)
    return ABOVE_AND_BELOW + max(n_lines * line, 0.45 * n_series)


def _names_that_fit(
    ax: Axes, lines: pd.DataFrame, with_class: bool, has_legend: bool, n_series: int
) -> list[str]:
    """The names of as many of the first lines as the axes has room for."""
    width, _ = room(ax)
    inches = _NAMES_SHARE * (width - has_legend * SIDE_LEGEND)
    letters = max(int(inches / SMALL_LETTER), _SHORTEST_NAME)
    names = [_name(line, with_class, letters) for _, line in lines.iterrows()]
    name_height = SMALL_LINE * (2 if any("\n" in name for name in names) else 1)
    each = max(name_height, _MARK_HEIGHT * n_series)
    return names[: lines_that_fit(ax, each)]


def _add_key(ax: Axes, classes: dict[Line2D, object], curved: np.ndarray, title: str = "") -> None:
    """A legend of the classes' marks, and of the hollow one if it is used."""
    hollow = Line2D([], [], ls="", marker="o", markersize=5, color="0.3", mfc="white")
    entries = classes | {hollow: "curved"} if curved.any() else classes
    if entries:
        add_side_legend(ax, list(entries), entries.values(), title)


def _draw_intervals(ax: Axes, intervals: np.ndarray, curved: np.ndarray) -> list[Line2D]:
    """Draw them by (line, series), and return each series' mark for the legend."""
    n_lines, n_series = curved.shape
    handles = []
    for k, color in enumerate(class_colors(n_series + 1)[1:]):
        mean, lower, upper = intervals[:, k].T
        beside = (k + 0.5) / n_series - 0.5  # each series has its place about a line
        heights = np.arange(n_lines) + 0.6 * beside
        ax.hlines(heights, lower, upper, color=color)
        handles += ax.plot(mean, heights, "o", color=color, markersize=5)
        hollow = curved[:, k]
        ax.scatter(mean[hollow], heights[hollow], s=12, color="white", lw=0, zorder=3)
    return handles


def _name(line: pd.Series, with_class: bool, width: int) -> str:
    """What a line of the summary is called in the plot, on one or two lines of this width."""
    column = plain(line.name)
    if not with_class:
        level = _level(line, width)
        return stack(f"{column}:", level, width) if level else wrap(column, width)
    for_column = min(len(column) + 2, width // 3)
    level = _level(line, width - for_column)
    cause = join(column, ": ", level, width) if level else column
    return stack(cause, f"→ {line['class_']}", width)


def _level(line: pd.Series, width: int) -> str:
    """The level and what it is compared with. A number has neither."""
    if pd.isna(line["level"]):
        return ""
    if str(line["reference"]) in _UNSPOKEN_REFERENCES:
        return shorten(line["level"], width)
    return join(line["level"], " vs ", line["reference"], width)
