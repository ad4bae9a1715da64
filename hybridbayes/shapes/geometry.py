"""Rows as points whose distances say how alike they are, and the landmarks among them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from ..table.column import FEW_CELLS
from ..table.distinct import enough_rows, just_enough
from ..table.schema import Schema
from ..table.subsets import some_rows

# What a coordinate takes from its column, where it is not the indicator of a level.
SCALED, IS_MISSING, STANDARDIZED = -1, -2, -3
_FARTHEST = 2.5  # standard deviations, so that no one column decides who is a neighbour
_ROWS_PER_LANDMARK = 3  # each is the mean of more rows than that, so neighbours share some
_MOST_LANDMARKS, _MOST_ROWS = 500, 6000
# The mean absolute value of an ordinary standardised column is 0.7 to 1.
_RARE, _ORDINARY = 0.3, 0.6
_ISOLATED, _MANY_ISOLATED = 0.1, 10  # how much such a column counts, and from how many on
_TWO_HUMPS = 1.65  # kurtosis; a flat column has 1.8


class Geometry(NamedTuple):
    """Each coordinate `takes` something from a `source` column, and is centred and stretched."""

    source: np.ndarray
    takes: np.ndarray
    centre: np.ndarray
    stretch: np.ndarray
    farthest: np.ndarray

    @classmethod
    def plain(cls, schema: Schema, own: bool = True) -> Self:
        """Standardised numbers and all levels, with their tails, where a new kind of row shows."""
        pairs = [
            (j, takes)
            for j, column in enumerate(schema.columns)
            if (column.scaler and (own or not column.own))
            or (column.levels and not column.grouping)
            for takes in range(len(column.levels)) or [STANDARDIZED]
        ]
        pairs = pairs or [(0, IS_MISSING)]  # pooled levels alone do not say which rows are alike
        source, takes = np.array(pairs).T
        return cls(source, takes, np.zeros(len(pairs)), np.ones(len(pairs)), np.array(50.0))

    @classmethod
    def learn(cls, schema: Schema, raw: np.ndarray, own: bool = True) -> Self:
        """Another level is as far off as a typical other number, and what is rare counts less."""
        plain = cls.plain(schema, own)
        plain = plain._replace(takes=np.where(plain.takes == STANDARDIZED, SCALED, plain.takes))
        x = plain.points(schema, some_rows(raw, 5 * _MOST_ROWS), np.nan)
        count = np.maximum((~np.isnan(x)).sum(axis=0), 1)
        centre = np.nansum(x, axis=0) / count
        sd = np.sqrt(np.nansum((x - centre) ** 2, axis=0) / count).clip(1e-9)
        size = np.nansum(np.abs(x - centre), axis=0) / count / sd
        n_levels = np.array([len(schema.columns[j].levels) for j in plain.source])
        seen = np.minimum(1, count / min(len(x), FEW_CELLS))
        # Two levels are one flag, which has two coordinates here.
        of_few = commonness(size * seen) / sd / np.sqrt(n_levels.clip(1))
        stretch = np.where(n_levels > 2, seen, of_few)
        stretch[np.isin(plain.source, isolated(schema, raw))] *= _ISOLATED
        return plain._replace(centre=centre, stretch=stretch, farthest=np.array(_FARTHEST))

    @classmethod
    def among(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The one whose fields are among these saved arrays."""
        return cls(*(arrays[name] for name in cls._fields))

    def with_tails(self) -> Self:
        """With more of each column's extremes."""
        return self._replace(farthest=1.6 * self.farthest)

    def unpowered(self) -> Self:
        """With the columns' own skew, more of their tails, and one coordinate for two levels."""
        takes = np.where(self.takes == SCALED, STANDARDIZED, self.takes)
        of_two = np.bincount(self.source)[self.source] == 2
        stretch = self.stretch * np.where(of_two, np.sqrt(2) * (takes == 1), 1)
        return self.with_tails()._replace(takes=takes, stretch=stretch)

    def points(self, schema: Schema, raw: np.ndarray, missing: float = 0.0) -> np.ndarray:
        """As (row, coordinate)."""
        points = np.empty((len(self.source), len(raw)))
        for point, j, takes in zip(points, self.source, self.takes, strict=True):
            x, scaler = raw[:, j], schema.columns[j].scaler
            if takes == IS_MISSING:
                point[:] = np.isnan(x)
            elif scaler:
                point[:] = (scaler if takes == SCALED else replace(scaler, power=None)).forward(x)
            else:
                point[:] = np.where(np.isnan(x), np.nan, x == takes)
        points = ((points.T - self.centre) * self.stretch).clip(-self.farthest, self.farthest)
        return np.nan_to_num(points, copy=False, nan=missing)


