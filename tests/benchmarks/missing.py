"""Integrating missing cells out, against filling them with the column's mean."""

import itertools

import numpy as np

from .common import SHORT, conclude, fit, gather, score
from .tables import split


def run(table, seed):
    data, rng = split(table, 20, seed), np.random.default_rng(seed)
    X, X_test = (X.mask(rng.random(X.shape) < 0.3) for X in (data.X, data.X_test))
    exact = fit(X, data.y, **SHORT)[0]
    # Name the block, or the pile of equal means could send a column to x_D.
    blocks = exact.model_.joint.spec.blocks
    filled = fit(X.fillna(X.mean()), data.y, blocks=blocks, **SHORT)[0]
    return {
        "table": table,
        "integrated": score(exact, X_test, data.y_test),
        "mean-filled": score(filled, X_test.fillna(X.mean()), data.y_test),
    }


def main():
    means = (
        gather(run, itertools.product(["wdbc", "crabs", "athletes"], range(3)))
        .groupby("table")
        .mean()
    )
    print(means.round(3))
    conclude(
        {
            f"{table}: integrating is better": line.integrated < line["mean-filled"]
            for table, line in means.iterrows()
        }
    )


if __name__ == "__main__":
    main()
