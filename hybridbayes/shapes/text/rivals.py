"""Rival feature models of a text: which there are, and how they are fitted.

Their parameters are too many to sample, so they are taken at their posterior means. Each gives
logits that are linear in a row, and the labels then decide how much each counts. That is fair only
if no label helps to predict itself. EM's clusters remember the labels that they started from, so
each labeled row is scored by a whole run of EM that never saw its label.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, stats

from ...table.distinct import FEWEST_DISTINCT, enough_rows, just_enough
from ...table.encoders.base import Part
from ...table.encoders.words import choose_words, weigh
from ...table.subsets import some_rows
from .copies import with_text_copies
from .mixtures import Gaussian, Mixture, Multinomial
from .topics import N_MEANINGS, N_TOPICS, Matrix, Views, directions

# As in saved files: "words" and whether the unlabeled rows count, or a view and how many topics.
type Rival = tuple[str, int]

FEW_CLASSES = 8  # with more, the Gaussians take more topics
# The prior mean of each rival's weight: words with and without the unlabeled rows, and Gaussians
# over so many topics. A Gaussian's logits are far too large.
_SIZE_OF_WORDS: dict[int, float] = {True: 1.0, False: 0.4}
_SIZE_OF_GAUSSIANS = {6: 0.08, 12: 0.12, 24: 0.05, 50: 0.05, 100: 0.05, N_MEANINGS: 0.05}
_N_FOLDS = 10
_MOST_UNLABELED_FOR_EM = 20_000  # since it runs once more for each fold


class Corpus(NamedTuple):
    """What is known of the training texts and never saved.

    Copies share their code in `originals`. The `bags` have every word that two rows share: rare
    ones show best which rows belong together, though no weight may be kept for them.
    """

    originals: np.ndarray
    bags: sparse.csr_array

    @classmethod
    def of(cls, counts: sparse.csr_array, originals: np.ndarray) -> Self:
        """From the counts of all words, and the codes that the other columns give the rows."""
        originals = with_text_copies(counts, originals)
        shared, shares = choose_words(counts, originals, fewest=2)
        return cls(originals, weigh(counts[:, shared], shares))


class Fitted(NamedTuple):
    """A rival's weights from all labels, and the training rows' logits, none from its own label."""

    weights: np.ndarray
    logits: np.ndarray


def as_part(rival: Rival, n_classes: int) -> Part:
    """How its logits enter the classifier's."""
    view, n = rival
    if view == "words":
        rows = "all" if n else "labeled"
        return Part(f"words of {rows} rows", n_classes, _SIZE_OF_WORDS[n], rival=True)
    return Part(f"clusters in {n} {view}", n_classes, _SIZE_OF_GAUSSIANS[n], rival=True)


def predict_rival(rival: Rival, weights: np.ndarray, bags: Matrix, views: Views) -> np.ndarray:
    """The (row, class) logits of new rows."""
    view, n_topics = rival
    if view == "words":
        return bags @ weights
    return weights[0] + directions(views[view], n_topics) @ weights[1:]


def fit_rivals(
    bags: sparse.csr_array, views: Views, votes: np.ndarray, corpus: Corpus
) -> dict[Rival, Fitted]:
    """Naive Bayes with and without the unlabeled rows, and Gaussians over each view's topics."""
    fitted: dict[Rival, Fitted] = {}
    if bags.shape[1]:
        fitted["words", True] = fit_rival(Multinomial, bags, votes, corpus.originals, corpus.bags)
        fitted["words", False] = fit_rival(Multinomial, bags, votes, corpus.originals, None)
    for view, scores in views.items():
        for n_topics in _numbers_of_topics(scores.shape[1], n_classes=votes.shape[1]):
            fitted[view, n_topics] = _fit_gaussian(scores, n_topics, votes, corpus.originals)
    return fitted


