"""Mixtures of texts with one cluster for each class, and EM for them."""

import numpy as np

from ...table.distinct import FEWEST_DISTINCT
from ..softmax import softmax_in_place
from .topics import Matrix

_PSEUDOCOUNT = 0.05  # which is added to each word's count in each class
# Many classes share this much, or it would outweigh their few rows and one cluster would swallow
# the others.
_SHARED_PSEUDOCOUNT = 0.2
_RIDGE = 1e-3  # keeps the covariance of all rows invertible
_ROWS_AT_CENTRE = 0.1  # which each Gaussian's mean counts, so that an empty cluster has one
# The classes share these rounds of EM, since many clusters soon drift away from their classes.
_SHARED_ROUNDS = 160
_FEWEST_ROUNDS = 6
_MOST_ROUNDS = 32
_NEGLIGIBLE_LOGIT = -40  # far smaller probabilities are slow to multiply


class Mixture:
    """A kind of mixture over some (row, feature) values. It knows no labels."""

    def __init__(self, features: Matrix) -> None:
        self.features = features

    def weights(self, members: np.ndarray) -> np.ndarray:
        """The (feature, class) weights of the logits, from (row, class) memberships."""
        raise NotImplementedError

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """As (row, class)."""
        return self.features @ weights

    def cluster(self, votes: np.ndarray) -> np.ndarray:
        """(row, class) memberships by EM from the labels, which keep their classes."""
        labeled = votes.any(axis=1)
        if labeled.all():
            return votes
        # A class without a label starts as a few average rows.
        unseen = votes.sum(axis=0) == 0
        members = (votes + unseen * FEWEST_DISTINCT / len(votes)).astype(np.float32)
        n_rounds = np.clip(_SHARED_ROUNDS // votes.shape[1], _FEWEST_ROUNDS, _MOST_ROUNDS)
        for _ in range(n_rounds):
            logits = self.logits(self.weights(members).astype(np.float32))
            logits += np.log(members.sum(axis=0) + 1)
            members = softmax_in_place(logits, axis=1, floor=_NEGLIGIBLE_LOGIT)
            members[labeled] = votes[labeled]
        return members.astype(float)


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
        n_topics = features.shape[1]
        self._centre = features.mean(axis=0)
        self._overall = np.cov(features.T, bias=True) + _RIDGE * np.eye(n_topics)
        self._prior_rows = n_topics + 10  # that have the overall covariance

    def weights(self, members: np.ndarray) -> np.ndarray:
        topics = self.features
        sizes = members.sum(axis=0)
        sums = members.T @ topics
        means = (sums + _ROWS_AT_CENTRE * self._centre) / (sizes[:, None] + _ROWS_AT_CENTRE)
        squares = (topics.T * members.sum(axis=1)) @ topics
        scatter = squares - sums.T @ means - means.T @ sums + (means.T * sizes) @ means
        covariance = (scatter + self._prior_rows * self._overall) / (sizes.sum() + self._prior_rows)
        slopes = np.linalg.solve(covariance, means.T)
        intercepts = -(means.T * slopes).sum(axis=0) / 2
        return np.vstack([intercepts, slopes])

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return weights[0] + self.features @ weights[1:]
