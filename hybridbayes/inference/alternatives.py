"""The other modes of θ′, which the fast route sums over.

The labels chose the first mode, and which cluster is which class. A chance agreement would then
pass for evidence for a tight tie, unless the modes and namings that they passed over count too.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ..model.families.family import Arrays
from ..model.joint import Joint
from ..table.subsets import some_rows
from .modes import SEARCHED_ROWS, Modes, naming

# q is far too sure which clustering is right, since no feature model is exact. So each is weighed
# as if the table had only so many rows.
_WEIGHED_ROWS = 10
_DISTINCT, _NEGLIGIBLE = 0.1, -6.0  # a mean change in clusters' probabilities, and a log weight
_MOST, _MOST_LOGITS = 8, 600


class Alternative(NamedTuple):
    """A mode by its number, its θ′ unless it is the first, and the cluster for each class.

    `logits` are the labeled rows', and the `weight` is a log, relative to the first mode's.
    """

    mode: int
    point: Arrays | None
    naming: np.ndarray
    logits: np.ndarray
    weight: float


def alternatives(joint: Joint, modes: Modes) -> list[Alternative]:
    """Those that suit the labels best. The last also stands for the rest, which need ρ near 0."""
    votes, k = joint.rows.votes, len(joint.spec.classes)
    most = min(_MOST, _MOST_LOGITS // votes.size)
    # These priors depend on the logits, and so would differ from mode to mode.
    pinned = joint.spec.beliefs or joint.spec.gathering.pins_mean_probability
    # Many labels leave no doubt of the mode, and a lone alternative cannot stand for all the rest.
    if modes.tie or pinned or most < 2 or not modes.symmetric:
        return []
    found, total = [], 0.0
    for mode, (point, logits, weight) in enumerate(_distinct(joint, modes)):
        best = naming(logits, votes) if mode else np.arange(k)
        namings = [best] * bool(mode) + [np.roll(best, 1)] * (k > 2)
        for a, b in itertools.combinations(range(k), 2):
            namings.append(
                best[np.where(np.arange(k) == a, b, np.where(np.arange(k) == b, a, np.arange(k)))]
            )
        found += [Alternative(mode, point, order, logits[order], weight) for order in namings]
        total += np.exp(weight) * (math.factorial(k) - (not mode))
    found.sort(key=lambda a: -a.weight - (special.softmax(a.logits, axis=0).T * votes).sum())
    kept = found[:-1][: most - 1]
    rest = total - sum(np.exp(alternative.weight) for alternative in kept)
    return [*kept, found[len(kept) if k < 5 else -1]._replace(weight=np.log(max(rest, 1e-9)))]


def _distinct(joint: Joint, modes: Modes) -> list[tuple[Arrays | None, np.ndarray, float]]:
    """Each clustering's θ′, (cluster, labeled row) logits and log weight."""
    points, heights = zip(
        modes.chosen, *sorted(modes.rivals, key=lambda rival: -rival[1]), strict=True
    )
    draws = modes.starts.target.unflatten(np.array(points))
    # Those that matter most agree on the labeled rows, so others must tell them apart.
    clusters = special.softmax(
        joint.predictor.feature_logits(draws, some_rows(modes.rows.raw, 200)), axis=1
    )
    found: list[tuple[Arrays | None, np.ndarray, float]] = []
    kept: list[np.ndarray] = []
    n_rows = min(len(modes.rows.raw), SEARCHED_ROWS)
    for i, ours in enumerate(clusters):
        weight = min(0, heights[i] - heights[0]) * _WEIGHED_ROWS / n_rows
        gaps = [
            np.abs(ours[naming(np.log(ours + 1e-300), p.T)] - p).sum(axis=0).mean() / 2
            for p in kept
        ]
        if weight > _NEGLIGIBLE and min(gaps, default=1) > _DISTINCT:
            point = {name: values[[i]] for name, values in draws.items()} if i else None
            found.append((point, modes.logits(points[i]), weight))
            kept.append(ours)
    return found
