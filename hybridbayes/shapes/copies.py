"""Labeled rows that are copies or near copies of each other, as one patient's visits are."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from ..labels.rows import Rows
from ..table.schema import Schema
from ..table.subsets import some_rows
from .geometry import Geometry

# A row's copies are its nearest neighbours up to a gap, beyond which rows are so many times as far.
_GAP = 2.5
_TABLE_GAP = 2.0  # among all rows, other cases lie nearer
_WIDEST = 1.2  # a case's width, over the median one's
_NEIGHBOURS = 25  # that are looked at
_MOST_COPIES = 60  # of one case in a whole table
_FEWEST = 3
_LEAST_SHARE = 0.2
_NEARLY_ALL = 0.75
_MOST_UNLABELED = 3000
_FEWEST_MEASURED = 3  # columns of measurements, in all of which two rows do not agree by chance
_MOST_TIED = 0.3  # the share of such a column's cells that may be equal
_EXCESS = 0.1  # in the share of rows with a copy, over a table with shuffled columns


def near_copies(schema: Schema, rows: Rows) -> np.ndarray:
    """A code for each labeled row, shared by those that the whole table shows to be one case's."""
    n, rows = rows.n_labeled, rows.shortened(_MOST_UNLABELED)
    codes = alone = np.arange(n)
    if n < 2 * _FEWEST:
        return alone
    points = Geometry.plain(schema).points(schema, rows.raw)
    if copies(schema, rows).max() + 1 < n or _is_table_of_copies(schema, rows.raw, points):
        in_table = _cases(points)
        is_kind = np.bincount(in_table)[in_table[:n]] > _MOST_COPIES  # of row, and not one case
        codes = np.unique(np.where(is_kind, -1 - alone, in_table[:n]), return_inverse=True)[1]
    if (np.bincount(codes)[codes] > 1).mean() < _NEARLY_ALL and labels_come_in_clumps(schema, rows):
        codes = joined(codes, _clumps(schema, rows))
    # With hardly more sets than classes, the sets are tight classes.
    return codes if codes.max() + 1 >= _FEWEST * rows.votes.shape[1] else alone


