"""Which columns matter."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...answers.summary import summary
from ...arguments import check_count, check_fraction
from ...posterior.posterior import INTERVAL
from ..fitted import FittedEstimator
from .canvas import LITERAL, add_side_legend, class_colors, get_axes, shorten, wrap


def plot_effects(
    estimator: FittedEstimator, *, prob: float = 0.89, max_effects: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the effects of ``summary()``, with numbers' per standard deviation, clearest first.

    An effect is clearer the farther it lies from 0 for the width of its interval. A hollow mark
    means that it is curved: see `plot_effect_curve`. With ten classes or more, each line is one
    column's effect on one class, against the average of all classes.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Fitted.
    prob : float, default 0.89
        The posterior mass of the intervals.
    max_effects : int, default 20
        How many columns and levels to show.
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
    series = ["vs all classes"] if many else [f"{label} vs {first}" for label in others]

    scaled = table[INTERVAL].mul(table["column_sd"].fillna(1), axis=0)
    intervals = scaled.to_numpy().reshape(-1, len(series), len(INTERVAL))
    curved = table["curved"].to_numpy().reshape(-1, len(series))
    lines = table.iloc[:: len(series)]
    order = _clearest_first(intervals)[:max_effects]
    names = [_name(line, with_class=many) for _, line in lines.iloc[order].iterrows()]

    ax = get_axes(ax, (10 if many else 8, _height(names, len(series))))
    ax.axvline(0, color="0.7", lw=1)
    handles = _draw_intervals(ax, intervals[order], curved[order])
    labels = series.copy()
    if curved[order].any():
        handles.append(Line2D([], [], ls="", marker="o", markersize=5, color="0.3", mfc="white"))
        labels.append("curved")
    ax.set_yticks(range(len(order)), names, fontsize="small", **LITERAL)
    ax.set_ylim(len(order) - 0.5, -0.5)
    ax.set_xlabel(f"change in log odds for one sd or level ({prob:.0%} interval)")
    if len(order) < len(lines):
        ax.set_title(f"The {len(order)} clearest of {len(lines):,} effects", fontsize="medium")
    add_side_legend(ax, handles, labels)
    return ax


def _clearest_first(intervals: np.ndarray) -> np.ndarray:
    """The lines' order, by how far their clearest series lies from 0 for its width."""
    mean, lower, upper = np.moveaxis(intervals, -1, 0)
    clarity = np.abs(mean) / np.maximum(upper - lower, 1e-300)
    return np.argsort(-clarity.max(axis=1), kind="stable")


def _height(names: list[str], n_series: int) -> float:
    """Inches that leave room for each line's marks and name, and for the legend."""
    line = 0.15 + 0.1 * n_series
    if any("\n" in name for name in names):
        line = max(line, 0.36)
    legend = 1 + 0.25 * n_series
    return max(1.2 + len(names) * line, legend)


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


def _name(line: pd.Series, with_class: bool) -> str:
    """What a line of the summary is called in the plot."""
    name = line.name
    if not pd.isna(line["level"]):
        name = f"{name}: {line['level']} vs {line['reference']}"
        name = name.removesuffix(" vs absent").replace(" 00:00:00", "")
    return f"{shorten(name, 30)} → {shorten(line['class_'], 36)}" if with_class else wrap(name, 36)
