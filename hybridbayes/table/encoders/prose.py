"""Whether a column of strings is read better by its words than by its whole values."""

import re
from collections import Counter

import numpy as np

from ..cells import Cells
from ..distinct import MANY_LEVELS
from ..subsets import some_of
from .markup import without_markup
from .words import UNSPACED, words_in

_FEW_REPEATS = 10  # rows for each value, below which few labels would ever share one
_MOST_VALUES_READ = 500  # which bounds the time
_SENTENCE = 2.8  # words; names and postcodes have about two
_PHRASE = 1.5  # words, if they are in lower case
_LOWER_CASE_SHARE = 0.4  # of the words; names have capitals
_NEARLY_ALL = 0.9  # of the values: a word in so many, as in "Ward 7", tells none apart
_SHARING_VALUES = 3  # a word in so many values says something of a value that no label has
_SHARED_WORDS = 1.2  # in an average title or list of tags
_SHARED_SHARE = 0.6  # of its words; most of a person's name or of an address is rarer
_UNSPACED = re.compile(f"[{UNSPACED}]")
# First names and surnames recur as the words of job titles do, so only the heading tells.
_PEOPLE = "patient|customer|client|person|employee|user|member|student|author|doctor|contact|owner"
_HEADING_OF_NAMES = re.compile(rf"(({_PEOPLE})s?|full)?[\s_.-]*(name)?", re.IGNORECASE)
_CODE_OR_ADDRESS = re.compile(r"[\w.-]*\d[\w.-]*|.*(@|://).*")


def is_text(cells: Cells, many: bool) -> bool:
    """`many` says that the values are too many, or repeat too seldom, for a category."""
    n_values = len(cells.values)
    n_cells = int((cells.codes >= 0).sum())
    if not many and n_values <= MANY_LEVELS:
        return False
    texts = [without_markup(str(cells.values[i])) for i in some_of(n_values, _MOST_VALUES_READ)]
    if _HEADING_OF_NAMES.fullmatch(str(cells.name)):
        return many and _is_prose(texts, varied=n_values > n_cells / 2)
    seldom_repeated = n_cells < _FEW_REPEATS * n_values
    if (many or seldom_repeated) and _is_prose(texts, varied=seldom_repeated):
        return True
    return _share_their_words(texts)


def _is_prose(texts: list[str], varied: bool) -> bool:
    words = [word for text in texts for word in text.split()]
    unspaced = sum(len(_UNSPACED.findall(text)) for text in texts)
    length = (len(words) + unspaced / 2) / len(texts)
    if length < _PHRASE:
        return False
    in_lower_case = (
        np.mean([word.isalpha() and word.islower() for word in words]) > _LOWER_CASE_SHARE
    )
    return bool(length >= _SENTENCE or (varied and in_lower_case))


def _share_their_words(texts: list[str]) -> bool:
    """Whether they are put together from a small stock, as "Senior Nurse" or "red|large" is."""
    if np.mean([bool(_CODE_OR_ADDRESS.fullmatch(text)) for text in texts]) > 0.5:
        return False
    uses = Counter(word for text in texts for word in set(words_in(text)))
    telling = [count for count in uses.values() if count < _NEARLY_ALL * len(texts)]
    shared = sum(count for count in telling if count >= _SHARING_VALUES)
    return shared >= _SHARED_WORDS * len(texts) and shared >= _SHARED_SHARE * sum(telling)
