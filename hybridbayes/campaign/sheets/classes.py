"""Which class each answer means, however a person or a spreadsheet has spelled it."""

import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz import process

from ...labels.classes import encode_labels, is_auto, is_minus_one, plain_labels
from ...labels.given import read_y
from ...table.cells import as_number, case_twins, plain
from .slips import objection

CANNOT_SAY = "?"
_FEWEST_ROWS_TO_TRUST = 3  # a new label that so many rows have is no slip for another new one
_LEAST_LIKENESS = 60  # on RapidFuzz's scale to 100, for a class to be suggested
_TRUTH_VALUES = {"true": True, "false": False}


class Spelling:
    """The `known` classes, the `old_names` of some, and whether there may be no others."""

    def __init__(
        self,
        known: Sequence[Hashable],
        old_names: Mapping[Hashable, Hashable],
        fixed: bool,
        marker: Any,
    ) -> None:
        self.known = list(known)
        self._old_names = old_names
        self._fixed = fixed
        self._automatic = is_auto(marker)
        self._marker = None if self._automatic else marker

    def read(
        self, cells: Sequence[Any], from_file: bool = False, lenient: bool = False
    ) -> list[Hashable]:
        """Each cell's class, or None for "cannot say". A file's cells have lost their types.

        Labels that came with the table are read `lenient`ly: only a lone one can be a slip.
        """
        fractions = [name for name in self.known if isinstance(name, float)]
        given = plain_labels(read_y(list(cells)).plain_column(), self._marker, fractions)
        counts = Counter(label for label in given if label is not None)
        typed = self._retyped(counts, from_file)
        before = list(self.known)
        meanings: dict[Hashable, Hashable] = {None: None, CANNOT_SAY: self._find(CANNOT_SAY)}
        for label, count in counts.most_common():
            if label in meanings:
                continue
            meanings[label] = self._find(typed[label])
            if meanings[label] is None:
                rivals = self.known if count < _FEWEST_ROWS_TO_TRUST else before
                meanings[label] = self._admit(typed[label], rivals, trusted=lenient and count > 1)
        if len(self.known) > len(before):
            check_classes(self.known, self._automatic)
        return [meanings[label] for label in given]

    def declare(self, names: Sequence[Any]) -> None:
        """Know the fractions and the twins in case that a dtype lists, which no slip explains."""
        twins = [name for group in case_twins(names) for name in group]
        fractions = [name for name in names if isinstance(name, float) and not name.is_integer()]
        self.known = list(dict.fromkeys([*self.known, *twins, *fractions]))

    def find(self, label: Any) -> Hashable:
        """The known class that it spells, or None."""
        return None if pd.isna(label) else self._find(plain(label))

    def _retyped(self, labels: Iterable[Hashable], from_file: bool) -> dict[Hashable, Hashable]:
        """Each label in the classes' type. A spreadsheet turns 1 into 1.0 or "1", and back."""
        typed = {label: _without_point(label) for label in labels}
        if any(isinstance(name, str) for name in self.known):
            return {
                label: str(value) if self._find(value) is None else value
                for label, value in typed.items()
            }
        all_whole = all(_is_plain_whole(value) for value in typed.values() if value != CANNOT_SAY)
        if from_file and not self.known and not all_whole:
            return {label: str(value) for label, value in typed.items()}
        if from_file or self.known:
            return {label: _as_whole(value) for label, value in typed.items()}
        return typed

    def _find(self, label: Hashable) -> Hashable:
        names = {**self._old_names, **{name: name for name in self.known}}
        if label in names:
            return names[label]
        found = {now for name, now in names.items() if _folded(name) == _folded(label)}
        number = _as_value(label)
        if not found and number is not None:
            # "01" and "1.10" come back as numbers, but "1.1" typed as text is its own class.
            respelled = not isinstance(label, str) or "." not in label or label.endswith(".0")
            found = {
                now
                for name, now in names.items()
                if _as_value(name) == number and (respelled or not isinstance(name, str))
            }
        if len(found) > 1:
            either = " or ".join(map(repr, sorted(found, key=str)))
            raise ValueError(
                f"The label {label!r} could be {either}, so no label was taken. Spell it as the "
                "class is spelled, and keep it as text."
            )
        return next(iter(found), None)

    def _admit(self, label: Hashable, rivals: list[Hashable], trusted: bool) -> Hashable:
        """Take the label as a new class, unless there may be none or it is a slip for a rival."""
        add = f"If it is a new class, list it in classes= or call campaign.add_class({label!r})."
        if self._fixed:
            names = map(str, self.known)
            near = process.extractOne(str(label).casefold(), names, score_cutoff=_LEAST_LIKENESS)
            likely = f" Did you mean {near[0]!r}?" if near else ""
            raise ValueError(
                f"The label {label!r} is not one of the classes {self.known}, so no label was "
                f"taken.{likely} {add}"
            )
        if not trusted and (why := objection(label, rivals)):
            raise ValueError(f"The label {label!r} {why}, so no label was taken. {add}")
        self.known.append(label)
        return label


def read_classes(classes: Any, option: str = "classes") -> list[Any]:
    """Names that a user lists, as plain values."""
    if not pd.api.types.is_list_like(classes) or isinstance(classes, Mapping):
        raise ValueError(f"{option} must be a list of the classes' names, not {classes!r}.")
    names = [plain(name) for name in classes]
    for name in names:
        if not isinstance(name, str | int | float) or pd.isna(name) or name in ("", CANNOT_SAY):
            raise ValueError(f"A class needs a name or a number, and {name!r} is none.")
    if isinstance(classes, set | frozenset):
        names.sort(key=str)
    if all(name.is_integer() for name in names if isinstance(name, float)):
        names = [_without_point(name) for name in names]
    return list(dict.fromkeys(names))


def check_classes(classes: Sequence[Hashable], doubt_minus_one: bool = False) -> None:
    """Raise now what the next fit would."""
    if len(classes) > 1:
        marker = "auto" if doubt_minus_one and any(map(is_minus_one, classes)) else None
        encode_labels(np.array(classes, dtype=object), marker, declared=classes)


def _folded(label: Hashable) -> str:
    return "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def _as_value(label: Hashable) -> float | None:
    """The number that it spells, with 1 and 0 for true and false."""
    text = str(label).casefold()
    if text in _TRUTH_VALUES:
        return float(_TRUTH_VALUES[text])
    return as_number(text.replace(",", "."))


def _without_point(label: Hashable) -> Hashable:
    """1.0 as 1."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _as_whole(label: Hashable) -> Hashable:
    """The text "1" as 1."""
    number = as_number(label) if isinstance(label, str) else None
    return int(number) if number is not None and number.is_integer() else label


def _is_plain_whole(label: Hashable) -> bool:
    """Whether it is a whole number, and spelled as one would be, unlike the code "01"."""
    whole = _as_whole(label)
    return isinstance(whole, int) and not isinstance(whole, bool) and str(whole) == str(label)
