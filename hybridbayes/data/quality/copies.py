"""Labeled rows that are copies or near copies of each other, as one patient's visits are."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import euclidean_distances

from ..geometry import Geometry
from ..rows import Rows
from ..schema import Schema
from ..subsets import some_rows

# A row's copies are its nearest neighbours up to a gap, beyond which rows are so many times as far.
_GAP, _MOST_COPIES = 2.5, 25
_FEWEST, _LEAST_SHARE, _NEARLY_ALL = 3, 0.2, 0.75


def copies(schema: Schema, rows: Rows) -> np.ndarray:
    """A code for each labeled row, which copies share if there are more than chance explains."""
    n, points = rows.n_labeled, Geometry.plain(schema).points(schema, rows.labeled().raw)
    if n < 2 * _FEWEST:
        return np.arange(n)
    codes, linked = _linked(points)
    if n - codes.max() - 1 < max(_FEWEST, _LEAST_SHARE * n):
        return np.arange(n)
    # Few columns, or few values, give copies by chance. Other rows show what else is usual.
    shuffled = np.random.default_rng(0).permuted(rows.labeled().raw, axis=0)
    usual = _linked(Geometry.plain(schema).points(schema, shuffled))[1]
    if len(rows.raw) > 1.5 * n and linked < _NEARLY_ALL and not labels_come_in_clumps(schema, rows):
        others = Geometry.plain(schema).points(schema, some_rows(rows.raw[n:], n))
        usual = max(usual, _linked(others)[1])
    return codes if linked > usual + max(0.25, 1.5 / np.sqrt(n)) else np.arange(n)


def _linked(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Codes for rows that are each other's copies, and the share of rows that have one."""
    distances = euclidean_distances(points).round(5) + 1e-5
    near = np.sort(distances, axis=1)[:, 1 : 2 + min(_MOST_COPIES, len(points) // 4)]
    gaps = near[:, 1:] / near[:, :-1]
    reach = np.where(gaps > _GAP, near[:, :-1], 1e-5).max(axis=1)
    links = distances <= reach[:, None]
    codes = connected_components(links & links.T, directed=False)[1]
    return codes, float((np.bincount(codes)[codes] > 1).mean())


def labels_come_in_clumps(schema: Schema, rows: Rows) -> bool:
    """Whether a labeled row's nearest row has a label far more often than those a bit further."""
    if len(rows.raw) < 2 * _MOST_COPIES:
        return False
    points = Geometry.plain(schema).points(schema, rows.raw)
    distances = euclidean_distances(points[: rows.n_labeled], points)
    distances += np.random.default_rng(0).uniform(0, 1e-4, distances.shape)  # ties favour nobody
    np.fill_diagonal(distances, np.inf)
    labeled = np.argsort(distances, axis=1)[:, :_MOST_COPIES] < rows.n_labeled
    excess = labeled[:, 0].mean() - labeled[:, -10:].mean()
    return bool(excess > max(0.35, 2.5 / np.sqrt(rows.n_labeled)))


def without_copies(schema: Schema, rows: Rows) -> Rows:
    """One labeled row of each set of copies, and the unlabeled rows."""
    first = np.sort(np.unique(copies(schema, rows), return_index=True)[1])
    return rows.take(np.r_[first, rows.n_labeled : len(rows.raw)])
