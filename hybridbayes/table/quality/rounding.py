"""What rounding does to a column: it blurs a constant, and it ties measurements."""

import zlib
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

# A few steps of arithmetic in 64 and in 32 bits, as shares of the result.
_FLOAT64_ERROR = 1e-14
_FLOAT32_ERROR = 1e-6
_MAX_BLURRED_VALUES = 16  # that arithmetic in 32 bits makes of one constant
# A difference that should be 0 is tiny and keeps only a few bits, unlike a measurement.
_MAX_RESIDUE = 1e-4
_RESIDUE_BITS = 12
# With fewer different values than this, a column is discrete rather than rounded.
_MIN_ROUNDED_VALUES = 6


def is_constant(distinct: np.ndarray, n_cells: int) -> bool:
    """Whether sorted distinct values differ by no more than the error of arithmetic."""
    low, high = float(distinct[0]), float(distinct[-1])
    size = max(abs(low), abs(high))
    if high - low <= _FLOAT32_ERROR * size:
        if size < 2**53 and (distinct % 1 == 0).all():  # exact, like seconds since 1970
            return low == high
        few_values = len(distinct) <= min(_MAX_BLURRED_VALUES, n_cells / 2)
        return few_values or high - low <= _FLOAT64_ERROR * size
    if size >= _MAX_RESIDUE:
        return False
    mantissas, _ = np.frexp(distinct)
    return bool((mantissas * 2**_RESIDUE_BITS % 1 == 0).all())


def undo_rounding(groups: list[np.ndarray], column: np.ndarray) -> list[np.ndarray]:
    """Spread sorted groups of a rounded `column` over the intervals that their values stand for.

    The noise is seeded by the column's pattern of ties, so neither row order nor unit matters.
    """
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(distinct) < _MIN_ROUNDED_VALUES or counts.max() == 1:
        return groups
    step = np.quantile(np.diff(distinct), 0.25, method="lower")
    rng = np.random.default_rng(zlib.crc32(counts.astype("<i8").tobytes()))
    return [
        np.sort(x + step * rng.uniform(-0.5, 0.5, len(x))) if len(x) and x[0] < x[-1] else x
        for x in groups
    ]


def round_outwards(low: float, high: float) -> tuple[float, float]:
    """A range widened to two digits of its width, or of an end that is nearer 0 than that."""

    def rounded(end: float, direction: str) -> float:
        if not np.isfinite(end):
            return end
        unit = Decimal(min(abs(end), high - low)).adjusted() - 1
        in_units = Decimal(repr(end)).scaleb(-unit)
        return float(in_units.to_integral_value(direction).scaleb(unit))

    return rounded(low, ROUND_FLOOR), rounded(high, ROUND_CEILING)
