"""What one column does."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...answers.effect import as_values, averaged
from ...answers.summary import grid, top_words
from ...arguments import check_fraction
from ...posterior.posterior import Posterior, central_interval
from ...table.encoders.base import Encoder
from ...table.subsets import some_rows
from ..fitted import FittedEstimator
from .canvas import (
    MARGINS,
    SIDE_LEGEND,
    add_side_legend,
    class_colors,
    get_axes,
    make_room,
    name_ticks,
    room,
    space_numbers,
)
from .names import LITERAL, wrap

_N_POINTS = 25  # of a curve
_MOST_ROWS_AVERAGED = 500  # each is predicted at every value
_MOST_ROWS_WITH_MANY = 150  # classes, which make each prediction slower
_MOST_TICKS = 500
_MOST_LEVELS = 30  # whose names can be read along the axis
_MOST_CLASSES = 8  # that colours tell apart


def plot_effect_curve(
    estimator: FittedEstimator,
    column: Hashable,
    values: Sequence[Any] | None = None,
    X: Any = None,
    *,
    prob: float = 0.89,
    ax: Axes | None = None,
) -> Axes:
    """Plot the probabilities, averaged over rows, as one column is set to each of its values.

    These are the probabilities that ``effect()`` compares. Of two classes, the second is shown,
    and of ten or more, the eight that change most. Ticks along the bottom mark the labeled rows,
    between which the curve is best known.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Fitted.
    column : column name
        A number, which gives a curve in its own units, or a category, which gives points.
    values : list, optional
        By default the levels, or the training range within 3 standard deviations of the mean.
    X : table, optional
        The rows to average over, of which at most 500 are used. By default, the training rows.
    prob : float, default 0.89
        The posterior mass of the band.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    posterior = estimator.posterior_
    prob = check_fraction("prob", prob)
    classes = posterior.spec.classes
    encoder = posterior.spec.schema.encoder(column)
    values = _default_values(posterior, encoder) if values is None else as_values(values)
    most_rows = _MOST_ROWS_WITH_MANY if posterior.has_many_classes else _MOST_ROWS_AVERAGED
    bands = central_interval(averaged(posterior, column, values, X, most_rows), prob)

    shown = posterior.spec.display_order[1:] if len(classes) == 2 else posterior.spec.display_order
    ax = get_axes(ax, _size(0 if encoder.is_number else len(values), len(shown)))
    colors = class_colors(len(classes))
    if posterior.has_many_classes:
        change = np.ptp(bands[:, :, 0], axis=0)
        shown = np.argsort(-change, kind="stable")[:_MOST_CLASSES].tolist()
        colors[shown] = class_colors(_MOST_CLASSES)
        title = f"The {len(shown)} of {len(classes)} classes that change most"
        ax.set_title(title, fontsize="medium")
    draw = _draw_curves if encoder.is_number else _draw_levels
    handles = draw(ax, values, bands[:, shown], colors[shown])
    if encoder.is_number and posterior.joint.has_rows:
        labeled = posterior.rows.labeled().raw[:, posterior.spec.schema.numbers[encoder.name]]
        _draw_ticks(ax, some_rows(labeled, _MOST_TICKS))
    if len(shown) > 1:
        add_side_legend(ax, handles, classes[shown])
    else:
        title = wrap(f"Probability of {classes[shown[0]]}", 50)
        ax.set_title(title, fontsize="medium", **LITERAL)
    ax.set_ylabel(f"mean probability\n({prob:.0%} interval)")
    ax.set_xlabel(wrap(column, 45), **LITERAL)
    ax.set_ylim(0, min(1, 1.1 * bands[:, shown].max()))
    make_room(ax)
    return ax


def _size(n_levels: int, n_classes: int) -> tuple[float, float]:
    """Inches that leave room for each level's marks and name, and for the legend."""
    width = max(5, n_levels * max(0.25, 0.05 * min(n_classes, _MOST_CLASSES)))
    legend = SIDE_LEGEND if n_classes > 1 else 0
    return width + MARGINS + legend, 4.8 if n_levels else 4.2


def _default_values(posterior: Posterior, encoder: Encoder) -> list[Any]:
    if encoder.is_number:
        return np.unique(grid(posterior.spec, encoder.columns[0], _N_POINTS, width=3)).tolist()
    if encoder.is_text:
        words, raw = encoder.comparisons()
        most = _MOST_CLASSES if posterior.has_many_classes else _MOST_LEVELS
        every_third = top_words(posterior, encoder, raw)[::3]  # which leaves some for each class
        return [words[i] for i in every_third[:most]]
    if len(encoder.values) > _MOST_LEVELS:
        raise ValueError(
            f"Column {encoder.name!r} has {len(encoder.values)} levels, which is too many to read. "
            "Pick some with values=."
        )
    return encoder.values


def _draw_curves(
    ax: Axes, values: list[Any], bands: np.ndarray, colors: np.ndarray
) -> list[Line2D]:
    x = np.array(values, dtype=float)
    order = np.argsort(x)
    handles = []
    # Many bands, each as dark as one alone, would hide the lines.
    alpha = min(0.2, 0.6 / len(colors))
    for (mean, lower, upper), color in zip(bands[order].transpose(1, 2, 0), colors, strict=True):
        ax.fill_between(x[order], lower, upper, color=color, alpha=alpha, lw=0)
        handles += ax.plot(x[order], mean, color=color)
    ax.margins(x=0)
    space_numbers(ax)
    return handles


def _draw_levels(
    ax: Axes, values: list[Any], bands: np.ndarray, colors: np.ndarray
) -> list[Line2D]:
    handles = []
    for k, (mean, lower, upper) in enumerate(bands.transpose(1, 2, 0)):
        beside = (k + 0.5) / len(colors) - 0.5  # each class has its place about a level
        x = np.arange(len(values)) + 0.5 * beside
        ax.vlines(x, lower, upper, color=colors[k])
        handles += ax.plot(x, mean, "o", color=colors[k])
    width, _ = room(ax)
    legend = SIDE_LEGEND if len(colors) > 1 else 0
    names = ["missing" if value is None else value for value in values]
    name_ticks(ax, names, width - MARGINS - legend)
    ax.set_xlim(-0.5, len(values) - 0.5)
    return handles


def _draw_ticks(ax: Axes, x: np.ndarray) -> None:
    limits = ax.get_xlim()
    ax.plot(x, np.full(len(x), 0.02), "|", color="0.4", transform=ax.get_xaxis_transform())
    ax.set_xlim(limits)
