"""Whether held-out probabilities come true as often as they say."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from .canvas import LITERAL, wrap


def draw_calibration(p: np.ndarray, truth: np.ndarray, classes: np.ndarray, ax: Axes) -> None:
    """For the second of two classes, or else for each row's likeliest, in bins of equal size."""
    k = np.ones(len(p), int) if len(classes) == 2 else p.argmax(axis=1)
    said, hit = p[np.arange(len(p)), k], truth == k
    ax.axline((0, 0), slope=1, color="0.7", lw=1)
    for rows in np.array_split(np.argsort(said), int(np.clip(len(p) // 12, 2, 8))):
        bounds = stats.beta(hit[rows].sum() + 0.5, (~hit[rows]).sum() + 0.5).interval(0.89)
        ax.vlines(said[rows].mean(), *bounds, color="C0")
        ax.plot(said[rows].mean(), hit[rows].mean(), "o", color="C0", clip_on=False)
    what = wrap(classes[1], 30) if len(classes) == 2 else "the likeliest class"
    ax.set_xlabel(f"predicted probability of {what}", **LITERAL)
    ax.set(xlim=(0, 1), ylim=(0, 1), ylabel="share that was (89% interval)")
