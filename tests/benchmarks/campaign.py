"""Campaigns and sets. Argument: "picks", "text", "rare", "speed", "audits" or "sets"; and seeds."""

import itertools
import sys
import time

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hybridbayes as hb

from ..helpers import blobs
from .common import SHORT, conclude, fit, gather, quietly
from .reference import unit_of_time
from .tables import BROAD, YARDSTICK, log_loss, split
from .texts import TEXTS


def run(X, truth, seed, rounds=3, **options):
    """A campaign after so many batches of ten, and the seconds of each later round."""
    estimator = hb.HybridClassifier(progressbar=False, **options)
    campaign, truth, times = (
        quietly(hb.Campaign, X, None, estimator, seed),
        pd.Series(truth, X.index),
        [],
    )
    for _ in range(rounds):
        start = time.perf_counter()
        campaign.tell(truth[quietly(campaign.ask, 10).index])
        times.append(time.perf_counter() - start)
    return campaign, times[1:]


def loss(X, y, data, seed):
    """A class that no label has gets 0.02."""
    classes, seen = sorted(set(data.truth)), sorted(set(y[pd.notna(y)]))
    p = pd.DataFrame(0.02, range(len(data.y_test)), classes)
    p[seen] = (
        quietly(fit(X, y, random_state=seed, **SHORT)[0].predict_proba, data.X_test)
        if seen[1:]
        else 1.0
    )
    return log_loss(p.div(p.sum(axis=1), axis=0).to_numpy(), classes, data.y_test)


def picks(table, seed):
    data = split(table, 20, seed)
    X, truth = data.X[:800], data.truth[:800]
    picked = run(X, truth, seed, **SHORT)[0].labels_.notna().to_numpy()
    ranks = np.random.default_rng(seed).permutation(len(X))
    shown = {"picked 30": picked, "random 30": ranks < 30, "random 60": ranks < 60}
    return {"table": table} | {
        k: loss(X, np.where(v, truth, None), data, seed) for k, v in shown.items()
    }


def rare(columns, seed):
    X, _, truth = blobs(800, columns, gap=3, seed=seed)
    X.iloc[:16] += (
        7
        * np.linalg.qr(np.c_[np.ones(columns), np.random.default_rng(seed).normal(size=columns)])[
            0
        ][:, 1]
    )
    truth[:16] = "rare"
    return {"found": (run(X, truth, seed, **SHORT)[0].labels_ == "rare").any()}


def audits(table, spoiled):
    """Ten audits of one fit, whose labels are shuffled if it is to be badly wrong."""
    data, lines = split(table, 40, 0), []
    y, truth = data.y.copy(), pd.Series(data.truth, data.X.index)
    y[pd.notna(y)] = (
        np.random.default_rng(0).permutation(y[pd.notna(y)]) if spoiled else y[pd.notna(y)]
    )
    learner = None
    for seed in range(10):
        campaign = quietly(
            hb.Campaign, data.X, y, hb.HybridClassifier(progressbar=False, **SHORT), seed
        )
        learner = campaign._dispatcher._learner = learner or campaign._learner
        campaign.tell(truth[quietly(campaign.audit).index])
        done = campaign.finish()
        wrong = (done.label != truth)[done.source == "model"].sum()
        lines.append(
            {"failed": wrong > 0.05 * len(truth), "spared": (done.source == "model").mean()}
        )
    return {"spoiled": spoiled, **pd.DataFrame(lines).mean()}


def sets(table, n, seed):
    from mapie.classification import CrossConformalClassifier

    data = split(table, n, seed)
    clf, shown = fit(data.X, data.y, **SHORT)[0], pd.notna(data.y)
    X = pd.get_dummies(pd.concat([data.X, data.X_test], ignore_index=True), dtype=float)
    X, codes = X.fillna(X.mean()).to_numpy(), pd.Index(clf.classes_).get_indexer
    peer = CrossConformalClassifier(
        make_pipeline(StandardScaler(), LogisticRegression()), 0.9, cv=5
    )
    quietly(peer.fit_conformalize, X[: len(shown)][shown], codes(data.y[shown]))
    found = {
        "ours": quietly(clf.predict_set, data.X_test).to_numpy(),
        "MAPIE": peer.predict_set(X[len(shown) :])[1][:, :, 0],
    }
    line = {f"{k} cover": v[range(len(v)), codes(data.y_test)].mean() for k, v in found.items()}
    return {"n": n} | line | {f"{k} size": v.sum(axis=1).clip(1).mean() for k, v in found.items()}


def main(part="picks", seeds="3"):
    seeds = range(int(seeds))
    if part in ("picks", "text"):
        runs = gather(
            picks, itertools.product(TEXTS if part == "text" else YARDSTICK | BROAD, seeds)
        )
        means = runs.groupby("table").mean()
        gain, gap = (means["random 30"] - means[name] for name in ("picked 30", "random 60"))
        print(
            means.round(3),
            means.mean().round(3),
            f"gain {gain.mean():.3f} ± {gain.sem():.3f}",
            sep="\n",
        )
        closed = gain.mean() / gap.mean()
        conclude({f"picks close enough of the gap ({closed:.0%})": closed > (part == "picks") / 3})
    if part == "rare":
        share = gather(rare, itertools.product([3, 10], range(10))).found.mean()
        conclude({f"a class of 2% is found nine times in ten ({share:.0%})": share >= 0.9})
    if part == "speed":
        unit, tables = unit_of_time(), [split(table, 20, 0) for table in YARDSTICK]
        usual = np.median([run(data.X[:800], data.truth[:800], 0)[1] for data in tables]) / unit
        long = max(run(*blobs(100_000, 10)[::2], 0)[1]) / unit
        conclude(
            {
                f"a round takes 0.5 B ({usual:.2f})": usual <= 0.5,
                f"3 B on 100,000 rows ({long:.2f})": long <= 3,
            }
        )
    if part == "audits":
        means = (
            gather(audits, itertools.product(YARDSTICK, [False, True])).groupby("spoiled").mean()
        )
        print(means.round(3))
        conclude({"at most 5% of audits fail": (means.failed <= 0.05).all()})
    means = gather(sets, itertools.product(YARDSTICK, (20, 100), seeds)).groupby("n").mean()
    print(means.round(3))
    smaller = (means["ours size"] < means["MAPIE size"]).all()
    conclude({"sets cover 88%": (means["ours cover"] >= 0.88).all(), "and are smaller": smaller})


if __name__ == "__main__":
    main(*sys.argv[1:])
