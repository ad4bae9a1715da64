"""Labeled rows that are copies or near copies of each other, as one patient's visits are."""

from typing import NamedTuple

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
_FEWEST_COPIES = 3  # fewer are put down to chance
_LEAST_SHARE = 0.2  # of the labeled rows that must repeat another, for the same reason
_FEWEST_LABELS = 2 * _FEWEST_COPIES
_FEWEST_CASES = 3  # for each class; with hardly more sets than classes, the sets are tight classes
_NEARLY_ALL = 0.75  # of the labeled rows: if so many have a copy, no further sign is sought
_MOST_UNLABELED_SEARCHED = 3000  # since every pair of rows is compared
_FEWEST_MEASURED = 3  # columns of measurements, in all of which two rows do not agree by chance
_MOST_TIED = 0.3  # the share of such a column's cells that may be equal
_EXCESS = 0.1  # in the share of rows with a copy, over a table with shuffled columns


class _Links(NamedTuple):
    """A code for each row, which copies share, and the share of rows that have a copy."""

    codes: np.ndarray
    share: float


def near_copies(schema: Schema, rows: Rows) -> np.ndarray:
    """A code for each labeled row, shared by those that the whole table shows to be one case's."""
    n_labeled = rows.n_labeled
    apart = np.arange(n_labeled)
    if n_labeled < _FEWEST_LABELS:
        return apart
    rows = rows.shortened(_MOST_UNLABELED_SEARCHED)
    points = _points(schema, rows.raw)
    codes = apart
    if _n_sets(copies(schema, rows)) < n_labeled or _is_table_of_copies(schema, rows.raw, points):
        cases = _cases(points)
        of_labeled = cases[:n_labeled]
        # So large a set is a kind of row, and no single case.
        too_large = np.bincount(cases)[of_labeled] > _MOST_COPIES
        codes = _renumbered(np.where(too_large, -1 - apart, of_labeled))
    if _share_with_copy(codes) < _NEARLY_ALL and labels_come_in_clumps(schema, rows):
        codes = joined(codes, _clumps(schema, rows))
    n_classes = rows.votes.shape[1]
    return codes if _n_sets(codes) >= _FEWEST_CASES * n_classes else apart


