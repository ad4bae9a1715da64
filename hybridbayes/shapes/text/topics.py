"""A text's topics: the directions in which the rows' weighted counts of words differ most."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ...table.distinct import most_summaries
from ...table.subsets import some_of

type Matrix = np.ndarray | sparse.csr_array
# (row, topic) scores by name: "topics" of the words, and "meanings" from a pretrained model.
type Views = dict[str, np.ndarray]

N_TOPICS = 100
N_MEANINGS = 384  # the most components of a pretrained model's vectors that are kept
_N_LEADING = 12  # topics, which also get weights apart from the rest, and say which rows are alike
_MOST_ROWS_FOR_AXES = 20_000  # which bounds the time of the decomposition


def leading_axes(rows: Matrix, originals: np.ndarray, most: int = N_TOPICS) -> np.ndarray:
    """(column, topic). They are far fewer than the rows, which could otherwise be read off them.

    Rows with the same code in `originals` are copies, and count once together.
    """
    some = some_of(rows.shape[0], _MOST_ROWS_FOR_AXES)
    _, codes, n_copies = np.unique(originals[some], return_inverse=True, return_counts=True)
    rank = min(most_summaries(len(n_copies), most), rows.shape[1])
    if not rank:
        return np.zeros((0, 0), np.float32)
    weighted = sparse.diags_array(n_copies[codes] ** -0.5) @ rows[some]
    _, _, axes = randomized_svd(weighted, rank, n_iter=4, random_state=0)
    return np.ascontiguousarray(axes.T, np.float32)


def directions(scores: np.ndarray, n_topics: int) -> np.ndarray:
    """The first topics' scores as rows of length 1, and NaN for an empty text."""
    first = scores[:, :n_topics]
    with np.errstate(invalid="ignore"):
        return first / np.linalg.norm(first, axis=1, keepdims=True)


def leading_and_all(views: Views) -> list[np.ndarray]:
    """For each view, the directions of its leading topics and then those of all."""
    return [directions(scores, n) for scores in views.values() for n in (_N_LEADING, N_TOPICS)]
