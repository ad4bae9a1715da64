"""One of the model's columns, as fitting found it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .quality.limits import EVERYTHING, Interval
from .scaling import Scaler

FEW_CELLS = 30  # too few to tell how a column goes with the others
_MIN_CONTINUOUS_VALUES = 3  # a column with two is a flag


@dataclass(frozen=True)
class Column:
    """A column that varies: numbers with a `scaler`, or categories with `levels`.

    `reference` is a typical raw value: the mean, rounded if all values are `whole`, or the code
    of the commonest level. `tied` is the share of cells that hold the commonest value.

    A number is wild outside `limits`, and one like −999 is a code outside `code_limits`. The other
    training values lie within `extent`, and about a tenth of those that are not 0 are at most
    `small` in size. All four are blurred, so that a saved fit does not quote a row's cells.

    A `grouping` column's levels are those with a label. Any other value gets a negative code of
    its own. Labeled rows without a value form one more level.

    An `own` column is in no block: its encoder's `parts` say how it enters the logits. It has a
    scaler or levels only if it helps to say which rows are alike.
    """

    name: Hashable
    reference: float
    n_distinct: int
    tied: float
    scaler: Scaler | None = None
    whole: bool = False
    levels: tuple[Any, ...] = ()
    limits: Interval = EVERYTHING
    code_limits: Interval = EVERYTHING
    extent: Interval | None = None
    small: float = 0.0
    grouping: bool = False
    own: bool = False

    @classmethod
    def of_numbers(cls, name: Hashable, x: np.ndarray, scaling: str) -> Self:
        """Describe numbers that are not all equal. NaN is a missing one."""
        observed = x[~np.isnan(x)]
        distinct, counts = np.unique(observed, return_counts=True)
        whole = bool(np.all(distinct == np.round(distinct)))
        power = scaling == "power" and len(distinct) >= _MIN_CONTINUOUS_VALUES
        scaler = Scaler.fit(observed, power=power)
        reference = float(np.round(scaler.mean)) if whole else scaler.mean
        tied = float(counts.max() / counts.sum())
        return cls(name, reference, len(distinct), tied, scaler, whole)

    @property
    def continuous(self) -> bool:
        """Numeric, with three or more distinct values."""
        return self.scaler is not None and self.n_distinct >= _MIN_CONTINUOUS_VALUES

    def scale(self, raw: np.ndarray) -> np.ndarray:
        """Numbers in the model's units; level codes as they are."""
        return raw if self.scaler is None else self.scaler.forward(raw)


def nearly_empty(x: np.ndarray) -> bool:
    """Whether a column has too few cells, and too many gaps, to tell its correlations."""
    return bool((~np.isnan(x)).sum() < min(FEW_CELLS, len(x) / 4))
