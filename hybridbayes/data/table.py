"""A training table, read without labels so that rows can be picked and refits need not read it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .cells import plain
from .column import nearly_empty
from .encoders.base import Encoder, Reading
from .encoders.choice import fit_encoder
from .encoders.number import Number
from .frames import as_frame, has_names
from .quality.surprises import Surprises
from .scaling import SCALINGS
from .schema import Schema


class Table:
    """The user's `frame`, its `schema` and its `raw` matrix.

    `columns` and `wanted` are the kinds that the user and the user's blocks give some columns.
    """

    def __init__(
        self,
        X: Any,
        scaling: str = "standardize",
        columns: Mapping[Hashable, Any] | None = None,
        keep_outliers: bool | Iterable[Hashable] = False,
        wanted: Mapping[Hashable, str | None] | None = None,
    ) -> None:
        if not isinstance(scaling, str) or scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {SCALINGS}, not {scaling!r}.")
        frame = as_frame(X)
        names = tuple(name if isinstance(name, str) else plain(name) for name in frame.columns)
        for name in names:
            if not isinstance(name, str | int | float):
                raise ValueError(f"Column name {name!r} is not a string or a number. Rename it.")
        self.given, self.frame = X, frame.set_axis(pd.Index(names, dtype=object), axis="columns")
        self._options = _read_columns(columns, wanted or {}, names)
        kept = _read_keep_outliers(keep_outliers, names)
        self._readings = {n: Reading(scaling, n in kept, self._options.get(n)) for n in names}
        self._found = {n: fit_encoder(n, self.frame[n], self._readings[n]) for n in names}
        self.schema = _schema(Schema(names, has_names(X), scaling, (), ()), self._found)
        self.raw = self.schema.read(self.frame, tame=False)

    def taught(self, labels: np.ndarray) -> tuple[Schema, np.ndarray]:
        """The schema and the raw matrix once there are labels: a code for each row, or −1."""
        found, parts, surprises = dict(self._found), [], Surprises()
        for encoder, place in self.schema.places.items():
            name, part = encoder.name, self.raw[:, place]
            found[name] = taught = encoder.taught(self.frame[name], labels, self._readings[name])
            if taught is not encoder or isinstance(encoder, Number):
                part = taught.read(self.frame[name], surprises)
            unnamed, x = name not in self._options, part[:, 0]
            if unnamed and nearly_empty(x) and np.isnan(x[labels >= 0]).all():
                found[name] = "nearly empty"  # and no label says what it means
            else:
                parts.append(part)
        surprises.warn()
        return _schema(self.schema, found), np.hstack(parts)


def _schema(bare: Schema, found: Mapping[Hashable, Encoder | str]) -> Schema:
    encoders = tuple(encoder for encoder in found.values() if isinstance(encoder, Encoder))
    ignored = tuple((name, why) for name, why in found.items() if isinstance(why, str))
    schema = replace(bare, encoders=encoders, ignored=ignored)
    if not schema.features:
        raise ValueError(
            f"Every column of X{' but its groups' if encoders else ''} is constant, empty or "
            "left out: there is nothing to learn."
        )
    return schema


def _read_columns(
    columns: Any, wanted: Mapping[Hashable, Any], names: tuple[Hashable, ...]
) -> dict[Hashable, Any]:
    """How to read each column that the user names. None leaves it to the cells."""
    if not isinstance(columns, Mapping | None):
        raise ValueError(f"columns must be a dict such as {{'site': 'category'}}, not {columns!r}.")
    options = dict(columns or {})
    for name, who in [*((n, "columns") for n in options), *((n, "A block") for n in wanted)]:
        if name not in names:
            raise ValueError(f"{who} names column {name!r}, which X does not have.")
    for name, kind in wanted.items():
        if options.setdefault(name, kind) != kind and kind is not None:
            raise ValueError(
                f"columns gives {name!r} as {options[name]!r}, but its block needs a {kind}."
            )
    return options


def _read_keep_outliers(option: Any, names: tuple[Hashable, ...]) -> set[Hashable]:
    """The columns whose far-off cells are to be believed."""
    if isinstance(option, bool | np.bool_):
        return set(names if option else ())
    if not pd.api.types.is_list_like(option) or isinstance(option, Mapping):
        raise ValueError(
            f"keep_outliers must be True, False or a list of column names, not {option!r}."
        )
    asked = list(option)
    for name in asked:
        if not pd.api.types.is_scalar(name) or name not in names:
            raise ValueError(f"keep_outliers names column {name!r}, which X does not have.")
    return set(asked)
