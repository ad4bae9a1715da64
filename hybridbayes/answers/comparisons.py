"""What the rows' probabilities would be if one column took the values that the user picks."""

from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import Column
from ..data.rows import some_of
from ..data.table import Schema
from ..posterior.posterior import Posterior
from .batches import batches, within_budget
from .tables import INTERVAL, interval

MEASURES = ["odds_ratio", "risk_difference"]
_MOST_ROWS = 5000


def effect(posterior: Posterior, name: Hashable, values: Any, X: Any, prob: float) -> pd.DataFrame:
    """Each later value against the first, for each class against the rest."""
    values = as_values(values)
    if len(values) < 2:
        raise ValueError(f"values must list a baseline and one or more others, not {values!r}.")
    p = averaged(posterior, name, values, X)
    rest = p @ (1 - np.eye(p.shape[2]))  # 1 − p would round to 0
    log_odds = np.log(np.maximum(p, 1e-150)) - np.log(np.maximum(rest, 1e-150))
    ratio, difference = log_odds[:, 1:] - log_odds[:, :1], p[:, 1:] - p[:, :1]
    # Summarised in logs, since a few huge ratios would make up all of a plain mean.
    ratios = np.exp(interval(ratio.mean(axis=0), ratio, prob))
    table = np.stack([ratios, interval(difference.mean(axis=0), difference, prob)], axis=2)
    index = pd.MultiIndex.from_product(
        [values[1:], posterior.spec.classes, MEASURES], names=["value", "class", "measure"]
    )
    return pd.DataFrame(table.reshape(-1, 3), index, INTERVAL)


def as_values(values: Any) -> list[Any]:
    """The user's values as a list."""
    if not pd.api.types.is_list_like(values) or isinstance(values, Set | Mapping | pd.DataFrame):
        raise ValueError(f"values must be a list of the column's values, not {values!r}.")
    values = list(values)
    if not values or not all(map(pd.api.types.is_scalar, values)):
        raise ValueError(f"values must be a flat list of the column's values, not {values!r}.")
    return values


def averaged(
    posterior: Posterior, name: Hashable, values: list[Any], X: Any, most_rows: int = _MOST_ROWS
) -> np.ndarray:
    """(draw, value, class) probabilities, averaged over rows whose column is set to each value."""
    j = position(posterior.spec.schema, name)
    settings = _read_values(posterior.spec.schema.columns[j], values)
    raw = _rows(posterior, X, most_rows).copy()
    posterior = within_budget(posterior, len(raw) * len(values))
    sums = np.zeros((posterior.n_draws, len(values), len(posterior.spec.classes)))
    for v, setting in enumerate(settings):
        raw[:, j] = setting
        for batch in batches(posterior, len(raw)):
            sums[:, v] += posterior.probabilities(raw[batch]).sum(axis=2)
    return sums / len(raw)


def position(schema: Schema, name: Hashable) -> int:
    """Where a column is in a raw matrix."""
    names = [column.name for column in schema.columns]
    if pd.api.types.is_scalar(name):
        if name in names:
            return names.index(name)
        if why := dict(schema.ignored).get(name):
            raise ValueError(f"Column {name!r} was {why} in fitting, so it has no effect.")
    shown = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    raise ValueError(f"column must be one of {shown}, not {name!r}.")


def _read_values(column: Column, values: list[Any]) -> np.ndarray:
    """Here a value that prediction would treat as missing is a mistake, unless it is missing."""
    raw = column.read(pd.Series(values, dtype=object))[0]
    if column.scaler:
        for value in raw[column.wild(raw)][:1]:
            raise ValueError(
                f"{value:g} is far outside the training values of column {column.name!r}, so the "
                "model can say nothing about it. Check its unit."
            )
        return raw
    for value, code in zip(values, raw, strict=True):
        if not (code >= 0 or pd.isna(value)):
            which = "levels that have a label" if column.grouping else "levels"
            raise ValueError(
                f"{value!r} is not among column {column.name!r}'s {which}: "
                f"{', '.join(map(repr, column.levels[:20]))}{', ...' * (len(column.levels) > 20)}."
            )
    return raw


def _rows(posterior: Posterior, X: Any, most: int) -> np.ndarray:
    if X is None:
        if not posterior.joint.has_rows:
            raise ValueError(
                "An effect is averaged over rows, and the fit was saved without its own. Pass X, "
                "or save with include_data=True."
            )
        rows = posterior.rows
        return rows.raw[np.argsort(rows.positions)[some_of(len(rows.raw), most)]]
    frame = posterior.spec.schema.align(X)
    if not len(frame):
        raise ValueError("X has no rows to average over.")
    return posterior.spec.schema.read(frame.iloc[some_of(len(frame), most)])
