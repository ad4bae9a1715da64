"""The statistical tests by which an answer may be refused, and how often each may err."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

# Each test's chance of refusing an ordinary fit. One call may run them all, and their sum leaves
# room under 1 in 500 for the approximations below.
COLUMNS_LEVEL = 0.0003
SHARES_LEVEL = 0.0006
HARDNESS_LEVEL = 0.0001
MISFIT_LEVEL = 0.0001  # for each of the three tests of what a fit expects

_STEEPEST_TILT = 30.0  # in sd; beyond it all the mass is on the most extreme score
_WORTH_REFINING = 2.5  # in standard errors; nearer the middle, skew matters little
_LEAST_SD = 1e-9  # so that a constant score is not divided by 0


class Difference(NamedTuple):
    """The score in which two samples differ most, and the chance that any would differ so."""

    position: int
    chance: float


def largest_difference(
    scores: np.ndarray, n: int, weights: np.ndarray, least_gap: float, clump: float = 1.0
) -> Difference:
    """Compare the means of (row, score) scores over the first n rows and over the others.

    A score counts only if the first rows' mean is `least_gap` sd from that of all rows. The other
    rows come in clumps of `clump`, each of which counts as one row.
    """
    ours = weights[:n] / weights[:n].sum()
    theirs = weights[n:] / weights[n:].sum()
    # Kish's effective sizes of the two samples.
    sizes = np.array([1 / (ours @ ours), 1 / (theirs @ theirs) / clump])
    masses = np.r_[sizes[0] * ours, sizes[1] * theirs] / sizes.sum()
    scores = scores - masses @ scores
    scores = scores / (np.sqrt(masses @ scores**2) + _LEAST_SD)
    means = np.array([ours @ scores[:n], theirs @ scores[n:]])
    gaps = np.abs(means[0] - means[1])
    gaps_to_all = gaps * (1 - n / len(scores))
    standard_error = np.sqrt((1 / sizes).sum())
    z = np.where(gaps_to_all > least_gap, gaps / standard_error, 0.0)
    # The normal tail is far too thin for a rare flag or a rare class, so take the likelihood's.
    for j in np.flatnonzero(z > _WORTH_REFINING):
        surprises = [_surprise(scores[:, j], masses, mean) for mean in means[:, j]]
        z[j] = min(z[j], np.sqrt(2 * sizes @ surprises))
    if not z.any():
        return Difference(0, 1.0)
    return Difference(int(z.argmax()), chance_of_any(z.max(), len(z)))


def _surprise(scores: np.ndarray, masses: np.ndarray, mean: float) -> float:
    """The least KL divergence from these scores' distribution of one that has this mean."""

    def loss(tilt: float) -> float:
        return float(special.logsumexp(tilt * scores, b=masses) - tilt * mean)

    best = optimize.minimize_scalar(loss, bounds=(-_STEEPEST_TILT, _STEEPEST_TILT))
    return max(-float(best.fun), 0.0)


def misfit(seen: np.ndarray, expected: np.ndarray, factors: np.ndarray) -> Difference:
    """Whether (row, class) labels less their probabilities, times each row's factor, sum to 0."""
    errors = (seen - expected) * factors[:, None]
    # Either variance alone is too small in one tail where a class is rare.
    variances = np.maximum((errors**2).sum(axis=0), factors**2 @ (expected * (1 - expected)))
    z = np.abs(errors.sum(axis=0)) / (np.sqrt(variances) + _LEAST_SD)
    n_tests = len(z) if len(z) > 2 else 1  # two classes' errors mirror each other
    return Difference(int(z.argmax()), chance_of_any(z.max(), n_tests))


def chance_of_any(z: float, n_tests: int) -> float:
    """Bonferroni's bound on the chance that any of so many normal scores is this far from 0."""
    return min(float(2 * special.ndtr(-z)) * n_tests, 1.0)
