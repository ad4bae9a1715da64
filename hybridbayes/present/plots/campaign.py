"""The course of a campaign."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import stats

from ..course import AuditResult, Course, HasCourse, Stage, percent
from .canvas import LITERAL, add_legend, get_axes, wrap

SIZE = (8, 3.8)  # inches, with the legend

_INTERVAL = 0.89
_MODEL_COLOR = "C0"
_AUDIT_COLOR = "C1"
_GUARANTEE: dict[str, Any] = {"color": "C3", "linestyle": "--"}
# They differ in lightness too, for paper without colour.
_BAND_COLORS = {
    Stage.LEARNING: "#5b9bd51f",
    Stage.AUDIT: "#f5b04152",
    Stage.RECHECKS: "#8e6bb880",
    Stage.REST: "#7f8c8d38",
}
_NAME_WIDTH = 32  # characters

type _Legend = dict[str, Artist]


def plot_campaign(campaign: HasCourse, *, ax: Axes | None = None) -> Axes:
    """Plot a campaign's stages, the model's opinion and the audit's result, by its readings.

    The height is the share of all rows that would be wrong if the model labeled every unread row.
    While that may be over the guarantee's line, people read on. For a search it is the finds, and
    the line is the largest class of which they are the recall that is to be certified. In a
    table that grew, each audit's figures are shares of the rows that it stands for.

    Parameters
    ----------
    campaign : Campaign
        With at least one answer.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    campaign.status()
    course = campaign.course_
    if not course.stages:
        raise ValueError("There is nothing to plot until a row has been read. Call next().")
    ax = get_axes(ax, SIZE)
    draw_course(course, ax)
    if course.aim.find is not None:
        ax.set_ylabel(wrap(f"rows of “{course.aim.find}”", _NAME_WIDTH), **LITERAL)
    return ax


def draw_course(course: Course, ax: Axes) -> None:
    """It names no class, so it needs no letter that the font may lack."""
    draw_lines = _draw_errors if course.aim.find is None else _draw_finds
    legend = draw_lines(course, ax) | _draw_stages(course.stages, ax)
    ax.set(xlabel="readings", xlim=(0, 1.02 * len(course.stages)))
    ax.set_ylim(0, 1.05 * ax.get_ylim()[1])
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    add_legend(ax, list(legend.values()), legend, frameon=False, labelspacing=0.8, **place)


def _draw_stages(stages: list[Stage], ax: Axes) -> _Legend:
    bands: dict[Stage, Artist] = {}
    start = 0
    for stage, readings in groupby(stages):
        end = start + len(list(readings))
        bands[stage] = ax.axvspan(start, end, color=_BAND_COLORS[stage], linewidth=0, zorder=0)
        start = end
    return {stage.value: bands[stage] for stage in Stage if stage in bands}


def _draw_errors(course: Course, ax: Axes) -> _Legend:
    legend: _Legend = {}
    if course.opinions:
        # The line breaks at each audit, where the frozen fit's takes over.
        last = max(course.opinions)
        gaps = {audit.start + 0.5: np.nan for audit in course.audits if audit.start < last}
        moments, shares = zip(*sorted([*course.opinions.items(), *gaps.items()]), strict=True)
        (line,) = ax.plot(moments, shares, "o-", color=_MODEL_COLOR, markersize=4, clip_on=False)
        legend["the model's own opinion"] = line
    for audit in course.audits:
        since = audit.start + np.arange(len(audit.expected))
        (line,) = ax.plot(since, audit.expected / audit.n_rows, ":", color=_MODEL_COLOR)
        legend["its opinion, once frozen"] = line
        if audit.n_answers:
            mark = _draw_estimate(audit.end, _mistakes_left(audit) / audit.n_rows, ax)
            legend[f"the audit's estimate\n({_INTERVAL:.0%} interval)"] = mark
    error = course.aim.error
    legend[f"to be guaranteed:\nat most {percent(error)}"] = ax.axhline(error, **_GUARANTEE)
    ax.update_datalim([(0, 0), (0, error)])
    ax.autoscale_view()
    ax.set_ylabel("wrong if the model labeled every\nunread row (share of all rows)")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return legend


def _draw_finds(course: Course, ax: Axes) -> _Legend:
    (line,) = ax.plot(course.finds, drawstyle="steps-post", color=_MODEL_COLOR, clip_on=False)
    legend: _Legend = {"found": line}
    for audit in course.audits:
        if audit.n_answers:
            mark = _draw_estimate(audit.end, course.finds[audit.end] + _mistakes_left(audit), ax)
            legend[f"the audit's estimate of\nthe class ({_INTERVAL:.0%} interval)"] = mark
    recall = course.aim.recall
    largest = course.finds[-1] / recall
    label = f"to be guaranteed: the\nclass is no larger, so\nrecall is at least {percent(recall)}"
    legend[label] = ax.axhline(largest, **_GUARANTEE)
    ax.update_datalim([(0, 0), (0, max(largest, 1))])
    ax.autoscale_view()
    ax.set_ylabel("rows of the class")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return legend


def _mistakes_left(audit: AuditResult) -> np.ndarray:
    """Among the pool's other rows: the lower end of Jeffreys' interval, the estimate, the upper."""
    rate = audit.n_mistakes / audit.n_answers
    n_right = audit.n_answers - audit.n_mistakes
    lower, upper = stats.beta(audit.n_mistakes + 0.5, n_right + 0.5).interval(_INTERVAL)
    return np.array([min(lower, rate), rate, max(upper, rate)]) * (audit.n_pool - audit.n_answers)


def _draw_estimate(moment: int, heights: np.ndarray, ax: Axes) -> Artist:
    lower, estimate, upper = heights
    ax.vlines(moment, lower, upper, color=_AUDIT_COLOR, linewidth=2)
    style: dict[str, Any] = {
        "color": _AUDIT_COLOR,
        "markeredgecolor": "black",
        "clip_on": False,
        "zorder": 3,
    }
    return ax.plot(moment, estimate, "s", **style)[0]
