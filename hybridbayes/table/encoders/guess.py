"""A column of someone's guesses at the class."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cells, plain
from ..column import Column
from ..distinct import count_distinct, enough_rows
from .base import Clue, Encoder, Guessed, Part, Reading, Supervision
from .category import MAX_LEVELS
from .wording import Names, tidy

_NO_GUESS = "no guess"
# The prior mean of the amplitude of the free weights, where guesses name classes, and where not.
_SIZE_OF_CONFUSIONS = 0.7
_SIZE_OF_OTHER_NAMES = 4.0


@dataclass(frozen=True)
class Guess:
    """Read a column as someone's guess at each row's class, as a value in ``columns=``.

    The guesses may be a language model's, a rule's or an older classifier's. They are never taken
    for labels, and the labels decide how far they count. Case, spaces, quotes and a full stop do
    not matter. A cell that is missing or names no class is no guess.

    Parameters
    ----------
    confidence : column name, optional
        A column that is higher where the guess is surer: shares, percentages or ranks. Only its
        order counts, and it is used for nothing else. If 1 is the best rank, negate the column,
        or it takes many labels to learn that.

    Examples
    --------
    >>> Guess(confidence="llm_sure")
    Guess(confidence='llm_sure')
    """

    confidence: Hashable | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        name = self.confidence
        if isinstance(name, np.generic):
            name = plain(name)
        if isinstance(name, bool) or not isinstance(name, str | int | float | None):
            raise ValueError(
                f"confidence takes the name of a column of X, not a {type(name).__name__}."
            )
        object.__setattr__(self, "confidence", name)


class Guesses(Encoder):
    """Its last output is a code for the guess. With labels, a flag for each code comes first.

    Until there are labels, the levels are the common values, the commonest first. Then they are
    the classes, followed by any common values that may be other names for them. The flags get free
    weights, which learn what the guess confuses.
    """

    kind = "guess"
    heading = "guesses"
    method = "Guesses at the class enter with weights that the labels decide."
    is_guess = True

    @classmethod
    def takes(cls, option: Any) -> bool:
        return isinstance(option, Guess)

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> Encoder | str:
        read = Cells.read(name, cells)
        if not read.values:
            return "empty"
        spellings = pd.Series([*map(tidy, read.values), None], dtype=object).iloc[read.codes]
        if spellings.nunique(dropna=False) == 1:
            return "constant"
        column = _coded(name, _common(spellings, reading.originals_of(cells)))
        confidence = reading.option.confidence if cls.takes(reading.option) else None
        return cls(name, (column,), {"confidence": confidence})

    def guess(self, cells: pd.Series, classes: Sequence[Any]) -> Guessed:
        """Other values are kept only while some class is never guessed, as they may mean that."""
        codes = self.codes(cells, classes)
        if classes and np.isin(np.arange(len(classes)), codes).all():
            return Guessed(list(classes), codes)
        names = Names(classes)
        others = [value for value in self.values if names.find(value) < 0]
        other_codes = self.codes(cells, others)
        is_other = (codes < 0) & (other_codes >= 0)
        return Guessed([*classes, *others], np.where(is_other, len(classes) + other_codes, codes))

    def codes(self, cells: pd.Series, levels: Sequence[Any]) -> np.ndarray:
        """Each cell's position among these levels, or −1."""
        read = Cells.read(self.name, cells)
        return np.array([*map(Names(levels).find, read.values), -1])[read.codes]

    def with_labels(self, cells: pd.Series, supervision: Supervision, reading: Reading) -> Encoder:
        n_classes = len(supervision.names)
        guessed = self.guess(cells, supervision.names)
        others = (guessed.codes >= n_classes).sum() / max(int((guessed.codes >= 0).sum()), 1)
        size = np.interp(others, [0, 1], [_SIZE_OF_CONFUSIONS, _SIZE_OF_OTHER_NAMES])
        state = {
            "confidence": self.state["confidence"],
            "n_classes": n_classes,
            "matched": round(float(np.isin(guessed.codes, range(n_classes)).mean()), 2),
            "size": round(float(size), 2),
        }
        flags = [
            Column(f"{self.name}[{j}]", np.nan, 0, 0.0, own=True)
            for j in range(len(guessed.values))
        ]
        return replace(self, columns=(*flags, _coded(self.name, guessed.values)), state=state)

    def encode(self, cells: pd.Series) -> np.ndarray:
        n_classes = self.state.get("n_classes", 0)
        codes = self.codes(cells, self.values[:n_classes])
        others = self.codes(cells, self.values[n_classes:])
        codes = np.where((codes < 0) & (others >= 0), n_classes + others, codes)
        n_flags = len(self.columns) - 1
        flags = (codes[:, None] == np.arange(n_flags)) - 1 / max(n_flags, 1)
        return np.where(codes[:, None] < 0, np.nan, np.c_[flags, codes])

    @property
    def parts(self) -> list[Part]:
        if "n_classes" not in self.state:
            return []
        return [Part("confusions", len(self.values), self.state["size"])]

    @property
    def clues(self) -> list[Clue]:
        if "n_classes" not in self.state:
            return []
        return [Clue("class", self.name, 1)]

    @property
    def confidence(self) -> Hashable | None:
        return self.state["confidence"]

    @property
    def values(self) -> list[Any]:
        return list(self.columns[-1].levels)

    @property
    def reference(self) -> Any:
        return _NO_GUESS

    def comparisons(self) -> tuple[list[Any], np.ndarray]:
        return self.values, self.settings([None, *self.values])

    def settings(self, values: list[Any]) -> np.ndarray:
        outputs = self.encode(pd.Series(values, dtype=object))
        for value, code in zip(values, outputs[:, -1], strict=True):
            if np.isnan(code) and not pd.isna(value) and value != _NO_GUESS:
                raise ValueError(
                    f"In column {self.name!r}, {value!r} names no class. Give a class, or "
                    f"{_NO_GUESS!r}."
                )
        return outputs

    def describe(self) -> str:
        said = f"names a class in {self.state['matched']:.0%} of the rows"
        if n_others := len(self.values) - self.state["n_classes"]:
            said += f"; other values with weights: {n_others}"
        return f"{self.name} ({said})"


def _coded(name: Hashable, levels: Sequence[Any]) -> Column:
    return Column(name, np.nan, max(len(levels), 1), 0.0, levels=tuple(levels), own=True)


def _common(spellings: pd.Series, originals: np.ndarray) -> list[str]:
    """Those of enough distinct rows to be kept, the commonest first, and each meaning once."""
    codes, distinct = pd.factorize(spellings, sort=True)
    counts = count_distinct(codes, originals, len(distinct))
    ranked = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    common = [distinct[j] for j in ranked if enough_rows(counts[j]) and distinct[j]]
    without_heading = Names(value for value in common if ":" not in value)
    return [value for value in common if ":" not in value or without_heading.find(value) < 0]
