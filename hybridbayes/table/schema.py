"""How a table was read, by which later tables are read too."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..warn import warn
from .column import Column
from .encoders.base import Encoder
from .frames import as_frame, has_names, is_sparse
from .quality.surprises import Surprises

# About how many cells are parsed at a time, however small the chunks that are handed out.
_CELLS_AT_ONCE = 2**22
_ALL_ROWS = 2**62
_MOST_NAMES_LISTED = 20  # in a message


@dataclass(frozen=True)
class Schema:
    """The training table's `names`, the encoders of those in use, and why the others are not."""

    names: tuple[Hashable, ...]
    named: bool
    scaling: str
    encoders: tuple[Encoder, ...]
    ignored: tuple[tuple[Hashable, str], ...]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The model's columns, which are those of a raw matrix."""
        return tuple(column for encoder in self.encoders for column in encoder.columns)

    @property
    def features(self) -> tuple[Column, ...]:
        """The columns that go to blocks."""
        return tuple(column for column in self.columns if not (column.grouping or column.own))

    @property
    def has_rivals(self) -> bool:
        """Whether some columns are the logits of models that the labels helped to fit."""
        return any(part.rival for encoder in self.encoders for part in encoder.parts)

    @property
    def grouped(self) -> bool:
        """Whether some column only groups the rows."""
        return any(column.grouping for column in self.columns)

    @cached_property
    def places(self) -> dict[Encoder, slice]:
        """Where each encoder's outputs are in a raw matrix."""
        ends = accumulate((len(encoder.columns) for encoder in self.encoders), initial=0)
        places = [slice(start, stop) for start, stop in pairwise(ends)]
        return dict(zip(self.encoders, places, strict=True))

    @cached_property
    def numbers(self) -> dict[Hashable, int]:
        """Where each of the user's columns of numbers is in a raw matrix, by its name."""
        places = self.places.items()
        return {encoder.name: place.start for encoder, place in places if encoder.is_number}

    @property
    def sparse_width(self) -> int | None:
        """How many columns the training X had, if it was a sparse matrix."""
        return self.encoders[0].sparse_width

    def encoder(self, name: Any) -> Encoder:
        """That of a column which the user names."""
        known = {encoder.name: encoder for encoder in self.encoders}
        if pd.api.types.is_scalar(name):
            if name in known:
                return known[name]
            if why := dict(self.ignored).get(name):
                raise ValueError(f"Column {name!r} was left out of the fit ({why}).")
        shown = ", ".join(map(repr, list(known)[:_MOST_NAMES_LISTED]))
        if len(known) > _MOST_NAMES_LISTED:
            shown += ", ..."
        raise ValueError(f"column must be one of {shown}, not {name!r}.")

    def read(self, X: Any, *, quiet: bool = False) -> np.ndarray:
        """The model's columns as a float matrix: raw numbers, level codes, NaN where missing.

        A code for "unknown" is missing too, and other numbers are held within their column's
        edges. A warning says what was amiss, unless it is `quiet` since the user has heard before.
        """
        surprises = Surprises()
        raw = np.concatenate(list(self._encoded(X, _ALL_ROWS, surprises)))
        if not quiet:
            surprises.warn()
        return raw

    def read_uncleaned(self, X: Any) -> np.ndarray:
        """Like `read`, but numbers stay as they came, and there is no warning."""
        return np.concatenate(list(self._encoded(X, _ALL_ROWS, None)))

    def chunks(self, X: Any, n_rows: int) -> Iterator[np.ndarray]:
        """Like `read`, but `n_rows` at a time. Warnings come once, after the last."""
        surprises = Surprises()
        yield from self._encoded(X, n_rows, surprises)
        surprises.warn()

    def _encoded(self, X: Any, n_rows: int, surprises: Surprises | None) -> Iterator[np.ndarray]:
        """Cells are cleaned only if there are `surprises` to note that in."""
        frame = self.align(X)
        batch = n_rows * max(_CELLS_AT_ONCE // (n_rows * len(self.columns)), 1)
        for start in range(0, max(len(frame), 1), batch):
            part = frame.iloc[start : start + batch]
            raw = np.empty((len(part), len(self.columns)))
            for encoder, place in self.places.items():
                cells = part[encoder.name]
                if surprises is None:
                    raw[:, place] = encoder.encode(cells)
                else:
                    raw[:, place] = encoder.read(cells, surprises)
            for first in range(0, max(len(raw), 1), n_rows):
                yield raw[first : first + n_rows]

    def align(self, X: Any) -> pd.DataFrame:
        """A frame that has every column in use under its training name."""
        frame = as_frame(X)
        was_sparse = self.sparse_width is not None
        if is_sparse(frame) and not was_sparse:
            raise TypeError("X is sparse, but the model was fitted on a table. Pass X.toarray().")
        if was_sparse and not is_sparse(frame):
            frame = as_frame(sparse.csr_array(frame.to_numpy(float)))
        if self.named and has_names(X):
            absent = [e.name for e in self.encoders if e.name not in frame.columns]
            if absent:
                raise ValueError(
                    f"X lacks {', '.join(map(repr, absent[:10]))}, which the model was fitted on. "
                    "Add each such column, filled with NaN if its values are unknown."
                )
            return frame
        if frame.shape[1] != len(self.names):
            raise ValueError(
                f"X has {frame.shape[1]} features, but hybridbayes is expecting "
                f"{len(self.names)} features as input."
            )
        if self.named and self.names != tuple(frame.columns):
            warn(
                "X has no column names but the model was fitted with them, so its columns are "
                "taken in the training order."
            )
        return frame.set_axis(pd.Index(self.names, dtype=object), axis="columns")
