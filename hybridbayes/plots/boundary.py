"""A decision boundary over two columns."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from sklearn.utils.validation import check_is_fitted

from ..data.labels import check_pairing, read_labels
from ..data.options import check_fraction
from ..estimators.base import Classifier
from .canvas import LITERAL, add_legend, get_axes

_GRID = 80


def plot_boundary(
    estimator: Classifier,
    X: Any = None,
    y: Any = None,
    *,
    columns: Sequence[Hashable] | None = None,
    prob: float = 0.89,
    ax: Axes | None = None,
) -> Axes:
    """Plot the class probabilities over two columns, the boundary, its uncertainty and the rows.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Fitted.
    X, y : optional
        The rows to show, and their labels. By default, the training rows.
    columns : pair, optional
        Two numeric columns; by default the first two. Any others stay at the reference row of
        ``summary()``.
    prob : float, default 0.89
        The posterior mass of the band about the boundary, between the dashed lines.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    check_is_fitted(estimator)
    model, prob = estimator.model_, check_fraction("prob", prob)
    schema = model._joint.spec.schema
    numeric = {column.name: j for j, column in enumerate(schema.columns) if column.scaler}
    columns = list(numeric)[:2] if columns is None else list(columns)
    if len(set(columns)) != 2 or not set(columns) <= set(numeric):
        raise ValueError(f"columns must be two of the numeric {list(numeric)}, not {columns}.")
    pair = [numeric[name] for name in columns]
    raw, codes = _points(estimator, X, y)

    # Counts and users' families may be undefined off their data, so their grid stays on it.
    free = {n for f in model._joint.spec.families if f.scaled for n in f.names}
    across, up = (_axis(raw[:, numeric[name]], name in free) for name in columns)
    grid = np.tile([column.reference for column in schema.columns], (len(across) * len(up), 1))
    grid[:, pair] = np.reshape(np.meshgrid(across, up), (2, -1)).T
    p = estimator._posterior().thin(400).probabilities(grid)
    mean = p.mean(axis=0).reshape(-1, len(up), len(across))
    wins = np.array([(p.argmax(axis=1) == k).mean(axis=0) for k in range(len(mean))])

    ax = get_axes(ax, (6, 4.8))
    colors = np.array([to_rgb(f"C{k}") for k in range(len(mean))])
    tint = np.clip(0.7 + 0.3 * np.tensordot(mean, colors, (0, 0)), 0, 1)
    ax.pcolormesh(across, up, tint, shading="gouraud", rasterized=True)
    for k in range(len(mean)):
        lead = mean[k] - np.delete(mean, k, axis=0).max(axis=0)
        sure = wins[k].reshape(lead.shape) - (1 + prob) / 2
        for level, style in ((lead, "solid"), (sure, "dashed")):
            if level.min() < 0 < level.max():
                ax.contour(across, up, level, [0], colors="0.2", linestyles=style, linewidths=1)

    left, height = raw[:, pair].T
    handles: list[Any] = [
        ax.scatter(left[codes < 0], height[codes < 0], s=6, color="0.5", alpha=0.5, lw=0)
    ]
    for k, color in enumerate(colors):
        handles.append(
            ax.scatter(left[codes == k], height[codes == k], color=color, ec="white", zorder=3)
        )
    handles += [Line2D([], [], color="0.2", lw=1, ls=style) for style in ("-", "--")]
    labels = ["unlabeled", *estimator.classes_, "boundary", f"{prob:.0%} band"]
    add_legend(ax, handles, labels)
    ax.set_xlabel(str(columns[0]), **LITERAL)
    ax.set_ylabel(str(columns[1]), **LITERAL)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    return ax


def _points(estimator: Classifier, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    if X is None:
        return estimator.model_._joint.rows.raw, estimator.model_._joint.rows.classes
    raw = estimator.model_._joint.spec.schema.read(X)
    labels = np.full(len(raw), None) if y is None else read_labels(y, estimator.unlabeled_value)
    check_pairing(X, y, len(raw), len(labels))
    return raw, pd.Index(estimator.classes_, dtype=object).get_indexer(labels)


def _axis(x: np.ndarray, free: bool) -> np.ndarray:
    if not free:
        return np.unique(np.nanquantile(x, np.linspace(0, 1, _GRID), method="lower"))
    low, high = np.nanmin(x), np.nanmax(x)
    margin = 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, _GRID)
