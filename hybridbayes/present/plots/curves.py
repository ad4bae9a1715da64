"""Learning and validation curves."""

import numbers
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from .canvas import LITERAL, add_legend, get_axes

_NAMES = {"n_labeled": "labeled rows", "n_unlabeled": "unlabeled rows"}


def plot_curve(
    results: pd.DataFrame,
    *,
    x: str | None = None,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each model's mean score, with a band of one standard error over the splits.

    Parameters
    ----------
    results : DataFrame
        From `learning_curve` or `validation_curve`. A cross marks a point at which some fit
        failed or did not converge.
    x : {"param_value", "n_labeled", "n_unlabeled"}, optional
        By default, the first of these that was varied. Any other gets a line for each value.
    metric : str, optional
        By default, the first.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    metric = results["metric"].iloc[0] if metric is None else metric
    table = results[results["metric"] == metric].copy()
    if table.empty:
        raise ValueError(
            f"metric must be one of {list(results['metric'].unique())}, not {metric!r}."
        )
    varied = _varied(table)
    x = x or next(iter(varied), "n_labeled")
    if x not in table:
        raise ValueError(f"x must be a column of the results, not {x!r}.")
    names = _NAMES | {"param_value": results.attrs.get("param_name", "parameter")}

    ax = get_axes(ax)
    numeric = all(isinstance(value, numbers.Real) for value in table[x])
    if "param_value" in table and not (numeric and x == "param_value"):
        table["param_value"] = table["param_value"].map(str)
    if numeric:
        table["position"] = table[x].astype(float)
    else:
        table["position"], ticks = pd.factorize(table[x])
        ax.set_xticks(range(len(ticks)), ticks, **LITERAL)

    labels, others = [], [name for name in varied if name != x]
    handles: list[Any] = []
    doubtful: list[Any] = []
    for (model, *values), lines in table.groupby(["model", *others], sort=False):
        points = lines.groupby("position")
        mean, error = points["score"].mean(), points["score"].sem().fillna(0)
        (line,) = ax.plot(mean.index, mean, marker="o", markersize=4)
        band = mean - error, mean + error
        ax.fill_between(mean.index, *band, color=line.get_color(), alpha=0.2, lw=0)
        doubtful += list(mean[~points["converged"].all()].items())
        handles.append(line)
        details = (f"{names[name]} {value}" for name, value in zip(others, values, strict=True))
        labels.append(", ".join([str(model), *details]))
    if doubtful:
        places, scores = zip(*doubtful, strict=True)
        handles.append(ax.scatter(places, scores, marker="x", color="black", zorder=3))
        labels.append("a fit failed a check")
    ax.set_xlabel(names.get(x, x), **LITERAL)
    ax.set_ylabel(f"{metric} (higher is better)", **LITERAL)
    add_legend(ax, handles, labels)
    return ax


def _varied(table: pd.DataFrame) -> list[str]:
    """What the experiment varied. Folds differ by a row or so, which is levelled out in place."""
    varied = ["param_value"] if "param_value" in table else []
    for name, within in [("n_labeled", ["split"]), ("n_unlabeled", ["split", "n_labeled"])]:
        sizes = table.groupby(within)[name]
        if sizes.nunique().max() > 1:
            varied.append(name)
        step = [sizes.rank(method="dense"), *(table[key] for key in within[1:])]
        table[name] = table.groupby(step)[name].transform("mean").round().astype(int)
    return varied
