"""Noise columns, and many labels, columns or classes. Argument: "noise", "labels" or "size"."""

import itertools
import sys

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

from .common import SHORT, conclude, fit, gather, score
from .reference import unit_of_time
from .tables import BROAD, FURTHER, YARDSTICK, load, log_loss, split


def noise(table, seed):
    data, rng = split(table, 100, seed), np.random.default_rng(seed)
    X, test = (
        part.join(pd.DataFrame(rng.normal(size=(len(part), 50)), part.index).add_prefix("noise"))
        for part in (data.X, data.X_test)
    )
    clean = score(fit(data.X, data.y, **SHORT)[0], data.X_test, data.y_test)
    return {"table": table, "cost": score(fit(X, data.y, **SHORT)[0], test, data.y_test) - clean}


def thousand(table, seed):
    data = split(table, 1000, seed)
    shown = pd.notna(data.y)
    X = pd.get_dummies(pd.concat([data.X, data.X_test], ignore_index=True), dtype=float)
    peer = HistGradientBoostingClassifier(early_stopping=True, random_state=0)
    peer.fit(X[: len(shown)][shown], data.y[shown])
    theirs = log_loss(peer.predict_proba(X[len(shown) :]), peer.classes_, data.y_test)
    ours = score(fit(data.X, data.y, **SHORT)[0], data.X_test, data.y_test)
    return {"table": table, "ours": ours, "boosting": theirs}


def size():
    unit, claims = unit_of_time(), {}
    cases = {
        "3,000 labels": (3000, 20, 2, 3000, 4),
        "512 columns": (2000, 512, 2, 100, 8),
        "15 classes": (1500, 20, 15, 100, 8),
    }
    for name, (rows, columns, classes, labels, limit) in cases.items():
        X, y = make_classification(
            rows, columns, n_informative=10, n_classes=classes, random_state=0
        )
        y = np.where(np.arange(rows) < labels, y, None)
        clf, seconds = fit(X, y)
        claims[f"{name}: at most {limit} B ({seconds / unit:.1f})"] = seconds / unit <= limit
        claims[f"{name}: passes its checks ({clf._diagnosis.tried[-1]})"] = clf._diagnosis.ok
    conclude(claims)


def labels():
    long = [t for t in YARDSTICK | BROAD | FURTHER if 0.49 * len(load(t)[1]) >= 1000]
    means = gather(thousand, itertools.product(long, range(3))).groupby("table").mean()
    behind = means.ours - means.boosting
    print(means.round(3), means.mean().round(3), sep="\n")
    gap = f"{behind.mean():+.3f} ± {behind.sem():.3f}"
    conclude({f"ties or beats boosting ({gap})": behind.mean() <= behind.sem()})


def noise_columns():
    costs = gather(noise, [(t, 0) for t in YARDSTICK]).set_index("table")
    print(costs.round(3), costs.agg(["mean", "sem"]).round(3), sep="\n")


def main(part="noise"):
    {"noise": noise_columns, "labels": labels, "size": size}[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
