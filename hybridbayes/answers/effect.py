"""What the rows' probabilities would be if one column took the values that the user picks."""

from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ..labels.groups import training_weights
from ..posterior.posterior import INTERVAL, Posterior, interval_around
from ..table.subsets import some_of, some_rows
from ..table.weights import read_weights

MEASURES = ["odds_ratio", "risk_difference"]
_MOST_ROWS_AVERAGED = 5000  # each is predicted under every value and draw
_LEAST_PROBABILITY = 1e-150  # so that a ratio of odds is still a float


def effect(
    posterior: Posterior, name: Hashable, values: Any, X: Any, prob: float, weights: Any
) -> pd.DataFrame:
    """Each later value against the first, for each class against the rest."""
    values = as_values(values)
    if len(values) < 2:
        raise ValueError(f"values must list a baseline and one or more others, not {values!r}.")
    p = averaged(posterior, name, values, X, weights=weights)[:, :, posterior.spec.display_order]
    rest = p @ (1 - np.eye(p.shape[2]))  # 1 − p would round to 0
    log_odds = np.log(p.clip(_LEAST_PROBABILITY)) - np.log(rest.clip(_LEAST_PROBABILITY))
    log_ratio = log_odds[:, 1:] - log_odds[:, :1]
    difference = p[:, 1:] - p[:, :1]
    # Summarised in logs, since a few huge ratios would make up all of a plain mean.
    ratios = np.exp(interval_around(log_ratio.mean(axis=0), log_ratio, prob))
    differences = interval_around(difference.mean(axis=0), difference, prob)
    table = np.stack([ratios, differences], axis=2)
    index = pd.MultiIndex.from_product(
        [values[1:], posterior.spec.classes[posterior.spec.display_order], MEASURES],
        names=["value", "class", "measure"],
    )
    return pd.DataFrame(table.reshape(-1, len(INTERVAL)), index, INTERVAL)


def as_values(values: Any) -> list[Any]:
    """The user's values as a list."""
    if not pd.api.types.is_list_like(values) or isinstance(values, Set | Mapping | pd.DataFrame):
        raise ValueError(f"values must be a list of the column's values, not {values!r}.")
    values = list(values)
    if not values or not all(map(pd.api.types.is_scalar, values)):
        raise ValueError(f"values must be a flat list of the column's values, not {values!r}.")
    return values


def averaged(
    posterior: Posterior,
    name: Hashable,
    values: list[Any],
    X: Any,
    most_rows: int = _MOST_ROWS_AVERAGED,
    weights: Any = None,
) -> np.ndarray:
    """(draw, value, class) probabilities, averaged over rows whose column is set to each value."""
    encoder = posterior.spec.schema.encoder(name)
    place = posterior.spec.schema.places[encoder]
    settings = encoder.settings(values)
    raw, shares = _rows(posterior, X, weights, most_rows)
    posterior = posterior.within_budget(len(raw) * len(values))
    sums = np.zeros((posterior.n_draws, len(values), len(posterior.spec.classes)))
    for v, setting in enumerate(settings):
        raw[:, place] = setting
        for batch in posterior.batches(len(raw)):
            sums[:, v] += posterior.probabilities(raw[batch]) @ shares[batch]
    return sums / shares.sum()


def _rows(posterior: Posterior, X: Any, weights: Any, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and what each weighs."""
    spec = posterior.spec
    if X is not None:
        frame = spec.schema.align(X)
        weights = read_weights(X, weights, "weights")
        if not len(frame):
            raise ValueError("X has no rows to average over.")
        some = some_of(len(frame), most)
        weights = np.ones(len(frame)) if weights is None else weights
        return spec.schema.read(frame.iloc[some]), weights[some]
    if not posterior.joint.has_rows:
        raise ValueError(
            "An effect is averaged over rows, and the fit was saved without its own. Pass X, or "
            "save with include_data=True."
        )
    rows = posterior.rows
    weights = rows.times * training_weights(spec.schema, rows, spec.n_empty, weights)
    some = some_rows(np.argsort(rows.positions), most)
    return rows.raw[some], weights[some]
