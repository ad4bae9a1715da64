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

# Ward's tree takes memory as the square of the rows, so a long table is sampled.
_MOST_ROWS_CLUSTERED = 1500
_MOST_LABELS_CLUSTERED = 300  # among those
_N_SHUFFLES = 1000
_CLUSTER_LEVEL = 0.03  # the chance of a false alarm among all clusters
_SLICE_LEVEL = 0.01  # and among all slices of single columns
_SMALLEST_SHARE = 0.03  # of the rows, in a cluster that is worth a note
# With many labels a slight shortfall is significant, but only a severe one hides a class.
_SHORTFALL = 3  # times fewer labels than chance would give
# A gap parts a cluster from the rest if this share of its rows' nearest neighbours are its own.
_SHARE_OF_OWN_NEIGHBOURS = 0.985
_N_NEIGHBOURS = 5
_N_TYPICAL_ROWS = 5  # that the note names
_DRAWS_FOR_GUESSES = 100  # only each row's likeliest class is wanted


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
    spec = posterior.spec
    rows = _sample(posterior.rows, spec.schema)
    if spec.gathering.silence_is_evidence:  # then no row lacks a label by chance
        return None
    if not rows.n_labeled or not enough_rows(len(rows.raw) - rows.n_labeled):
        return None
    if labels_come_in_clumps(spec.schema, rows):  # then they are fewer choices than they seem
        return None
    geometry = Geometry.learn(spec.schema, rows.distinct(spec.schema).raw)
    points = geometry.points(spec.schema, rows.raw)
    strata = _strata(posterior, rows)
    rate_by_stratum = np.bincount(strata, rows.labels >= 0) / np.bincount(strata)
    rates = rate_by_stratum[strata]  # each row's chance of a label
    members = _unlabeled_cluster(points, rows.n_labeled, strata, rates)
    if members is None:
        members = _unlabeled_slice(points, rows.n_labeled, rates)
    if members is None:
        return None

    inside = rows.n_labeled + np.flatnonzero(members[rows.n_labeled :])
    distinct = geometry.points(spec.schema, rows.take(inside).distinct(spec.schema).raw)
    if not enough_rows(len(distinct)):  # a few rows' copies are no class
        return None
    center = distinct.mean(axis=0)
    radius = np.array(middle(np.linalg.norm(distinct - center, axis=1)))
    remoteness = np.linalg.norm(points[inside] - center, axis=1)
    share = len(inside) / (len(points) - rows.n_labeled)
    per_label = spec.n_labeled / rows.n_labeled  # what each label in the sample stands for
    return Cluster(
        place=geometry._asdict() | {"middle": center, "radius": radius, "share": np.array(share)},
        n_unlabeled=round(share * spec.n_unlabeled),
        n_labels=round(members[: rows.n_labeled].sum() * per_label),
        expected=float(rates[members].sum() * per_label),
        typical=rows.take(inside[np.argsort(remoteness)[:_N_TYPICAL_ROWS]]),
        apart=_is_apart(points, members),
    )


def _is_apart(points: np.ndarray, members: np.ndarray) -> bool:
    squares = squared_distances(points[members], points)
    nearest = np.argpartition(squares, _N_NEIGHBOURS, axis=1)[:, : 1 + _N_NEIGHBOURS]  # with itself
    return bool(members[nearest].mean() > _SHARE_OF_OWN_NEIGHBOURS)


def _sample(rows: Rows, schema: Schema) -> Rows:
    n_labeled = min(rows.n_labeled, _MOST_LABELS_CLUSTERED)
    rows = rows.shortened(_MOST_ROWS_CLUSTERED - n_labeled, _MOST_LABELS_CLUSTERED)
    filled = np.flatnonzero(~too_empty(schema, rows.raw))
    return without_copies(schema, rows.take(filled))


def _strata(posterior: Posterior, rows: Rows) -> np.ndarray:
    """Codes for the sets of rows within which each was as likely as any other to get a label."""
    if not posterior.spec.gathering.by_class:
        return np.zeros(len(rows.raw), dtype=int)
    guesses = posterior.thin(_DRAWS_FOR_GUESSES).mean(rows.raw).argmax(axis=1)
    classes = np.where(rows.classes >= 0, rows.classes, guesses)
    return np.unique_inverse(classes).inverse_indices


def _unlabeled_cluster(
    points: np.ndarray, n_labeled: int, strata: np.ndarray, rates: np.ndarray
) -> np.ndarray | None:
    """Ward's clusters nest, so shuffled labels say how few labels the worst has by chance."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(points))  # or ties would be broken by who has a label
    members = _large(_ward(points[order])[:, np.argsort(order)], n_labeled)
    # The first line has the labels where they are, and each other line has them shuffled.
    labeled = np.tile(np.arange(len(points)) < n_labeled, (1 + _N_SHUFFLES, 1))
    for stratum in np.unique(strata):
        labeled[1:, strata == stratum] = rng.permuted(labeled[1:, strata == stratum], axis=1)
    counts = labeled.astype(np.float32) @ members.T.astype(np.float32)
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
    significant = len(chances) > 0 and chances.min() * len(chances) <= _SLICE_LEVEL
    return members[chances.argmin()] if significant else None


def _ward(points: np.ndarray) -> np.ndarray:
    """(cluster, row) membership of every cluster in Ward's tree."""
    n = len(points)
    squares = distance.squareform(squared_distances(points, points), checks=False)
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
    chances = np.ones(counts.shape)
    few = _SHORTFALL * counts <= expected
    chances[few] = special.bdtr(counts[few], n_labeled, (expected[few] / n_labeled).clip(max=1))
    return chances
