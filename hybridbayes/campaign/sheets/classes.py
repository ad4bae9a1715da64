"""Which class each answer means, however a person or a spreadsheet has spelled it."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from rapidfuzz import process

from ...labels.classes import encode_labels, is_auto, is_minus_one, plain_labels
from ...labels.given import read_y
from ...table.cells import as_number, case_twins, plain
from .slips import objection

CANNOT_SAY = "?"
_NO_SLIP = 3  # a new label that so many rows have is no slip for another new one
_TRUTH_VALUES = {"true": True, "false": False}


class Spelling:
    """The `known` classes, the `old_names` of some, and whether there may be no others."""

    def __init__(
        self, known: Sequence[Any], old_names: Mapping[Any, Any], fixed: bool, marker: Any
    ) -> None:
        self.known, self._old_names, self._fixed = list(known), old_names, fixed
        self._automatic = is_auto(marker)
        self._marker = None if self._automatic else marker

    def read(
        self, cells: Sequence[Any], from_file: bool = False, lenient: bool = False
    ) -> list[Any]:
        """Each cell's class, or None for "cannot say". A file's cells have lost their types.

        Labels that came with the table are read `lenient`ly: only a lone one can be a slip.
        """
        fractions = [name for name in self.known if isinstance(name, float)]
        given = plain_labels(read_y(list(cells)).plain_column(), self._marker, fractions)
        counts = Counter(label for label in given if label is not None)
        typed = self._retyped(counts, from_file)
        before = list(self.known)
        meanings: dict[Any, Any] = {None: None, CANNOT_SAY: self._find(CANNOT_SAY)}
        for label, count in counts.most_common():
            if label in meanings:
                continue
            meanings[label] = self._find(typed[label])
            if meanings[label] is None:
                rivals = self.known if count < _NO_SLIP else before
                meanings[label] = self._admit(typed[label], rivals, trusted=lenient and count > 1)
        if len(self.known) > len(before):
            check_classes(self.known, self._automatic)
        return [meanings[label] for label in given]

    def declare(self, names: Sequence[Any]) -> None:
        """Know the fractions and the twins in case that a dtype lists, which no slip explains."""
        twins = [name for group in case_twins(names) for name in group]
        fractions = [name for name in names if isinstance(name, float) and not name.is_integer()]
        self.known = list(dict.fromkeys([*self.known, *twins, *fractions]))

    def find(self, label: Any) -> Any:
        """The known class that it spells, or None."""
        return None if pd.isna(label) else self._find(plain(label))

    def _retyped(self, labels: Iterable[Any], from_file: bool) -> dict[Any, Any]:
        """A spreadsheet turns 1 into 1.0 or "1", and "1" into 1."""
        typed = {k: int(k) if isinstance(k, float) and k.is_integer() else k for k in labels}
        labels = [label for label in typed.values() if label != CANNOT_SAY]
        if any(isinstance(name, str) for name in self.known):
            return {k: v if self._find(v) is not None else str(v) for k, v in typed.items()}
        if from_file and not self.known and not all(map(_is_plain_whole, labels)):
            return {k: str(v) for k, v in typed.items()}
        if from_file or self.known:
            return {k: _as_whole(v) for k, v in typed.items()}
        return typed

    def _find(self, label: Any) -> Any:
        names = {**self._old_names, **{name: name for name in self.known}}
        if label in names:
            return names[label]
        found = {now for name, now in names.items() if _folded(name) == _folded(label)}
        if not found and (number := _as_value(label)) is not None:
            # "01" and "1.10" come back as numbers, but "1.1" typed as text is its own class.
            respelled = not isinstance(label, str) or "." not in label or label.endswith(".0")
            found = {
                now
                for name, now in names.items()
                if _as_value(name) == number and (respelled or not isinstance(name, str))
            }
        if len(found) > 1:
            raise ValueError(
                f"The label {label!r} could be {' or '.join(map(repr, sorted(found)))}, so no "
                "label was taken. Spell it as the class is spelled, and keep it as text."
            )
        return next(iter(found), None)

    def _admit(self, label: Any, rivals: list[Any], trusted: bool) -> Any:
        add = f"If it is a new class, list it in classes= or call campaign.add_class({label!r})."
        if self._fixed:
            near = process.extractOne(str(label).casefold(), map(str, self.known), score_cutoff=60)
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
    whole = all(not isinstance(name, float) or name.is_integer() for name in names)
    return list(dict.fromkeys(int(n) if whole and isinstance(n, float) else n for n in names))


def check_classes(classes: Sequence[Any], doubt_minus_one: bool = False) -> None:
    """Raise now what the next fit would."""
    if len(classes) > 1:
        marker = "auto" if doubt_minus_one and any(map(is_minus_one, classes)) else None
        encode_labels(np.array(classes, dtype=object), marker, declared=classes)


def _folded(label: Any) -> str:
    return "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def _as_value(label: Any) -> float | None:
    text = str(label).casefold()
    return (
        float(_TRUTH_VALUES[text]) if text in _TRUTH_VALUES else as_number(text.replace(",", "."))
    )


def _as_whole(label: Any) -> Any:
    number = as_number(label) if isinstance(label, str) else None
    return int(number) if number is not None and number.is_integer() else label


def _is_plain_whole(label: Any) -> bool:
    """Whether a number would be spelled so, unlike the code "01"."""
    return (
        not isinstance(label, bool)
        and str(_as_whole(label)) == str(label)
        and isinstance(_as_whole(label), int)
    )
