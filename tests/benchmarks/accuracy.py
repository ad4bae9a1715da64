"""The defaults' log loss and health beside the peers. Arguments: "further", or table names."""

import sys

import numpy as np
import pandas as pd
from hybridbayes.diagnostics import mixing

from .common import conclude, fit, gather, score
from .peers import peer_losses
from .tables import FURTHER, YARDSTICK, split


def run(table, n, seed):
    data = split(table, n, seed)
    clf, seconds = fit(data.X, data.y, random_state=seed)
    checks = clf._diagnosis
    # A fit checks probabilities on training rows; here test rows are held to the same limits.
    rhat, ess = mixing({"p": clf.predict_proba_draws(data.X_test.dropna()[:100]).values})
    line = {
        "table": table,
        "n": n,
        "default": score(clf, data.X_test, data.y_test),
        "at 0": score(
            fit(data.X, data.y, coupling=0, random_state=seed)[0],
            data.X_test,
            data.y_test,
        ),
        "rho": float(clf.idata_["posterior"]["rho"].mean()),
        "rhat": max(rhat, checks.max_rhat),
        "ess": min(ess, checks.min_ess),
        "divergences": checks.divergences,
        "warned": not checks.ok,
        "stride": clf.idata_["sample_stats"].attrs["stride"],
        "seconds": seconds,
    }
    print(*(f"{v:.3f}" if isinstance(v, float) else v for v in line.values()), file=sys.stderr)
    return line | peer_losses(data)


def main(arguments):
    tables = list(FURTHER if arguments == ["further"] else arguments or YARDSTICK)
    runs = gather(
        run, [(table, n, seed) for table in tables for n in (20, 100) for seed in range(3)]
    )
    peers = list(runs.columns[runs.columns.get_loc("seconds") + 1 :])
    runs["healthy"] = (runs.rhat <= 1.01) & (runs.ess >= 400) & (runs.divergences == 0)

    claims = {}
    for n, part in runs.groupby("n"):
        means = part.groupby("table", sort=False).mean()
        report = means[["default", "at 0", "rho", "healthy"]].assign(
            hindsight=means[peers].min(axis=1)
        )
        report.loc["mean"] = report.mean()
        report["best peer"] = means[peers].idxmin(axis=1)
        print(f"\n{n} labels\n{report.round(4)}")
        print(means[peers].mean().sort_values().round(3).to_string())
        mean, excess = report.loc["mean"], means["default"] - means["at 0"]
        claims[f"{n}: below the best peer in hindsight"] = mean["default"] < mean["hindsight"]
        worst = f"{excess.idxmax()} {excess.max():+.3f}"
        claims[f"{n}: within .03 of coupling=0 ({worst})"] = excess.max() <= 0.03
        if not arguments:
            target = {20: 0.299, 100: 0.234}[n]
            claims[f"{n}: under {target}"] = mean["default"] < target
    print("fits by stride:", runs.stride.value_counts().to_dict())
    print("seconds:", runs.seconds.describe().round(1).to_dict())
    print(
        pd.DataFrame(
            runs[~runs.healthy], columns=["table", "n", "rhat", "ess", "divergences", "warned"]
        )
    )
    claims[f"at least 90% healthy ({runs.healthy.sum()} of {len(runs)})"] = (
        np.mean(runs.healthy) >= 0.9
    )
    claims["every other fit warns"] = (runs.healthy | runs.warned).all()
    conclude(claims)


if __name__ == "__main__":
    main(sys.argv[1:])
