"""Near copies: a few rows that are far closer to each other than to any other row."""

import numpy as np
from scipy.spatial import KDTree

MOST_VISITS = 30  # more like rows than this are a cluster of people, not one person

_LEAST_GAP = 2.5  # how many times as far the first stranger is as the last copy
_BY_CHANCE = 0.005  # the share of ordinary rows that may show a gap
_CHANCE_PAIRS = 0.1  # how many rows of a table may be paired by chance
_COMMON = 0.25  # if this share of rows more than chance has a gap, the table is one of visits
_AT_ONCE = 2000  # up to so many rows are all compared with each other
_PART = 200  # and a longer table is cut into neighbourhoods of at most so many
_MOST_COLUMNS = 64  # which are enough to tell any two people apart
_SHARED = 0.6  # the share of the columns that two rows must both have


def standardized(numbers: np.ndarray) -> np.ndarray:
    """(row, column) measurements on one scale, which a wild cell does not set."""
    points = np.full(numbers.shape, np.nan)
    for j, x in enumerate(numbers.T):
        values = np.unique(x[~np.isnan(x)])
        if len(values) > 1:
            low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
            points[:, j] = np.arcsinh((x - middle) / (high - low))
    return points


def near_copies(points: np.ndarray) -> np.ndarray:
    """For each row, the position of the row that stands for it and its near copies."""
    n, width = points.shape
    if width < 2 or n < 8:
        return np.arange(n)
    points = points[:, np.argsort(np.nansum(np.abs(points), axis=0))[-_MOST_COLUMNS:]]
    parts, grain = _neighbourhoods(points), _grain(points)
    # Among strangers in so many columns, a gap of g after one row has the chance g ** -width.
    # A long table has many such pairs, and hardly any larger sets.
    chances = np.r_[min(_BY_CHANCE, _CHANCE_PAIRS / n), np.full(MOST_VISITS - 1, _BY_CHANCE)]
    sure_gaps = np.maximum(_LEAST_GAP, chances ** (-1 / width))
    links, likely = [], []
    for part in parts:
        distances = _distances(points[part], grain)
        near = np.sort(distances, axis=1)[:, 1 : 2 + min(MOST_VISITS, len(part) // 5)]
        links.append(part[_within(distances, _reach(near, sure_gaps[: near.shape[1] - 1]))])
        likely.append(_reach(near, _LEAST_GAP))
    reaches = np.concatenate(likely)
    if (reaches > 0).mean() > _COMMON + _LEAST_GAP**-width + 1 / np.sqrt(n):
        # Then the usual distance between visits also finds those whom a stranger is close to.
        usual = 1.5 * np.median(reaches[reaches > 0])
        for part, reach in zip(parts, likely, strict=True):
            distances = _distances(points[part], grain)
            links.append(part[_within(distances, reach.clip(usual, _LEAST_GAP * usual))])
    return _leaders(points, np.hstack(links))


def _neighbourhoods(points: np.ndarray) -> list[np.ndarray]:
    """Sets of rows that lie together. Two ways to cut, since each cut parts a few copies."""
    if len(points) <= _AT_ONCE:
        return [np.arange(len(points))]
    filled, parts = np.nan_to_num(points), []
    turned = filled @ np.random.RandomState(0).normal(size=(points.shape[1], 8))
    for view in (filled, turned):
        halves = [KDTree(view, leafsize=_PART // 2).indices]
        while len(halves[-1]) > _PART:
            halves = [half for rows in halves for half in np.split(rows, [len(rows) // 2])]
        parts += halves
    return parts


def _grain(points: np.ndarray) -> float:
    """The distance that rounding hides, so that cells which round alike make no gap."""
    gaps = [np.diff(np.unique(x[~np.isnan(x)])) for x in points.T]
    steps = [np.quantile(gap, 0.1) for gap in gaps if len(gap)]
    return float(np.sqrt(np.sum(np.square(steps)) / points.shape[1] + 1e-12))


def _distances(points: np.ndarray, grain: float) -> np.ndarray:
    """Root mean squares over the cells that both rows have, and never less than the grain."""
    present, x = (~np.isnan(points)).astype(float), np.nan_to_num(points)
    squares = np.hstack([x**2, present, -2 * x]) @ np.hstack([present, x**2, x]).T
    if present.all():
        squares /= points.shape[1]
    else:
        shared = present @ present.T
        enough = shared >= max(2, _SHARED * present.sum(axis=1).max())
        squares = np.where(enough, squares / shared.clip(1), np.nan)
    np.fill_diagonal(squares, 0)
    return np.sqrt(np.maximum(squares, grain**2).astype(np.float32))


def _reach(near: np.ndarray, gap: np.ndarray | float) -> np.ndarray:
    """From each row's sorted distances, the last one before such a gap, or 0."""
    return np.where(near[:, 1:] > gap * near[:, :-1], near[:, :-1], 0).max(axis=1)


def _within(distances: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """As (2, pair), the rows that are within each other's reach."""
    rows = np.flatnonzero(reach)
    close = distances[np.ix_(rows, rows)] <= np.minimum.outer(reach[rows], reach[rows])
    return rows[np.array(np.nonzero(close))]


def _leaders(points: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Each row follows the first of its linked rows in a shuffled order, so chains stay short."""
    order = np.argsort(np.nansum(np.abs(points), axis=1).round(9) * 1e4 % 1, kind="stable")
    rank = np.argsort(order)
    follows = np.arange(len(points))
    np.minimum.at(follows, rank[links[0]], rank[links[1]])
    while (follows[follows] != follows).any():
        follows = follows[follows]
    return order[follows[rank]]
