"""Whether a label that is no known class is a new one, or a slip."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

from rapidfuzz.distance import OSA

from ...labels.classes import is_marker
from ...table.cells import as_number

_SHORT = 4  # letters: shorter words that differ in one are mostly different words
_LONG = 8  # letters, in which two may be out of place
_LONGER = 3  # words that a remark has beyond the longest class
_OPPOSITE = re.compile("a|ab|an|de|dis|il|im|in|ir|non|un|sub|pre|re")
_HEDGE = re.compile(
    r"\b(maybe|probably|possibly|perhaps|not sure|unsure|(i|we) (think|guess|am|would)|ask \w+ "
    r"(on|about|first|later)|ask again|check (this|later|again|with)|see (above|below|note)|"
    r"(same|duplicate) (as|of)|come back|to ?do)\b"
)
_TOKEN = re.compile(r"[^\W_]+|[+#]|-$")


def objection(label: Any, classes: Collection[Any]) -> str | None:
    """Why the label is unlikely to be a class beside these, if it is."""
    if not isinstance(label, str):
        return None
    tokens, others = _tokens(label), {name: _tokens(str(name)) for name in classes}
    for name, theirs in others.items():
        if isinstance(name, str) and tokens and _is_slip_for(tokens, theirs):
            return f"looks like a slip for {name!r}"
    if is_marker(label) and label.casefold() != "none":
        return 'looks like "cannot say", which is written "?"'
    if _is_remark(label, tokens, list(others.values())):
        named = [name for name, theirs in others.items() if theirs and set(theirs) <= set(tokens)]
        return f"looks like a remark{f' on {named[0]!r}' if named else ''}, which goes in the note"
    if len(classes) > 1 and as_number(label) is not None and not _have_digits(classes):
        return "is a number, and the classes are words"
    return None


def _tokens(label: str) -> list[str]:
    """Its words, without case, accents and punctuation, but with the signs of "A+" and "A-"."""
    letters = unicodedata.normalize("NFKD", label.casefold())
    return _TOKEN.findall("".join(c for c in letters if not unicodedata.combining(c)))


def _is_slip_for(ours: list[str], theirs: list[str]) -> bool:
    numbers = [[token for token in tokens if token.isdigit()] for tokens in (ours, theirs)]
    if numbers[0] != numbers[1]:
        return False
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    if len(pairs) > 1 or not all(word.isalpha() and word.isascii() for word in pairs[0]):
        return len(pairs) == 1 and _is_long_typo(*pairs[0])
    return _is_typo(*pairs[0]) or (len(ours) == 1 and _is_cut_short(*pairs[0]))


def _is_long_typo(word: str, other: str) -> bool:
    """In other scripts a short word is often one sign from another, and codes always are."""
    return (word + other).isalpha() and len(other) > _SHORT and OSA.distance(word, other) == 1


def _is_typo(word: str, other: str) -> bool:
    shorter, longer = sorted([word, other], key=len)
    if longer.endswith(shorter) and _OPPOSITE.fullmatch(longer.removesuffix(shorter)):
        return False  # as "atypical" is of "typical"
    if set(longer) <= set("ivx") or len(set(longer)) == 1:
        return False  # stage III, or a rating of AA
    distance, same_letters = OSA.distance(word, other), set(word) == set(other)
    if distance == 1:
        return len(shorter) >= _SHORT or (same_letters and len(longer) > 2) or len(other) > _SHORT
    return distance == 2 and len(longer) >= _LONG and same_letters


def _is_cut_short(word: str, other: str) -> bool:
    """As "mal" is for "malignant", and "y" for "yes"."""
    return other.startswith(word) and len(set(other)) > 1 and not set(other) <= set("ivx")


def _is_remark(label: str, tokens: list[str], classes: list[list[str]]) -> bool:
    if not tokens:
        return any(classes) and set(label) <= set("?!.,;-/ ")
    longest = max(map(len, classes), default=len(tokens))
    if len(label.split()) >= longest + _LONGER and longest <= 2 and len(classes) > 1:
        return True
    if len(tokens) > 1 and _HEDGE.search(" ".join(tokens)):
        return True
    named = [theirs for theirs in classes if theirs and set(theirs) < set(tokens)]
    either = len(named) > 1 and bool(re.search(r"/|\bor\b|[,;?]", label))
    return either or bool(named and re.search(r"\?|\w\s*[,;]\s| - ", label))


def _have_digits(classes: Collection[Any]) -> bool:
    return any(character.isdigit() for name in classes for character in str(name))
