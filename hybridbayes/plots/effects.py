"""Which columns matter."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..estimators.base import Classifier
from .canvas import LITERAL, add_legend, get_axes


def plot_effects(
    estimator: Classifier, *, prob: float = 0.89, max_effects: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the effects of ``summary()``, with numbers' per standard deviation, largest first.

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
    table, others = estimator.summary(prob), estimator.classes_[1:]
    scaled = table[["mean", "lower", "upper"]].mul(table["column_sd"].fillna(1), axis=0)
    values = scaled.to_numpy().reshape(-1, len(others), 3)
    names = [
        str(line.Index)
        if pd.isna(line.level)
        else f"{line.Index}: {line.level} vs {line.reference}"
        for line in table.iloc[:: len(others)].itertuples()
    ]
    order = np.argsort(-np.abs(values[:, :, 0]).max(axis=1))[:max_effects]

    ax = get_axes(ax, (6.5, 1.2 + len(order) * (0.15 + 0.1 * len(others))))
    ax.axvline(0, color="0.7", lw=1)
    handles = []
    for k in range(len(others)):
        mean, lower, upper = values[order, k].T
        heights = np.arange(len(order)) + 0.6 * ((k + 0.5) / len(others) - 0.5)
        ax.hlines(heights, lower, upper, color=f"C{k + 1}")
        handles += ax.plot(mean, heights, "o", color=f"C{k + 1}", markersize=4)
    ax.set_yticks(range(len(order)), [names[i] for i in order], **LITERAL)
    ax.set_ylim(len(order) - 0.5, -0.5)
    ax.set_xlabel(f"change in log odds for one sd or level ({prob:.0%} interval)")
    if len(order) < len(names):
        ax.set_title(f"The {len(order)} largest of {len(names)} effects", fontsize="medium")
    add_legend(ax, handles, [f"{label} vs {estimator.classes_[0]}" for label in others])
    return ax
