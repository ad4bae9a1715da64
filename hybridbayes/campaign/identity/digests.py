"""Numbers that stand for a row's cells, and that outlast a trip through a CSV file."""

import zlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from ...table.cells import as_number, has_number_dtype
from ...table.frames import is_sparse
from .names import MIDNIGHT

# Saved campaigns hold digests and signatures, so a change to any of these needs a new format.
_SIGNATURE_BYTES = 8
_WORDS_SIGNED = 40  # from a text's start
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # the usual multiplier for mixing hashes

_FEWEST_SHARED_BYTES = 4  # of two signatures: unrelated texts hardly ever share so many


def combined(parts: Iterable[np.ndarray]) -> np.ndarray:
    """One 64-bit digest of several, in their order."""
    total: np.ndarray = np.zeros(1, np.uint64)
    for part in parts:
        total = pd.util.hash_array(total * _GOLDEN_RATIO + part.astype(np.uint64))
    return total


def of_cells(cells: pd.Series) -> np.ndarray:
    """A 64-bit digest of each. A number has the same one whether it is typed or written out."""
    if has_number_dtype(cells):
        return _of_numbers(cells.to_numpy(float, na_value=np.nan))
    if is_sparse(cells.to_frame()):
        return _of_sparse_rows(cells.iloc[0].matrix)
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # lists, in a column that the fit ignores
        codes, values = pd.factorize(cells.astype(str))
    texts = [str(value).strip().removesuffix(MIDNIGHT) for value in values]
    texts.append("")  # for missing cells, whose code is −1
    numbers = np.array([as_number(text) for text in texts], dtype=float)
    encoded = np.array([text.encode(errors="replace") for text in texts], dtype=object)
    is_number = ~np.isnan(numbers) | (encoded == b"")
    return np.where(is_number, _of_numbers(numbers), pd.util.hash_array(encoded))[codes]


def signatures(texts: pd.Series) -> np.ndarray:
    """(row, byte) MinHash signatures, of which a text keeps most when a word is corrected."""
    words = [_first_words(str(text)) for text in texts]
    starts = np.cumsum([0, *map(len, words)])[:-1]
    encoded = [word.encode(errors="replace") for row in words for word in row]
    hashes = np.array([zlib.crc32(word) for word in encoded], np.uint64)
    found = np.empty((len(texts), _SIGNATURE_BYTES), np.uint8)
    for byte in range(_SIGNATURE_BYTES):
        salt = np.uint64(byte << 32)
        smallest = np.minimum.reduceat(pd.util.hash_array(hashes + salt), starts)
        found[:, byte] = smallest % 256
    return found


def alike(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Which pairs of signatures are those of nearly the same text."""
    return np.asarray((these == those).sum(axis=1) >= _FEWEST_SHARED_BYTES)


def _first_words(text: str) -> list[str]:
    """An empty text has one empty word, so that it too gets a signature."""
    words = text.lower().split(maxsplit=_WORDS_SIGNED)[:_WORDS_SIGNED]
    return words if words else [""]


def _of_numbers(x: np.ndarray) -> np.ndarray:
    """Fractions count to seven digits, since reading a CSV file can change the last of sixteen."""
    with np.errstate(over="ignore"):
        rounded = np.where(x == x.round(), x, x.astype(np.float32))
    # A hash sees the bits, so all NaNs become one, and adding 0 turns −0 into 0.
    return pd.util.hash_array(np.where(np.isnan(x), np.nan, rounded + 0.0))


def _of_sparse_rows(matrix: sparse.csr_array) -> np.ndarray:
    entries = combined([matrix.indices, _of_numbers(matrix.data.astype(float))])
    totals = np.r_[np.zeros(1, np.uint64), np.cumsum(entries)]
    return np.diff(totals[matrix.indptr])
