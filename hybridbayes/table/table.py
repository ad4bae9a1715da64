"""A training table, read without labels so that rows can be picked and refits need not read it."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..warn import warn
from .cells import plain
from .column import Column, nearly_empty
from .distinct import dominated, enough_distinct, is_measurement
from .encoders.base import TRAINING_OUTPUTS, Encoder, Guessed, Reading, Supervision
from .encoders.category import MAX_LEVELS
from .encoders.choice import TEXT, fit_encoder
from .encoders.confidence import Confidence, OfGuess
from .encoders.guess import Guess, Guesses
from .encoders.number import AN_ID
from .encoders.words import NO_WORDS
from .frames import as_frame, has_names, is_texts
from .originals import find_originals
from .quality.surprises import Surprises
from .scaling import SCALINGS
from .schema import Schema


class Table:
    """The user's `frame`, its `schema` and its `raw` matrix.

    `columns` and `wanted` are the kinds that the user and the user's blocks give some columns.
    A table fits no model itself, so it leaves texts out unless it is handed `text_kinds`.
    """

    def __init__(
        self,
        X: Any,
        scaling: str = "standardize",
        columns: Mapping[Hashable, Any] | None = None,
        keep_outliers: bool | Iterable[Hashable] = False,
        wanted: Mapping[Hashable, str | None] | None = None,
        text_kinds: Sequence[type[Encoder]] = (),
    ) -> None:
        if not isinstance(scaling, str) or scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {SCALINGS}, not {scaling!r}.")
        frame = as_frame(X)
        names = _read_names(frame)
        wanted = {} if wanted is None else wanted
        self.given = X
        self.frame = frame.set_axis(pd.Index(names, dtype=object), axis="columns")
        self._options = _read_columns(columns, wanted, names)
        kept = _read_keep_outliers(keep_outliers, names)
        if is_texts(X):
            self._options.setdefault(names[0], TEXT)
        ignored = [n for n, how in self._options.items() if str(how) == "ignore"]
        ignored += [n for n, how in self._options.items() if isinstance(how, OfGuess)]
        self.originals = find_originals(self.frame, ignored)
        self._readings = {
            n: Reading(scaling, n in kept, self._options.get(n), self.originals) for n in names
        }
        self.memo: dict[Any, Any] = {}  # work on the rows that no label changes, kept for refits
        self._warned = False
        self._cells = {name: self.frame[name] for name in names}
        self._found = {
            name: fit_encoder(name, self._cells[name], self._readings[name], text_kinds)
            for name in names
        }
        _drop_idle_confidence(self._found)
        if len(frame) == 1:
            raise ValueError("X has one row (1 sample), and a fit needs rows of two classes.")
        _check_found(self._found, self._cells, wanted)
        self.schema = _schema(Schema(names, has_names(X), scaling, (), ()), self._found)
        self.raw = np.hstack([e.encode(self._cells[e.name]) for e in self.schema.encoders])

    @property
    def guess_columns(self) -> list[Hashable]:
        """The columns that were given as guesses or as their confidence, in use or not."""
        named = [
            name
            for name, option in self._options.items()
            if isinstance(option, Guess | OfGuess) or str(option) == Guesses.kind
        ]
        return [name for name in self.schema.names if name in named]

    def guesses(self, classes: Sequence[Any]) -> Iterator[Guessed]:
        """What each column guesses where these classes are known, the columns of guesses first."""
        for encoder in sorted(self.schema.encoders, key=lambda encoder: not encoder.is_guess):
            guessed = encoder.guess(self._cells[encoder.name], classes)
            if guessed is None:
                continue
            if isinstance(sure := self._found.get(encoder.confidence), Confidence):
                guessed = guessed._replace(sureness=sure.numbers(self._cells[sure.name]))
            yield guessed

    def _with_guesses(self, supervision: Supervision) -> Supervision:
        """With the classes that the columns of guesses name, from which texts learn."""
        guesses = []
        for encoder in self.schema.encoders:
            if isinstance(encoder, Guesses):
                codes = encoder.codes(self._cells[encoder.name], supervision.names)
                guesses.append((encoder.name, codes))
        return supervision._replace(guesses=tuple(guesses))

    def with_labels(self, supervision: Supervision) -> tuple[Schema, np.ndarray, np.ndarray]:
        """The schema and raw matrix once there are labels, and the cells that go against those."""
        supervision = self._with_guesses(supervision)
        found = dict(self._found)
        surprises = Surprises()
        parts = []
        errors = []
        for encoder in self.schema.encoders:
            name = encoder.name
            refitted, part = self._refit(encoder, supervision, surprises)
            if self._says_too_little(refitted, part[:, 0], supervision):
                found[name] = "nearly empty"
                continue
            found[name] = self._undominated(refitted, part, supervision.counts)
            parts.append(part)
            wrong_rows = refitted.errors(self._cells[name], supervision)
            errors.append(np.broadcast_to(wrong_rows[:, None], part.shape))
        if not self._warned:
            self._warned = True
            surprises.warn()
        return _schema(self.schema, found), np.hstack(parts), np.hstack(errors)

    def _refit(
        self, encoder: Encoder, supervision: Supervision, surprises: Surprises
    ) -> tuple[Encoder, np.ndarray]:
        """A column's encoder once there are labels, and its outputs for the training rows."""
        cells = self._cells[encoder.name]
        refitted = encoder.with_labels(cells, supervision, self._readings[encoder.name])
        if TRAINING_OUTPUTS in refitted.memo:
            return refitted, refitted.memo.pop(TRAINING_OUTPUTS)
        if refitted is not encoder or encoder.is_number:  # in `raw`, numbers are not yet cleaned
            return refitted, refitted.read(cells, surprises)
        return refitted, self.raw[:, self.schema.places[encoder]]

    def _says_too_little(self, encoder: Encoder, x: np.ndarray, supervision: Supervision) -> bool:
        """Whether to leave out a nearly empty column that the user did not name.

        It goes if no label says what it means, or if its scale would give its cells away.
        """
        if encoder.name in self._options or not nearly_empty(x):
            return False
        if np.isnan(x[supervision.labeled]).all():
            return True
        scaled = encoder.columns[0].scaler is not None
        return scaled and not enough_distinct(self.originals[~np.isnan(x)])

    def _undominated(self, encoder: Encoder, raw: np.ndarray, counts: np.ndarray | None) -> Encoder:
        """With measurements scaled by the distinct rows, where one row would set their mean."""
        columns = list(encoder.columns)
        for j, (column, x) in enumerate(zip(encoder.columns, raw.T, strict=True)):
            present = ~np.isnan(x)
            if counts is not None:
                present &= counts > 0
            if column.scaler is None or column.own or not present.any():
                continue
            originals = self.originals[present]
            if dominated(originals, None if counts is None else counts[present]):
                _, firsts = np.unique(originals, return_index=True)
                cells = x[present][firsts]
                if is_measurement(len(np.unique(cells))):
                    even = Column.of_numbers(column.name, cells, self.schema.scaling)
                    columns[j] = replace(column, scaler=even.scaler, reference=even.reference)
        same = tuple(columns) == encoder.columns
        return encoder if same else replace(encoder, columns=tuple(columns))

    def outputs(self, name: Hashable, supervision: Supervision, rows: np.ndarray) -> np.ndarray:
        """A text's outputs for some rows, had there been only those, with these labels."""
        encoder = self.schema.encoder(name)
        cells = self._cells[name].iloc[rows]
        reading = self._readings[name]._replace(originals=self.originals[rows])
        return encoder.with_labels(cells, supervision, reading).memo[TRAINING_OUTPUTS]


