"""Prevalence, evaluation and novelty from 60 random labels, on the tables of 500 rows or more.

python -m tests.benchmarks.answers [name of the run] [number of seeds]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_pointestimate
from quapy.method.aggregative import EMQ
from scipy import stats
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from hybridbayes.checks.novelty import novelty_against
from hybridbayes.checks.ordinary import learn_ordinary
from hybridbayes.table.table import Table

from .common import SHORT, conclude, fit, quietly
from .peers import encoder_for
from .runs import resume
from .tables import BROAD, FURTHER, YARDSTICK, load, log_loss, split

N_LABELED, PROB, BATCH, N_BATCHES = 60, 0.89, 300, 5
DRAWS = 1000  # leaving labels out needs more than a posterior mean does
SCORED = ["roc_auc", "accuracy", "log_loss"]


def with_random_labels(table, n, seed):
    """The yardstick's split, with labels drawn at random until every class has one."""
    data, rng = split(table, n, seed), np.random.default_rng(seed)
    shown = []
    while set(data.truth[shown]) != set(data.truth):
        shown = rng.choice(len(data.X), n, replace=False)
    return data._replace(y=np.where(np.isin(np.arange(len(data.X)), shown), data.truth, None))


def logistic(x, y, classes):
    peer = LogisticRegression(max_iter=1000).fit(x, y.astype(str))
    return lambda rows: (
        pd.DataFrame(peer.predict_proba(rows), columns=peer.classes_)
        .reindex(columns=classes, fill_value=0.0)
        .to_numpy()
    )


def shares(y, classes):
    return (y[:, None] == classes).mean(axis=0)


def covers(table, truth):
    return (table["lower"] - 1e-12 <= truth) & (truth <= table["upper"] + 1e-12)


def powered_by_predictions(x, y, classes, seed):
    """ppi-python's estimate, with its tuned weight, on cross-fitted logistic regression."""
    known = pd.notna(y)
    held_out, rest = np.zeros((known.sum(), len(classes))), 0
    for train, test in KFold(5, shuffle=True, random_state=seed).split(held_out):
        predict = logistic(x[known][train], y[known][train], classes)
        held_out[test], rest = predict(x[known][test]), rest + predict(x[~known]) / 5
    return np.ravel(
        [
            ppi_mean_pointestimate((y[known] == name) * 1.0, held_out[:, k], rest[:, k])
            for k, name in enumerate(classes)
        ]
    )


def prevalence(clf, data, encode, seed):
    classes, known = clf.classes_, pd.notna(data.y)
    truth, ours = shares(data.truth, classes), clf.prevalence(data.X, data.y)
    n, total, seen = known.sum(), len(known), shares(data.y[known], classes)
    alone = np.sqrt(seen * (1 - seen) / n * (total - n) / (total - 1))
    peer = powered_by_predictions(encode(data.X), data.y, classes, seed)
    return {
        "share covered": covers(ours, truth).mean(),
        "share width": (ours["upper"] - ours["lower"]).mean(),
        "labels' width": 2 * stats.norm.ppf((1 + PROB) / 2) * alone.mean(),
        "share error": np.abs(ours["mean"] - truth).mean(),
        "PPI error": np.abs(peer - truth).mean(),
        "labels' error": np.abs(seen - truth).mean(),
    }


def shifted(clf, data, encode, seed):
    """Batches of test rows, resampled to shares that are uniform over all possible ones."""
    rng, classes, known, lines = np.random.default_rng(seed), clf.classes_, pd.notna(data.y), []
    codes = pd.Index(classes).get_indexer(data.y[known])
    peer = EMQ(LogisticRegression(max_iter=1000)).fit(encode(data.X)[known], codes)
    for _ in range(N_BATCHES):
        counts = rng.multinomial(BATCH, rng.dirichlet(np.ones(len(classes))))
        pools = [np.flatnonzero(data.y_test == name) for name in classes]
        batch = data.X_test.iloc[np.concatenate(list(map(rng.choice, pools, counts)))]
        ours, truth = clf.prevalence(batch, shift=True), counts / BATCH
        lines.append(
            {
                "shift covered": covers(ours, truth).mean(),
                "shift error": np.abs(ours["mean"] - truth).mean(),
                "EMQ error": np.abs(peer.predict(encode(batch)) - truth).mean(),
            }
        )
    return dict(pd.DataFrame(lines).mean())


