"""Which rows to label next."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from .algebra import logsumexp_and_softmax
from .prediction import Predictor, thin
from .spec import Spec

# Rows this close, in standard deviations for each statistic, are near-duplicates.
_NEAR = 0.1


def information(probabilities: np.ndarray) -> np.ndarray:
    """The mutual information between each row's label and θ, from (draw, class, row) draws."""
    overall = special.entr(probabilities.mean(axis=0)).sum(axis=0)
    return overall - special.entr(probabilities).sum(axis=1).mean(axis=0)


def suggest(
    spec: Spec, predictor: Predictor, draws: list[np.ndarray], chunks: Iterable[np.ndarray], n: int
) -> np.ndarray:
    """Pick greedily, each time as if the labels of the earlier picks had come in."""
    raws, first = [], []
    for raw in chunks:
        raws.append(raw)
        first.append(information(predictor.probabilities(draws, raw)))
    raw, scores = np.concatenate(raws), np.concatenate(first)
    # Exact copies go last, so that they cannot crowd the others out of the short list.
    repeated = np.ones(len(raw), dtype=bool)
    repeated[np.unique(np.nan_to_num(raw, nan=np.inf), axis=0, return_index=True)[1]] = False
    short = np.lexsort([-scores, repeated])[: max(2000, 5 * n)]

    t, scores = spec.standardized(raw[short])[1:], scores[short]
    logits = np.concatenate(list(predictor.logits(thin(draws, 500), raw[short])))
    picks, penalty = [], np.zeros(len(short))
    for _ in range(n):
        best = int(np.lexsort([-scores, penalty])[0])
        picks.append(best)
        near = np.sqrt(((t - t[:, [best]]) ** 2).mean(axis=0)) < _NEAR
        penalty[near] += 1
        penalty[best] = np.inf
        logits = _after_labelling(logits, best)
        scores = information(logsumexp_and_softmax(logits)[1])
    return short[picks]


def _after_labelling(logits: np.ndarray, row: int) -> np.ndarray:
    """Shrink the draws as one more label would on average: an ensemble Kalman step."""
    p = special.softmax(logits[:, :, row], axis=1)
    values, vectors = np.linalg.eigh(np.diag(p.mean(axis=0)) - p.T @ p / len(p))
    spread = logits - logits.mean(axis=0)
    seen = spread[:, :, row] @ (vectors * np.sqrt(values.clip(0) / len(p)))
    directions, sizes, _ = np.linalg.svd(seen, full_matrices=False)
    removed = directions * (1 - 1 / np.sqrt(1 + sizes**2))
    return logits - np.tensordot(removed, np.tensordot(directions.T, spread, 1), 1)
