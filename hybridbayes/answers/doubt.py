"""How much a label would say about some target rows, as more and more labels are promised."""

import numpy as np


class Doubt:
    """Scores candidates by their covariance with the targets, given the labels promised so far.

    Rows come as (draw, class, row) deviations of their probabilities from the mean.

    A promised label shrinks all rows' deviations along a few directions among the draws. So one
    (draw, draw) matrix holds all the shrinking, and the rows' own deviations are never rewritten.
    """

    def __init__(self, targets: np.ndarray) -> None:
        self._targets = targets.reshape(len(targets), -1)
        self._shrinking = np.eye(len(targets))

    def consider(self, candidates: np.ndarray) -> None:
        """Score these rows from now on."""
        self._shape = candidates.shape[1:]
        self._candidates = candidates.reshape(len(candidates), -1)
        targets = self._shrinking.T @ (self._shrinking @ self._targets)
        products = np.linalg.multi_dot([targets, targets.T, self._candidates])
        self._squares = np.einsum("dc,dc->c", products, self._candidates)

    @property
    def scores(self) -> np.ndarray:
        """For each candidate, the sum of its squared covariances with the targets."""
        return self._squares.reshape(self._shape).sum(axis=0)

    def shrink(self, row: np.ndarray) -> None:
        """Do what this row's label would on average: an ensemble Kalman step."""
        directions, sizes, _ = np.linalg.svd(self._shrinking @ row, full_matrices=False)
        sizes = sizes.clip(max=1)
        # Each covariance of a candidate and a target loses the product of their parts along these.
        along = directions.T @ self._shrinking
        of_targets = sizes[:, None] * along @ self._targets
        pulled = of_targets @ self._targets.T @ self._shrinking.T @ self._shrinking
        both = np.vstack([sizes[:, None] * along, pulled])  # for one pass over the candidates
        of_candidates, overlaps = np.split(both @ self._candidates, 2)
        lost = 2 * overlaps - of_targets @ of_targets.T @ of_candidates
        self._squares -= (of_candidates * lost).sum(axis=0)
        self._shrinking -= directions * (1 - np.sqrt(1 - sizes**2)) @ along
