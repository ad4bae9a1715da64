"""Rows as points whose distances say how alike they are, and the landmarks among them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import stats
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from ..table.column import FEW_CELLS
from ..table.distinct import enough_rows, just_enough
from ..table.schema import Schema
from ..table.subsets import some_rows

# What a coordinate takes from its column, where it is not the indicator of a level.
SCALED = -1  # the number as the model takes it
IS_MISSING = -2
STANDARDIZED = -3  # the number without its power transform

_FARTHEST = 2.5  # standard deviations, so that no one column decides who is a neighbour
_FARTHEST_WITH_TAILS = 50.0  # which only keeps a wild cell's square from swamping all others
_MORE_TAILS = 1.6  # times as far
_ROWS_PER_LANDMARK = 3  # each is the mean of more rows than that, so neighbours share some
_MOST_LANDMARKS = 500
_MOST_ROWS_COMPARED = 6000  # which bounds the time of k-means and of the correlations
_MOST_ROWS_FOR_MOMENTS = 30_000
# The mean absolute value of an ordinary standardised column is 0.7 to 1.
_RARE_SIZE = 0.3
_ORDINARY_SIZE = 0.6
_ISOLATED_STRETCH = 0.1  # how much a column counts that goes with no other
_MANY_ISOLATED = 10  # fewer such columns blur little, and count in full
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
        pairs: list[tuple[int, int]] = []
        for j, column in enumerate(schema.columns):
            if column.own and not own:
                continue
            if column.levels and not column.grouping:
                pairs += [(j, level) for level in range(len(column.levels))]
            elif column.scaler:
                pairs.append((j, STANDARDIZED))
        if not pairs:  # pooled levels alone do not say which rows are alike
            pairs.append((0, IS_MISSING))
        source, takes = np.array(pairs).T
        n = len(pairs)
        return cls(source, takes, np.zeros(n), np.ones(n), np.array(_FARTHEST_WITH_TAILS))

    @classmethod
    def learn(cls, schema: Schema, raw: np.ndarray, own: bool = True) -> Self:
        """Another level is as far off as a typical other number, and what is rare counts less."""
        plain = cls.plain(schema, own)
        plain = plain._replace(takes=np.where(plain.takes == STANDARDIZED, SCALED, plain.takes))
        x = plain.points(schema, some_rows(raw, _MOST_ROWS_FOR_MOMENTS), np.nan)
        count = np.maximum((~np.isnan(x)).sum(axis=0), 1)
        centre = np.nansum(x, axis=0) / count
        sd = np.sqrt(np.nansum((x - centre) ** 2, axis=0) / count).clip(1e-9)
        size = np.nansum(np.abs(x - centre), axis=0) / count / sd
        n_levels = np.array([len(schema.columns[j].levels) for j in plain.source])
        seen = np.minimum(1, count / min(len(x), FEW_CELLS))
        # Two levels are one flag, which has two coordinates here.
        of_few = commonness(size * seen) / sd / np.sqrt(n_levels.clip(1))
        stretch = np.where(n_levels > 2, seen, of_few)
        stretch[np.isin(plain.source, isolated(schema, raw))] *= _ISOLATED_STRETCH
        return plain._replace(centre=centre, stretch=stretch, farthest=np.array(_FARTHEST))

    @classmethod
    def among(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The one whose fields are among these saved arrays."""
        return cls(*(arrays[name] for name in cls._fields))

    def with_tails(self) -> Self:
        """With more of each column's extremes."""
        return self._replace(farthest=_MORE_TAILS * self.farthest)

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
            x = raw[:, j]
            scaler = schema.columns[j].scaler
            if takes == IS_MISSING:
                point[:] = np.isnan(x)
            elif scaler and takes == SCALED:
                point[:] = scaler.forward(x)
            elif scaler:
                point[:] = replace(scaler, power=None).forward(x)
            else:
                point[:] = np.where(np.isnan(x), np.nan, x == takes)
        points = ((points.T - self.centre) * self.stretch).clip(-self.farthest, self.farthest)
        return np.nan_to_num(points, copy=False, nan=missing)


def isolated(schema: Schema, raw: np.ndarray) -> list[int]:
    """The continuous columns that go with no other and have no two humps, if they are many.

    Clusters that show in several columns correlate them. So these hold none, and would blur them.
    """
    plain = Geometry.plain(schema, own=False)
    scaled = plain._replace(takes=plain.takes.clip(SCALED))
    x = scaled.points(schema, some_rows(raw, _MOST_ROWS_COMPARED)).clip(-4, 4)
    x = (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-9)
    n_rows, n_coordinates = x.shape
    correlations = np.abs(x.T @ x) / n_rows - np.eye(n_coordinates)
    strongest_z = correlations.max(axis=0) * np.sqrt(n_rows)
    uncorrelated = strongest_z < stats.norm.isf(0.005 / n_coordinates)
    one_hump = (x**4).mean(axis=0) > _TWO_HUMPS
    continuous = np.array([schema.columns[j].continuous for j in plain.source])
    alone = uncorrelated & one_hump & continuous
    nothing_to_blur = strongest_z.max() < stats.norm.isf(0.001 / n_coordinates**2)
    if alone.sum() < _MANY_ISOLATED or nothing_to_blur or _share_a_direction(x[:, alone]):
        return []
    return plain.source[alone].tolist()


def _share_a_direction(x: np.ndarray) -> bool:
    """Whether many faint correlations add up to a direction that stands out from noise."""
    n_rows, n_columns = x.shape
    largest_of_noise = (1 + np.sqrt(n_columns / n_rows)) ** 2  # Marchenko and Pastur's edge
    largest = np.linalg.eigvalsh(np.corrcoef(x.T))[-1]
    return bool(largest > 1.1 * largest_of_noise)


def commonness(size: np.ndarray) -> np.ndarray:
    """From a standardised column's mean absolute value, a factor that is 1 unless it is rare.

    Standardising inflates what is rare: a flag on 1% of the rows becomes 10 sd, with a size of 0.2.
    """
    return np.interp(size, [0, _RARE_SIZE, _ORDINARY_SIZE], [0, _RARE_SIZE, 1])


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """As (point, other), by one product."""
    ours = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    theirs = np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(axis=1)])
    return ours @ theirs.T


def in_fixed_order(points: np.ndarray) -> np.ndarray:
    """Some of the points, chosen alike whatever the order of the rows and columns."""
    filled = np.nan_to_num(points)
    size = np.abs(filled)
    keys = np.array([size.sum(axis=1).round(6), (size**2).sum(axis=1).round(6)])
    steps = np.linspace(0, len(points) - 1, min(len(points), _MOST_ROWS_COMPARED)).astype(int)
    some = np.lexsort(keys)[steps]
    order = np.lexsort([*filled[some].round(6).T, *keys[:, some]])  # the cells break ties
    return points[some[order]]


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
