"""From 10 labels to 30, with `suggest_labels` in two batches of 10, and at random."""

import itertools

import numpy as np
import pandas as pd

from .common import SHORT, conclude, fit, gather, score, with_errors
from .tables import YARDSTICK, split


def run(table, seed):
    data = split(table, 10, seed)

    def fitted(shown):
        return fit(data.X, np.where(shown, data.truth, None), **SHORT)[0]

    suggested, random = pd.notna(data.y), pd.notna(data.y)
    for _ in range(2):
        pool = np.flatnonzero(~suggested)
        suggested[pool[fitted(suggested).suggest_labels(data.X.iloc[pool], 10)]] = True
    random[np.random.default_rng(seed).choice(np.flatnonzero(~random), 20, replace=False)] = True
    picks = {"suggested": suggested, "random": random}
    return {"table": table} | {
        how: score(fitted(shown), data.X_test, data.y_test) for how, shown in picks.items()
    }


def main():
    runs = gather(run, itertools.product(YARDSTICK, range(3)))
    means = runs.assign(gain=runs.random - runs.suggested).groupby("table", sort=False).mean()
    print(means.round(3), with_errors(means), sep="\n")
    conclude({"suggestions give the lower mean log loss": means.gain.mean() > 0})


if __name__ == "__main__":
    main()
