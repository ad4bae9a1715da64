"""What to do with each row."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..posterior.posterior import Posterior
from ..table.cells import find
from ..table.frames import as_frame
from .predict import chunks


def decide(posterior: Posterior, X: Any, costs: Any) -> pd.Series:
    """The action of least expected cost, and the first of those that tie."""
    matrix = _read_costs(costs, posterior.spec.classes.tolist())
    best = [(posterior.mean(raw) @ matrix.T).argmin(axis=1) for raw in chunks(posterior, X)]
    actions = costs.index.to_flat_index()[np.concatenate(best)]
    return pd.Series(actions, as_frame(X).index, name="action")


def _read_costs(costs: Any, classes: list[Hashable]) -> np.ndarray:
    """As (action, class), in the order of the classes."""
    wanted = f"a row for each action and a column for each of the classes {classes}"
    if not isinstance(costs, pd.DataFrame):
        raise ValueError(f"costs must be a DataFrame with {wanted}, not a {type(costs).__name__}.")
    places = [find(name, classes) for name in costs.columns]
    every_class = list(range(len(classes)))
    if sorted(places) != every_class or not len(costs):
        transposed = sorted(find(name, classes) for name in costs.index) == every_class
        raise ValueError(
            f"costs must have {wanted}, but it has {len(costs)} rows and the columns "
            f"{costs.columns.tolist()}.{' Try costs.T.' if transposed else ''}"
        )
    if costs.index.has_duplicates:
        repeated = costs.index[costs.index.duplicated()].tolist()[0]
        raise ValueError(f"costs has the action {repeated!r} twice. Give each action one row.")
    matrix = costs.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(matrix).all():
        row, j = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"costs must hold finite numbers, but that of {costs.index.tolist()[row]!r} for class "
            f"{classes[places[j]]!r} is {costs.iloc[row, j]}. To rule an action out, make it large."
        )
    return matrix[:, np.argsort(places)]
