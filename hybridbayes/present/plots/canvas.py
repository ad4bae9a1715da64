"""What every plot needs: axes, legends and ticks that fit the room there is."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import Bbox

from .names import LITERAL, plain, shorten, wrap

# In inches, for text of the default size.
SMALL_LINE = 0.145  # the height of a line of small text
SMALL_LETTER = 0.065
LETTER = 0.085
MARGINS = 0.9  # what ticks, an axis's label and a title take from either side of the room
ABOVE_AND_BELOW = 1.4  # the most that a title and an x axis take
SIDE_LEGEND = 2.2

_LEGEND_WIDTH = 24  # characters
_ABOVE_LEGEND = 0.7  # inches, for a title
_MOST_LEGEND_LINES = 3  # for one entry
_LEAST_SHARE = 0.25  # of its width and height, which an axes keeps however long its labels are
_LEAST_INSIDE = 0.4  # the share of a low room that is taken to be inside the frame
_ROUNDS = 2  # of shrinking, since ticks move with the axes
_EDGE = 0.04  # inches between a label and the edge of its room
_LONGEST_NUMBER = 4  # characters, for which matplotlib spaces its ticks
_GREY_SPREAD = 0.05  # a colour whose red, green and blue lie closer than this is grey


def get_axes(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # importing it picks a backend, so not before it is needed

    return plt.subplots(figsize=size, layout="constrained")[1]


def room(ax: Axes) -> tuple[float, float]:
    """The width and height in inches that the axes and its labels have between them."""
    cell = ax.get_subplotspec()
    if cell is None:
        width, height = np.divide(ax.bbox.size, ax.figure.dpi) + MARGINS
        return width, height
    whole = cell.get_topmost_subplotspec().get_gridspec()[:, :].get_position(ax.figure.figure)
    share = np.divide(cell.get_position(ax.figure.figure).size, whole.size)
    width, height = share * ax.figure.bbox.size / ax.figure.dpi
    return width, height


def lines_that_fit(ax: Axes, inches_each: float) -> int:
    """How many named lines or bars have room one below another."""
    _, height = room(ax)
    inside = max(height - ABOVE_AND_BELOW, _LEAST_INSIDE * height)
    return max(int(inside / inches_each), 1)


def make_room(ax: Axes) -> None:
    """Shrink the axes until its labels are inside the figure and clear of the axes beside it.

    This is for a caller's figure that has no layout engine. Its other axes stay where they are.
    """
    if ax.figure.figure.get_layout_engine() is not None or ax.get_subplotspec() is None:
        return
    limits = _free_area(ax).padded(-_EDGE * ax.figure.dpi)
    least = np.multiply(ax.bbox.size, _LEAST_SHARE)
    for _ in range(_ROUNDS):
        needed = ax.get_tightbbox(for_layout_only=True)
        assert needed is not None
        before = np.maximum(np.subtract(limits.min, needed.min), 0)
        after = np.maximum(np.subtract(needed.max, limits.max), 0)
        box = Bbox([ax.bbox.min + before, ax.bbox.max - after])
        if (box.size < least).any():
            return
        ax.set_position(box.transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # so that the caller's tight_layout() still moves it


def _free_area(ax: Axes) -> Bbox:
    """The figure, between the axes to the left and right. A gap is for the labels on its right."""
    area = ax.figure.bbox.frozen()
    boxes = [other.bbox for other in ax.figure.axes]
    beside = [box for box in boxes if box.y0 < ax.bbox.y1 and box.y1 > ax.bbox.y0]
    left = max((box.x1 for box in beside if box.x1 < ax.bbox.x0), default=area.x0)
    is_last = not any(box.x0 > ax.bbox.x1 for box in beside)
    return Bbox.from_extents(left, area.y0, area.x1 if is_last else ax.bbox.x1, area.y1)


def add_legend(
    ax: Axes, handles: Sequence[Artist], labels: Iterable[object], **options: Any
) -> None:
    """A legend that shows any label as it is, even one that starts with an underscore."""
    legend = ax.legend(
        handles, ["-"] * len(handles), fontsize="small", title_fontsize="small", **options
    )
    legend.get_title().set(**LITERAL)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **LITERAL)


def add_side_legend(
    ax: Axes, handles: Sequence[Artist], labels: Iterable[object], title: str = ""
) -> None:
    """A legend to the right of the axes, where it covers no data. Names get the lines that fit."""
    title = wrap(title, _LEGEND_WIDTH + 4, _MOST_LEGEND_LINES)
    _, height = room(ax)
    free_lines = (height - _ABOVE_LEGEND) / SMALL_LINE - len(title.splitlines())
    lines_each = max(free_lines, 2) / len(handles)
    gap = 0.4  # between entries, in lines
    ncols = math.ceil((1 + gap) / lines_each)
    most_lines = int(np.clip(lines_each - gap, 1, _MOST_LEGEND_LINES))
    labels = [wrap(label, _LEGEND_WIDTH, most_lines) for label in labels]
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    style = {"frameon": False, "alignment": "left", "handlelength": 1.5}
    add_legend(ax, handles, labels, title=title, ncols=ncols, **place, **style)


def name_ticks(ax: Axes, labels: Sequence[object], inches: float) -> None:
    """Name the places 0, 1, ... along an x axis of this length: level, slanted or upright."""
    each = inches / len(labels)
    letters = int(each / LETTER) - 1
    style: dict[str, Any] = {}
    if letters >= min(max(len(plain(label)) for label in labels), 12):
        names = [wrap(label, max(letters, 1), 3) for label in labels]
    else:
        _, height = room(ax)
        longest = max(int(0.35 * height / SMALL_LETTER), 10)
        names = [shorten(label, longest) for label in labels]
        style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": "small"}
        if each < 1.5 * SMALL_LINE:
            style = {"rotation": 90, "fontsize": min(8, 60 * each)}
    ax.set_xticks(range(len(labels)), names, **style, **LITERAL)


def space_numbers(ax: Axes) -> None:
    """Fewer ticks along the x axis, if its numbers are so long that they might touch."""
    numbers = ax.xaxis.get_major_formatter().format_ticks(list(ax.get_xticks()))
    if max(map(len, numbers)) > _LONGEST_NUMBER:
        ax.locator_params(axis="x", nbins=5)


def class_colors(n: int) -> np.ndarray:
    """(class, RGB) from the style's cycle. Grey is kept for unlabeled rows and guide lines."""
    cycle = to_rgba_array(rcParams["axes.prop_cycle"].by_key().get("color", []))[:, :3]
    cycle = cycle[np.ptp(cycle, axis=1) > _GREY_SPREAD]
    if n <= len(cycle):
        return cycle[:n]
    return colormaps["turbo"](np.linspace(0.05, 0.95, n))[:, :3]
