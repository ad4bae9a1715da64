"""Rows that count several times, and survey weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .column import Column
from .frames import as_frame, native
from .warn import warn

_MOST_REPEATED = 100_000


def read_weights(X: Any, weights: Any, option: str) -> np.ndarray | None:
    """One for each row of X, from a column's name or from values."""
    if weights is None:
        return None
    frame = as_frame(X)
    if isinstance(weights, str) or (pd.api.types.is_scalar(weights) and weights in frame.columns):
        if weights not in frame.columns:
            raise ValueError(f"{option} names column {weights!r}, which X does not have.")
        weights = frame[weights]
    values = weights if isinstance(weights, pd.Series) else np.asarray(native(weights))
    if values.shape != (len(frame),):
        raise ValueError(
            f"{option} must give one value for each of the {len(frame)} rows of X, but has the "
            f"shape {values.shape}."
        )
    if (
        isinstance(X, pd.DataFrame | pd.Series)
        and isinstance(values, pd.Series)
        and not X.index.equals(values.index)
    ):
        raise ValueError(f"X and {option} have different indexes. Pass {option}.reindex(X.index).")
    return check_weights(values, frame.index, option)


def check_weights(values: Any, index: pd.Index, option: str) -> np.ndarray:
    """As floats, which are finite, not negative and not all 0."""
    weights = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
    for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        fault = "negative" if weights[row] < 0 else "missing, or no finite number,"
        raise ValueError(
            f"{option} is {fault} in row {index.tolist()[row]!r}. Correct it, or make it 0."
        )
    if not weights.any():
        raise ValueError(f"{option} is zero in every row.")
    return weights


def repeats(counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows' positions, each repeated in proportion to its count, and what one repeat counts for."""
    most, total = max(_MOST_REPEATED, len(counts)), counts.sum()
    exact = total <= most and (counts == counts.round()).all()
    unit = 1.0 if exact else total / min(most, max(5 * len(counts), 2000))
    times = np.diff(np.floor(np.cumsum(counts) / unit + 0.5), prepend=0).astype(int)
    return np.repeat(np.arange(len(counts)), times), float(unit)


def warn_if_from_a_survey(counts: np.ndarray, columns: Iterable[Column]) -> None:
    """True counts are whole, and rows of measurements seldom repeat by the hundred."""
    measured = any(column.continuous and column.n_distinct > 20 for column in columns)
    if counts.mean() > (2 if (counts != counts.round()).any() else 50 if measured else np.inf):
        warn(
            f"sample_weight counts a row that many times, so these {len(counts)} rows count as "
            f"{counts.sum():.0f}. If they are survey weights, the fit is far too sure: leave them "
            "out of fit, and pass weights= to prevalence, effect and evaluate."
        )
