"""Patches: the components of many small Gaussian mixtures of the rows.

Distances alone cannot tell a tight group of ordinary rows from the scattered ones around it, as
the healthy from the ill. A patch can, because it has its own spread in each column.
"""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from ..table.distinct import enough_rows, most_summaries
from ..table.subsets import some_rows
from .geometry import squared_distances
from .softmax import softmax_in_place

_SIZES = (2, 3, 4, 5, 6, 8, 12) * 3  # one mixture is a matter of chance, and their average is not
_MOST_ROWS_FOR_EM = 2000  # which bounds its time
_EM_STEPS = 15
_LEAST_VARIANCE = 0.01  # or tied values would make a patch of no width
# A coordinate is left out unless so many rows, and such a share, differ from its median. A rare
# value would otherwise decide a row's patches by itself.
_RARE_ROWS = 10
_RARE_SHARE = 0.03


def find_patches(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's log density as weights on `_statistics`, and the mixture that it belongs to.

    All mixtures take their EM steps together, which is many times as fast as one by one, and a
    missing cell is integrated out.
    """
    points = some_rows(points, _MOST_ROWS_FOR_EM)
    filled = np.nan_to_num(points)
    used = _used_statistics(filled)
    statistics = _statistics(points)
    overall_variance = filled.var(axis=0)
    sizes = [most_summaries(len(points), size) for size in _SIZES]
    mixture = np.repeat(np.arange(len(sizes)), sizes)
    shares = _first_shares(filled, sizes)
    for _ in range(_EM_STEPS):
        weights = used * _log_densities(shares @ statistics.T, overall_variance)
        shares = _shares(weights @ statistics, mixture)
    return weights, mixture


def _used_statistics(points: np.ndarray) -> np.ndarray:
    """Which of `_statistics` count: the 1, and those of coordinates in which enough rows differ."""
    n_unusual = (np.abs(points - np.median(points, axis=0)) > 1e-9).sum(axis=0)
    varied = n_unusual >= max(_RARE_ROWS, _RARE_SHARE * len(points))
    return np.r_[True, varied, varied, varied]


def _first_shares(points: np.ndarray, sizes: list[int]) -> np.ndarray:
    """As (patch, row): in each mixture, a row starts in the patch with the nearest centre."""
    rng = np.random.RandomState(0)
    shares = []
    for size in sizes:
        centres, _ = kmeans_plusplus(points, size, random_state=rng, n_local_trials=1)
        nearest = squared_distances(points, centres).round(9).argmin(axis=1)
        shares.append(np.eye(size)[:, nearest])
    return np.vstack(shares)


def memberships(
    points: np.ndarray, weights: np.ndarray, mixture: np.ndarray, dtype: type = float
) -> np.ndarray:
    """As (row, patch), adding up to 1 within each mixture."""
    return _shares((weights @ _statistics(points)).astype(dtype, copy=False), mixture).T


def _statistics(points: np.ndarray) -> np.ndarray:
    """As (statistic, row): a 1, and each coordinate's presence, value and square."""
    x = np.nan_to_num(points.T)
    return np.vstack([np.ones(len(points)), ~np.isnan(points.T), x, x**2])


def _log_densities(sums: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Each patch's weights on `_statistics`, from its rows' sums of them.

    A patch counts one more row, which has the `overall` variance. A patch of too few rows counts
    only that one, so that it gives no row away. It is then wide, and gathers scattered rows.
    """
    moments = np.array(np.split(sums[:, 1:], 3, axis=1))
    count, first, second = moments * enough_rows(moments[0])
    mean = first / count.clip(1)
    variance = (second - mean * first + overall) / (count + 1) + _LEAST_VARIANCE
    constant = -(np.log(variance) + mean**2 / variance) / 2
    return np.hstack([np.log(sums[:, :1].clip(1e-3)), constant, mean / variance, -0.5 / variance])


def _shares(logs: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    """A softmax over each mixture's lines, in place."""
    for part in np.split(logs, np.flatnonzero(np.diff(mixture)) + 1):
        softmax_in_place(part, axis=0)
    return logs
