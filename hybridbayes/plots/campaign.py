"""The course of a campaign."""

from typing import Any

import numpy as np
import pandas as pd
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
    ax, audit = get_axes(ax), campaign._audit
    ax.plot(
        *zip(*sorted(campaign._history.items()), strict=True), "o-", label="the model's own opinion"
    )
    if audit and (told := pd.notna(answers := campaign._labels[audit.rows])).any():
        wrong, n = (answers != audit.guesses[audit.drawn])[told].sum(), told.sum()
        at = len(campaign._labels) - len(audit.pool)
        ax.vlines(at, *stats.beta(wrong + 0.5, n - wrong + 0.5).interval(0.89), color="C1")
        ax.plot(at, wrong / n, "s", color="C1", label=f"audit of {n} rows (89% interval)")
    ax.set(xlabel="labels", ylabel="error on the unlabeled rows", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize="small", loc="lower left")
    return ax
