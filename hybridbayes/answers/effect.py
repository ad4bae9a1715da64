"""What the rows' probabilities would be if one column took the values that the user picks."""

from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ..data.subsets import some_of, some_rows
from ..posterior.posterior import INTERVAL, Posterior, interval_around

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
    ratios = np.exp(interval_around(ratio.mean(axis=0), ratio, prob))
    table = np.stack([ratios, interval_around(difference.mean(axis=0), difference, prob)], axis=2)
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
    encoder = posterior.spec.schema.encoder(name)
    place, settings = posterior.spec.schema.places[encoder], encoder.settings(values)
    raw = _rows(posterior, X, most_rows).copy()
    posterior = posterior.within_budget(len(raw) * len(values))
    sums = np.zeros((posterior.n_draws, len(values), len(posterior.spec.classes)))
    for v, setting in enumerate(settings):
        raw[:, place] = setting
        for batch in posterior.batches(len(raw)):
            sums[:, v] += posterior.probabilities(raw[batch]).sum(axis=2)
    return sums / len(raw)


def _rows(posterior: Posterior, X: Any, most: int) -> np.ndarray:
    if X is None:
        if not posterior.joint.has_rows:
            raise ValueError(
                "An effect is averaged over rows, and the fit was saved without its own. Pass X, "
                "or save with include_data=True."
            )
        return some_rows(posterior.rows.in_order(), most)
    frame = posterior.spec.schema.align(X)
    if not len(frame):
        raise ValueError("X has no rows to average over.")
    return posterior.spec.schema.read(frame.iloc[some_of(len(frame), most)])
