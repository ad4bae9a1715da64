"""Which class a guess names, however a model or a rule wrote it."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from ..cells import as_number

_WRAPPING = " \t\r\n\"'`*_“”‘’«»„()[]{}<>"  # quotes, brackets and Markdown
_ENDINGS = ".!,;。"
_GAP = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=\w)")
_TRUTH_VALUES = {"true": "1", "false": "0"}
_ANSWERS = {"yes": "1", "no": "0"}


def tidy(value: Any) -> str:
    """One spelling for "Lost card.", "'lost_card'" and "lost card", and for 1, "1.0" and True."""
    text = unicodedata.normalize("NFKC", str(value)).casefold()
    text = _GAP.sub(" ", text.lstrip(_WRAPPING).rstrip(_WRAPPING + _ENDINGS))
    number = as_number(text)
    if number is not None and number.is_integer() and abs(number) < 2**53:
        return str(int(number))
    return _TRUTH_VALUES.get(text, text)


class Names:
    """Some names, among which a guess is looked up. One that could be two of them is neither."""

    def __init__(self, names: Iterable[Any]) -> None:
        self._exact: dict[str, int] = {}
        self._tidied: dict[str, set[int]] = {}
        for position, name in enumerate(names):
            self._exact[str(name)] = position
            self._tidied.setdefault(tidy(name), set()).add(position)

    def find(self, guess: Any) -> int:
        """The position of the name that is meant, or −1."""
        if str(guess) in self._exact:
            return self._exact[str(guess)]
        meant = self._meant_by(guess)
        if not meant:  # as in "Label: refund"
            meant = {k for piece in str(guess).split(":") for k in self._meant_by(piece)}
        return min(meant) if len(meant) == 1 else -1

    def _meant_by(self, guess: Any) -> set[int]:
        spelling = tidy(guess)
        if spelling not in self._tidied and self._tidied.keys() == {"0", "1"}:
            spelling = _ANSWERS.get(spelling, spelling)
        return self._tidied.get(spelling, set())
