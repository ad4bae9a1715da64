"""What the benchmarks share."""

import time
import warnings

import joblib
import numpy as np
import pandas as pd

import hybridbayes as hb

from .tables import log_loss

# For benchmarks of many fits that need posterior means, not healthy chains.
SHORT = {"draws": 300, "tune": 150, "chains": 1}


def fit(X, y, kind=hb.HybridClassifier, **options):
    """A fitted estimator and the seconds it took. Its warnings are for the caller to count."""
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        clf = kind(**{"random_state": 0, "progressbar": False} | options).fit(X, y)
        return clf, time.perf_counter() - start


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **options)


def score(clf, X, y):
    return log_loss(quietly(clf.predict_proba, X), clf.classes_, y)


def gather(function, cases):
    """A table of one dict for each case, on all cores."""
    return pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(function)(*case) for case in cases))


def with_errors(grouped):
    mean, error = grouped.mean(), grouped.sem()
    return mean.map("{:.3f}".format) + " ± " + error.map("{:.3f}".format)


def hide(y, n_labeled):
    return np.where(np.arange(len(y)) < n_labeled, y, None)


def conclude(claims):
    """Print each claim with its outcome, and exit with 1 if any fails."""
    for claim, holds in claims.items():
        print("holds " if holds else "FAILS ", claim)
    raise SystemExit(not all(claims.values()))
