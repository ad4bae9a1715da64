"""The classes' names or descriptions, as texts that a row's own can be near to."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...table.encoders.wording import Names
from ...table.encoders.words import UNSPACED

_WORD = re.compile(rf"[^\W\d_]{{2,}}|[{UNSPACED}]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")  # as in "LostCard"
_EMPTY_WORDS = {"category", "class", "cluster", "group", "label", "level", "topic", "type"}
_EMPTY_WORDS |= {"false", "no", "true", "yes"}


def wordings(classes: Sequence[Any], descriptions: Mapping[Any, str] | None) -> dict[int, str]:
    """By position, each class's description, or else its name if that means something."""
    found = {}
    for k, name in enumerate(classes):
        if set(_WORD.findall(str(name).casefold())) - _EMPTY_WORDS:
            found[k] = _HUMP.sub(" ", str(name)).replace("_", " ")
    names = Names(classes)
    for name, description in (descriptions or {}).items():
        if (k := names.find(name)) >= 0:
            found[k] = description
    return dict(sorted(found.items()))


def nearest(
    vectors: np.ndarray, names: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each text's class by the nearest name, and its lead over the next. −1 and NaN if empty."""
    likeness = vectors @ names.T
    second, first = np.sort(likeness, axis=1)[:, -2:].T
    written = vectors.any(axis=1)
    codes = np.where(written, classes[likeness.argmax(axis=1)], -1)
    return codes, np.where(written, first - second, np.nan)