def _read_names(frame: pd.DataFrame) -> tuple[Hashable, ...]:
    names = tuple(name if isinstance(name, str) else plain(name) for name in frame.columns)
    for name in names:
        if not isinstance(name, str | int | float):
            raise ValueError(f"Column name {name!r} is not a string or a number. Rename it.")
    return names


def _drop_idle_confidence(found: dict[Hashable, Encoder | str]) -> None:
    """Leave out the confidence of guesses that were left out."""
    in_use = {encoder.confidence for encoder in found.values() if isinstance(encoder, Encoder)}
    for name, encoder in found.items():
        if isinstance(encoder, Confidence) and name not in in_use:
            found[name] = "its guess was left out"


def _check_found(
    found: Mapping[Hashable, Encoder | str],
    cells: Mapping[Hashable, pd.Series],
    wanted: Mapping[Hashable, str | None],
) -> None:
    """Refuse a column that its block cannot take, and warn of those that were left out."""
    for name, kind in wanted.items():
        encoder = found[name]
        unfit = isinstance(encoder, str) or encoder.is_pooled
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
    if all(encoder.is_group for encoder in encoders):
        reasons = "; ".join(f"{name!r}: {why}" for name, why in ignored[:5])
        raise ValueError(
            f"Every column of X{' but its groups' if encoders else ''} is constant, empty or "
            f"left out: there is nothing to learn. {reasons}".strip()
        )
    return schema


def _read_columns(
    columns: Any, wanted: Mapping[Hashable, str | None], names: tuple[Hashable, ...]
) -> dict[Hashable, Any]:
    """How to read each column that the user names. None leaves it to the cells."""
    if not isinstance(columns, Mapping | None):
        raise ValueError(f"columns must be a dict such as {{'site': 'category'}}, not {columns!r}.")
    options = {} if columns is None else dict(columns)
    for who, named in ("columns", options), ("A block", wanted):
        for name in named:
            if name not in names:
                raise ValueError(f"{who} names column {name!r}, which X does not have.")
    options |= _confidence_columns(options, wanted, names)
    for name, kind in wanted.items():
        options.setdefault(name, kind)
        if kind is not None and options[name] != kind:
            raise ValueError(
                f"columns gives {name!r} as {options[name]!r}, but its block needs a {kind}."
            )
    return options


def _confidence_columns(
    options: Mapping[Hashable, Any], wanted: Collection[Hashable], names: tuple[Hashable, ...]
) -> dict[Hashable, OfGuess]:
    """The columns that guesses name as their confidence, which may have no other use."""
    found = {}
    for name, option in options.items():
        if not isinstance(option, Guess) or option.confidence is None:
            continue
        sure = option.confidence
        if sure not in names:
            raise ValueError(
                f"The guess in column {name!r} has its confidence in {sure!r}, which X does not "
                "have."
            )
        if sure in wanted or str(options.get(sure, "ignore")) not in ("ignore", "number"):
            raise ValueError(
                f"Column {sure!r} is the confidence of the guess in {name!r}, and can be nothing "
                "else besides. Take it out of columns= and the blocks, or name another."
            )
        found[sure] = OfGuess()
    return found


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
