"""Numbers that stand for a row's cells, and that outlast a trip through a CSV file."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ...table.cells import as_number, has_number_dtype
from ...table.frames import is_sparse

_N_SIGNS = 8  # bytes in a text's signature
_WORDS_SIGNED = 40  # from a text's start
_ALIKE = 4  # of those bytes, which unrelated texts hardly ever share
_STIR = np.uint64(0x9E3779B97F4A7C15)


def combined(parts: Iterable[np.ndarray]) -> np.ndarray:
    """One 64-bit digest of several, in their order."""
    total: Any = np.zeros(1, np.uint64)
    for part in parts:
        total = pd.util.hash_array(total * _STIR + part.astype(np.uint64))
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
    texts = [*(str(value).strip().removesuffix(" 00:00:00") for value in values), ""]
    numbers = np.array([as_number(text) for text in texts], dtype=float)
    encoded = np.array([text.encode(errors="replace") for text in texts], dtype=object)
    is_number = ~np.isnan(numbers) | (encoded == b"")
    return np.where(is_number, _of_numbers(numbers), pd.util.hash_array(encoded))[codes]


def signatures(texts: pd.Series) -> np.ndarray:
    """(row, byte) MinHash signatures, of which a text keeps most when a word is corrected."""
    words = [
        str(text).lower().split(maxsplit=_WORDS_SIGNED)[:_WORDS_SIGNED] or [""] for text in texts
    ]
    starts = np.cumsum([0, *map(len, words)])[:-1]
    hashes = np.array([zlib.crc32(w.encode(errors="replace")) for row in words for w in row], "u8")
    signs = np.empty((len(texts), _N_SIGNS), np.uint8)
    for j in range(_N_SIGNS):
        shuffled = pd.util.hash_array(hashes + np.uint64(j << 32))
        signs[:, j] = np.minimum.reduceat(shuffled, starts) % 256
    return signs


def alike(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Which pairs of signatures are those of nearly the same text."""
    return np.asarray((these == those).sum(axis=1) >= _ALIKE)


def _of_numbers(x: np.ndarray) -> np.ndarray:
    """Fractions count to seven digits, since reading a CSV file can change the last of sixteen."""
    with np.errstate(over="ignore"):
        rounded = np.where(x == x.round(), x, x.astype("f4"))
    return pd.util.hash_array(np.where(np.isnan(x), np.nan, rounded + 0.0))


def _of_sparse_rows(matrix: Any) -> np.ndarray:
    entries = combined([matrix.indices, _of_numbers(matrix.data.astype(float))])
    totals = np.r_[np.zeros(1, np.uint64), np.cumsum(entries)]
    return np.diff(totals[matrix.indptr])
