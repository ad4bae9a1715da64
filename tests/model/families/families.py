"""Every family, with SciPy's version of its density. Listing one here puts it in the suite."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import hybridbayes as hb

from ...helpers import Poisson, normal_logpdf, standardize

COLUMNS = ["a", "b", "c"]
LEVELS = [0, 1, 2]


class Case(NamedTuple):
    block: Callable  # columns -> a block named "f"
    cells: str  # "real", "count" or "level"
    logpdf: Callable  # (complete rows in the block's units, draw, class position) -> log densities
    exponential: bool = True
    quadratic: str = ""

    def units(self, X):
        return standardize(X) if self.cells == "real" else X.to_numpy(dtype=float)


def _gaussian(covariance_type):
    return lambda columns: hb.Gaussian(columns, covariance_type=covariance_type, name="f")


def _low_rank(x, draw, k):
    loadings = draw.f_loadings.values
    return normal_logpdf(x, draw.f_mean[k], loadings @ loadings.T + np.diag(draw.f_noise))


def _mixture(x, draw, k):
    parts = [normal_logpdf(x, mean, draw.f_cov) for mean in draw.f_mean[k]]
    return special.logsumexp(np.transpose(parts), b=draw.f_weights[k].values, axis=-1)


def _counts(x, draw, k):
    size = draw.f_dispersion.values
    return stats.nbinom.logpmf(x, size, size / (size + draw.f_mean[k].values)).sum(axis=-1)


def _categorical(x, draw, k):
    p = draw.f_probabilities[k].values.reshape(-1, len(LEVELS))
    return np.log(p[np.arange(len(p)), x.astype(int)]).sum(axis=-1)


CASES = {
    "shared": Case(
        _gaussian("shared"), "real", lambda x, d, k: normal_logpdf(x, d.f_mean[k], d.f_cov)
    ),
    "per_class": Case(
        _gaussian("per_class"),
        "real",
        lambda x, d, k: normal_logpdf(x, d.f_mean[k], d.f_cov[k]),
        quadratic="full",
    ),
    "diagonal": Case(
        _gaussian("diagonal"),
        "real",
        lambda x, d, k: normal_logpdf(x, d.f_mean[k], np.diag(d.f_variance[k])),
        quadratic="diagonal",
    ),
    "low_rank": Case(_gaussian("low_rank"), "real", _low_rank),
    "student_t": Case(
        lambda columns: hb.StudentT(columns, name="f"),
        "real",
        lambda x, d, k: stats.multivariate_t(d.f_mean[k], d.f_scale, float(d.f_nu)).logpdf(x),
        exponential=False,
    ),
    "mixture": Case(
        lambda columns: hb.Mixture(columns, name="f"), "real", _mixture, exponential=False
    ),
    "counts": Case(lambda columns: hb.Counts(columns, name="f"), "count", _counts),
    "categorical": Case(lambda columns: hb.Categorical(columns, name="f"), "level", _categorical),
    "user": Case(
        lambda columns: Poisson(columns, name="f"),
        "count",
        lambda x, d, k: stats.poisson.logpmf(x, np.exp(d.f_log_rate[k].values)).sum(axis=-1),
    ),
}


def table_for(case, n=30, n_labeled=12):
    """Three unequal classes."""
    rng = np.random.default_rng(1)
    codes = np.resize([0, 1, 0, 2, 0, 1], n)
    if case.cells == "real":
        x = (rng.normal(size=(n, 3)) + np.eye(3)[codes]) @ [[1, 0.5, 0], [0, 2, 1], [0, 0, 30]] + 7
    elif case.cells == "count":
        x = rng.poisson(1 + 2 * np.eye(3)[codes])
    else:
        x = rng.choice(LEVELS, size=(n, 3))
    y = np.where(np.arange(n) < n_labeled, np.array(["p", "q", "r"], dtype=object)[codes], None)
    return pd.DataFrame(x.astype(float), columns=COLUMNS), y, codes[:n_labeled]