def joined(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Codes for the sets of rows that either of two codings links."""
    links = sparse.coo_array((np.ones(len(codes)), (codes, codes.max() + 1 + others)))
    links.resize(links.shape[1], links.shape[1])
    return np.unique(connected_components(links, directed=False)[1][codes], return_inverse=True)[1]


def copies(schema: Schema, rows: Rows) -> np.ndarray:
    """A code for each labeled row, which copies share if there are more than chance explains."""
    n, points = rows.n_labeled, Geometry.plain(schema).points(schema, rows.labeled().raw)
    if n < 2 * _FEWEST:
        return np.arange(n)
    codes, linked = _linked(points)
    if n - codes.max() - 1 < max(_FEWEST, _LEAST_SHARE * n):
        return np.arange(n)
    # Few columns, or few values, give copies by chance. Other rows show what else is usual.
    usual = _linked(_shuffled(schema, rows.labeled().raw))[1]
    if len(rows.raw) > 1.5 * n and linked < _NEARLY_ALL and not labels_come_in_clumps(schema, rows):
        others = Geometry.plain(schema).points(schema, some_rows(rows.raw[n:], n))
        usual = max(usual, _linked(others)[1])
    return codes if linked > usual + max(0.25, 1.5 / np.sqrt(n)) else np.arange(n)


def _is_table_of_copies(schema: Schema, raw: np.ndarray, points: np.ndarray) -> bool:
    """Where labels are scattered over a table of visits, few of a row's copies have one."""
    if sum(c.continuous and c.tied < _MOST_TIED for c in schema.features) < _FEWEST_MEASURED:
        return False
    excess = _linked(points, _TABLE_GAP, _MOST_COPIES)[1] - max(_EXCESS, 3 / np.sqrt(len(raw)))
    return excess > 0 and excess > 2 * _linked(_shuffled(schema, raw), _TABLE_GAP)[1]


def _shuffled(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """The points of a table with the same columns, in which any copies are chance."""
    return Geometry.plain(schema).points(schema, np.random.default_rng(0).permuted(raw, axis=0))


def _cases(points: np.ndarray) -> np.ndarray:
    """Codes for copies. Some cases lie too near another to show a gap, but all are as wide."""
    distances, nearest, reach = _reaches(points, _TABLE_GAP, _MOST_COPIES)
    width = _WIDEST * np.median(reach[reach > 0]) if reach.any() else 0.0
    close = distances <= np.maximum(reach, width)[:, None]
    return joined(_mutual(nearest, close), _equal(points))


def _linked(
    points: np.ndarray, gap: float = _GAP, most: int = _NEIGHBOURS
) -> tuple[np.ndarray, float]:
    """Codes for rows that are each other's copies, and the share of rows that have one."""
    distances, nearest, reach = _reaches(points, gap, most)
    codes = joined(_mutual(nearest, distances <= reach[:, None]), _equal(points))
    return codes, float((np.bincount(codes)[codes] > 1).mean())


def _reaches(points: np.ndarray, gap: float, most: int) -> tuple[np.ndarray, ...]:
    """Each row's neighbours' distances and positions, and the distance before a gap, or 0."""
    distances, nearest = _search(points, 1 + min(most, len(points) // 4))
    distances = distances.round(5) + 1e-5
    before_gap = distances[:, 1:] > gap * distances[:, :-1]
    return distances, nearest, (distances[:, :-1] * before_gap).max(axis=1)


def _equal(points: np.ndarray) -> np.ndarray:
    """Codes for equal rows, which may be more than the neighbours that are looked at."""
    return np.unique(points.round(5) + 0.0, axis=0, return_inverse=True)[1]


def _search(points: np.ndarray, count: int, of: np.ndarray | None = None) -> list[np.ndarray]:
    """The distances and positions of the points nearest to these, or to each point itself."""
    with threadpool_limits(1, "openmp"):  # whose threads would hang in a forked process
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points)
        return list(search.kneighbors(of))


def _mutual(nearest: np.ndarray, close: np.ndarray) -> np.ndarray:
    """Codes that join two rows if each is among the `close` ones of the other's `nearest`."""
    pairs = np.nonzero(close)[0], nearest[close]
    links = sparse.csr_array((np.ones(close.sum()), pairs), shape=(len(nearest),) * 2)
    return connected_components(links * links.T, directed=False)[1]


def _neighbours(schema: Schema, rows: Rows) -> np.ndarray:
    """The positions of each labeled row's nearest other rows, the nearest first."""
    points = Geometry.plain(schema).points(schema, rows.raw)
    # Ties must favour nobody, and the labeled rows come first.
    points = points + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    return _search(points, _NEIGHBOURS + 1, points[: rows.n_labeled])[1][:, 1:]


def labels_come_in_clumps(schema: Schema, rows: Rows) -> bool:
    """Whether a labeled row's nearest row has a label far more often than those a bit further."""
    if len(rows.raw) < 2 * _NEIGHBOURS:
        return False
    labeled = _neighbours(schema, rows) < rows.n_labeled
    excess = labeled[:, 0].mean() - labeled[:, -10:].mean()
    return bool(excess > max(0.35, 2.5 / np.sqrt(rows.n_labeled)))


def _clumps(schema: Schema, rows: Rows) -> np.ndarray:
    """Codes that join labeled rows which are nearer each other than any unlabeled row is."""
    nearest = _neighbours(schema, rows)
    return _mutual(nearest, np.logical_and.accumulate(nearest < rows.n_labeled, axis=1))


def without_copies(schema: Schema, rows: Rows) -> Rows:
    """One labeled row of each set of copies, and the unlabeled rows."""
    first = np.sort(np.unique(copies(schema, rows), return_index=True)[1])
    return rows.take(np.r_[first, rows.n_labeled : len(rows.raw)])
