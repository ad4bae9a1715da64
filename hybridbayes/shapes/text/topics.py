"""Free text, and sparse counts of words."""

import itertools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ...table.distinct import most_summaries
from ...table.encoders.base import Encoder, Part, Reading, Supervision
from ...table.encoders.words import (
    MAX_WORDS,
    check_vocabulary,
    choose_words,
    count_words,
    read_texts,
    weigh,
)
from ...table.frames import SparseRow
from ...table.subsets import some_of
from .copies import with_text_copies
from .rivals import Gaussian, Multinomial, fit_rival

NO_WORDS = "no word that five rows share"
FEW_CLASSES = 8
ALL_MEANINGS = 384  # the most components of a pretrained model's vectors that are kept
_N_TOPICS, _N_THEMES, _MOST_ROWS, _MOST_COMPARED = 100, 12, 20_000, 3000
# The prior mean of each rival's weight: words with and without the unlabeled rows, and Gaussians
# over so many topics. A Gaussian's logits are far too large.
_WORD_MODELS = {True: 1.0, False: 0.4}
_TOPIC_MODELS = {6: 0.08, 12: 0.12, 24: 0.05, 50: 0.05, 100: 0.05, ALL_MEANINGS: 0.05}


class Corpus(NamedTuple):
    """What is known of the training texts and never saved.

    Copies share their code in `originals`. The `bags` have every word that two rows share: rare
    ones show best which rows belong together, though no weight may be kept for them.
    """

    originals: np.ndarray
    bags: Any

    @classmethod
    def of(cls, counts: Any, rows: np.ndarray) -> Self:
        """From the counts of all words, and the codes that the other columns give the rows."""
        originals = with_text_copies(counts, rows)
        shared, shares = choose_words(counts, originals, fewest=2)
        return cls(originals, weigh(counts[:, shared], shares))


