"""Learning and validation curves."""

import numbers

import pandas as pd
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .canvas import (
    MARGINS,
    SIDE_LEGEND,
    add_side_legend,
    get_axes,
    make_room,
    name_ticks,
    room,
    space_numbers,
)
from .names import LITERAL, wrap

_AXIS_NAMES = {"n_labeled": "labeled rows", "n_unlabeled": "unlabeled rows"}
_LINE_STYLES = "-", "--", ":", "-."  # one for each round of the colours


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
    if metric is None:
        metric = results["metric"].iloc[0]
    table = results[results["metric"] == metric].copy()
    if table.empty:
        raise ValueError(
            f"metric must be one of {list(results['metric'].unique())}, not {metric!r}."
        )
    varied = _level_sizes(table)
    if "param_value" in table:
        varied.insert(0, "param_value")
    if not x:
        x = varied[0] if varied else "n_labeled"
    if x not in table:
        raise ValueError(f"x must be a column of the results, not {x!r}.")
    names = _AXIS_NAMES | {"param_value": results.attrs.get("param_name", "parameter")}

    ax = get_axes(ax, (7.2, 4.4))
    numeric = all(isinstance(value, numbers.Real) for value in table[x])
    _add_positions(ax, table, x, numeric)
    _draw_lines(ax, table, {column: names[column] for column in varied if column != x})
    ax.set_xlabel(wrap(names.get(x, x), 45), **LITERAL)
    ax.set_ylabel(wrap(f"{metric} (higher is better)", 32, 3), **LITERAL)
    if numeric:
        space_numbers(ax)
    make_room(ax)
    return ax


def _level_sizes(table: pd.DataFrame) -> list[str]:
    """Give each size its mean over the folds, which differ by a row or so. Say which varied."""
    varied = []
    for column, held_fixed in [("n_labeled", []), ("n_unlabeled", ["n_labeled"])]:
        sizes = table.groupby(["split", *held_fixed])[column]
        if sizes.nunique().max() > 1:
            varied.append(column)
        same_point = [sizes.rank(method="dense"), *(table[key] for key in held_fixed)]
        table[column] = table.groupby(same_point)[column].transform("mean").round().astype(int)
    return varied


def _add_positions(ax: Axes, table: pd.DataFrame, x: str, numeric: bool) -> None:
    """Add each score's `position` along the axis. Values that are not numbers get named ticks."""
    if "param_value" in table and not (numeric and x == "param_value"):
        table["param_value"] = table["param_value"].map(str)  # a list or None cannot be grouped by
    if numeric:
        table["position"] = table[x].astype(float)
    else:
        table["position"], ticks = pd.factorize(table[x])
        width, _ = room(ax)
        name_ticks(ax, list(ticks), width - MARGINS - SIDE_LEGEND)
        ax.set_xlim(-0.5, len(ticks) - 0.5)


def _draw_lines(ax: Axes, table: pd.DataFrame, others: dict[str, str]) -> None:
    """A line for each model and each value of the `others`, which maps columns to their names."""
    handles: list[Artist] = []
    labels = []
    unconverged: list[tuple[float, float]] = []
    for (model, *values), scores in table.groupby(["model", *others], sort=False):
        points = scores.groupby("position")
        mean = points["score"].mean()
        error = points["score"].sem().fillna(0)
        style = _LINE_STYLES[len(handles) // len(rcParams["axes.prop_cycle"]) % len(_LINE_STYLES)]
        (line,) = ax.plot(mean.index, mean, ls=style, marker="o", markersize=4)
        band = mean - error, mean + error
        ax.fill_between(mean.index, *band, color=line.get_color(), alpha=0.2, lw=0)
        unconverged += mean[~points["converged"].all()].items()
        handles.append(line)
        details = (f"{name} {value}" for name, value in zip(others.values(), values, strict=True))
        labels.append(", ".join([str(model), *details]))
    if unconverged:
        positions, heights = zip(*unconverged, strict=True)
        handles.append(ax.scatter(positions, heights, marker="x", color="black", zorder=3))
        labels.append("a fit failed a check")
    add_side_legend(ax, handles, labels)
