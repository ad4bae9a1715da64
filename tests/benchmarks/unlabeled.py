"""When unlabeled rows help and hurt: the learned coupling, and `compare_unlabeled`'s verdicts."""

import itertools
import warnings

import pandas as pd

import hybridbayes as hb

from ..helpers import blobs, false_clusters
from .common import SHORT, conclude, fit, gather, score

N_SEEDS = 10
TABLES = {
    "separated": lambda seed: blobs(1000, 5, 10, gap=4, seed=seed),
    "false clusters": lambda seed: false_clusters(seed=seed),
}


def run(table, seed):
    (X, y, _), (X_test, _, truth) = TABLES[table](seed), TABLES[table](seed + 100)
    fits = {coupling: fit(X, y, coupling=coupling, **SHORT)[0] for coupling in ("learn", 0, 1)}
    if table == "separated":  # a standard error needs more than 10 labels
        X, y, _ = blobs(400, 5, 24, gap=4, seed=seed)
    with warnings.catch_warnings(action="ignore"):
        estimator = hb.HybridClassifier(
            coupling=1, draws=1000, tune=150, chains=1, random_state=0, progressbar=False
        )
        verdict = hb.compare_unlabeled(estimator, X, y).verdict
    line = {
        "table": table,
        "verdict": verdict,
        "rho": float(fits["learn"].idata_["posterior"]["rho"].mean()),
    }
    return line | {str(coupling): score(clf, X_test, truth) for coupling, clf in fits.items()}


def main():
    runs = gather(run, itertools.product(TABLES, range(N_SEEDS)))
    means = runs.groupby("table").mean(numeric_only=True)
    verdicts = pd.crosstab(runs.table, runs.verdict, normalize="index").reindex(
        columns=["helped", "cannot tell", "hurt"], fill_value=0
    )
    print(means.round(3), verdicts, sep="\n")
    good, bad = means.loc["separated"], means.loc["false clusters"]
    conclude(
        {
            "separated: rho above .6, loss .05 below coupling=0": good.rho > 0.6
            and good["learn"] < good["0"] - 0.05,
            "false clusters: rho below .3, loss within .03 of coupling=0": bad.rho < 0.3
            and abs(bad["learn"] - bad["0"]) < 0.03,
            "false clusters: coupling=1 is .1 worse": bad["1"] > bad["0"] + 0.1,
            "mostly the right verdict": min(
                verdicts.helped["separated"], verdicts.hurt["false clusters"]
            )
            > 0.5,
            "seldom the opposite": max(
                verdicts.hurt["separated"], verdicts.helped["false clusters"]
            )
            <= 0.1,
        }
    )


if __name__ == "__main__":
    main()
