"""JoDiG against its two counterparts. Argument: "mixed", "gaussian", "tables" or "unlabeled"."""

import itertools
import sys
import warnings

import numpy as np
import pandas as pd

import hybridbayes as hb

from .common import SHORT, conclude, fit, gather, score, with_errors
from .tables import YARDSTICK, load, split

MODELS = ["generative", "discriminative", "JoDiG", "learned"]


def three(X, y, X_test, y_test):
    """The generative model takes every numeric column as Gaussian and the rest as categorical."""
    numeric = list(pd.DataFrame(X).select_dtypes("number"))
    blocks = [
        hb.Gaussian(numeric),
        hb.Categorical([c for c in pd.DataFrame(X) if c not in numeric]),
    ]
    fits = [
        fit(X, y, coupling=1, blocks=blocks, scaling="standardize", **SHORT),
        fit(X, y, coupling=0, scaling="standardize", **SHORT),
        fit(X, y, hb.JoDiGClassifier, **SHORT),
        fit(X, y, hb.JoDiGClassifier, coupling="learn", smooth=False, **SHORT),
    ]
    return {name: score(clf, X_test, y_test) for name, (clf, _) in zip(MODELS, fits, strict=True)}


def simulate(mixed, n, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=(n + 2000, 1))
    X = np.sqrt(0.5) * (rng.normal(size=y.shape) + rng.normal(size=(len(y), 12))) + 0.5 * y * (
        np.arange(12) < 6
    )
    if mixed:
        skewed = rng.exponential(size=(len(y), 2)) ** 1.5 * (1 + 3 * y)
        X = np.hstack([X, skewed, rng.random((len(y), 2)) < 0.15 + 0.45 * y])
    return X[:n], y[:n, 0], X[n:], y[n:, 0]


def mixed(n, seed):
    return {"rows": n} | three(*simulate(True, n, seed))


def gaussian(n, seed):
    """JoDiG's excess loss. It is the generative model unless a test fails by chance, which is
    rare, so this needs many seeds and few fits."""
    X, y, *test = simulate(False, n, seed)
    with warnings.catch_warnings(action="ignore"):
        if (hb.jodig_model(X, y).partition.block == "generative").all():
            return {"rows": n, "moved a column": False, "excess": 0.0}
    jodig = fit(X, y, hb.JoDiGClassifier, **SHORT)[0]
    generative = fit(X, y, coupling=1, scaling="standardize", **SHORT)[0]
    return {
        "rows": n,
        "moved a column": True,
        "excess": score(jodig, *test) - score(generative, *test),
    }


def real(table, multiple, seed):
    """Labeled rows only, as in the paper, and at least two for each class."""
    X, y = load(table)
    data = split(table, max(multiple * X.shape[1], 2 * len(set(y))), seed)
    shown = pd.notna(data.y)
    return {"table": table, "rows / d": multiple} | three(
        data.X[shown], data.y[shown], data.X_test, data.y_test
    )


def with_unlabeled(table, seed):
    """50 labels among up to 1,500 rows."""
    data = split(table, 50, seed)
    shares = pd.Series(data.y).value_counts(normalize=True)
    line = {"table": table, "class shares": -np.log(shares[data.y_test]).mean()}
    for coupling in "auto", 1, 0:
        clf = fit(data.X, data.y, hb.JoDiGClassifier, coupling=coupling, **SHORT)[0]
        line[f"coupling={coupling}"] = score(clf, data.X_test, data.y_test)
    return line


def main(part="mixed"):
    if part == "unlabeled":
        means = (
            gather(with_unlabeled, itertools.product(YARDSTICK, range(2))).groupby("table").mean()
        )
        print(means.round(3).to_string(), means.mean().round(3), sep="\n")
        behind = (means["coupling=auto"] - means["class shares"]).max()
        conclude({f"no table is .04 behind its class shares ({behind:+.3f})": behind < 0.04})
    elif part == "tables":
        runs = gather(real, itertools.product(YARDSTICK, [1, 5], range(2)))
        print(with_errors(runs.groupby(["table", "rows / d"], sort=False)).to_string())
        means, claims = runs.groupby(["rows / d", "table"]).mean().groupby("rows / d"), {}
        print(with_errors(means))
        for multiple, losses in means:
            behind = losses.JoDiG - losses[losses[MODELS[:2]].mean().idxmin()]
            gap = f"{behind.mean():+.3f} ± {behind.sem():.3f}"
            claim = f"{multiple} × d rows: ties or beats the better counterpart ({gap})"
            claims[claim] = behind.mean() <= behind.sem()
        conclude(claims)
    elif part == "gaussian":
        runs = gather(gaussian, itertools.product([24, 40, 100], range(100))).groupby("rows")
        print(with_errors(runs))
        conclude(
            {f"within .01 at {n} rows": abs(gap) < 0.01 for n, gap in runs["excess"].mean().items()}
        )
    else:
        runs = gather(mixed, itertools.product([24, 40, 100], range(12))).groupby("rows")
        print(with_errors(runs))
        conclude(
            {
                f"JoDiG beats both at {n} rows": runs.mean().loc[n, MODELS[:3]].idxmin() == "JoDiG"
                for n in (24, 40)
            }
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
