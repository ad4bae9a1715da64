"""How far the fast route's approximation may have moved the predictions.

Importance weights fail in thousands of dimensions, so the true model is consulted only where it
matters: in the labeled rows' logits, and along the directions that move those most.
"""

import numpy as np
from scipy import special

from ..model.families.contrasts import contrasts
from ..posterior.posterior import Posterior, evenly
from .expansion import Expansion

N_CHECKED = 200  # draws
_N_CHECKED_DIRECTIONS = 8
_GRID = np.linspace(-3.5, 3.5, 9)  # along each, in the draws' sds


def approximation_error(posterior: Posterior, expansion: Expansion, z: np.ndarray) -> float:
    """The mean change in the labeled rows' probabilities if two shortcuts were undone.

    One is that the logits are linear in θ′, and the other that θ′ is Gaussian.
    """
    few = posterior.thin(N_CHECKED)
    raw = posterior.rows.labeled().raw
    slopes = expansion.slopes @ expansion.directions.T
    basis = contrasts(len(few.spec.classes))
    tie = few.factor("features")[:, None, None]
    rest = few.logits(raw, "sample") - tie * few.logits(raw, "features")

    def predicted(z: np.ndarray) -> np.ndarray:
        moved = (z[evenly(len(z), N_CHECKED)] @ slopes.T).reshape(-1, *expansion.level.shape)
        logits = rest + tie * (basis @ (expansion.level + moved))
        return special.softmax(logits, axis=1).mean(axis=0)

    sampled = predicted(z)
    without_linearity = few.mean(raw, "sample").T
    without_normality = predicted(_retilted(expansion, z))
    others = [without_linearity, without_normality]
    if not expansion.concave:  # then nothing is known of θ′'s spread, so try three times as much
        others.append(predicted(3 * z - 2 * z.mean(axis=0)))
    return float(sum(mean_change(other, sampled) for other in others))


def mean_change(p: np.ndarray, q: np.ndarray) -> float:
    """The total variation between two sets of (class, row) probabilities, averaged over rows."""
    return float(np.abs(p - q).sum(axis=0).mean() / 2)


def _retilted(expansion: Expansion, z: np.ndarray) -> np.ndarray:
    """The draws with the mean and sd that the true density gives along each leading direction."""
    mean, sd = z.mean(axis=0), z.std(axis=0)
    result = z.copy()
    for j in range(min(_N_CHECKED_DIRECTIONS, z.shape[1])):
        line = np.tile(mean, (len(_GRID), 1))
        line[:, j] += sd[j] * _GRID
        points = expansion.points(line @ expansion.directions)
        true = np.array([max(expansion.target.density(point)[0], -1e300) for point in points])
        weights = special.softmax(true + (line[:, j] ** 2 - _GRID**2) / 2)
        center = weights @ _GRID
        spread = np.sqrt(weights @ (_GRID - center) ** 2)
        result[:, j] = mean[j] + sd[j] * center + spread * (z[:, j] - mean[j])
    return result
