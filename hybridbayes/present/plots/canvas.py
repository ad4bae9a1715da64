"""What every plot needs: axes, and text that stays text."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

# Without this, matplotlib reads "$ in, $ out" as a formula.
LITERAL: dict[str, Any] = {"parse_math": False}

_LEGEND_ROWS = 24  # as many as fit beside a figure of the default height
_LEGEND_WIDTH = 22  # characters
_GREY_SPREAD = 0.05  # a colour whose red, green and blue lie closer than this is grey


class _Wrapper(textwrap.TextWrapper):
    """It breaks after an underscore too, since names seldom have spaces."""

    wordsep_re = re.compile(r"(\s+|(?<=\w[_-])(?=\w))")


def get_axes(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # importing it picks a backend, so not before it is needed

    return plt.subplots(figsize=size, layout="constrained")[1]


def add_legend(
    ax: Axes, handles: Sequence[Artist], labels: Iterable[object], **options: Any
) -> None:
    """A legend that shows any label as it is, even one that starts with an underscore."""
    legend = ax.legend(handles, ["-"] * len(handles), fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **LITERAL)


def add_side_legend(ax: Axes, handles: Sequence[Artist], labels: Iterable[object]) -> None:
    """A legend to the right of the axes, where it covers no data."""
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    ncols = math.ceil(len(handles) / _LEGEND_ROWS)
    labels = [wrap(label, _LEGEND_WIDTH) for label in labels]
    add_legend(ax, handles, labels, frameon=False, ncols=ncols, **place)


def wrap(label: object, width: int) -> str:
    """At most two lines. A longer label loses its middle, since names often differ at the end."""
    text = str(label)
    if len(text) <= width:
        return text
    lines = _Wrapper(width).wrap(text)
    if len(lines) > 2:
        lines = [f"{text[: width - 1]}…", text[-width:]]
    return "\n".join(lines)


def shorten(label: object, width: int) -> str:
    """One line, without its middle if it is longer than this."""
    text = " ".join(str(label).split())
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def class_colors(n: int) -> np.ndarray:
    """(class, RGB) from the style's cycle. Grey is kept for unlabeled rows and guide lines."""
    cycle = to_rgba_array(rcParams["axes.prop_cycle"].by_key().get("color", []))[:, :3]
    cycle = cycle[np.ptp(cycle, axis=1) > _GREY_SPREAD]
    if n <= len(cycle):
        return cycle[:n]
    return colormaps["turbo"](np.linspace(0.05, 0.95, n))[:, :3]
