"""Which rows to label next."""

import numpy as np
from scipy import special

from ..backend.softmax import logsumexp_and_softmax
from ..posterior.posterior import Posterior, softmax

# Rows this close, in standard deviations for each statistic, are near-duplicates.
_NEAR = 0.1


def information(probabilities: np.ndarray) -> np.ndarray:
    """The mutual information between each row's label and θ, from (draw, class, row) draws."""
    overall = special.entr(probabilities.mean(axis=0)).sum(axis=0)
    return overall - special.entr(probabilities).sum(axis=1).mean(axis=0)


def suggest(posterior: Posterior, raw: np.ndarray, n: int) -> np.ndarray:
    """Pick greedily, each time as if the labels of the earlier picks had come in."""
    scores = posterior.reduce(lambda odds: information(softmax(odds)), raw)
    # Exact copies go last, so that they cannot crowd the others out of the short list.
    repeated = np.ones(len(raw), dtype=bool)
    repeated[np.unique(np.nan_to_num(raw, nan=np.inf), axis=0, return_index=True)[1]] = False
    # The model is unsure of a nearly empty row, but nobody could label it.
    filled = (~np.isnan(raw)).mean(axis=1)
    empty = filled <= np.quantile(filled, 0.75) / 3
    short = np.lexsort([-scores, repeated, empty])[: max(2000, 5 * n)]

    t, scores = posterior.spec.standardized(raw[short])[1:], scores[short]
    logits = posterior.thin(500).logits(raw[short])
    picks, penalty = [], empty[short] * (n + 1.0)
    for _ in range(n):
        best = int(np.lexsort([-scores, penalty])[0])
        picks.append(best)
        near = np.sqrt(((t - t[:, [best]]) ** 2).mean(axis=0)) < _NEAR
        penalty[near] += 1
        penalty[best] = np.inf
        logits = _after_labeling(logits, best)
        scores = information(logsumexp_and_softmax(logits)[1])
    return short[picks]


def _after_labeling(logits: np.ndarray, row: int) -> np.ndarray:
    """Shrink the draws as one more label would on average: an ensemble Kalman step."""
    p = special.softmax(logits[:, :, row], axis=1)
    values, vectors = np.linalg.eigh(np.diag(p.mean(axis=0)) - p.T @ p / len(p))
    spread = logits - logits.mean(axis=0)
    seen = spread[:, :, row] @ (vectors * np.sqrt(values.clip(0) / len(p)))
    directions, sizes, _ = np.linalg.svd(seen, full_matrices=False)
    removed = directions * (1 - 1 / np.sqrt(1 + sizes**2))
    return logits - np.tensordot(removed, np.tensordot(directions.T, spread, 1), 1)
