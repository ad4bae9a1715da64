"""The course of a campaign."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import stats

from .canvas import get_axes


def plot_campaign(campaign: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the error that the model expected as the labels came in, and what the audit found.

    Parameters
    ----------
    campaign : Campaign
        With labels of two classes or more.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    if np.isnan(campaign.status().expected_error):
        raise ValueError("There is nothing to plot until two classes have labels.")
    ax, (opinions, audits) = get_axes(ax), campaign._course()
    ax.plot(*zip(*sorted(opinions.items()), strict=True), "o-", label="the model's own opinion")
    for j, (at, wrong, n) in enumerate(audits, 1):
        ax.vlines(at, *stats.beta(wrong + 0.5, n - wrong + 0.5).interval(0.89), color=f"C{j}")
        ax.plot(at, wrong / n, "s", color=f"C{j}", label=f"audit of {n} rows (89% interval)")
    ax.set(xlabel="labels", ylabel="error on the unlabeled rows", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize="small", loc="lower left")
    return ax
