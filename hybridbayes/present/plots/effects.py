"""Which columns matter."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...answers.summary import summary
from ...arguments import check_count, check_fraction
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
    posterior, prob = estimator.posterior_, check_fraction("prob", prob)
    table = summary(posterior, prob, centred=posterior.has_many_classes)
    if table.empty:
        raise ValueError("This fit has pooled levels alone. Compare some with effect().")
    first, *others = posterior.spec.classes[posterior.spec.display_order]
    series = [f"{label} vs {first}" for label in others]
    if posterior.has_many_classes:
        series = ["vs all classes"]
    scaled = table[["mean", "lower", "upper"]].mul(table["column_sd"].fillna(1), axis=0)
    values = scaled.to_numpy().reshape(-1, len(series), 3)
    curved = table["curved"].to_numpy().reshape(-1, len(series))
    lines = table.iloc[:: len(series)]
    clarity = np.abs(values[:, :, 0]) / np.maximum(values[:, :, 2] - values[:, :, 1], 1e-300)
    max_effects = check_count("max_effects", max_effects)
    order = np.argsort(-clarity.max(axis=1), kind="stable")[:max_effects]
    names = [_name(line, posterior.has_many_classes) for line in lines.iloc[order].itertuples()]

    pitch = max(0.15 + 0.1 * len(series), 0.36 * any("\n" in name for name in names))
    width = 10 if posterior.has_many_classes else 8
    ax = get_axes(ax, (width, max(1.2 + len(order) * pitch, 1 + 0.25 * len(series))))
    ax.axvline(0, color="0.7", lw=1)
    handles, labels = [], series.copy()
    for k, color in enumerate(class_colors(len(series) + 1)[1:]):
        mean, lower, upper = values[order, k].T
        heights = np.arange(len(order)) + 0.6 * ((k + 0.5) / len(series) - 0.5)
        ax.hlines(heights, lower, upper, color=color)
        handles += ax.plot(mean, heights, "o", color=color, markersize=5)
        hollow = curved[order, k]
        ax.scatter(mean[hollow], heights[hollow], s=12, color="white", lw=0, zorder=3)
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


def _name(line: Any, with_class: bool) -> str:
    plain = pd.isna(line.level)
    name = f"{line.Index}: {line.level} vs {line.reference}".removesuffix(" vs absent")
    name = line.Index if plain else name.replace(" 00:00:00", "")
    return f"{shorten(name, 30)} → {shorten(line.class_, 36)}" if with_class else wrap(name, 36)