def joined(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Codes for the sets of rows that either of two codings links."""
    # Each row is an edge between its set in the one coding and its set in the other.
    n_nodes = _n_sets(codes) + _n_sets(others)
    ends = codes, _n_sets(codes) + others
    links = sparse.coo_array((np.ones(len(codes)), ends), shape=(n_nodes, n_nodes))
    _, components = connected_components(links, directed=False)
    return _renumbered(components[codes])


def copies(schema: Schema, rows: Rows) -> np.ndarray:
    """A code for each labeled row, which copies share if there are more than chance explains."""
    n_labeled = rows.n_labeled
    apart = np.arange(n_labeled)
    if n_labeled < _FEWEST_LABELS:
        return apart
    labeled = rows.raw[:n_labeled]
    links = _link(_points(schema, labeled))
    if n_labeled - _n_sets(links.codes) < max(_FEWEST_COPIES, _LEAST_SHARE * n_labeled):
        return apart
    # Few columns, or few values, give copies by chance. Other rows show what else is usual.
    usual = _link(_shuffled(schema, labeled)).share
    has_others = len(rows.raw) > 1.5 * n_labeled
    if has_others and links.share < _NEARLY_ALL and not labels_come_in_clumps(schema, rows):
        others = some_rows(rows.raw[n_labeled:], n_labeled)
        usual = max(usual, _link(_points(schema, others)).share)
    margin = max(0.25, 1.5 / np.sqrt(n_labeled))
    return links.codes if links.share > usual + margin else apart


def without_copies(schema: Schema, rows: Rows) -> Rows:
    """One labeled row of each set of copies, and the unlabeled rows."""
    _, firsts = np.unique(copies(schema, rows), return_index=True)
    return rows.take(np.r_[np.sort(firsts), rows.n_labeled : len(rows.raw)])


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


def _neighbours(schema: Schema, rows: Rows) -> np.ndarray:
    """The positions of each labeled row's nearest other rows, the nearest first."""
    points = _points(schema, rows.raw)
    # Ties must favour nobody, and the labeled rows come first.
    points = points + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    _, nearest = _search(points, _NEIGHBOURS + 1, points[: rows.n_labeled])
    return nearest[:, 1:]


def _is_table_of_copies(schema: Schema, raw: np.ndarray, points: np.ndarray) -> bool:
    """Whether far more rows have a copy than would by chance.

    The labeled rows alone may not show it: scattered over a table of visits, few are each other's.
    """
    if sum(c.continuous and c.tied < _MOST_TIED for c in schema.features) < _FEWEST_MEASURED:
        return False
    margin = max(_EXCESS, 3 / np.sqrt(len(raw)))
    excess = _link(points, _TABLE_GAP, _MOST_COPIES).share - margin
    return excess > 0 and excess > 2 * _link(_shuffled(schema, raw), _TABLE_GAP).share


def _points(schema: Schema, raw: np.ndarray) -> np.ndarray:
    return Geometry.plain(schema).points(schema, raw)


def _shuffled(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """The points of a table with the same columns, in which any copies are chance."""
    return _points(schema, np.random.default_rng(0).permuted(raw, axis=0))


def _cases(points: np.ndarray) -> np.ndarray:
    """Codes for copies. Some cases lie too near another to show a gap, but all are as wide."""
    distances, nearest, reach = _reaches(points, _TABLE_GAP, _MOST_COPIES)
    width = _WIDEST * np.median(reach[reach > 0]) if reach.any() else 0.0
    close = distances <= np.maximum(reach, width)[:, None]
    return joined(_mutual(nearest, close), _equal(points))


def _link(points: np.ndarray, gap: float = _GAP, most: int = _NEIGHBOURS) -> _Links:
    """The rows that are equal, or lie before each other's gap."""
    distances, nearest, reach = _reaches(points, gap, most)
    codes = joined(_mutual(nearest, distances <= reach[:, None]), _equal(points))
    return _Links(codes, _share_with_copy(codes))


def _reaches(points: np.ndarray, gap: float, most: int) -> tuple[np.ndarray, ...]:
    """Each row's neighbours' distances and positions, and the distance before a gap, or 0."""
    distances, nearest = _search(points, 1 + min(most, len(points) // 4))
    distances = distances.round(5) + 1e-5
    before_gap = distances[:, 1:] > gap * distances[:, :-1]
    return distances, nearest, (distances[:, :-1] * before_gap).max(axis=1)


def _equal(points: np.ndarray) -> np.ndarray:
    """Codes for equal rows, which may be more than the neighbours that are looked at."""
    rounded = points.round(5) + 0.0  # which turns −0 into 0
    _, codes = np.unique(rounded, axis=0, return_inverse=True)
    return codes


def _search(
    points: np.ndarray, count: int, of: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and positions of the points nearest to these, or to each point itself."""
    with threadpool_limits(1, "openmp"):  # whose threads would hang in a forked process
        return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points).kneighbors(of)


def _mutual(nearest: np.ndarray, close: np.ndarray) -> np.ndarray:
    """Codes that join two rows if each is among the `close` ones of the other's `nearest`."""
    pairs = np.nonzero(close)[0], nearest[close]
    links = sparse.csr_array((np.ones(close.sum()), pairs), shape=(len(nearest), len(nearest)))
    _, codes = connected_components(links * links.T, directed=False)
    return codes


def _renumbered(codes: np.ndarray) -> np.ndarray:
    """The same sets, with codes from 0 and none left out."""
    _, renumbered = np.unique(codes, return_inverse=True)
    return renumbered


def _n_sets(codes: np.ndarray) -> int:
    return int(codes.max()) + 1


def _share_with_copy(codes: np.ndarray) -> float:
    return float((np.bincount(codes)[codes] > 1).mean())
