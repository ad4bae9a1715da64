"""A decision boundary over two columns."""

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import ndimage
from sklearn.utils.validation import check_is_fitted

from ...arguments import check_fraction
from ...labels.known import read_classes
from ...posterior.posterior import softmax
from ...table.encoders.number import Number
from ...table.subsets import some_rows
from .canvas import LITERAL, add_side_legend, class_colors, get_axes, wrap

_GRID, _MOST_UNLABELED = 80, 5000
_N_DRAWS = 400
_N_DRAWS_WITH_MANY = 100
_LONGEST_LEGEND = 20  # classes; more are told apart by their regions' names alone
_MARKERS = "os^DvP<X>*"


def plot_boundary(
    estimator: Any,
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
        The posterior mass of the band about the boundary, between the dashed lines. With more than
        four classes the band is left pale instead, and each region is named. With more than
        twenty, the legend leaves the classes out.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    check_is_fitted(estimator)
    model, prob = estimator.model_, check_fraction("prob", prob)
    schema = model._joint.spec.schema
    numeric = {e.name: place.start for e, place in schema.places.items() if isinstance(e, Number)}
    if len(numeric) < 2:
        raise ValueError(
            f"A boundary needs two numeric columns, and this fit has {len(numeric)}. Look at one "
            "column with hb.plot_effect_curve."
        )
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
    posterior = estimator._posterior()
    few = posterior.thin(_N_DRAWS_WITH_MANY if posterior.has_many_classes else _N_DRAWS)
    mean, wins = few.reduce(_votes, grid).reshape(2, -1, len(up), len(across))

    ax, colors = get_axes(ax, (7.2, 4.8)), class_colors(len(mean))
    draw = _draw_blend if len(mean) <= 4 else _draw_regions
    band = draw(ax, across, up, mean, wins - (1 + prob) / 2, colors)
    if len(mean) > 4:
        _name_regions(ax, across, up, mean, estimator.classes_)
    handles = [*_draw_rows(ax, raw[:, pair], codes, colors), Line2D([], [], c="0.2", lw=1), band]
    shown = model._joint.spec.display_order[: 0 if len(mean) > _LONGEST_LEGEND else None]
    handles[1:-2] = [handles[1 + k] for k in shown]
    add_side_legend(
        ax, handles, ["unlabeled", *estimator.classes_[shown], "boundary", f"{prob:.0%} band"]
    )
    ax.set_xlabel(wrap(columns[0], 60), **LITERAL)
    ax.set_ylabel(wrap(columns[1], 50), **LITERAL)
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    return ax


def _votes(odds: np.ndarray) -> np.ndarray:
    """Each class's mean probability, and the share of draws that it wins, as (2, class, row)."""
    p = softmax(odds)
    return np.stack([p.mean(axis=0), (p == p.max(axis=1, keepdims=True)).mean(axis=0)])


def _contour(ax: Axes, across: np.ndarray, up: np.ndarray, level: np.ndarray, style: str) -> None:
    if level.min() < 0 < level.max():
        ax.contour(across, up, level, [0], colors="0.2", linestyles=style, linewidths=1)


def _lead(mean: np.ndarray, k: int) -> np.ndarray:
    return mean[k] - np.delete(mean, k, axis=0).max(axis=0)


def _draw_blend(
    ax: Axes, across: np.ndarray, up: np.ndarray, mean: np.ndarray, sure: np.ndarray, colors: Any
) -> Artist:
    """The classes' colours mixed by their probabilities. Return the band's legend entry."""
    tint = np.clip(0.7 + 0.3 * np.tensordot(mean, colors, (0, 0)), 0, 1)
    ax.pcolormesh(across, up, tint, shading="gouraud", rasterized=True)
    for k in range(len(mean)):
        _contour(ax, across, up, _lead(mean, k), "solid")
        _contour(ax, across, up, sure[k], "dashed")
    return Line2D([], [], color="0.2", lw=1, ls="--")


def _draw_regions(
    ax: Axes, across: np.ndarray, up: np.ndarray, mean: np.ndarray, sure: np.ndarray, colors: Any
) -> Artist:
    """One colour a region, since many would mix to mud, and their dashed lines to a tangle."""
    for k, color in enumerate(colors):
        for level, strength in (_lead(mean, k), 0.1), (sure[k], 0.35):
            if level.max() > 0:
                ax.contourf(across, up, level, [0, 2], colors=[1 - strength * (1 - color)])
        _contour(ax, across, up, _lead(mean, k), "solid")
    return Patch(facecolor="0.95", edgecolor="0.7")


def _name_regions(
    ax: Axes, across: np.ndarray, up: np.ndarray, mean: np.ndarray, classes: np.ndarray
) -> None:
    """Each class's name, as deep inside its region as it can be."""
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "lw": 0}
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small", "zorder": 4}
    regions = mean.argmax(axis=0)
    for k in np.unique(regions):
        depth = ndimage.distance_transform_edt(np.pad(regions == k, 1))[1:-1, 1:-1]
        if depth.max() >= 3:
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            ax.text(across[column], up[row], wrap(classes[k], 14), bbox=box, **style, **LITERAL)


def _draw_rows(ax: Axes, points: np.ndarray, codes: np.ndarray, colors: np.ndarray) -> list[Any]:
    unlabeled = some_rows(points[codes < 0], _MOST_UNLABELED)
    handles = [ax.scatter(unlabeled[:, 0], unlabeled[:, 1], s=6, color="0.5", alpha=0.5, lw=0)]
    for k, (color, marker) in enumerate(zip(colors, cycle(_MARKERS))):
        x, y = points[codes == k].T
        handles.append(ax.scatter(x, y, color=color, marker=marker, ec="white", lw=0.6, zorder=3))
    return handles


def _points(estimator: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    if X is None:
        return estimator.model_._joint.rows.raw, estimator.model_._joint.rows.classes
    spec = estimator.model_._joint.spec
    raw = spec.schema.read(X)
    return raw, read_classes(spec, X, y, estimator.unlabeled_value, strict=False)


def _axis(x: np.ndarray, free: bool) -> np.ndarray:
    if not free:
        return np.unique(np.nanquantile(x, np.linspace(0, 1, _GRID), method="lower"))
    low, high = np.nanmin(x), np.nanmax(x)
    margin = 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, _GRID)
