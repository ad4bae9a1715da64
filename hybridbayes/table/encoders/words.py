"""Text as bags of words, and those as weighted counts."""

import re
import unicodedata
from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from ..cells import check_length
from ..distinct import FEWEST_DISTINCT
from .markup import without_markup

NO_WORDS = "no word that five rows share"  # why a column of text is left out
MAX_WORDS = 2**20  # different ones in a column
_MOST_WORDS_KEPT = 30_000  # each has a weight in every topic, which a saved fit holds
_LARGE_VOCABULARY = 500  # in which a word that most rows have is grammar
_LONGEST_WORD = 40  # characters; longer runs are codes
# Scripts written without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_RUN = re.compile(f"[{UNSPACED}]+")
_PLAIN = re.compile(rf"\b\w{{1,{_LONGEST_WORD}}}\b")
# Python takes the vowel signs of many scripts for gaps between words.
_WORD = re.compile(r"[\w\u0300-\u036f\u0610-\u0dff]+")
_EMOJI = re.compile("[\u2600-\u27bf\u2b00-\u2bff\U0001f1e6-\U0001faff]")
_SMILEY = re.compile(r"[:;=]'?-?(?:[)(]|[\[\]dpo/|*](?![\w/]))|</?3(?![\w.])|\^_*\^|-_+-")
# As in "c++", "c#", and a receptor that is "er+" or "er-".
_SIGNED = re.compile(r"\b\w{1,4}(?:\+\+?|#|-)(?![\w+#-])")


def words_in(text: str) -> list[str]:
    """Words and smileys. Where there are no spaces, each character and each pair is a word."""
    plain = text.isascii()
    text = text.lower() if plain else unicodedata.normalize("NFKC", text).casefold()
    smileys = [smiley[0] + smiley[1:].removeprefix("-") for smiley in _SMILEY.findall(text)]
    signs = smileys + _SIGNED.findall(text)
    if plain:
        return _PLAIN.findall(text) + signs
    words = [word for word in _WORD.findall(_RUN.sub(" ", text)) if len(word) <= _LONGEST_WORD]
    pieces = [
        run[i : i + n]
        for run in _RUN.findall(text)
        for n in (1, 2)
        for i in range(len(run) - n + 1)
    ]
    return words + pieces + signs + _EMOJI.findall(text)


def read_texts(name: Hashable, cells: pd.Series, strip_markup: bool = True) -> list[str]:
    """A missing cell is an empty text."""
    texts = [
        "" if gap else str(cell).strip()
        for cell, gap in zip(cells.tolist(), cells.isna(), strict=True)
    ]
    check_length(name, max(texts, key=len, default=""))
    return list(map(without_markup, texts)) if strip_markup else texts


def count_words(
    texts: list[str], vocabulary: list[str] | None = None
) -> tuple[sparse.csr_array, np.ndarray]:
    """The (row, word) counts, and the words."""
    if vocabulary == [] or (vocabulary is None and not any(map(words_in, texts))):
        return sparse.csr_array((len(texts), 0)), np.array([], dtype=object)
    counter = CountVectorizer(analyzer=words_in, vocabulary=vocabulary, dtype=np.float32)
    return sparse.csr_array(counter.fit_transform(texts)), counter.get_feature_names_out()


def check_vocabulary(name: Hashable, counts: sparse.csr_array) -> None:
    """Raise if there are too many different words."""
    if counts.shape[1] > MAX_WORDS:
        raise ValueError(
            f"Column {name!r} has {counts.shape[1]} different words and the limit is {MAX_WORDS}. "
            "Remove codes and numbers from it, or count its words with max_features=."
        )


def choose_words(
    counts: sparse.csr_array, originals: np.ndarray, fewest: int = FEWEST_DISTINCT
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the words worth keeping, the commonest first, and their shares of rows.

    A word that few distinct rows have could name one of them. Copies share their `originals`.
    """
    n_rows = counts.shape[0]
    merge = sparse.csr_array((np.ones(n_rows), (originals, np.arange(n_rows))))
    rows = (counts > 0).sum(axis=0)
    distinct_rows = (merge @ counts > 0).sum(axis=0)
    kept = np.flatnonzero(distinct_rows >= fewest)
    if len(kept) > _LARGE_VOCABULARY:
        kept = kept[rows[kept] <= n_rows / 2]
    kept = kept[np.argsort(-rows[kept], kind="stable")][:_MOST_WORDS_KEPT]
    return kept, (rows[kept] + 1) / (n_rows + 1)


def weigh(counts: sparse.csr_array, shares: np.ndarray) -> sparse.csr_array:
    """tf-idf with a log of the counts, and rows of length 1."""
    bags = sparse.csr_array(counts, dtype=float, copy=True)
    damped = np.minimum(bags.data, 1) + np.log(np.maximum(bags.data, 1))
    bags.data = damped * (1 - np.log(shares))[bags.indices]
    return normalize(bags) if min(bags.shape) else bags
