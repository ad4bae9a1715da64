"""The course of a campaign."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import stats

from ..course import HasCourse
from .canvas import get_axes


def plot_campaign(campaign: HasCourse, *, ax: Axes | None = None) -> Axes:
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
    campaign.status()
    opinions, audits = campaign.course_
    if not opinions and not audits:
        raise ValueError("There is nothing to plot until two classes have labels.")
    ax = get_axes(ax)
    n_labels = sorted(opinions)
    ax.plot(n_labels, [opinions[n] for n in n_labels], "o-", label="the model's own opinion")
    for number, audit in enumerate(audits, 1):
        color = f"C{number}"
        n_right = audit.n_answers - audit.n_mistakes
        lower, upper = stats.beta(audit.n_mistakes + 0.5, n_right + 0.5).interval(0.89)
        label = f"audit of {audit.n_answers} rows (89% interval)"
        ax.vlines(audit.n_labels, lower, upper, color=color)
        ax.plot(audit.n_labels, audit.n_mistakes / audit.n_answers, "s", color=color, label=label)
    ax.set(xlabel="labels", ylabel="error on the unlabeled rows", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(fontsize="small", loc="lower left")
    return ax
