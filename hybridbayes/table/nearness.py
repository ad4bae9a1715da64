"""Near copies: a few rows that are far closer to each other than to any other row."""

import numpy as np
from scipy.spatial import KDTree

MOST_VISITS = 30  # more like rows than this are a cluster of people, not one person

_MIN_GAP = 2.5  # how many times as far the first stranger is as the last copy
_CHANCE_GAP_SHARE = 0.005  # the share of ordinary rows that may show a gap
_CHANCE_PAIRS = 0.1  # how many rows of a table may be paired by chance
_VISITS_SHARE = 0.25  # if this share of rows more than chance has a gap, the table is one of visits
_USUAL_REACH = 1.5  # in such a table, over the median distance between a person's visits
_MIN_ROWS_COMPARED = 8  # fewer cannot show what is far
_MAX_ROWS_COMPARED = 2000  # each with each; a longer table is cut into neighbourhoods
_MAX_NEIGHBOURHOOD = 200  # rows
_N_PROJECTIONS = 8  # random directions, along which a long table is cut a second time
_MAX_COLUMNS_COMPARED = 64  # enough to tell any two people apart
_MIN_SHARED_COLUMNS = 0.6  # the share of the columns that two rows must both have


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
    if width < 2 or n < _MIN_ROWS_COMPARED:
        return np.arange(n)
    by_spread = np.argsort(np.nansum(np.abs(points), axis=0))
    points = points[:, by_spread[-_MAX_COLUMNS_COMPARED:]]
    parts = _neighbourhoods(points)
    grain = _grain(points)
    # Among strangers in so many columns, a gap of g after one row has the chance g ** -width.
    # A long table has many such pairs, and hardly any larger sets.
    chances = np.full(MOST_VISITS, _CHANCE_GAP_SHARE)
    chances[0] = min(_CHANCE_GAP_SHARE, _CHANCE_PAIRS / n)
    sure_gaps = np.maximum(_MIN_GAP, chances ** (-1 / width))
    links, likely = [], []
    for part in parts:
        distances = _distances(points[part], grain)
        max_copies = min(MOST_VISITS, len(part) // 5)
        near = np.sort(distances, axis=1)[:, 1 : max_copies + 2]  # the first is the row itself
        sure = _reach(near, sure_gaps[: near.shape[1] - 1])
        links.append(part[_within(distances, sure)])
        likely.append(_reach(near, _MIN_GAP))
    reaches = np.concatenate(likely)
    by_chance = _MIN_GAP**-width + 1 / np.sqrt(n)
    if (reaches > 0).mean() > _VISITS_SHARE + by_chance:
        # Then the usual distance between visits also finds those whom a stranger is close to.
        usual = _USUAL_REACH * np.median(reaches[reaches > 0])
        for part, reach in zip(parts, likely, strict=True):
            distances = _distances(points[part], grain)
            links.append(part[_within(distances, reach.clip(usual, _MIN_GAP * usual))])
    return _leaders(points, np.hstack(links))


def _neighbourhoods(points: np.ndarray) -> list[np.ndarray]:
    """Sets of rows that lie together. Two ways to cut, since each cut parts a few copies."""
    if len(points) <= _MAX_ROWS_COMPARED:
        return [np.arange(len(points))]
    filled = np.nan_to_num(points)
    projected = filled @ np.random.RandomState(0).normal(size=(points.shape[1], _N_PROJECTIONS))
    parts = []
    for view in (filled, projected):
        halves = [KDTree(view, leafsize=_MAX_NEIGHBOURHOOD // 2).indices]
        while len(halves[-1]) > _MAX_NEIGHBOURHOOD:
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
    present = (~np.isnan(points)).astype(float)
    x = np.nan_to_num(points)
    squares = np.hstack([x**2, present, -2 * x]) @ np.hstack([present, x**2, x]).T
    if present.all():
        squares /= points.shape[1]
    else:
        shared = present @ present.T
        enough = shared >= max(2, _MIN_SHARED_COLUMNS * present.sum(axis=1).max())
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
    # Late digits of a row's own cells shuffle it alike wherever it stands in the table.
    late_digits = np.nansum(np.abs(points), axis=1).round(9) * 1e4 % 1
    order = np.argsort(late_digits, kind="stable")
    rank = np.argsort(order)
    follows = np.arange(len(points))
    np.minimum.at(follows, rank[links[0]], rank[links[1]])
    while (follows[follows] != follows).any():
        follows = follows[follows]
    return order[follows[rank]]
