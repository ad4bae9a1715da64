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
from .approximation import mean_change
from .modes import SEARCHED_ROWS, Modes, naming

# q is far too sure which clustering is right, since no feature model is exact. So each is weighed
# as if the table had only so many rows.
_WEIGHED_ROWS = 10
_MIN_CHANGE = 0.1  # in the clusters' probabilities, for a mode to count as another clustering
_N_COMPARED_ROWS = 200  # on which that is measured
_NEGLIGIBLE_LOG_WEIGHT = -6.0
# Every step of the sampler works out the labeled rows' logits under each alternative.
_MAX_ALTERNATIVES = 8
_MAX_ALTERNATIVE_LOGITS = 600
_MANY_CLUSTERS = 5  # with so many, most namings are as poor as the worst that was tried


class Alternative(NamedTuple):
    """A mode by its number, its θ′ unless it is the first, and the cluster for each class.

    `logits` are the labeled rows', and the `weight` is a log, relative to the first mode's.
    """

    mode: int
    point: Arrays | None
    naming: np.ndarray
    logits: np.ndarray
    weight: float


class _Clustering(NamedTuple):
    """A mode before its clusters are named. The fields are as in `Alternative`."""

    point: Arrays | None
    logits: np.ndarray
    weight: float


def alternatives(joint: Joint, modes: Modes) -> list[Alternative]:
    """Those that suit the labels best. The last also stands for the rest, which need ρ near 0."""
    votes = joint.rows.votes
    k = len(joint.spec.classes)
    most = min(_MAX_ALTERNATIVES, _MAX_ALTERNATIVE_LOGITS // votes.size)
    # These priors depend on the logits, and so would differ from mode to mode.
    pinned = joint.spec.beliefs or joint.spec.gathering.pins_mean_probability
    # Many labels leave no doubt of the mode, and a lone alternative cannot stand for all the rest.
    if modes.tie or pinned or most < 2 or not modes.symmetric:
        return []
    found = []
    total = 0.0  # the weight of all namings of all modes, but for the one that the fit has
    for mode, (point, logits, weight) in enumerate(_distinct(joint, modes)):
        if mode == 0:
            namings = _namings_near(np.arange(k))
            n_namings = math.factorial(k) - 1
        else:
            best = naming(logits, votes)
            namings = [best, *_namings_near(best)]
            n_namings = math.factorial(k)
        found += [Alternative(mode, point, order, logits[order], weight) for order in namings]
        total += np.exp(weight) * n_namings

    def merit(alternative: Alternative) -> float:
        agreement = (special.softmax(alternative.logits, axis=0).T * votes).sum()
        return alternative.weight + agreement

    found.sort(key=merit, reverse=True)
    kept = found[: min(most, len(found)) - 1]
    rest = total - sum(np.exp(alternative.weight) for alternative in kept)
    for_the_rest = found[len(kept)] if k < _MANY_CLUSTERS else found[-1]
    return [*kept, for_the_rest._replace(weight=np.log(max(rest, 1e-9)))]


def _namings_near(order: np.ndarray) -> list[np.ndarray]:
    """A rotation of the classes' clusters, and each swap of two."""
    namings = [np.roll(order, 1)] if len(order) > 2 else []
    for a, b in itertools.combinations(range(len(order)), 2):
        swapped = order.copy()
        swapped[[a, b]] = order[[b, a]]
        namings.append(swapped)
    return namings


def _distinct(joint: Joint, modes: Modes) -> list[_Clustering]:
    """The chosen mode, and the rivals that cluster the rows otherwise and are high enough."""
    rivals = sorted(modes.rivals, key=lambda rival: rival.height, reverse=True)
    candidates = [modes.chosen, *rivals]
    draws = modes.starts.target.unflatten(np.array([mode.point for mode in candidates]))
    # Those that matter most agree on the labeled rows, so others must tell them apart.
    compared = some_rows(modes.rows.raw, _N_COMPARED_ROWS)
    memberships = special.softmax(joint.predictor.feature_logits(draws, compared), axis=1)
    n_rows = min(len(modes.rows.raw), SEARCHED_ROWS)
    found = []
    kept: list[np.ndarray] = []
    for i, (mode, ours) in enumerate(zip(candidates, memberships, strict=True)):
        weight = min(0, mode.height - modes.chosen.height) * _WEIGHED_ROWS / n_rows
        is_new = all(_change_once_matched(ours, theirs) > _MIN_CHANGE for theirs in kept)
        if weight > _NEGLIGIBLE_LOG_WEIGHT and is_new:
            point = {name: values[[i]] for name, values in draws.items()} if i else None
            found.append(_Clustering(point, modes.logits(mode.point), weight))
            kept.append(ours)
    return found


def _change_once_matched(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How far two sets of (cluster, row) probabilities differ, whatever the clusters' order."""
    order = naming(np.log(ours + 1e-300), theirs.T)
    return mean_change(ours[order], theirs)