def isolated(schema: Schema, raw: np.ndarray) -> list[int]:
    """The continuous columns that go with no other and have no two humps, if they are many.

    Clusters that show in several columns correlate them. So these hold none, and would blur them.
    """
    plain = Geometry.plain(schema, own=False)
    x = (
        plain._replace(takes=plain.takes.clip(SCALED))
        .points(schema, some_rows(raw, _MOST_ROWS))
        .clip(-4, 4)
    )
    x = (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-9)
    r = np.abs(x.T @ x) / len(x) - np.eye(x.shape[1])
    z = r.max(axis=0) * np.sqrt(len(x))
    alone = (z < stats.norm.isf(0.005 / len(r))) & ((x**4).mean(axis=0) > _TWO_HUMPS)
    alone &= [schema.columns[j].continuous for j in plain.source]
    if alone.sum() < _MANY_ISOLATED or z.max() < stats.norm.isf(0.001 / r.size):
        return []  # they are few, or there is nothing else to blur
    # Many faint correlations may add up to a direction that stands out from noise.
    edge = (1 + np.sqrt(alone.sum() / len(x))) ** 2
    together = (
        1 + np.linalg.eigvalsh(np.corrcoef(x[:, alone].T) - np.eye(alone.sum()))[-1] > 1.1 * edge
    )
    return [] if together else plain.source[alone].tolist()


def commonness(size: Any) -> Any:
    """From a standardised column's mean absolute value, a factor that is 1 unless it is rare.

    Standardising inflates what is rare: a flag on 1% of the rows becomes 10 sd, with a size of 0.2.
    """
    return np.interp(size, [0, _RARE, _ORDINARY], [0, _RARE, 1])


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As (point, other), by one product."""
    ours = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    theirs = np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(axis=1)])
    return ours @ theirs.T


def in_fixed_order(points: np.ndarray) -> np.ndarray:
    """Some of the points, chosen alike whatever the order of the rows and columns."""
    size = np.abs(filled := np.nan_to_num(points))
    keys = np.array([size.sum(axis=1).round(6), (size**2).sum(axis=1).round(6)])
    some = np.lexsort(keys)[np.linspace(0, len(size) - 1, min(len(size), _MOST_ROWS)).astype(int)]
    return points[some[np.lexsort([*filled[some].round(6).T, *keys[:, some]])]]


def find_landmarks(points: np.ndarray) -> np.ndarray:
    """Means of a few distinct rows each, spread as the rows are."""
    # Predicting costs in proportion to the landmarks, and few columns need fewer of them.
    most = min(_MOST_LANDMARKS, 150 + 10 * points.shape[1])
    search = kmeans(points, int(np.clip(len(points) // _ROWS_PER_LANDMARK, 1, most)))
    landmarks = [points[members].mean(axis=0) for members in neighbourhoods(search, points)]
    first = np.unique(np.round(landmarks, 9), axis=0, return_index=True)[1]
    return np.array(landmarks)[np.sort(first)]


def neighbourhoods(search: KMeans, points: np.ndarray) -> list[np.ndarray]:
    """Each cluster's rows or, if those are too few to hide one, the nearest to its centre."""
    found = []
    for k, distances in enumerate(squared_distances(search.cluster_centers_, points)):
        members = np.flatnonzero(search.labels_ == k)
        if not enough_rows(len(members)):
            members = np.sort(just_enough(np.argsort(distances.round(9), kind="stable")))
        found.append(members)
    return found


def kmeans(points: np.ndarray, count: int, n_init: int = 1, max_iter: int = 20) -> KMeans:
    """A quick fit that is the same every time; few distinct rows get fewer centres."""
    keys = points.round(6) @ np.random.RandomState(0).random(points.shape[1])
    count = min(count, len(np.unique(keys.round(5))))
    with threadpool_limits(1, "openmp"):  # more threads would round differently each time
        return KMeans(count, n_init=n_init, max_iter=max_iter, random_state=0).fit(points)
