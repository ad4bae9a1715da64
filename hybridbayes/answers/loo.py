"""Each label left out in turn, by reweighting the draws."""

import warnings
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from ..posterior.posterior import Posterior


class LeftOut(NamedTuple):
    """(draw, labeled row) weights that sum to 1, each row's Pareto k, and whether it is high."""

    weights: np.ndarray
    pareto_k: np.ndarray
    doubtful: np.ndarray


def leave_out(posterior: Posterior) -> LeftOut:
    """Pareto-smoothed importance weights for the posterior without each row's label."""
    log_likelihood = posterior.log_likelihood(posterior.rows.labeled()).T
    log_weights, k = -log_likelihood, np.zeros(len(log_likelihood))
    # Weights within a factor of e have no tail to fit, and plain importance sampling is safe.
    for row in np.flatnonzero(np.ptp(log_likelihood, axis=1) > 1):
        try:
            with warnings.catch_warnings(action="ignore"):  # a high k is the caller's to report
                log_weights[row], k[row] = array_stats.psislw(log_likelihood[row])
        except ValueError:  # too few draws to fit a tail
            k[row] = np.inf
    limit = min(0.7, 1 - 1 / np.log10(max(posterior.n_draws, 11)))
    return LeftOut(special.softmax(log_weights, axis=1).T, k, ~(k <= limit))