class Words(Encoder):
    """The classifier's own part takes the leading topics, and rival models add their logits.

    Topics are singular vectors of the weighted counts. A subclass may add views of its own.
    """

    kind = "text"

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> Encoder | str:
        counts, words = cls(name)._count(cells)
        check_vocabulary(name, counts)
        corpus = Corpus.of(counts, reading.originals_of(cells))
        kept, shares = choose_words(counts, corpus.originals)
        bags = weigh(counts[:, kept], shares)
        state = {
            "words": words[kept].tolist(),
            "shares": shares,
            "width": counts.shape[1],
            "models": {},
            "axes": leading_axes(bags, corpus.originals),
            "typical": np.asarray(bags.sum(axis=0)) / len(cells),
        }
        memo = {"cells": cells, "bags": bags, "corpus": corpus}
        state |= cls._learn_views(name, cells, reading._replace(originals=corpus.originals))
        draft = cls(name, (), state, memo)
        if not (views := draft._views(cells, bags)):
            return NO_WORDS
        shapes = [_unit(x[:, :n]) for x in views.values() for n in (_N_THEMES, _N_TOPICS)]
        spreads = [max(np.sqrt(np.nanvar(x, axis=0).sum()), 0.05) for x in shapes]
        moments = {"means": [np.nanmean(x, axis=0) for x in shapes], "spreads": spreads}
        draft = replace(draft, state={**draft.state, **moments, "views": list(views)})
        return draft.with_parts((shapes[0] - np.nanmean(shapes[0], axis=0)) / spreads[0])

    @classmethod
    def _learn_views(cls, name: Hashable, cells: pd.Series, reading: Reading) -> dict[str, Any]:
        return {}

    def _count(self, cells: pd.Series) -> tuple[Any, np.ndarray]:
        return count_words(self._texts(cells), self.state.get("words"))

    def _texts(self, cells: pd.Series) -> list[str]:
        return read_texts(self.name, cells, self.state.get("strip_markup", True))

    def _bags(self, cells: pd.Series) -> Any:
        if cells is self.memo.get("cells"):
            return self.memo["bags"]
        return weigh(self._count(cells)[0], self.state["shares"])

    def _views(self, cells: pd.Series | None, bags: Any) -> dict[str, np.ndarray]:
        """(row, topic) scores by name, which are 0 for an empty text."""
        return {"topics": bags @ self.state["axes"]} if self.state["words"] else {}

    def with_labels(self, cells: pd.Series, supervision: Supervision, reading: Reading) -> Encoder:
        bags = self._bags(cells)
        views = self._views(cells, bags)
        if cells is self.memo.get("cells"):
            corpus = self.memo["corpus"]
        else:
            corpus = Corpus.of(type(self)(self.name)._count(cells)[0], reading.originals_of(cells))
        found = {}
        if supervision.generative:
            found = _fit_rivals(bags, views, supervision.votes, corpus)
        logits = [_centred(logits) for _, logits in found.values()]
        models = {key: weights for key, (weights, _) in found.items()}
        other = replace(self, state={**self.state, "models": models}, memo={}).with_parts(
            np.zeros((0, 0))
        )
        raw = self._join(views, logits)
        columns = self.columns + other.columns[len(self.columns) :]
        return replace(other, columns=columns, memo={"raw": raw})

    def encode(self, cells: pd.Series) -> np.ndarray:
        bags = self._bags(cells)
        return self._outputs(self._views(cells, bags), bags)

    def _outputs(self, views: dict[str, np.ndarray], bags: Any) -> np.ndarray:
        logits = [
            bags @ weights
            if view == "words"
            else weights[0] + _unit(views[view][:, :n]) @ weights[1:]
            for (view, n), weights in self.state["models"].items()
        ]
        return self._join(views, list(map(_centred, logits)))

    def _join(self, views: dict[str, np.ndarray], logits: list[np.ndarray]) -> np.ndarray:
        shapes = [_unit(x[:, :n]) for x in views.values() for n in (_N_THEMES, _N_TOPICS)]
        moments = zip(shapes, self.state["means"], self.state["spreads"], strict=True)
        raw = np.hstack([*((x - mean) / spread for x, mean, spread in moments), *logits])
        raw[np.isnan(shapes[0][:, 0])] = np.nan
        return raw

    @property
    def parts(self) -> list[Part]:
        names = [f"{kind} {view}" for view in self.state["views"] for kind in ("leading", "all")]
        own = zip(names, self.state["means"], itertools.cycle([1.0, 2.0]))
        parts = [Part(name, len(mean), size) for name, mean, size in own]
        for (view, n), weights in self.state["models"].items():
            name = (
                f"words of {'all' if n else 'labeled'} rows"
                if view == "words"
                else f"clusters in {n} {view}"
            )
            size = _WORD_MODELS[n] if view == "words" else _TOPIC_MODELS[n]
            parts.append(Part(name, weights.shape[1], size, rival=True))
        return parts

    def is_novel(self, cells: pd.Series) -> np.ndarray:
        written = np.array([bool(text) for text in self._texts(cells)], dtype=bool)
        return written & np.isnan(self.encode(cells)[:, 0])

    @property
    def reference(self) -> Any:
        return "absent"

    def comparisons(self) -> tuple[list[Any], np.ndarray]:
        """The average text, and the same with each common word added at its usual weight."""
        words, typical = self.state["words"][:_MOST_COMPARED], self.state["typical"]
        usual = (typical / self.state["shares"])[: len(words)]
        added = sparse.vstack(
            [
                sparse.csr_array((1, len(typical))),
                sparse.diags_array(usual, shape=(len(words), len(typical))),
            ]
        ).tocsr()
        return words, self._outputs(self._views(None, shifted := _Shifted(added, typical)), shifted)

    def describe(self) -> str:
        return f"{self.name} ({len(self.state['words'])} words)"


