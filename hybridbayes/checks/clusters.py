"""A part of the table that has too few labels for chance, as a class without labels would be.

The test looks at the rows alone, so it does not depend on the coupling or the blocks.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.cluster import hierarchy
from scipy.spatial import distance

from ..labels.rows import Rows, too_empty
from ..model.families.family import Arrays
from ..posterior.posterior import Posterior
from ..shapes.copies import labels_come_in_clumps, without_copies
from ..shapes.geometry import Geometry, squared_distances
from ..table.distinct import enough_rows, middle
from ..table.schema import Schema

_MOST_LABELED, _MOST_ROWS, _N_SHUFFLES = 300, 1500, 1000
# The chance of a false alarm among all clusters, and among all slices of single columns.
_CLUSTER_LEVEL, _SLICE_LEVEL = 0.03, 0.01
_SMALLEST_SHARE = 0.03
# With many labels a slight shortfall is significant, but only a severe one hides a class.
_SHORTFALL = 3
_APART = 0.985  # of its rows' nearest neighbours are its own


class Cluster(NamedTuple):
    """Its unlabeled rows and labels, the labels that chance would give it, and typical rows."""

    place: Arrays
    n_unlabeled: int
    n_labels: int
    expected: float
    typical: Rows
    apart: bool  # whether a gap parts it from the other rows, as it would a class


def find_place(posterior: Posterior) -> Arrays:
    """That cluster's geometry, `middle`, `radius` and `share` of the rows, if there is one."""
    if not posterior.joint.has_rows:
        return posterior.spec.digests.get("cluster", {})
    return cluster.place if (cluster := find_cluster(posterior)) else {}


def find_cluster(posterior: Posterior) -> Cluster | None:
    """The cluster, or else the slice of a column, whose lack of labels is least likely."""
    spec, rows = posterior.spec, _sample(posterior.rows, posterior.spec.schema)
    if spec.gathering.silence_is_evidence:  # then no row lacks a label by chance
        return None
    if not rows.n_labeled or not enough_rows(len(rows.raw) - rows.n_labeled):
        return None
    if labels_come_in_clumps(spec.schema, rows):  # then they are fewer choices than they seem
        return None
    geometry = Geometry.learn(spec.schema, rows.distinct(spec.schema).raw)
    points, strata = geometry.points(spec.schema, rows.raw), _strata(posterior, rows)
    rates = (np.bincount(strata, rows.labels >= 0) / np.bincount(strata))[strata]
    members = _unlabeled_cluster(points, rows.n_labeled, strata, rates)
    members = _unlabeled_slice(points, rows.n_labeled, rates) if members is None else members
    if members is None:
        return None

    inside = rows.n_labeled + np.flatnonzero(members[rows.n_labeled :])
    distinct = geometry.points(spec.schema, rows.take(inside).distinct(spec.schema).raw)
    if not enough_rows(len(distinct)):  # a few rows' copies are no class
        return None
    center = distinct.mean(axis=0)
    radius = np.array(middle(np.linalg.norm(distinct - center, axis=1)))
    remoteness = np.linalg.norm(points[inside] - center, axis=1)
    share, per_label = len(inside) / (len(points) - rows.n_labeled), spec.n_labeled / rows.n_labeled
    return Cluster(
        geometry._asdict() | {"middle": center, "radius": radius, "share": np.array(share)},
        round(share * spec.n_unlabeled),
        round(members[: rows.n_labeled].sum() * per_label),
        float(rates[members].sum() * per_label),
        rows.take(inside[np.argsort(remoteness)[:5]]),
        _is_apart(points, members),
    )


def _is_apart(points: np.ndarray, members: np.ndarray) -> bool:
    nearest = np.argpartition(squared_distances(points[members], points), 5, axis=1)[:, :6]
    return bool(members[nearest].mean() > _APART)


def _sample(rows: Rows, schema: Schema) -> Rows:
    rows = rows.shortened(_MOST_ROWS - min(rows.n_labeled, _MOST_LABELED), _MOST_LABELED)
    return without_copies(schema, rows.take(np.flatnonzero(~too_empty(schema, rows.raw))))


def _strata(posterior: Posterior, rows: Rows) -> np.ndarray:
    """Codes for the sets of rows within which each was as likely as any other to get a label."""
    if not posterior.spec.gathering.by_class:
        return np.zeros(len(rows.raw), dtype=int)
    guesses = posterior.thin(100).mean(rows.raw).argmax(axis=1)
    return np.unique(np.where(rows.classes >= 0, rows.classes, guesses), return_inverse=True)[1]


def _unlabeled_cluster(
    points: np.ndarray, n_labeled: int, strata: np.ndarray, rates: np.ndarray
) -> np.ndarray | None:
    """Ward's clusters nest, so shuffled labels say how few labels the worst has by chance."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(points))  # or ties would be broken by who has a label
    members = _large(_ward(points[order])[:, np.argsort(order)], n_labeled)
    labeled = np.tile(np.arange(len(points)) < n_labeled, (1 + _N_SHUFFLES, 1))
    for stratum in np.unique(strata):
        labeled[1:, strata == stratum] = rng.permuted(labeled[1:, strata == stratum], axis=1)
    counts = labeled.astype("f4") @ members.T.astype("f4")
    chances = _chance(counts, members @ rates, n_labeled)
    least = chances.min(axis=1, initial=1)
    significant = max((least <= least[0]).mean(), least[0]) <= _CLUSTER_LEVEL
    return members[chances[0].argmin()] if significant else None


def _unlabeled_slice(points: np.ndarray, n_labeled: int, rates: np.ndarray) -> np.ndarray | None:
    """Labels from one corner leave one end of some column without any, whatever the clusters."""
    cuts = np.quantile(points, [0.25, 0.5, 0.75], axis=0)
    sides = [side for cut in cuts for side in (points < cut, points > cut)]
    members = _large(np.hstack(sides).T, n_labeled)
    chances = _chance(members[:, :n_labeled].sum(axis=1), members @ rates, n_labeled)
    significant = len(chances) and chances.min() * len(chances) <= _SLICE_LEVEL
    return members[chances.argmin()] if significant else None


def _ward(points: np.ndarray) -> np.ndarray:
    """(cluster, row) membership of every cluster in Ward's tree."""
    n, squares = len(points), distance.squareform(squared_distances(points, points), checks=False)
    merges = hierarchy.linkage(np.sqrt(squares.clip(0)), "ward")[:, :2].astype(int)
    members = np.eye(2 * n - 1, n, dtype=bool)
    for node, (left, right) in enumerate(merges, n):
        members[node] = members[left] | members[right]
    return members


def _large(members: np.ndarray, n_labeled: int) -> np.ndarray:
    sizes = members[:, n_labeled:].sum(axis=1)
    return members[enough_rows(sizes) & (sizes >= _SMALLEST_SHARE * members.shape[1])]


def _chance(counts: np.ndarray, expected: np.ndarray, n_labeled: int) -> np.ndarray:
    """The binomial chance of so few labels, or 1 unless they are far fewer than expected."""
    counts, expected = np.broadcast_arrays(counts.astype(int), expected)
    chances, few = np.ones(counts.shape), _SHORTFALL * counts <= expected
    chances[few] = special.bdtr(counts[few], n_labeled, (expected[few] / n_labeled).clip(max=1))
    return chances
