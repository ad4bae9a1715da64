"""Time with the defaults on tables that are long, wide, gappy or of many classes, in units of B.

Arguments: any of "rows", "columns", "digits", "gaps" and "predictions"; by default all. Memory is
read as Linux reports it, and covers the whole process, so "rows" comes first.
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ..helpers import blobs
from . import runs
from .common import conclude, fit, score
from .peers import peer_losses
from .reference import unit_of_time
from .tables import log_loss, split


def seconds_for(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def timed(name, X, y, **options):
    """The fit, its time in B, and the claim that diagnosing takes no longer."""
    unit = unit_of_time()
    clf, seconds = fit(X, y, **options)
    ratio, checks = seconds_for(clf.diagnose) / seconds, clf.diagnose()
    print(f"{name}: {seconds:.1f} s by {checks.inference};", checks._problems() or "passes")
    return clf, seconds / unit, {f"{name}: diagnose() takes {ratio:.2f} of the fit": ratio <= 1}


def rows():
    short = timed("100,000 rows", *blobs(100_000, 10, 100)[:2])[1]
    _, long, claims = timed("a million rows", *blobs(1_000_000, 10, 100)[:2])
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return claims | {
        f"a million rows take at most 12 B ({long:.1f})": long <= 12,
        f"and 10 times as long as 100,000 ({long / short:.1f})": long <= 10 * short,
        f"and 2 GB ({gigabytes:.2f})": gigabytes <= 2,
    }


def embeddings(n, seed=0):
    """Four classes in 384 columns that share 30 factors of falling strength."""
    rng, truth = np.random.default_rng(seed), np.arange(n) % 4
    factors = rng.normal(size=(n, 30)) + 0.6 * rng.normal(size=(4, 30))[truth]
    loadings = rng.normal(size=(30, 384)) / np.sqrt(np.arange(1, 31))[:, None]
    return pd.DataFrame(factors @ loadings + rng.normal(size=(n, 384))), truth


def columns():
    X, truth = embeddings(3000)
    clf, units, claims = timed("384 columns", X[:2000], np.r_[truth[:40], [None] * 1960])
    x = StandardScaler().fit(X[:2000]).transform(X)
    peer = LogisticRegression(max_iter=1000).fit(x[:40], truth[:40])
    ours = score(clf, X[2000:], truth[2000:])
    theirs = log_loss(peer.predict_proba(x[2000:]), peer.classes_, truth[2000:])
    return claims | {
        f"384 columns take at most 12 B ({units:.1f})": units <= 12,
        f"and beat logistic regression ({ours:.3f} against {theirs:.3f})": ours < theirs,
    }


def digits():
    cases, claims, lines = [("digits", 100, seed) for seed in range(3)], {}, []
    for case in cases:
        data = split(*case)
        clf, units, claim = timed(f"digits, seed {case[2]}", data.X, data.y, random_state=case[2])
        claims |= claim
        lines.append((units, score(clf, data.X_test, data.y_test)))
    peers = runs.resume("peers", lambda *case: peer_losses(split(*case)), cases)
    print(peers.mean().nsmallest(5).round(3).to_string())
    units, losses = np.transpose(lines)
    return claims | {
        f"digits take at most 12 B ({units.max():.1f})": units.max() <= 12,
        f"with a loss of at most .25 ({losses.mean():.3f})": losses.mean() <= 0.25,
    }


def gaps():
    data, rng = split("wdbc", 20, 0), np.random.default_rng(0)
    _, complete, claims = timed("wdbc", data.X, data.y)
    _, gappy, more = timed("wdbc with gaps", data.X.mask(rng.random(data.X.shape) < 0.3), data.y)
    ratio = gappy / complete
    return claims | more | {f"30% of gaps take at most 3 times as long ({ratio:.1f})": ratio <= 3}


def predictions():
    (X, y, truth), new = blobs(2000, 10, 100), blobs(1_000_000, 10, seed=2)[0]
    clf, forest = fit(X, y)[0], RandomForestClassifier(random_state=0).fit(X[:100], truth[:100])
    unit, claims = seconds_for(forest.predict_proba, new), {}
    print(f"the forest predicts a million rows in {unit:.1f} s")
    for method in clf.predict_proba, clf.predict_interval:
        for n_draws, limit in (None, 5), (200, 1):
            ratio = seconds_for(method, new, n_draws=n_draws) / unit
            name = f"{method.__name__}(n_draws={n_draws})"
            claims[f"{name} takes at most {limit} times the forest ({ratio:.1f})"] = ratio <= limit
    return claims


def main(arguments):
    parts = {part.__name__: part for part in (rows, columns, digits, gaps, predictions)}
    conclude({k: v for name in arguments or parts for k, v in parts[name]().items()})


if __name__ == "__main__":
    main(sys.argv[1:])