def _numbers_of_topics(n_available: int, n_classes: int) -> list[int]:
    """One for each Gaussian rival. More classes need more topics."""
    if n_classes <= FEW_CLASSES:
        return [6, 12, 24]
    return [24, 100, N_MEANINGS] if n_available > N_TOPICS else [24, 50, 100]


def _fit_gaussian(
    scores: np.ndarray, n_topics: int, votes: np.ndarray, originals: np.ndarray
) -> Fitted:
    """Empty texts take no part, and their logits are missing."""
    scores = scores[:, :n_topics]
    written = scores.any(axis=1)
    logits = np.full(votes.shape, np.nan)
    if not written.any():
        return Fitted(np.zeros((1 + scores.shape[1], votes.shape[1])), logits)
    topics = directions(scores[written], n_topics)
    fitted = fit_rival(Gaussian, topics, votes[written], originals[written], clustered=topics)
    logits[written] = fitted.logits
    return Fitted(fitted.weights, logits)


def fit_rival(
    kind: type[Mixture],
    features: Matrix,
    votes: np.ndarray,
    originals: np.ndarray,
    clustered: Matrix | None,
) -> Fitted:
    """One mixture, fitted with all labels and again without each fold of them.

    `votes` is (row, class), and copies share their code in `originals`. EM clusters the rows by
    their `clustered` values. With None, only the labeled rows count.

    A row whose label is hidden stays among the rows, so that it is scored just as an unlabeled
    row is, which is surer than a new row would be.
    """
    labeled = np.flatnonzero(votes.any(axis=1))
    unlabeled = np.flatnonzero(~votes.any(axis=1))
    used = np.r_[labeled, some_rows(unlabeled, _MOST_UNLABELED_FOR_EM)]
    _, codes = np.unique(originals[used], return_inverse=True)
    mixture = kind(features[used])
    guide = None if clustered is None else kind(clustered[used].astype(np.float32))

    def learn(votes: np.ndarray) -> np.ndarray:
        members = votes if guide is None else guide.cluster(votes)
        return mixture.weights(_hiding_rows(mixture.features, members, codes))

    weights = learn(votes[used])
    logits = kind(features).logits(weights)
    for fold in _folds(features[labeled], originals[labeled]):
        others = votes[used]
        others[fold] = 0
        held_out = mixture.logits(learn(others))[fold]
        logits[labeled[fold]] = _silent_on(held_out, unseen=votes.any(axis=0) & ~others.any(axis=0))
    return Fitted(weights, logits)


def _silent_on(logits: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Logits that say nothing of the classes whose labels were all left out.

    Such a class is modelled as the average text, which fits a row better than a class of a few
    texts does. So it would stand out, and give away the labels that were left out.
    """
    if unseen.all():
        return np.zeros_like(logits)
    return np.where(unseen, logits[:, ~unseen].mean(axis=1, keepdims=True), logits)


def _folds(features: Matrix, originals: np.ndarray) -> list[np.ndarray]:
    """Positions of rows, dealt out by their content alone. Copies go to the same fold."""
    keys = features @ np.random.RandomState(0).random(features.shape[1])
    _, codes = np.unique(originals, return_inverse=True)
    ranks = stats.rankdata(np.bincount(codes, keys).round(6), "ordinal").astype(int) - 1
    folds = ranks[codes] % _N_FOLDS
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]


def _hiding_rows(features: Matrix, members: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Memberships whose clusters give no row away.

    Copies count once, and a cluster of too few rows takes in those that are most like it.
    """
    merge = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    members = members / np.maximum(merge @ members.sum(axis=1), 1)[codes, None]
    sizes = members.sum(axis=0)
    for k in np.flatnonzero(~enough_rows(sizes)):
        if sizes[k] < 0.5:  # it has no row to be like
            members[:, k] = FEWEST_DISTINCT / len(members)
            continue
        likeness = features @ (features.T @ members[:, k])
        ranked = np.argsort(-likeness.round(9), kind="stable")
        firsts = np.sort(np.unique(codes[ranked], return_index=True)[1])
        members[just_enough(ranked[firsts]), k] = 1
    return members
