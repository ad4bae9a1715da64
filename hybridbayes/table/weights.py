"""Rows that count several times, and survey weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..warn import warn
from .alignment import RowIndex, check_lined_up
from .column import Column
from .frames import as_frame, native

# Rows are written out as often as they count. Counts that are too large for that, or not whole,
# are rounded to a unit that gives about so many repeats.
_MAX_REPEATED_ROWS = 100_000
_MIN_REPEATED_ROWS = 2000
_REPEATS_PER_ROW = 5
# Fractions with a mean outside this range cannot be meant as how many times a row counts.
_MIN_MEAN_COUNT = 0.5
_MAX_MEAN_COUNT = 2.0
_MIN_MEAN_LABEL_COUNT = 0.2  # below it, several labels are not worth one
_MANY_REPEATS = 50  # on average, for rows of measurements
_MANY_VALUES = 20  # a numeric column with more is such a measurement
_FOR_SURVEYS = "leave them out of fit, and pass weights= to prevalence, effect and evaluate"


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
    check_lined_up(values, RowIndex.of(X), option)
    checked = check_weights(values, frame.index, option)
    return _as_counts(checked) if option == "sample_weight" else checked


def _as_counts(weights: np.ndarray) -> np.ndarray:
    """How many times each row counts. Weights that are only shares get a mean of 1."""
    used = weights[weights > 0]
    whole = np.isclose(used, used.round(), rtol=1e-9, atol=0)
    if used.mean() > _MAX_MEAN_COUNT and whole.mean() < 0.5:
        raise ValueError(
            f"sample_weight counts a row that many times, so these {len(weights)} rows would "
            f"count as {used.sum():.0f}, and the fit would be far too sure. If they are survey "
            f"weights, {_FOR_SURVEYS}. If they only say which rows matter more, divide them by "
            "their mean. If they are counts, round them."
        )
    # Where some rows count in full, as labeled ones may, the others are meant to count less.
    if used.mean() < _MIN_MEAN_COUNT and whole.sum() < 2:
        return (weights / used.mean()).round(12)  # so that equal shares become exactly 1
    return weights


def check_weights(values: Any, index: pd.Index, option: str) -> np.ndarray:
    """As floats, which are finite, not negative and not all 0."""
    weights = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float, na_value=np.nan)
    invalid = ~np.isfinite(weights) | (weights < 0)
    if invalid.any():
        row = invalid.argmax()
        fault = "negative" if weights[row] < 0 else "missing, or no finite number,"
        raise ValueError(
            f"{option} is {fault} in row {index.tolist()[row]!r}. Correct it, or make it 0."
        )
    if not weights.any():
        raise ValueError(f"{option} is zero in every row.")
    return weights


def check_label_weights(counts: np.ndarray) -> None:
    """Raise if the labeled rows, which have these counts, are all but erased."""
    if counts.mean() < _MIN_MEAN_LABEL_COUNT:
        raise ValueError(
            f"sample_weight counts a row that many times, so the {len(counts)} labeled rows count "
            f"as {counts.sum():.2g} in all, and the fit would learn next to nothing from them. "
            "Give their weights a mean of 1."
        )


def repeats(counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows' positions, each repeated in proportion to its count, and what one repeat counts for."""
    most = max(_MAX_REPEATED_ROWS, len(counts))
    total = counts.sum()
    if total <= most and (counts == counts.round()).all():
        unit = 1.0
    else:
        wanted = max(_REPEATS_PER_ROW * len(counts), _MIN_REPEATED_ROWS)
        unit = total / min(wanted, most)
    times = np.diff(np.floor(np.cumsum(counts) / unit + 0.5), prepend=0).astype(int)
    return np.repeat(np.arange(len(counts)), times), float(unit)


def warn_if_from_a_survey(counts: np.ndarray, columns: Iterable[Column]) -> None:
    """Whole weights may be true counts, but rows of measurements seldom repeat by the hundred."""
    measured = any(column.continuous and column.n_distinct > _MANY_VALUES for column in columns)
    if measured and counts.mean() > _MANY_REPEATS:
        warn(
            f"sample_weight counts a row that many times, so these {len(counts)} rows count as "
            f"{counts.sum():.0f}. If they are survey weights, the fit is far too sure: "
            f"{_FOR_SURVEYS}."
        )
