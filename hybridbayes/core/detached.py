"""Cells that are kept, yet lie so far from the rest that a feature model takes them for a class."""

import warnings

import numpy as np

from ..data.limits import EVERYTHING
from ..data.rows import Rows
from .coupling import is_learned
from .spec import Spec

# The gap that does harm, over the range of the rest. A learned coupling bears far more.
_GAP_IF_LEARNED, _GAP_IF_FIXED = 3.0, 0.5
_FEWEST_VALUES, _MOST_ROWS = 50, 50_000


def warn_about_detached(spec: Spec, rows: Rows) -> None:
    """One warning for all such columns."""
    rows, found = rows.shortened(_MOST_ROWS), []
    fixed = not is_learned(spec.coupling)
    modelled = {name for family in spec.modelled if family.scaled for name in family.names}
    for column, x in zip(spec.schema.columns, rows.raw.T, strict=True):
        if column.limits == EVERYTHING or column.n_distinct < _FEWEST_VALUES:
            continue
        gap = _GAP_IF_FIXED if fixed and column.name in modelled else _GAP_IF_LEARNED
        apart = _beyond_a_gap(x, gap) | _beyond_a_gap(-x, gap)
        if not apart.any():
            continue
        inside, outside = (set(rows.classes[part]) - {-1} for part in (apart, ~apart))
        if inside <= outside:  # or else the labels show that they are a class
            found.append(f"{apart.sum()} in column {column.name!r} (such as {x[apart][0]:.6g})")
    if found:
        warnings.warn(
            f"Some cells lie well apart from the rest of their column: {'; '.join(found)}. They "
            "are kept, and may be taken for a class. If they are errors, codes or in another unit, "
            "correct them or make them NaN. If they are real, fit with keep_outliers=True or a "
            "list of columns, and prefer coupling='learn'.",
            stacklevel=2,
        )


def _beyond_a_gap(x: np.ndarray, least: float) -> np.ndarray:
    """The cells above the top quarter's widest gap, if the rest have no long tail to explain it."""
    ordered = np.sort(x[~np.isnan(x)])
    ordered, first = ordered / (unit := np.abs(ordered).max(initial=1e-300)), len(ordered) * 3 // 4
    if len(ordered) >= _FEWEST_VALUES:
        rest = ordered[: first + np.diff(ordered[first:]).argmax() + 1]
        low, lower, upper, high = np.quantile(rest, [0.02, 0.25, 0.75, 0.98])
        short = high - low < 4 * (upper - lower)  # 3 for normal values
        wide = ordered[len(rest)] - rest[-1] > least * (rest[-1] - rest[0])
        if short and wide and ordered.var() > 1.2 * rest.var():
            return x / unit > rest[-1]
    return np.zeros(len(x), dtype=bool)
