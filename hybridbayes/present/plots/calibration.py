"""Whether held-out probabilities come true as often as they say."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from .canvas import make_room
from .names import LITERAL, wrap

_ROWS_PER_BIN = 12  # with fewer, a bin's interval says next to nothing
_FEWEST_BINS = 2
_MOST_BINS = 8


def draw_calibration(p: np.ndarray, truth: np.ndarray, classes: np.ndarray, ax: Axes) -> None:
    """For the second of two classes, or else for each row's likeliest, in bins of equal size."""
    binary = len(classes) == 2
    shown_class = np.ones(len(p), int) if binary else p.argmax(axis=1)
    predicted = p[np.arange(len(p)), shown_class]
    came_true = truth == shown_class
    n_bins = int(np.clip(len(p) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))

    ax.axline((0, 0), slope=1, color="0.7", lw=1)
    for rows in np.array_split(np.argsort(predicted), n_bins):
        hits = came_true[rows].sum()
        jeffreys = stats.beta(hits + 0.5, len(rows) - hits + 0.5)
        ax.vlines(predicted[rows].mean(), *jeffreys.interval(0.89), color="C0")
        ax.plot(predicted[rows].mean(), came_true[rows].mean(), "o", color="C0", clip_on=False)
    what = classes[1] if binary else "the likeliest class"
    ax.set_xlabel(wrap(f"predicted probability of {what}", 44, 3), **LITERAL)
    ax.set(xlim=(0, 1), ylim=(0, 1), ylabel="share that was (89% interval)")
    make_room(ax)
