"""Whether a label that is no known class is a new one, or a slip."""

import re
import unicodedata
from collections.abc import Collection, Hashable

from rapidfuzz.distance import OSA

from ...labels.classes import is_marker
from ...table.cells import as_number

_SHORT_WORD = 4  # letters: shorter words that differ in one are mostly different words
_LONG_WORD = 8  # letters, in which two may be out of place
# Where no class has more words than the first, a label with so many more is a remark.
_MOST_WORDS_IN_A_SHORT_CLASS = 2
_EXTRA_WORDS_IN_A_REMARK = 3
_ROMAN_DIGITS = frozenset("ivx")
_PUNCTUATION = frozenset("?!.,;-/ ")
_OPPOSING_PREFIX = re.compile("a|ab|an|de|dis|il|im|in|ir|non|un|sub|pre|re")
_HEDGE = re.compile(
    r"\b(maybe|probably|possibly|perhaps|not sure|unsure|(i|we) (think|guess|am|would)|ask \w+ "
    r"(on|about|first|later)|ask again|check (this|later|again|with)|see (above|below|note)|"
    r"(same|duplicate) (as|of)|come back|to ?do)\b"
)
_ALTERNATIVES = re.compile(r"/|\bor\b|[,;?]")  # as in "refund or return"
_ASIDE = re.compile(r"\?|\w\s*[,;]\s| - ")  # as in "refund, but late"
_TOKEN = re.compile(r"[^\W_]+|[+#]|-$")


def objection(label: Hashable, classes: Collection[Hashable]) -> str | None:
    """Why the label is unlikely to be a class beside these, if it is."""
    if not isinstance(label, str):
        return None
    tokens = _tokens(label)
    others = {name: _tokens(str(name)) for name in classes}
    for name, theirs in others.items():
        if isinstance(name, str) and tokens and _is_slip_for(tokens, theirs):
            return f"looks like a slip for {name!r}"
    if is_marker(label) and label.casefold() != "none":
        return 'looks like "cannot say", which is written "?"'
    if _is_remark(label, tokens, list(others.values())):
        named = [name for name, theirs in others.items() if theirs and set(theirs) <= set(tokens)]
        about = f" on {named[0]!r}" if named else ""
        return f"looks like a remark{about}, which goes in the note"
    if len(classes) > 1 and as_number(label) is not None and not _have_digits(classes):
        return "is a number, and the classes are words"
    return None


def _tokens(label: str) -> list[str]:
    """Its words, without case, accents and punctuation, but with the signs of "A+" and "A-"."""
    letters = unicodedata.normalize("NFKD", label.casefold())
    return _TOKEN.findall("".join(c for c in letters if not unicodedata.combining(c)))


def _is_slip_for(ours: list[str], theirs: list[str]) -> bool:
    if list(filter(str.isdigit, ours)) != list(filter(str.isdigit, theirs)):
        return False
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    differing = [(word, other) for word, other in zip(ours, theirs, strict=True) if word != other]
    if len(differing) > 1:
        return False
    word, other = differing[0]
    both = word + other
    if not both.isalpha():  # codes are often one sign apart
        return False
    if not both.isascii():  # and so are the short words of other scripts
        return len(other) > _SHORT_WORD and OSA.distance(word, other) == 1
    return _is_typo(word, other) or (len(ours) == 1 and _is_cut_short(word, other))


def _is_typo(word: str, other: str) -> bool:
    shorter, longer = sorted([word, other], key=len)
    if longer.endswith(shorter) and _OPPOSING_PREFIX.fullmatch(longer.removesuffix(shorter)):
        return False  # as "atypical" is of "typical"
    if _is_grade(longer):
        return False
    distance = OSA.distance(word, other)
    same_letters = set(word) == set(other)
    if distance == 1:
        long_enough = len(shorter) >= _SHORT_WORD or len(other) > _SHORT_WORD
        return long_enough or (same_letters and len(longer) > 2)
    return distance == 2 and len(longer) >= _LONG_WORD and same_letters


def _is_cut_short(word: str, other: str) -> bool:
    """As "mal" is for "malignant", and "y" for "yes"."""
    return other.startswith(word) and not _is_grade(other)


def _is_grade(word: str) -> bool:
    """As stage III and a rating of AA are, which differ from their neighbours in one letter."""
    return set(word) <= _ROMAN_DIGITS or len(set(word)) == 1


def _is_remark(label: str, tokens: list[str], classes: list[list[str]]) -> bool:
    if not tokens:
        return any(classes) and set(label) <= _PUNCTUATION
    longest = max(map(len, classes), default=len(tokens))
    classes_are_short = len(classes) > 1 and longest <= _MOST_WORDS_IN_A_SHORT_CLASS
    if classes_are_short and len(label.split()) >= longest + _EXTRA_WORDS_IN_A_REMARK:
        return True
    if len(tokens) > 1 and _HEDGE.search(" ".join(tokens)):
        return True
    named = [theirs for theirs in classes if theirs and set(theirs) < set(tokens)]
    if len(named) > 1 and _ALTERNATIVES.search(label):
        return True
    return bool(named) and _ASIDE.search(label) is not None


def _have_digits(classes: Collection[Hashable]) -> bool:
    return any(character.isdigit() for name in classes for character in str(name))
