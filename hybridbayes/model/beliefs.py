"""What the user already knows of a column's effect."""

import numbers
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..table.cells import find
from ..table.schema import Schema


@dataclass(frozen=True)
class OddsRatio:
    """The likely range of an odds ratio, with the other columns held fixed, for ``beliefs=``.

    It replaces the default prior on that effect, and enough labels can overrule it.

    Parameters
    ----------
    column : column name
        A number or a category.
    values : pair
        The odds at the second, over those at the first. Numbers are in the column's own units.
    between : pair of float
        You are 89% sure that the ratio lies between these.
    class_ : class, optional
        Whose odds against the rest. By default the second of two classes.

    Examples
    --------
    >>> print(OddsRatio("age", (50, 60), between=(1.2, 3.0)))
    an odds ratio of 1.2 to 3 for age 60 against 50
    """

    column: Hashable
    values: tuple[Any, Any]
    between: tuple[float, float]
    class_: Any = None

    def __post_init__(self) -> None:
        values = _as_tuple(self.values)
        if len(values) != 2 or values[0] == values[1] or any(map(pd.isna, values)):
            raise ValueError(
                f"values must be two different values of the column, not {self.values!r}."
            )
        ends = _as_tuple(self.between)
        if (
            len(ends) != 2
            or not all(isinstance(end, numbers.Real) for end in ends)
            or not 0 < ends[0] < ends[1] < np.inf
        ):
            raise ValueError(
                f"between must be two odds ratios above 0, the lower first, not {self.between!r}."
            )
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "between", tuple(map(float, ends)))

    def __str__(self) -> str:
        whose = "" if self.class_ is None else f" on {self.class_}"
        low, high = self.between
        first, second = self.values
        change = f"{self.column} {second} against {first}"
        return f"an odds ratio of {low:g} to {high:g}{whose} for {change}"


def _as_tuple(given: Any) -> tuple[Any, ...]:
    """The items of a list, tuple or array. Anything else has none."""
    return tuple(given) if isinstance(given, list | tuple | np.ndarray) else ()


def check_beliefs(
    beliefs: Any, schema: Schema, classes: list[Any], coupling: Any
) -> tuple[OddsRatio, ...]:
    """The `beliefs=` option as a tuple."""
    if not beliefs:
        return ()
    if isinstance(beliefs, OddsRatio):
        beliefs = [beliefs]
    if not isinstance(beliefs, list | tuple) or not all(isinstance(b, OddsRatio) for b in beliefs):
        raise ValueError(f"beliefs must be a list of hb.OddsRatio, not {beliefs!r}.")
    if coupling == 1:
        raise ValueError(
            "beliefs need a coupling below 1: at 1 the classifier is the feature model's, with no "
            "part of its own to put them on. Use coupling='learn'."
        )
    for belief in beliefs:
        encoder = schema.encoder(belief.column)
        if len(encoder.columns) > 1 or encoder.columns[0] not in schema.features:
            raise ValueError(
                f"A belief needs a number or a category, which {belief.column!r} is not."
            )
        encoder.settings(list(belief.values))  # refuses values that the column cannot have
        has_default_class = belief.class_ is None and len(classes) <= 2
        if not has_default_class and find(belief.class_, classes) < 0:
            raise ValueError(f"The belief about {belief.column!r} needs a class_= among {classes}.")
    return tuple(beliefs)
