"""Rival feature models of a text, each a mixture with one cluster for each class.

Their parameters are too many to sample, so they are taken at their posterior means. Each gives
logits that are linear in a row, and the labels then decide how much each counts. That is fair only
if no label helps to predict itself. EM's clusters remember the labels that they started from, so
each labeled row is scored by a whole run of EM that never saw its label.
"""

from typing import Any

import numpy as np
from scipy import sparse

from ...table.distinct import FEWEST_DISTINCT, enough_rows, just_enough
from ...table.subsets import some_rows
from ..softmax import softmax_in_place

# Each word's count in each class gets a little more. Many classes share that, or it would outweigh
# their few rows and one cluster would swallow the others.
_PSEUDOCOUNT, _SHARED_PSEUDOCOUNT = 0.05, 0.2
# Of EM. With many classes, the clusters soon drift away from them.
_MOST_ROUNDS, _FEWEST_ROUNDS, _SHARED_ROUNDS = 32, 6, 160
_N_FOLDS = 10
_NEGLIGIBLE = -40  # a logit; far smaller probabilities are slow to multiply
_MOST_UNLABELED = 20_000  # that EM learns from, since it runs once more for each fold


class Mixture:
    """A kind of mixture over some (row, feature) values. It knows no labels."""

    def __init__(self, features: Any) -> None:
        self.features = features

    def weights(self, members: np.ndarray) -> np.ndarray:
        """The (feature, class) weights of the logits, from (row, class) memberships."""
        raise NotImplementedError

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """As (row, class)."""
        return self.features @ weights


class Multinomial(Mixture):
    """Naive Bayes over weighted counts of words."""

    def weights(self, members: np.ndarray) -> np.ndarray:
        pseudocount = min(_PSEUDOCOUNT, _SHARED_PSEUDOCOUNT / members.shape[1])
        counts = self.features.T @ members + pseudocount
        return np.log(counts / counts.sum(axis=0))


class Gaussian(Mixture):
    """Gaussians over topics, with one covariance. The first weight is the intercept."""

    def __init__(self, features: np.ndarray) -> None:
        super().__init__(features)
        self._centre, n_topics = features.mean(axis=0), features.shape[1]
        self._overall = np.cov(features.T, bias=True) + 1e-3 * np.eye(n_topics)
        self._prior_rows = n_topics + 10  # that have the overall covariance

    def weights(self, members: np.ndarray) -> np.ndarray:
        topics, sizes = self.features, members.sum(axis=0)
        sums = members.T @ topics
        means = (sums + 0.1 * self._centre) / (sizes[:, None] + 0.1)
        squares = (topics.T * members.sum(axis=1)) @ topics
        scatter = squares - sums.T @ means - means.T @ sums + (means.T * sizes) @ means
        covariance = (scatter + self._prior_rows * self._overall) / (sizes.sum() + self._prior_rows)
        slopes = np.linalg.solve(covariance, means.T)
        return np.vstack([-(means.T * slopes).sum(axis=0) / 2, slopes])

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return weights[0] + self.features @ weights[1:]


def fit_rival(
    kind: type[Mixture], features: Any, votes: np.ndarray, originals: np.ndarray, clustered: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The weights from all labels, and the training rows' logits, none from its own label.

    `votes` is (row, class), and copies share their code in `originals`. EM clusters the rows by
    their `clustered` values. With None, only the labeled rows count.

    A row whose label is hidden stays among the rows, so that it is scored just as an unlabeled
    row is, which is surer than a new row would be.
    """
    labeled = np.flatnonzero(votes.any(axis=1))
    used = np.r_[labeled, some_rows(np.flatnonzero(~votes.any(axis=1)), _MOST_UNLABELED)]
    mixture, codes = kind(features[used]), np.unique(originals[used], return_inverse=True)[1]
    guide = None if clustered is None else kind(clustered[used].astype(np.float32))

    def learn(votes: np.ndarray) -> np.ndarray:
        members = votes if guide is None else _clusters(guide, votes)
        return mixture.weights(_hiding_rows(mixture.features, members, codes))

    weights = learn(votes[used])
    logits = kind(features).logits(weights)
    for fold in _folds(features[labeled], originals[labeled]):
        others = votes[used]
        others[fold] = 0
        logits[labeled[fold]] = mixture.logits(learn(others))[fold]
    return weights, logits


def _folds(features: Any, originals: np.ndarray) -> list[np.ndarray]:
    """Positions of rows, dealt out by their content alone. Copies go to the same fold."""
    keys = features @ np.random.RandomState(0).random(features.shape[1])
    codes = np.unique(originals, return_inverse=True)[1]
    ranks = np.argsort(np.argsort(np.bincount(codes, keys).round(6), kind="stable"))
    folds = ranks[codes] % _N_FOLDS
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]


def _clusters(mixture: Mixture, votes: np.ndarray) -> np.ndarray:
    """(row, class) memberships by EM from the labels, which keep their classes."""
    labeled = votes.any(axis=1)
    if labeled.all():
        return votes
    # A class without a label starts as a few average rows.
    members = (votes + (votes.sum(axis=0) == 0) * FEWEST_DISTINCT / len(votes)).astype(np.float32)
    for _ in range(np.clip(_SHARED_ROUNDS // votes.shape[1], _FEWEST_ROUNDS, _MOST_ROUNDS)):
        logits = mixture.logits(mixture.weights(members).astype(np.float32))
        logits += np.log(members.sum(axis=0) + 1)
        members = softmax_in_place(logits, axis=1, floor=_NEGLIGIBLE)
        members[labeled] = votes[labeled]
    return members.astype(float)


def _hiding_rows(features: Any, members: np.ndarray, codes: np.ndarray) -> np.ndarray:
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
