"""A training table, read without labels so that rows can be picked and refits need not read it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..shapes.text.topics import NO_WORDS
from ..warn import warn
from .cells import plain
from .column import Column, nearly_empty
from .distinct import dominated, enough_distinct, is_measurement
from .encoders.base import Encoder, Reading, Supervision
from .encoders.category import MAX_LEVELS, Pooled
from .encoders.choice import fit_encoder
from .encoders.number import AN_ID, Number
from .frames import as_frame, has_names, is_texts
from .originals import find_originals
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
        if is_texts(X):
            self._options.setdefault(names[0], "text")
        ignored = [n for n, how in self._options.items() if str(how) == "ignore"]
        self.originals = find_originals(self.frame, ignored)
        self._readings = {
            n: Reading(scaling, n in kept, self._options.get(n), self.originals) for n in names
        }
        self.memo: dict[Any, Any] = {}
        self._warned = False
        self._cells = {name: self.frame[name] for name in names}
        self._found = {n: fit_encoder(n, self._cells[n], self._readings[n]) for n in names}
        if len(frame) == 1:
            raise ValueError("X has one row (1 sample), and a fit needs rows of two classes.")
        _check_found(self._found, self._cells, wanted or {})
        self.schema = _schema(Schema(names, has_names(X), scaling, (), ()), self._found)
        self.raw = np.hstack([e.encode(self._cells[e.name]) for e in self.schema.encoders])

    def with_labels(self, supervision: Supervision) -> tuple[Schema, np.ndarray, np.ndarray]:
        """The schema and raw matrix once there are labels, and the cells that go against those."""
        found, parts, errors, surprises = dict(self._found), [], [], Surprises()
        for encoder, place in self.schema.places.items():
            name, part = encoder.name, self.raw[:, place]
            refitted = encoder.with_labels(self._cells[name], supervision, self._readings[name])
            if "raw" in refitted.memo:  # it was fitted to these rows, so they differ from new ones
                part = refitted.memo.pop("raw")
            elif refitted is not encoder or isinstance(encoder, Number):
                part = refitted.read(self._cells[name], surprises)
            unnamed, x = name not in self._options, part[:, 0]
            if unnamed and nearly_empty(x) and self._says_too_little(refitted, x, supervision):
                found[name] = "nearly empty"
            else:
                found[name] = self._undominated(refitted, part, supervision.counts)
                parts.append(part)
                errors.append(np.zeros(part.shape, dtype=bool))
                if isinstance(refitted, Number):
                    errors[-1][refitted.errors(self._cells[name], supervision)] = True
        if not self._warned:
            self._warned = True
            surprises.warn()
        return _schema(self.schema, found), np.hstack(parts), np.hstack(errors)

    def _says_too_little(self, encoder: Encoder, x: np.ndarray, supervision: Supervision) -> bool:
        """Whether no label says what a column means, or its scale would give its cells away."""
        few = not enough_distinct(self.originals[~np.isnan(x)])
        return bool(np.isnan(x[supervision.labeled]).all() or (few and encoder.columns[0].scaler))

    def _undominated(self, encoder: Encoder, raw: np.ndarray, counts: np.ndarray | None) -> Encoder:
        """With measurements scaled by the distinct rows, where one row would set their mean."""
        columns = list(encoder.columns)
        for j, (column, x) in enumerate(zip(encoder.columns, raw.T, strict=True)):
            present = ~np.isnan(x) & (True if counts is None else counts > 0)
            if column.scaler is None or column.own or not present.any():
                continue
            originals = self.originals[present]
            if dominated(originals, None if counts is None else counts[present]):
                cells = x[present][np.unique(originals, return_index=True)[1]]
                if is_measurement(len(np.unique(cells))):
                    even = Column.of_numbers(column.name, cells, self.schema.scaling)
                    columns[j] = replace(column, scaler=even.scaler, reference=even.reference)
        same = tuple(columns) == encoder.columns
        return encoder if same else replace(encoder, columns=tuple(columns))

    def outputs(self, name: Hashable, supervision: Supervision, rows: np.ndarray) -> np.ndarray:
        """A text's outputs for some rows, had there been only those, with these labels."""
        encoder, cells = self.schema.encoder(name), self._cells[name].iloc[rows]
        reading = self._readings[name]._replace(originals=self.originals[rows])
        return encoder.with_labels(cells, supervision, reading).memo["raw"]


def _check_found(
    found: Mapping[Hashable, Encoder | str], cells: Any, wanted: Mapping[Hashable, Any]
) -> None:
    for name, kind in wanted.items():
        unfit = isinstance(found[name], Pooled | str)
        if kind == "category" and unfit and cells[name].nunique() > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has {cells[name].nunique()} different values, and in a block the "
                f"limit is {MAX_LEVELS}. Leave it out of the blocks, and its levels are pooled."
            )
    if names := [repr(name) for name, why in found.items() if why == NO_WORDS]:
        warn(
            f"Left out, since it has {NO_WORDS}: {', '.join(names)}. Add more texts, labeled or "
            f"not, or pass columns={{{names[0]}: 'ignore'}}, or an hb.Text."
        )
    if names := [repr(name) for name, why in found.items() if why == AN_ID]:
        warn(
            f"Left out, since each row has its own value, as with an ID: {', '.join(names)}. To "
            f"say how to read one, pass columns={{{names[0]}: 'ignore'}}, or 'number' or 'text'."
        )


def _schema(base: Schema, found: Mapping[Hashable, Encoder | str]) -> Schema:
    encoders = tuple(encoder for encoder in found.values() if isinstance(encoder, Encoder))
    ignored = tuple((name, why) for name, why in found.items() if isinstance(why, str))
    schema = replace(base, encoders=encoders, ignored=ignored)
    if all(column.grouping for column in schema.columns) and not any(
        isinstance(e, Pooled) for e in encoders
    ):
        reasons = "; ".join(f"{name!r}: {why}" for name, why in ignored[:5])
        raise ValueError(
            f"Every column of X{' but its groups' if encoders else ''} is constant, empty or "
            f"left out: there is nothing to learn. {reasons}".strip()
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