class WordCounts(Words):
    """A sparse matrix, whose words are the positions of its columns."""

    kind = "counts"

    def _count(self, cells: pd.Series) -> tuple[Any, np.ndarray]:
        if not isinstance(cells.iloc[0], SparseRow):
            raise ValueError(f"Column {self.name!r} takes rows of a sparse matrix, and no values.")
        matrix = cells.iloc[0].matrix
        if matrix.shape[1] != self.state.get("width", matrix.shape[1]):
            raise ValueError(
                f"X has {matrix.shape[1]} features, but hybridbayes is expecting "
                f"{self.state['width']} features as input."
            )
        counts = matrix[[cell.position for cell in cells]]
        counts.sum_duplicates()
        if not (np.isfinite(counts.data) & (counts.data >= 0)).all():
            raise ValueError(
                "A sparse X is read as counts of words, but it has negative, NaN or inf entries. "
                "If they are measurements, pass X.toarray()."
            )
        words = np.arange(min(matrix.shape[1], MAX_WORDS))
        return (counts[:, self.state["words"]] if self.state else counts), words


class _Shifted(NamedTuple):
    """Sparse rows plus one dense row, without the dense sum."""

    rows: Any
    shift: np.ndarray

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        return self.rows @ weights + self.shift @ weights


def _fit_rivals(
    bags: Any, views: dict[str, np.ndarray], votes: np.ndarray, corpus: Corpus
) -> dict[tuple[str, int], tuple[np.ndarray, np.ndarray]]:
    """Each rival's weights, and its logits for the training rows."""
    found: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]] = {}
    if bags.shape[1]:
        for unlabeled in _WORD_MODELS:
            clustered = corpus.bags if unlabeled else None
            found["words", unlabeled] = fit_rival(
                Multinomial, bags, votes, corpus.originals, clustered
            )
    for view, n in _gaussians(views, votes.shape[1]):
        scores = views[view]
        written, logits = scores[:, :n].any(axis=1), np.full(votes.shape, np.nan)
        if written.any():
            topics = _unit(scores[written, :n])
            weights, logits[written] = fit_rival(
                Gaussian, topics, votes[written], corpus.originals[written], clustered=topics
            )
        else:
            weights = np.zeros((1 + scores[:, :n].shape[1], votes.shape[1]))
        found[view, n] = weights, logits
    return found


def _gaussians(views: dict[str, np.ndarray], n_classes: int) -> list[tuple[str, int]]:
    """Each Gaussian rival's view and its number of topics. More classes need more of those."""
    if n_classes <= FEW_CLASSES:
        return list(itertools.product(views, (6, 12, 24)))
    widest = {view: ALL_MEANINGS if x.shape[1] > _N_TOPICS else 50 for view, x in views.items()}
    return [(view, n) for view in views for n in sorted({24, 100, widest[view]})]


def leading_axes(rows: Any, originals: np.ndarray, most: int = _N_TOPICS) -> np.ndarray:
    """(column, topic). They are far fewer than the rows, which could otherwise be read off them.

    Rows with the same code in `originals` are copies, and count once together.
    """
    some = some_of(rows.shape[0], _MOST_ROWS)
    _, codes, n_copies = np.unique(originals[some], return_inverse=True, return_counts=True)
    rows = sparse.diags_array(n_copies[codes] ** -0.5) @ rows[some]
    rank = min(most_summaries(len(n_copies), most), rows.shape[1])
    axes = randomized_svd(rows, rank, n_iter=4, random_state=0)[2].T if rank else np.zeros((0, 0))
    return np.ascontiguousarray(axes, np.float32)


def _unit(scores: np.ndarray) -> np.ndarray:
    """Rows of length 1, and NaN for an empty text."""
    with np.errstate(invalid="ignore"):
        return scores / np.linalg.norm(scores, axis=1, keepdims=True)


def _centred(logits: np.ndarray) -> np.ndarray:
    return logits - logits.mean(axis=1, keepdims=True)
