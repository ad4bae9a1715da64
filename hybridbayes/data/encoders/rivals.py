"""Rival feature models of a text, each a mixture with one cluster for each class.

Their parameters are too many to sample, so they are taken at their posterior means. Each gives
logits that are linear in a row, and the labels then decide how much each counts. That is fair only
if no label vouches for itself, so a training row's logits never rest on its own label.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse, special

from .words import FEWEST_ROWS

_ADDED = 0.05  # to each word's count
_ROUNDS = 32


def word_model(bags: Any, votes: np.ndarray, unlabeled: bool) -> tuple[np.ndarray, np.ndarray]:
    """A multinomial's (word, class) log probabilities, and the training rows' logits."""

    def logs(counts: np.ndarray) -> np.ndarray:
        return np.log(counts / counts.sum(axis=0))

    members = _clusters(votes, lambda m: bags @ logs(bags.T @ m + _ADDED)) if unlabeled else votes
    # The words of a class with very few rows would give those rows away.
    members = np.where(
        members.sum(axis=0) > FEWEST_ROWS - 0.5, members, members.mean(axis=1)[:, None]
    )
    counts = bags.T @ members + _ADDED
    logits, rows = bags @ logs(counts), np.flatnonzero(votes.any(axis=1) & members.any(axis=1))
    own = sparse.coo_array(bags[rows])  # each of these is scored with its own words taken out
    rest = counts[own.col] - own.data[:, None] * members[rows][own.row]
    totals = counts.sum(axis=0) - own.sum(axis=1)[:, None] * members[rows]
    logits[rows] = 0
    np.add.at(logits, rows[own.row], own.data[:, None] * np.log(rest / totals[own.row]))
    return logs(counts), logits


def topic_model(topics: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian's (1 + topic, class) weights, and the training rows' logits."""
    design, ballast = np.c_[np.ones(len(topics)), topics], topics.shape[1] + 10
    if not len(topics):
        return np.zeros((design.shape[1], votes.shape[1])), votes
    total = np.cov(topics.T, bias=True) + 1e-3 * np.eye(topics.shape[1])

    def weights(members: np.ndarray) -> np.ndarray:
        sizes = members.sum(axis=0)
        means = (members.T @ topics + 0.1 * topics.mean(axis=0)) / (sizes[:, None] + 0.1)
        cross = topics.T @ members @ means
        scatter = (
            (topics.T * members.sum(axis=1)) @ topics - cross - cross.T + (means.T * sizes) @ means
        )
        slopes = np.linalg.solve((scatter + ballast * total) / (sizes.sum() + ballast), means.T)
        return np.vstack([-(means.T * slopes).sum(axis=0) / 2, slopes])

    members = _clusters(votes, lambda m: design @ weights(m))
    logits = design @ weights(members)
    labeled = np.flatnonzero(votes.any(axis=1) & members.any(axis=1))
    for fold in range(min(len(labeled), 10)):
        others = members.copy()
        others[labeled[fold::10]] = 0
        logits[labeled[fold::10]] = design[labeled[fold::10]] @ weights(others)
    return weights(members), logits


def _clusters(votes: np.ndarray, logits: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """(row, class) memberships by EM from the labels, which then let go if other rows are many."""
    labeled, members = votes.any(axis=1), votes + (votes.sum(axis=0) == 0) * 5 / len(votes)
    for turn in range(_ROUNDS * (not labeled.all())):
        members = special.softmax(logits(members) + np.log(members.sum(axis=0) + 1), axis=1)
        members[labeled] = votes[labeled] * (turn < _ROUNDS // 2 or labeled.mean() > 1 / 3)
    return members
