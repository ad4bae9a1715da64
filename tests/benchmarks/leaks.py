"""Whether a fit flatters itself. Arguments: "texts" and the folder of CSV files, or "shuffled"."""

import itertools
import sys

import numpy as np
import pandas as pd
from scipy import stats

import hybridbayes as hb

from .common import SHORT, conclude, fit, gather, quietly, score, with_errors
from .tables import split
from .texts import TEXTS, WEAK_TEXTS, label_some, load_weak


def on_text(table, n, seed, folder):
    """The loss beyond the class shares', and whether `evaluate` covers the accuracy."""
    if table in WEAK_TEXTS:
        X, truth = load_weak(table, folder)
        shown = label_some(truth, n, seed)
        y, X_test, y_test = np.where(shown, truth, None), X[~shown], truth[~shown]
    else:
        X, y, truth, X_test, y_test = split(table, n, seed)
    clf = fit(X, y, random_state=seed, **SHORT)[0]
    claimed, accuracy = quietly(clf.evaluate).loc["accuracy"], clf.score(X_test, y_test)
    return {
        "table": table,
        "n": n,
        "loss": score(clf, X_test, y_test),
        "class shares": stats.entropy(pd.Series(truth).value_counts()),
        "claimed": claimed["mean"],
        "accuracy": accuracy,
        "covered": claimed["lower"] <= accuracy <= claimed["upper"],
    }


def texts(folder):
    cases = itertools.product([*WEAK_TEXTS, *TEXTS], (20, 100), range(3), [folder])
    fits = gather(on_text, cases)
    print(fits.groupby(["n", "table"]).mean().round(3))
    weak = fits[fits.table.isin(WEAK_TEXTS)].groupby("n")[["loss", "class shares"]].mean()
    excess, covered = weak["loss"] - weak["class shares"], fits.covered.mean()
    claims = {
        f"{n} labels: at most {limit} over the class shares ({excess[n]:.3f})": excess[n] <= limit
        for n, limit in {20: 0.2, 100: 0.07}.items()
    }
    conclude(claims | {f"80% of {len(fits)} intervals cover ({covered:.0%})": covered >= 0.8})


def spiked(rng):
    """Some cells of each column are wild."""
    return rng.normal(size=(300, 12)) * np.where(rng.random((300, 12)) < 0.02, 200, 1)


# Each is for a part that sees the labels before sampling.
PARTS = {
    "modes": (lambda rng: rng.normal(size=(300, 6)) + 4 * rng.integers(2, size=(300, 6)), {}),
    "screening": (lambda rng: rng.gamma(6, size=(300, 15)), {"kind": hb.JoDiGClassifier}),
    "wild cells": (spiked, {}),
    "levels": (
        lambda rng: pd.DataFrame({"x": rng.normal(size=300), "site": rng.integers(30, size=300)}),
        {"blocks": [hb.Group("site")]},
    ),
}


def on_noise(part, seed):
    rng, (draw, options) = np.random.default_rng(seed), PARTS[part]
    y = np.r_[rng.permutation(40) % 2, [None] * 260]
    clf = fit(draw(rng), y, random_state=seed, **SHORT, **options)[0]
    scores = quietly(clf.evaluate)["mean"]
    return {"part": part, "roc_auc": scores.roc_auc, "log_loss": scores.log_loss}


def shuffled():
    by_part = gather(on_noise, itertools.product(PARTS, range(16))).groupby("part")
    print(by_part[["roc_auc", "log_loss"]].mean().round(3), with_errors(by_part.roc_auc), sep="\n")
    fair = by_part.roc_auc.mean() < 0.5 + 2 * by_part.roc_auc.sem()
    conclude({f"{part}: the AUC on noise is a half": holds for part, holds in fair.items()})


if __name__ == "__main__":
    {"texts": texts, "shuffled": shuffled}[sys.argv[1]](*sys.argv[2:])
