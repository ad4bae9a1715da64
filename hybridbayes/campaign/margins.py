"""A second opinion on which rows a search should read next.

A search's labels are all of likely rows, and say little of the rest of the table. A straight
boundary carries over to those rows better than a flexible one, and pairs of words catch phrases
that the model's topics miss. It only orders rows: every probability comes from the draws.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC

from ..shapes.geometry import Geometry
from ..table.encoders.words import read_texts
from ..table.frames import is_sparse
from ..table.table import Table

_SOFTNESS = 0.1  # scikit-learn's C, which is small since there are few finds among many words


class Margins:
    """A linear support vector machine, on the table's columns and its texts' words and pairs."""

    def __init__(self, table: Table) -> None:
        schema = table.schema
        texts = [e.name for e in schema.encoders if e.is_text and not is_sparse(table.frame)]
        parts = [_words_and_pairs(read_texts(name, table.frame[name])) for name in texts]
        if len(texts) < len(schema.encoders):
            points = Geometry.plain(schema).points(schema, table.raw)
            parts.append(sparse.csr_matrix(points))
        parts.append(sparse.csr_matrix((len(table.frame), 1)))  # in case those have no column
        self._features = sparse.hstack(parts, format="csr")

    def of(self, rows: np.ndarray, labels: np.ndarray, is_find: np.ndarray) -> np.ndarray:
        """How far each of the rows lies on the finds' side. `labels` has None for no label."""
        labeled = np.flatnonzero(pd.notna(labels))
        machine = LinearSVC(C=_SOFTNESS, class_weight="balanced", dual=False)
        machine.fit(self._features[labeled], is_find[labeled])
        return np.asarray(machine.decision_function(self._features[rows]))


def _words_and_pairs(texts: list[str]) -> sparse.csr_matrix:
    counts = HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None).transform(texts)
    is_shared = counts.getnnz(axis=0) > 1
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts)[:, is_shared]
