"""Where the training rows lie: cluster centres, and the spread of rows about them.

It does not use the feature model, which `coupling=0` lacks and which leaves some columns out.
"""

import numpy as np
from scipy import interpolate
from sklearn.utils.extmath import randomized_svd

from ..model.families.family import Arrays
from ..shapes.geometry import Geometry, kmeans, squared_distances
from ..table.distinct import enough_rows, in_runs, most_summaries
from ..table.schema import Schema
from ..table.subsets import some_rows

# These bound the time that learning takes, and what a saved fit keeps.
_MOST_ROWS_LEARNED_FROM = 3000
_MOST_CENTRES = 40
_MOST_DIRECTIONS = 32
_N_FOLDS = 5
_LEAST_VARIANCE = 0.02  # in any direction, of a column's 1
_DECIMALS = 6  # of a distance, so that equal rows tie whatever else is in their table
_NUMBERS_AT_ONCE = 2**21  # which take 16 MB


def learn_ordinary(schema: Schema, raw: np.ndarray) -> Arrays:
    """Distinct rows' clusters, their held-out `distances`, and how often a level is new."""
    points = Geometry.plain(schema).points(schema, some_rows(raw, _MOST_ROWS_LEARNED_FROM), np.nan)
    folds = np.random.RandomState(0).permutation(len(points)) % _N_FOLDS
    held_out = [distances(_fit(points[folds != k]), points[folds == k]) for k in set(folds)]
    return _fit(points) | {
        "distances": _smoothed(np.sort(np.concatenate(held_out))),
        "new_level": _chance_of_new_level(schema, raw),
    }


def distances(ordinary: Arrays, points: np.ndarray) -> np.ndarray:
    """The squared Mahalanobis distance to the nearest centre, with missing cells filled in."""
    points = _filled(points - ordinary["mean"], ordinary["loadings"], float(ordinary["noise"]))
    squares = squared_distances(
        _whitened(ordinary, points), _whitened(ordinary, ordinary["centres"])
    )
    return (squares + ordinary["rarity"]).min(axis=1).round(_DECIMALS)


def _smoothed(ordered: np.ndarray) -> np.ndarray:
    """Sorted values, read off the line through the means of their runs, so that none is a row's."""
    # Against an exponential's order statistics the tail is straight, so the line reaches its end.
    ranks = np.cumsum(1 / np.arange(len(ordered), 0, -1))
    means = [run.mean() for run in in_runs(ordered, len(ordered))]
    middles = [run.mean() for run in in_runs(ranks, len(ordered))]
    line = interpolate.make_interp_spline(middles, means, k=min(len(means) - 1, 1))
    return line(ranks).round(_DECIMALS)


def _fit(points: np.ndarray) -> Arrays:
    mean = np.nansum(points, axis=0) / np.maximum((~np.isnan(points)).sum(axis=0), 1)
    directions, variances, noise = _principal(np.nan_to_num(points - mean))
    loadings = directions * np.sqrt(variances - noise)
    points = _filled(points - mean, loadings, noise)
    centres, sizes = _centres(points)
    nearest = squared_distances(points, centres).argmin(axis=1)
    directions, variances, rest = _principal(points - centres[nearest])
    return {
        "mean": mean,
        "loadings": loadings,
        "noise": np.array(noise),
        "centres": centres,
        "rarity": -2 * np.log(sizes / sizes.sum()),
        "directions": directions,
        "variances": variances,
        "rest": np.array(rest),
    }


def _principal(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The leading directions and their variances, and one variance for all the others."""
    n, d = centred.shape
    total = (centred**2).mean(axis=0).sum()
    rank = min(most_summaries(n, _MOST_DIRECTIONS), d)
    if not (rank and enough_rows(n)):
        return np.zeros((d, 0)), np.zeros(0), total / d + _LEAST_VARIANCE
    _, sizes, directions = randomized_svd(centred, rank, n_iter=2, random_state=0)
    variances = sizes**2 / n
    rest = max(total - variances.sum(), 0) / max(d - rank, 1)
    return directions.T, np.maximum(variances, rest) + _LEAST_VARIANCE, rest + _LEAST_VARIANCE


def _centres(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = most_summaries(len(points) // 4, _MOST_CENTRES)  # so that small clusters are kept too
    found = kmeans(points, count).labels_
    sizes = np.bincount(found)
    kept = np.flatnonzero(enough_rows(sizes) | (sizes == sizes.max()))
    return np.array([points[found == k].mean(axis=0) for k in kept]), sizes[kept]


def _filled(centred: np.ndarray, loadings: np.ndarray, noise: float) -> np.ndarray:
    """Each missing cell at its mean given the row's others, so that a gap is not strange."""
    gaps = np.isnan(centred)
    filled = np.nan_to_num(centred)
    full = loadings.T @ loadings + noise * np.eye(loadings.shape[1])
    incomplete = np.flatnonzero(gaps.any(axis=1))
    step = max(_NUMBERS_AT_ONCE // max(loadings.size, 1), 1)
    for start in range(0, len(incomplete), step):
        rows = incomplete[start : start + step]
        precision = full - (loadings.T * gaps[rows, None]) @ loadings
        factors = np.linalg.solve(precision, (filled[rows] @ loadings)[:, :, None])[:, :, 0]
        filled[rows] += gaps[rows] * (factors @ loadings.T)
    return filled


def _whitened(ordinary: Arrays, x: np.ndarray) -> np.ndarray:
    """Scaled to a variance of 1, along the leading directions and along all the others."""
    directions = ordinary["directions"]
    scale = ordinary["rest"] ** -0.5
    extra_scales = ordinary["variances"] ** -0.5 - scale
    return scale * x + (x @ directions * extra_scales) @ directions.T


def _chance_of_new_level(schema: Schema, raw: np.ndarray) -> np.ndarray:
    """By column, Good and Turing's estimate: the share of rows whose level is theirs alone."""
    chances = np.zeros(len(schema.columns))
    for j, column in enumerate(schema.columns):
        if column.levels and not column.grouping:
            counts = np.bincount(raw[~np.isnan(raw[:, j]), j].astype(int))
            chances[j] = (counts == 1).sum() / len(raw)
    return chances
