"""The feature model as a Gaussian about its mode."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import linalg, special

from ..backend.resources import n_threads
from ..model.families.contrasts import contrasts
from .modes import Modes

_GRADIENT_STEP = 1e-6  # of the finite differences that give the curvature
_MAX_CURVATURE_THREADS = 4  # each holds a copy of the density
_N_BATCHES = 32  # of coordinates, since Ctrl-C waits for one batch
# Past this many parameters, those of the largest variables are taken to be independent.
_MAX_CORRELATED = 6000
_MIN_CURVATURE = 0.25  # of such a parameter, whose sd is thus at most 2
# A direction is sampled if the labels may say this much about it, where the prior says 1.
_MIN_INFORMATION = 0.1
_MIN_DIRECTIONS = 4
_MAX_DIRECTIONS = 120
_TRIED_TIES = (1.0, 0.3, 0.1)  # what the labels say of θ′ depends on the unknown tie


class Expansion:
    """θ′ is linear in u ~ Normal(0, I), and the labeled rows' logits are `level` + `slopes` u.

    This stands for θ′'s prior and equation 6 only, since the labels' factor is sampled. `concave`
    says whether their curvature was positive.
    """

    def __init__(self, modes: Modes) -> None:
        self.target = modes.target
        self._point = modes.point
        scales = self.target.mask(modes.scales)
        _, gradient = self.target.density(self._point)
        level = self.target.density.extras()[0]

        self._dense = self.target.smallest_variables(_MAX_CORRELATED) & ~scales
        curvature, diagonal, slopes = self._differentiate(gradient, level)
        self._root, self.concave = _cholesky(curvature)
        self._spreads = np.maximum(diagonal[~self._dense], _MIN_CURVATURE) ** -0.5
        self.slopes = self._whiten(slopes).T

        # The point is the mode of a little more than is expanded, so some gradient remains.
        self._shift = self._whiten((gradient * ~scales)[:, None])[:, 0]
        self.level = level + (self.slopes @ self._shift).reshape(level.shape)
        times = modes.rows.times[: modes.rows.n_labeled]
        self.directions = _informed(level, self.slopes, modes.rows.votes, times)

    def _differentiate(
        self, gradient: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The dense coordinates' curvature, every coordinate's own, and the logits' slopes."""
        size, n_dense = len(self._point), self._dense.sum()
        curvature = np.empty((n_dense, n_dense))
        diagonal = np.empty(size)
        slopes = np.empty((size, level.size))
        place_among_dense = np.cumsum(self._dense) - 1

        def fill(coordinates: np.ndarray) -> None:
            density = self.target.density.copy()
            for i in coordinates:
                nudged = self._point.copy()
                nudged[i] += _GRADIENT_STEP
                change = (gradient - density(nudged)[1]) / _GRADIENT_STEP
                diagonal[i] = change[i]
                slopes[i] = (density.extras()[0] - level).ravel() / _GRADIENT_STEP
                if self._dense[i]:
                    curvature[place_among_dense[i]] = change[self._dense]

        with ThreadPoolExecutor(n_threads(_MAX_CURVATURE_THREADS)) as pool:
            list(pool.map(fill, np.array_split(np.arange(size), _N_BATCHES)))
        return curvature, diagonal, slopes

    def _whiten(self, gradients: np.ndarray) -> np.ndarray:
        """Columns of derivatives by θ′ as derivatives by u, in place."""
        dense = self._dense
        gradients[dense] = linalg.solve_triangular(self._root, gradients[dense], lower=True)
        gradients[~dense] *= self._spreads[:, None]
        return gradients

    def points(self, u: np.ndarray) -> np.ndarray:
        """θ′ for each row of u."""
        dense = self._dense
        u = u + self._shift
        u[:, dense] = linalg.solve_triangular(self._root, u[:, dense].T, lower=True, trans="T").T
        u[:, ~dense] *= self._spreads
        u += self._point
        return u


def _cholesky(curvature: np.ndarray) -> tuple[np.ndarray, bool]:
    """The Cholesky factor, with a ridge if one is needed, and whether none was."""
    diagonal = np.diag(curvature).copy()
    ridge = 0.0
    while True:
        np.fill_diagonal(curvature, diagonal + ridge)
        try:
            return linalg.cholesky(curvature, lower=True), ridge == 0
        except linalg.LinAlgError:
            ridge = max(4 * ridge, 1.0)


def _informed(
    level: np.ndarray, slopes: np.ndarray, votes: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Orthonormal directions of u that the labels may narrow or pull, the strongest first."""
    basis = contrasts(votes.shape[1])
    information = 0.0
    pulls = []
    for tie in _TRIED_TIES:
        p = special.softmax(tie * basis @ level, axis=0).T
        fisher = (times[:, None] * p)[:, :, None] * (np.eye(len(basis)) - p[:, None, :])
        information += tie**2 * basis.T @ fisher @ basis
        residuals = times[:, None] * (votes - p) @ basis
        pulls.append(tie * residuals.T.ravel() @ slopes)
    values, vectors = np.linalg.eigh(information)
    by_row = slopes.reshape(*level.shape, -1).swapaxes(0, 1)
    weighted = (vectors * np.sqrt(values.clip(0))[:, None, :]).mT @ by_row
    stacked = np.vstack([weighted.reshape(slopes.shape), *pulls])
    _, sizes, directions = np.linalg.svd(stacked, full_matrices=False)
    n_informed = (sizes**2 > _MIN_INFORMATION).sum()
    return directions[: np.clip(n_informed, _MIN_DIRECTIONS, _MAX_DIRECTIONS)]