def mean_auc(p, classes, y):
    return np.mean([roc_auc_score(y == name, p[:, k]) for k, name in enumerate(classes)])


def evaluation(clf, data):
    hidden, classes = pd.isna(data.y), clf.classes_
    y = np.r_[data.truth[hidden], data.y_test]
    p, ours = clf.predict_proba(pd.concat([data.X[hidden], data.X_test])), clf.evaluate()
    right = classes[p.argmax(axis=1)] == y
    truth = pd.Series([mean_auc(p, classes, y), right.mean(), log_loss(p, classes, y)], SCORED)
    pooled = mean_auc(clf.loo_proba().to_numpy(), classes, data.y[~hidden])
    return {
        **covers(ours.loc[SCORED], truth).add_suffix(" covered").astype(float),
        **(ours["mean"][SCORED] - truth).add_suffix(" bias"),
        "pooled roc_auc bias": pooled - truth["roc_auc"],
    }


def novelty_of(X, new):
    """`novelty` without a fit, since neither labels nor draws play a part."""
    schema = Table(X, "power").schema
    return novelty_against(schema, learn_ordinary(schema, quietly(schema.read, X)), new)


def novelty(table, n, seed):
    """One class is left out, another for each seed."""
    data = split(table, n, seed)
    new = np.unique(data.truth)[seed % len(set(data.truth))]
    X, is_new = data.X[data.truth != new], data.y_test == new
    encode = encoder_for().fit(X).transform
    peer = -IsolationForest(random_state=seed).fit(encode(X)).score_samples(encode(data.X_test))
    return {
        "novel ordinary rows": (novelty_of(data.X, data.X_test) > 0.99).mean(),
        "novelty AUC": roc_auc_score(is_new, novelty_of(X, data.X_test)),
        "IsolationForest AUC": roc_auc_score(is_new, peer),
    }


def run(table, n, seed):
    data = with_random_labels(table, n, seed)
    clf = fit(data.X, data.y, **SHORT | {"draws": DRAWS})[0]
    encode = encoder_for().fit(data.X).transform
    with warnings.catch_warnings(action="ignore"):
        shares = prevalence(clf, data, encode, seed) | shifted(clf, data, encode, seed)
        return shares | evaluation(clf, data)


def main(name="answers", n_seeds=3):
    tables = [table for table in YARDSTICK | FURTHER | BROAD if len(load(table)[1]) >= 500]
    cases = [(table, N_LABELED, seed) for seed in range(int(n_seeds)) for table in tables]
    runs = resume(name, run, cases).join(resume(f"{name}-novelty", novelty, cases))
    by_table = runs.groupby("table", sort=False).mean()
    mean = by_table.mean()
    print(pd.DataFrame({"mean": mean, "se across tables": by_table.sem()}).round(4))
    conclude(
        {
            "prevalence covers 85%": mean["share covered"] >= 0.85,
            "at .8 of the labels' width": mean["share width"] <= 0.8 * mean["labels' width"],
            "and errs no more than PPI": mean["share error"] <= mean["PPI error"],
            "under shift it errs no more than EMQ": mean["shift error"] <= mean["EMQ error"],
            **{f"{m}'s interval covers 80%": mean[f"{m} covered"] >= 0.8 for m in SCORED},
            "AUC's bias is under .03": abs(mean["roc_auc bias"]) < 0.03,
            "about 1% of ordinary rows are novel": 0.005 < mean["novel ordinary rows"] < 0.02,
            "a new class stands out": mean["novelty AUC"] >= mean["IsolationForest AUC"],
        }
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
