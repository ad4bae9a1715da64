"""Text as bags of words, and those as weighted counts."""

import re
import unicodedata
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

MAX_CHARACTERS, MAX_WORDS = 100_000, 2**20
FEWEST_ROWS = 3  # that have a word, so that a saved fit gives no row away
_MOST_KEPT, _LARGE = 30_000, 500
# Scripts written without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_RUN, _PLAIN = re.compile(f"[{UNSPACED}]+"), re.compile(r"\b\w{2,40}\b")
# Python takes the vowel signs of many scripts for gaps between words.
_WORD = re.compile(r"[\w\u0300-\u036f\u0610-\u0dff]{2,}|[\u2600-\u27bf\U0001f300-\U0001faff]")


def words_in(text: str) -> list[str]:
    """Where there are no spaces, each character and each pair stands for a word."""
    if text.isascii():
        return _PLAIN.findall(text.lower())
    text = unicodedata.normalize("NFKC", text).casefold()
    pieces = [
        run[i : i + n]
        for run in _RUN.findall(text)
        for n in (1, 2)
        for i in range(len(run) - n + 1)
    ]
    return [word for word in _WORD.findall(_RUN.sub(" ", text)) if len(word) <= 40] + pieces


def read_texts(name: Hashable, cells: pd.Series) -> list[str]:
    """A missing cell is an empty text."""
    texts = [
        "" if gap else str(cell).strip()
        for cell, gap in zip(cells.tolist(), cells.isna(), strict=True)
    ]
    if (longest := max(map(len, texts), default=0)) > MAX_CHARACTERS:
        raise ValueError(
            f"Column {name!r} has a text of {longest} characters and the limit is "
            f"{MAX_CHARACTERS}. Cut it short, for example with .str[:{MAX_CHARACTERS}]."
        )
    return texts


def count_words(texts: list[str], vocabulary: list[str] | None = None) -> tuple[Any, np.ndarray]:
    """The (row, word) counts, and the words."""
    if vocabulary == [] or (vocabulary is None and not any(map(words_in, texts))):
        return sparse.csr_array((len(texts), 0)), np.array([], dtype=object)
    counter = CountVectorizer(analyzer=words_in, vocabulary=vocabulary, dtype=np.float32)
    return sparse.csr_array(counter.fit_transform(texts)), counter.get_feature_names_out()


def choose_words(name: Hashable, counts: Any) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the words worth keeping, the commonest first, and their shares of rows."""
    if counts.shape[1] > MAX_WORDS:
        raise ValueError(
            f"Column {name!r} has {counts.shape[1]} different words and the limit is {MAX_WORDS}. "
            "Remove codes and numbers from it, or count its words with max_features=."
        )
    rows = np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])
    kept = np.flatnonzero(rows >= FEWEST_ROWS)
    if len(kept) > _LARGE:  # then a word in most rows is grammar
        kept = kept[rows[kept] <= counts.shape[0] / 2]
    kept = kept[np.argsort(-rows[kept], kind="stable")][:_MOST_KEPT]
    return kept, (rows[kept] + 1) / (counts.shape[0] + 1)


def weigh(counts: Any, shares: np.ndarray) -> Any:
    """tf-idf with a log of the counts, and rows of length 1."""
    bags = sparse.csr_array(counts, dtype=float, copy=True)
    damped = np.minimum(bags.data, 1) + np.log(np.maximum(bags.data, 1))
    bags.data = damped * (1 - np.log(shares))[bags.indices]
    return normalize(bags) if min(bags.shape) else bags
