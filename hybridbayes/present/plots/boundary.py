"""A decision boundary over two columns."""

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox
from scipy import ndimage

from ...arguments import check_fraction
from ...labels.known import read_classes
from ...posterior.posterior import Posterior, softmax
from ...table.subsets import some_rows
from ..fitted import FittedEstimator
from .canvas import add_side_legend, class_colors, get_axes, make_room, space_numbers
from .names import LITERAL, wrap

_GRID_POINTS = 80  # along each axis
_MOST_UNLABELED_DOTS = 5000
_N_DRAWS = 400
_N_DRAWS_WITH_MANY_CLASSES = 100
_MOST_BLENDED_CLASSES = 4  # more colours would mix to mud, and their dashed lines to a tangle
_MOST_LEGEND_CLASSES = 20  # more are told apart by their regions' names alone
_LEAST_NAMED_DEPTH = 3  # grid points from a region's edge; a thinner one has no room for a name
_MARKERS = "os^DvP<X>*"


class _Surface(NamedTuple):
    """The grid's two axes and, as (class, up, across), what the fit says at its points.

    `sureness` is positive where the class wins in so many draws that the point is outside the band.
    """

    across: np.ndarray
    up: np.ndarray
    mean: np.ndarray
    sureness: np.ndarray

    def lead(self, k: int) -> np.ndarray:
        """How much likelier class k is than the best of the others."""
        return self.mean[k] - np.delete(self.mean, k, axis=0).max(axis=0)


