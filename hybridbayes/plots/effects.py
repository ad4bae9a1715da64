"""Which columns matter."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..data.options import check_count
from .canvas import LITERAL, add_side_legend, class_colors, get_axes, wrap


def plot_effects(
    estimator: Any, *, prob: float = 0.89, max_effects: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the effects of ``summary()``, with numbers' per standard deviation, clearest first.

    An effect is clearer the farther it lies from 0 for the width of its interval. A hollow mark
    means that it is curved: see `plot_effect_curve`.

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
    table = estimator.summary(prob)
    if table.empty:
        raise ValueError("This fit has pooled levels alone. Compare some with effect().")
    first, *others = estimator.classes_[estimator.model_._joint.spec.shown]
    scaled = table[["mean", "lower", "upper"]].mul(table["column_sd"].fillna(1), axis=0)
    values = scaled.to_numpy().reshape(-1, len(others), 3)
    curved = table["curved"].to_numpy().reshape(-1, len(others))
    names = [_name(line) for line in table.iloc[:: len(others)].itertuples()]
    clarity = np.abs(values[:, :, 0]) / np.maximum(values[:, :, 2] - values[:, :, 1], 1e-300)
    max_effects = check_count("max_effects", max_effects)
    order = np.argsort(-clarity.max(axis=1), kind="stable")[:max_effects]

    pitch = max(0.15 + 0.1 * len(others), 0.36 * any("\n" in names[i] for i in order))
    ax = get_axes(ax, (8, max(1.2 + len(order) * pitch, 1 + 0.25 * len(others))))
    ax.axvline(0, color="0.7", lw=1)
    handles, labels = [], [f"{label} vs {first}" for label in others]
    for k, color in enumerate(class_colors(len(others) + 1)[1:]):
        mean, lower, upper = values[order, k].T
        heights = np.arange(len(order)) + 0.6 * ((k + 0.5) / len(others) - 0.5)
        ax.hlines(heights, lower, upper, color=color)
        handles += ax.plot(mean, heights, "o", color=color, markersize=5)
        hollow = curved[order, k]
        ax.scatter(mean[hollow], heights[hollow], s=12, color="white", lw=0, zorder=3)
    if curved[order].any():
        handles.append(Line2D([], [], ls="", marker="o", markersize=5, color="0.3", mfc="white"))
        labels.append("curved")
    ax.set_yticks(range(len(order)), [names[i] for i in order], fontsize="small", **LITERAL)
    ax.set_ylim(len(order) - 0.5, -0.5)
    ax.set_xlabel(f"change in log odds for one sd or level ({prob:.0%} interval)")
    if len(order) < len(names):
        ax.set_title(f"The {len(order)} clearest of {len(names)} effects", fontsize="medium")
    add_side_legend(ax, handles, labels)
    return ax


def _name(line: Any) -> str:
    plain = pd.isna(line.level)
    name = f"{line.Index}: {line.level} vs {line.reference}".removesuffix(" vs absent")
    return wrap(line.Index if plain else name.replace(" 00:00:00", ""), 36)
