"""What every plot needs: axes, and text that stays text."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes

# Without this, matplotlib reads "$ in, $ out" as a formula.
LITERAL: dict[str, Any] = {"parse_math": False}


def get_axes(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt  # importing it picks a backend, so not before it is needed

    return plt.subplots(figsize=size, layout="constrained")[1]


def add_legend(ax: Axes, handles: Sequence[Any], labels: Iterable[Any], **options: Any) -> None:
    """A legend that shows any label as it is, even one that starts with an underscore."""
    legend = ax.legend(handles, ["-"] * len(handles), fontsize="small", **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **LITERAL)
