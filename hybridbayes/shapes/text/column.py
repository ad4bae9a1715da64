"""A column of free text, or of sparse counts of words: its topics and its rivals' logits."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ...table.encoders.base import TRAINING_OUTPUTS, Clue, Encoder, Part, Reading, Supervision
from ...table.encoders.choice import COUNTS, TEXT
from ...table.encoders.words import (
    MAX_WORDS,
    NO_WORDS,
    check_vocabulary,
    choose_words,
    count_words,
    read_texts,
    weigh,
)
from ...table.frames import SparseRow
from .echoes import Echo, fit_echo, predict_echo
from .rivals import Corpus, as_part, fit_rivals, predict_rival
from .topics import Matrix, Views, leading_and_all, leading_axes

_SIZES = {"leading": 1.0, "all": 2.0}  # the prior mean of the amplitude of those topics' weights
_LEAST_SPREAD = 0.05  # or texts that are all but equal would have their differences blown up
_MOST_WORDS_COMPARED = 3000  # each costs a summary one prediction


class Words(Encoder):
    """The classifier's own part takes the topics, and rival models add their logits.

    Its state has the kept `words`, their `shares` of the rows, the `typical` text's bag, the
    topics' `axes`, their `means` and `spreads`, and the rivals' weights as `models`. A subclass may
    add `views` of its own to that of the topics. Where there are guesses, `echoes` has what the
    words say of each.
    """

    kind = TEXT
    heading = "text"
    method = "Texts enter through their topics and models of their words."
    is_text = True

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> Encoder | str:
        counts, words = cls._count_all(name, cells)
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
        state |= cls._learn_views(name, cells, reading._replace(originals=corpus.originals))
        encoder = cls(name, (), state, memo={"cells": cells, "bags": bags, "corpus": corpus})
        return encoder._with_moments(cells, bags)

    @classmethod
    def _count_all(cls, name: Hashable, cells: pd.Series) -> tuple[sparse.csr_array, np.ndarray]:
        """The (row, word) counts of every word in the cells, and those words."""
        return count_words(read_texts(name, cells))

    @classmethod
    def _learn_views(cls, name: Hashable, cells: pd.Series, reading: Reading) -> dict[str, Any]:
        """The state that a subclass needs for its own views."""
        return {}

    def _with_moments(self, cells: pd.Series, bags: sparse.csr_array) -> Encoder | str:
        """A copy that standardises the topics as they are in these rows, and has their columns."""
        views = self._views(cells, bags)
        if not views:
            return NO_WORDS
        topics = leading_and_all(views)
        means = [np.nanmean(x, axis=0) for x in topics]
        spreads = [max(np.sqrt(np.nanvar(x, axis=0).sum()), _LEAST_SPREAD) for x in topics]
        state = {**self.state, "means": means, "spreads": spreads, "views": list(views)}
        return replace(self, state=state).with_parts((topics[0] - means[0]) / spreads[0])

    def _count(self, cells: pd.Series) -> sparse.csr_array:
        """The (row, word) counts of the words that were kept."""
        counts, _ = count_words(self._texts(cells), self.state["words"])
        return counts

    def _texts(self, cells: pd.Series) -> list[str]:
        return read_texts(self.name, cells, self.state.get("strip_markup", True))

    def _bags(self, cells: pd.Series) -> sparse.csr_array:
        if cells is self.memo.get("cells"):
            return self.memo["bags"]
        return weigh(self._count(cells), self.state["shares"])

    def _corpus(self, cells: pd.Series, reading: Reading) -> Corpus:
        if cells is self.memo.get("cells"):
            return self.memo["corpus"]
        counts, _ = self._count_all(self.name, cells)
        return Corpus.of(counts, reading.originals_of(cells))

    def _views(self, cells: pd.Series, bags: Matrix) -> Views:
        """The scores of some texts, which are 0 for an empty one."""
        return self._topics(bags)

    def _views_of_average(self, bags: "ShiftedBags") -> Views:
        """The scores of the average text with some words added, for which there are no cells."""
        return self._topics(bags)

    def _topics(self, bags: Matrix) -> Views:
        return {"topics": bags @ self.state["axes"]} if self.state["words"] else {}

    def with_labels(self, cells: pd.Series, supervision: Supervision, reading: Reading) -> Encoder:
        bags = self._bags(cells)
        views = self._views(cells, bags)
        rivals = {}
        if supervision.generative:
            rivals = fit_rivals(bags, views, supervision.votes, self._corpus(cells, reading))
        models = {rival: fitted.weights for rival, fitted in rivals.items()}
        outputs = self._join(views, [fitted.logits for fitted in rivals.values()])
        state = {**self.state, "models": models} | self._learn_clues(cells, supervision, reading)
        refitted = replace(self, state=state, memo={})
        refitted.memo[TRAINING_OUTPUTS] = refitted.with_clues(outputs, bags, cells)
        return refitted.with_parts()

    def _learn_clues(
        self, cells: pd.Series, supervision: Supervision, reading: Reading
    ) -> dict[str, Any]:
        """The state for its clues, if there are guesses."""
        echoes = {}
        for name, codes in supervision.guesses:
            if echo := self._echo(name, codes, cells, reading, len(supervision.names)):
                echoes[name] = echo
        return {"echoes": echoes} if echoes else {}

    def _echo(
        self, name: Hashable, codes: np.ndarray, cells: pd.Series, reading: Reading, n_classes: int
    ) -> Echo | None:
        """It is kept for refits, until there is another class."""
        kept = self.memo.setdefault("echoes", {})
        key = n_classes, codes.tobytes()
        if name not in kept or kept[name][0] != key:
            originals = self._corpus(cells, reading).originals
            kept[name] = key, fit_echo(self._bags(cells), codes, originals, n_classes)
        return kept[name][1]

    @property
    def clues(self) -> list[Clue]:
        echoes = self.state.get("echoes", {})
        return [Clue("words", name, echo["n_classes"]) for name, echo in echoes.items()]

    def _clue_outputs(self, bags: Matrix, cells: pd.Series | None) -> list[np.ndarray]:
        """For each of the clues. The average text has no cells."""
        return [predict_echo(echo, bags) for echo in self.state.get("echoes", {}).values()]

    def with_clues(self, outputs: np.ndarray, bags: Matrix, cells: pd.Series | None) -> np.ndarray:
        """The parts' outputs and then the clues', which are missing too for an empty text."""
        if not self.clues:
            return outputs
        clues = np.column_stack(self._clue_outputs(bags, cells))
        return np.hstack([outputs, np.where(np.isnan(outputs[:, :1]), np.nan, clues)])

    def encode(self, cells: pd.Series) -> np.ndarray:
        bags = self._bags(cells)
        return self.with_clues(self._outputs(self._views(cells, bags), bags), bags, cells)

    def _outputs(self, views: Views, bags: Matrix) -> np.ndarray:
        models = self.state["models"].items()
        logits = [predict_rival(rival, weights, bags, views) for rival, weights in models]
        return self._join(views, logits)

    def _join(self, views: Views, rivals: list[np.ndarray]) -> np.ndarray:
        """The standardised topics and each rival's centred logits, all NaN for an empty text."""
        topics = leading_and_all(views)
        moments = zip(topics, self.state["means"], self.state["spreads"], strict=True)
        standardised = [(x - mean) / spread for x, mean, spread in moments]
        centred = [logits - logits.mean(axis=1, keepdims=True) for logits in rivals]
        outputs = np.hstack([*standardised, *centred])
        outputs[np.isnan(topics[0][:, 0])] = np.nan
        return outputs

    @property
    def parts(self) -> list[Part]:
        topics = [(which, view) for view in self.state["views"] for which in _SIZES]
        own = [
            Part(f"{which} {view}", len(mean), _SIZES[which])
            for (which, view), mean in zip(topics, self.state["means"], strict=True)
        ]
        models = self.state["models"].items()
        return own + [as_part(rival, n_classes=weights.shape[1]) for rival, weights in models]

    def is_novel(self, cells: pd.Series) -> np.ndarray:
        written = np.array([bool(text) for text in self._texts(cells)], dtype=bool)
        return written & np.isnan(self.encode(cells)[:, 0])

    @property
    def reference(self) -> Any:
        return "absent"

    @property
    def word_shares(self) -> np.ndarray:
        return self.state["shares"][:_MOST_WORDS_COMPARED]

    def comparisons(self) -> tuple[list[Any], np.ndarray]:
        """The average text, and the same with each common word added at its usual weight."""
        words = self.state["words"][:_MOST_WORDS_COMPARED]
        average = self.state["typical"]
        usual_weights = average[: len(words)] / self.word_shares
        nothing = sparse.csr_array((1, len(average)))
        each_word = sparse.diags_array(usual_weights, shape=(len(words), len(average)))
        bags = ShiftedBags(sparse.vstack([nothing, each_word]).tocsr(), average)
        outputs = self._outputs(self._views_of_average(bags), bags)
        return words, self.with_clues(outputs, bags, None)

    def describe(self) -> str:
        return f"{self.name} ({len(self.state['words'])} words)"


