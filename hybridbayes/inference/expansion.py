"""The feature model as a Gaussian about its mode."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg, special

from ..backend.resources import n_threads
from ..model.families.contrasts import contrasts
from .modes import Modes

_NUDGE = 1e-6
_MOST_THREADS, _N_PARTS = 4, 32  # each thread holds a density, and Ctrl-C waits for one part
# Past this many parameters, those of the largest variables are taken to be independent.
_WIDEST = 6000
# A direction is sampled if the labels may say this much about it, where the prior says 1.
_INFORMED, _FEWEST_DIRECTIONS, _MOST_DIRECTIONS = 0.1, 4, 120
_TIES = (1.0, 0.3, 0.1)


class Expansion:
    """θ′ is linear in u ~ Normal(0, I), and the labeled rows' logits are `level` + `slopes` u.

    This stands for θ′'s prior and equation 6 only, since the labels' factor is sampled. `concave`
    says whether their curvature was positive.
    """

    def __init__(self, mode: Modes) -> None:
        self.target, point = mode.target, mode.point
        density, scales = self.target.density, self.target.mask(mode.scales)
        gradient = density(point)[1]
        level = density.extras()[0]

        self._dense = self.target.smallest_variables(_WIDEST) & ~scales
        curvature, diagonal = np.empty((self._dense.sum(),) * 2), np.empty(len(point))
        slopes, line = np.empty((len(point), level.size)), np.cumsum(self._dense) - 1

        def differentiate(coordinates: np.ndarray) -> None:
            own = density.copy()
            for i in coordinates:
                nudged = point.copy()
                nudged[i] += _NUDGE
                change = (gradient - own(nudged)[1]) / _NUDGE
                slopes[i], diagonal[i] = (own.extras()[0] - level).ravel() / _NUDGE, change[i]
                if self._dense[i]:
                    curvature[line[i]] = change[self._dense]

        with ThreadPoolExecutor(n_threads(_MOST_THREADS)) as pool:
            list(pool.map(differentiate, np.array_split(np.arange(len(point)), _N_PARTS)))
        self._root, self.concave = _cholesky(curvature)
        self._spreads = np.maximum(diagonal[~self._dense], 0.25) ** -0.5

        # The point is the mode of a little more than is expanded, so some gradient remains.
        self.slopes, self._point = self._whiten(slopes).T, point
        self._shift = self._whiten((gradient * ~scales)[:, None])[:, 0]
        self.level = level + (self.slopes @ self._shift).reshape(level.shape)
        self.directions = _informed(
            level, self.slopes, mode.rows.votes, mode.rows.times[: mode.rows.n_labeled]
        )

    def _whiten(self, gradients: np.ndarray) -> np.ndarray:
        """Columns of derivatives by θ′ as derivatives by u, in place."""
        dense = self._dense
        gradients[dense] = linalg.solve_triangular(self._root, gradients[dense], lower=True)
        gradients[~dense] *= self._spreads[:, None]
        return gradients

    def points(self, u: np.ndarray) -> np.ndarray:
        """θ′ for each row of u."""
        u, dense = u + self._shift, self._dense
        u[:, dense] = linalg.solve_triangular(self._root, u[:, dense].T, lower=True, trans="T").T
        u[:, ~dense] *= self._spreads
        u += self._point
        return u


def _cholesky(curvature: np.ndarray) -> tuple[np.ndarray, bool]:
    """Its factor, after adding what makes it positive, and whether nothing had to be added."""
    ridge, diagonal = 0.0, np.diag(curvature).copy()
    while True:
        np.fill_diagonal(curvature, diagonal + ridge)
        try:
            return linalg.cholesky(curvature, lower=True), not ridge
        except linalg.LinAlgError:
            ridge = max(4 * ridge, 1.0)


def _informed(
    level: np.ndarray, slopes: np.ndarray, votes: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Orthonormal directions of u that the labels may narrow or pull, the strongest first."""
    basis = contrasts(votes.shape[1])
    information, pulls = 0.0, []
    for tie in _TIES:
        p = special.softmax(tie * basis @ level, axis=0).T
        fisher = (times[:, None] * p)[:, :, None] * (np.eye(len(basis)) - p[:, None, :])
        information += tie**2 * basis.T @ fisher @ basis
        pulls.append(tie * (times[:, None] * (votes - p) @ basis).T.ravel() @ slopes)
    values, vectors = np.linalg.eigh(information)
    by_row = slopes.reshape(*level.shape, -1).swapaxes(0, 1)
    weighted = (vectors * np.sqrt(values.clip(0))[:, None, :]).mT @ by_row
    stacked = np.vstack([weighted.reshape(slopes.shape), *pulls])
    _, sizes, directions = np.linalg.svd(stacked, full_matrices=False)
    return directions[: np.clip((sizes**2 > _INFORMED).sum(), _FEWEST_DIRECTIONS, _MOST_DIRECTIONS)]
