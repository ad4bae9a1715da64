"""Which rows to label next."""

import numpy as np
from scipy import special

from ..backend.kernels.softmax import logsumexp_and_softmax
from ..blocks.family import Arrays
from ..data.geometry import Geometry
from ..data.rows import row_keys, too_empty
from ..posterior.posterior import Posterior, softmax

# Rows this close, in standard deviations for each statistic, are near-duplicates.
_NEAR = 0.1


def information(probabilities: np.ndarray) -> np.ndarray:
    """The mutual information between each row's label and θ, from (draw, class, row) draws."""
    overall = special.entr(probabilities.mean(axis=0)).sum(axis=0)
    return overall - special.entr(probabilities).sum(axis=1).mean(axis=0)


def suggest(posterior: Posterior, raw: np.ndarray, n: int, place: Arrays) -> np.ndarray:
    """Pick greedily, each time as if the labels of the earlier picks had come in.

    The model may be sure of an unlabeled cluster just because no label shows it. So every other
    pick goes there, from the first, until the cluster has its share of the batch.
    """
    scores = posterior.reduce(lambda odds: information(softmax(odds)), raw)
    # Exact copies go last, so that they cannot crowd the others out of the short list.
    repeated = np.ones(len(raw), dtype=bool)
    repeated[np.unique(np.nan_to_num(raw, nan=np.inf), axis=0, return_index=True)[1]] = False
    # The model is unsure of a nearly empty row, but nobody could label it.
    empty = too_empty(posterior.spec.schema, raw) * 1
    if posterior.joint.has_rows:
        rows, schema = posterior.rows, posterior.spec.schema
        empty += 2 * np.isin(
            row_keys(schema, raw), row_keys(schema, rows.raw[: rows.n_labeled][rows.voted])
        )
    core, quota = _in_cluster(posterior, raw, (empty == 0) & ~repeated, n, place)
    short = np.lexsort([-scores, repeated, empty])[: max(2000, 5 * n)]
    short = np.r_[core, short[~np.isin(short, core)]]

    t, scores = (
        Geometry.plain(posterior.spec.schema).points(posterior.spec.schema, raw[short]).T,
        scores[short],
    )
    logits = posterior.thin(500).logits(raw[short])
    picks, penalty = [], empty[short] * (n + 1.0)
    for turn in range(n):
        clusters_turn = turn % 2 == 0 and turn < 2 * quota
        due = np.flatnonzero((penalty[: len(core)] == 0) & clusters_turn)
        best = int(due[0] if len(due) else np.lexsort([-scores, penalty])[0])
        picks.append(best)
        near = np.sqrt(((t - t[:, [best]]) ** 2).mean(axis=0)) < _NEAR
        penalty[near] += 1
        penalty[best] = np.inf
        logits = _after_labeling(logits, best)
        scores = information(logsumexp_and_softmax(logits)[1])
    return short[picks]


def _in_cluster(
    posterior: Posterior, raw: np.ndarray, usable: np.ndarray, n: int, place: Arrays
) -> tuple[np.ndarray, float]:
    """The pool's rows in the heart of an unlabeled cluster, nearest first, and its share of n."""
    if not place:
        return np.arange(0), 0
    remoteness = np.linalg.norm(
        Geometry.among(place).points(posterior.spec.schema, raw) - place["middle"], axis=1
    )
    inside = np.flatnonzero(usable & (remoteness <= place["radius"] + 1e-9))
    return inside[np.argsort(remoteness[inside], kind="stable")][: 20 * n], n * float(
        place["share"]
    )


def _after_labeling(logits: np.ndarray, row: int) -> np.ndarray:
    """Shrink the draws as one more label would on average: an ensemble Kalman step."""
    p = special.softmax(logits[:, :, row], axis=1)
    values, vectors = np.linalg.eigh(np.diag(p.mean(axis=0)) - p.T @ p / len(p))
    spread = logits - logits.mean(axis=0)
    seen = spread[:, :, row] @ (vectors * np.sqrt(values.clip(0) / len(p)))
    directions, sizes, _ = np.linalg.svd(seen, full_matrices=False)
    removed = directions * (1 - 1 / np.sqrt(1 + sizes**2))
    return logits - np.tensordot(removed, np.tensordot(directions.T, spread, 1), 1)
