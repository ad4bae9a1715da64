"""Texts that are copies or near copies, as a note is that was carried over from the last visit."""

import numpy as np
import pandas as pd
from scipy import sparse

_FEWEST_WORDS = 8  # shorter texts are alike by chance
_MOST_REPEATS = 10  # a column whose texts repeat more often on average is a list of set phrases
_RARE_IN_TEXTS = 30  # only a word in so few texts can tell a copy from another use of a template
_OVERLAP = 0.7  # the share of the longer text's words that a copy has too


def with_text_copies(counts: sparse.csr_array, originals: np.ndarray) -> np.ndarray:
    """The rows' codes, in which each copy of a text has the code of the first row with it."""
    present = sparse.csr_array(counts > 0, dtype=np.float32)
    keys = present @ np.random.RandomState(0).random(counts.shape[1])
    texts = pd.factorize(keys.round(9))[0]
    first_rows = np.unique(texts, return_index=True)[1]
    if (keys > 0).sum() > _MOST_REPEATS * len(first_rows):
        return originals
    earliest = _earliest_alike(present[first_rows])[texts]
    long = present.sum(axis=1) >= _FEWEST_WORDS
    copied = long & (first_rows[earliest] != np.arange(len(texts)))
    # Each code moves as a whole, so that rows which were copies stay so.
    moved = np.arange(originals.max(initial=0) + 1)
    np.minimum.at(moved, originals[copied], originals[first_rows[earliest[copied]]])
    return moved[originals]


def _earliest_alike(present: sparse.csr_array) -> np.ndarray:
    """For each of some different texts, the first that it nearly equals, which may be itself."""
    rare = present[:, present.sum(axis=0) <= min(_RARE_IN_TEXTS, present.shape[0] / 4)]
    shared = sparse.tril(rare @ rare.T, -1, "coo")
    later, earlier = shared.coords
    likely = shared.data >= _OVERLAP / 2 * _larger(rare, later, earlier)
    later, earlier = later[likely], earlier[likely]
    overlap = (present[later] * present[earlier]).sum(axis=1)
    alike = overlap >= _OVERLAP * _larger(present, later, earlier)
    earliest = np.arange(present.shape[0])
    np.minimum.at(earliest, later[alike], earlier[alike])
    return earliest


def _larger(present: sparse.csr_array, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The number of words in the longer text of each pair."""
    lengths = present.sum(axis=1)
    return np.maximum(lengths[these], lengths[those])