def plot_boundary(
    estimator: FittedEstimator,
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
        four classes the band is left pale instead, and each region is named if there is room. With
        more than twenty, the legend leaves the classes out.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    posterior = estimator.posterior_
    prob = check_fraction("prob", prob)
    spec = posterior.spec
    pair = _pick_columns(posterior, columns)
    if X is None:
        raw = posterior.rows.raw
        codes = posterior.rows.classes
    else:
        raw = spec.schema.read(X)
        codes = read_classes(spec, X, y, estimator.unlabeled_value, strict=False)
    surface = _predict_on_grid(posterior, raw, pair, prob)

    ax = get_axes(ax, (7.2, 4.8))
    colors = class_colors(len(spec.classes))
    if len(spec.classes) <= _MOST_BLENDED_CLASSES:
        band = _draw_blend(ax, surface, colors)
    else:
        band = _draw_regions(ax, surface, colors)
    unlabeled_dots, *class_dots = _draw_rows(ax, raw[:, list(pair.values())], codes, colors)

    listed = spec.display_order if len(spec.classes) <= _MOST_LEGEND_CLASSES else []
    legend = [
        (unlabeled_dots, "unlabeled"),
        *((class_dots[k], spec.classes[k]) for k in listed),
        (Line2D([], [], c="0.2", lw=1), "boundary"),
        (band, f"{prob:.0%} band"),
    ]
    handles, labels = zip(*legend, strict=True)
    add_side_legend(ax, handles, labels)
    x_name, y_name = pair
    ax.set_xlabel(wrap(x_name, 45), **LITERAL)
    ax.set_ylabel(wrap(y_name, 45), **LITERAL)
    ax.set(xlim=surface.across[[0, -1]], ylim=surface.up[[0, -1]])
    space_numbers(ax)
    make_room(ax)
    if len(spec.classes) > _MOST_BLENDED_CLASSES:
        _name_regions(ax, surface, spec.classes)
    return ax


def _pick_columns(posterior: Posterior, columns: Sequence[Hashable] | None) -> dict[Hashable, int]:
    """The two columns' names, with their places in a raw matrix."""
    numeric = posterior.spec.schema.numbers
    if len(numeric) < 2:
        raise ValueError(
            f"A boundary needs two numeric columns, and this fit has {len(numeric)}. Look at one "
            "column with hb.plot_effect_curve."
        )
    columns = list(numeric)[:2] if columns is None else list(columns)
    if len(columns) != 2 or len(set(columns) & set(numeric)) != 2:
        raise ValueError(f"columns must be two of the numeric {list(numeric)}, not {columns}.")
    return {name: numeric[name] for name in columns}


def _predict_on_grid(
    posterior: Posterior, raw: np.ndarray, pair: dict[Hashable, int], prob: float
) -> _Surface:
    """Over the range of two columns, with the others at the reference row."""
    spec = posterior.spec
    # Counts and users' families may be undefined off their data, so their grid stays on it.
    unbounded = {name for family in spec.families if family.scaled for name in family.names}
    across, up = (_axis(raw[:, j], name in unbounded) for name, j in pair.items())
    reference = [column.reference for column in spec.schema.columns]
    grid = np.tile(reference, (len(across) * len(up), 1))
    grid[:, list(pair.values())] = np.reshape(np.meshgrid(across, up), (2, -1)).T
    few = posterior.thin(_N_DRAWS_WITH_MANY_CLASSES if posterior.has_many_classes else _N_DRAWS)
    mean, wins = few.reduce(_mean_and_wins, grid).reshape(2, -1, len(up), len(across))
    return _Surface(across, up, mean, sureness=wins - (1 + prob) / 2)


def _axis(x: np.ndarray, unbounded: bool) -> np.ndarray:
    if not unbounded:
        return np.unique(np.nanquantile(x, np.linspace(0, 1, _GRID_POINTS), method="lower"))
    low, high = np.nanmin(x), np.nanmax(x)
    margin = 0.05 * (high - low) if high > low else 0.5
    return np.linspace(low - margin, high + margin, _GRID_POINTS)


def _mean_and_wins(odds: np.ndarray) -> np.ndarray:
    """Each class's mean probability, and the share of draws that it wins, as (2, class, row)."""
    p = softmax(odds)
    wins = p == p.max(axis=1, keepdims=True)
    return np.stack([p.mean(axis=0), wins.mean(axis=0)])


def _draw_zero_line(ax: Axes, surface: _Surface, level: np.ndarray, style: str) -> None:
    if level.min() < 0 < level.max():
        across, up = surface.across, surface.up
        ax.contour(across, up, level, [0], colors="0.2", linestyles=style, linewidths=1)


def _draw_blend(ax: Axes, surface: _Surface, colors: np.ndarray) -> Artist:
    """The classes' colours mixed by their probabilities. Return the band's legend entry."""
    tint = np.clip(0.7 + 0.3 * np.tensordot(surface.mean, colors, (0, 0)), 0, 1)
    ax.pcolormesh(surface.across, surface.up, tint, shading="gouraud", rasterized=True)
    for k in range(len(colors)):
        _draw_zero_line(ax, surface, surface.lead(k), "solid")
        _draw_zero_line(ax, surface, surface.sureness[k], "dashed")
    return Line2D([], [], color="0.2", lw=1, ls="--")


def _draw_regions(ax: Axes, surface: _Surface, colors: np.ndarray) -> Artist:
    """One colour a region, which is paler within the band. Return the band's legend entry."""
    for k, color in enumerate(colors):
        for level, strength in (surface.lead(k), 0.1), (surface.sureness[k], 0.35):
            if level.max() > 0:
                tint = 1 - strength * (1 - color)
                ax.contourf(surface.across, surface.up, level, [0, 2], colors=[tint])
        _draw_zero_line(ax, surface, surface.lead(k), "solid")
    return Patch(facecolor="0.95", edgecolor="0.7")


def _name_regions(ax: Axes, surface: _Surface, classes: np.ndarray) -> None:
    """Each class's name, unless it would cover that of a larger region or cross the frame."""
    ax.figure.figure.draw_without_rendering()  # which settles the size of the axes
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "lw": 0}
    style: dict[str, Any] = {"va": "center", "ma": "center", "fontsize": "small", "zorder": 4}
    taken: list[Bbox] = []
    for k, (x, y) in _deepest_points(surface).items():
        name = ax.text(x, y, wrap(classes[k], 14), bbox=box, in_layout=False, **style, **LITERAL)
        for side in "center", "left", "right":
            name.set(ha=side)
            extent = name.get_window_extent().padded(2)
            if ax.bbox.count_contains(extent.corners()) == 4 and not extent.count_overlaps(taken):
                taken.append(extent)
                break
        else:
            name.remove()


def _deepest_points(surface: _Surface) -> dict[int, tuple[float, float]]:
    """For each region with room for a name, the point farthest from its edge. Deepest first."""
    regions = surface.mean.argmax(axis=0)
    depths = {
        k: ndimage.distance_transform_edt(np.pad(regions == k, 1))[1:-1, 1:-1]
        for k in np.unique(regions)
    }
    points = {}
    for k, depth in sorted(depths.items(), key=lambda item: -item[1].max()):
        if depth.max() >= _LEAST_NAMED_DEPTH:
            row, column = np.unravel_index(depth.argmax(), depth.shape)
            points[k] = surface.across[column], surface.up[row]
    return points


def _draw_rows(ax: Axes, points: np.ndarray, codes: np.ndarray, colors: np.ndarray) -> list[Artist]:
    """Return the legend's entries: the unlabeled rows', and then each class's."""
    x, y = some_rows(points[codes < 0], _MOST_UNLABELED_DOTS).T
    handles: list[Artist] = [ax.scatter(x, y, s=6, color="0.5", alpha=0.5, lw=0)]
    for k, (color, marker) in enumerate(zip(colors, cycle(_MARKERS))):
        x, y = points[codes == k].T
        handles.append(ax.scatter(x, y, color=color, marker=marker, ec="white", lw=0.6, zorder=3))
    return handles