class WordCounts(Words):
    """A sparse matrix, whose words are the positions of its columns."""

    kind = COUNTS

    @property
    def sparse_width(self) -> int:
        return self.state["width"]

    @classmethod
    def _count_all(cls, name: Hashable, cells: pd.Series) -> tuple[sparse.csr_array, np.ndarray]:
        counts = _sparse_rows(name, cells)
        return counts, np.arange(min(counts.shape[1], MAX_WORDS))

    def _count(self, cells: pd.Series) -> sparse.csr_array:
        return _sparse_rows(self.name, cells, self.sparse_width)[:, self.state["words"]]


class ShiftedBags(NamedTuple):
    """Sparse rows plus one dense row, without the dense sum."""

    rows: sparse.csr_array
    shift: np.ndarray

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        return self.rows @ weights + self.shift @ weights


def _sparse_rows(name: Hashable, cells: pd.Series, width: int | None = None) -> sparse.csr_array:
    """The counts that the cells stand for, which must have this `width` if one is given."""
    if not isinstance(cells.iloc[0], SparseRow):
        raise ValueError(f"Column {name!r} takes rows of a sparse matrix, and no values.")
    matrix = cells.iloc[0].matrix
    if width is not None and matrix.shape[1] != width:
        raise ValueError(
            f"X has {matrix.shape[1]} features, but hybridbayes is expecting {width} features as "
            "input."
        )
    counts = matrix[[cell.position for cell in cells]]
    counts.sum_duplicates()
    if not (np.isfinite(counts.data) & (counts.data >= 0)).all():
        raise ValueError(
            "A sparse X is read as counts of words, but it has negative, NaN or inf entries. "
            "If they are measurements, pass X.toarray()."
        )
    return counts
