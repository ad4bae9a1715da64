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


# A standard error needs more than 10 labels. With 5 columns, 24 labels alone nearly suffice.
COMPARED = {
    "separated, 5 columns": lambda seed: blobs(400, 5, 24, gap=4, seed=seed),
    "separated, 12 columns": lambda seed: blobs(400, 12, 24, gap=4, seed=seed),
    "false clusters": TABLES["false clusters"],
}


def losses(table, seed):
    (X, y, _), (X_test, _, truth) = TABLES[table](seed), TABLES[table](seed + 100)
    fits = {coupling: fit(X, y, coupling=coupling, **SHORT)[0] for coupling in ("learn", 0, 1)}
    line = {"table": table, "rho": float(fits["learn"].idata_["posterior"]["rho"].mean())}
    return line | {str(coupling): score(clf, X_test, truth) for coupling, clf in fits.items()}


def verdict(table, seed):
    options = SHORT | {"draws": 1000, "random_state": 0, "progressbar": False}
    with warnings.catch_warnings(action="ignore"):
        result = hb.compare_unlabeled(
            hb.HybridClassifier(coupling=1, **options), *COMPARED[table](seed)[:2]
        )
    return {"table": table, "verdict": result.verdict}


def main():
    means = gather(losses, itertools.product(TABLES, range(N_SEEDS))).groupby("table").mean()
    runs = gather(verdict, itertools.product(COMPARED, range(N_SEEDS)))
    verdicts = pd.crosstab(runs.table, runs.verdict, normalize="index").reindex(
        columns=["helped", "cannot tell", "hurt"], fill_value=0
    )
    print(means.round(3), verdicts, sep="\n")
    good, bad = means.loc["separated"], means.loc["false clusters"]
    claims = {
        "separated: rho is over three times its prior mean of .11": good.rho > 1 / 3,
        "separated: loss .05 below coupling=0": good["learn"] < good["0"] - 0.05,
        "false clusters: rho below .3": bad.rho < 0.3,
        "false clusters: loss within .03 of coupling=0": abs(bad["learn"] - bad["0"]) < 0.03,
        "false clusters: coupling=1 is .1 worse": bad["1"] > bad["0"] + 0.1,
    }
    for table, shares in verdicts.iterrows():
        right, opposite = ("hurt", "helped") if table == "false clusters" else ("helped", "hurt")
        if table != "separated, 5 columns":  # there the true gain is within a standard error
            claims[f"{table}: mostly {right}"] = shares[right] > 0.5
        claims[f"{table}: seldom {opposite}"] = shares[opposite] <= 0.1
    conclude(claims)


if __name__ == "__main__":
    main()
