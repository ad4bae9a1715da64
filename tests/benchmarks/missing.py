"""Integrating missing cells out, against filling them with the column's mean."""

import itertools

import numpy as np

from .common import SHORT, conclude, fit, gather, score
from .tables import split


def run(table, seed):
    data, rng = split(table, 20, seed), np.random.default_rng(seed)
    X, X_test = (X.mask(rng.random(X.shape) < 0.3) for X in (data.X, data.X_test))
    fit(X, data.y, draws=1, tune=1, chains=1)  # compile
    exact, exact_time = fit(X, data.y, **SHORT)
    # Name the block, or the pile of equal means could send a column to x_D.
    filled, filled_time = fit(X.fillna(X.mean()), data.y, blocks=exact.model_._spec.blocks, **SHORT)
    return {
        "table": table,
        "integrated": score(exact, X_test, data.y_test),
        "mean-filled": score(filled, X_test.fillna(X.mean()), data.y_test),
        "time ratio": exact_time / filled_time,
    }


def main():
    means = (
        gather(run, itertools.product(["wdbc", "crabs", "athletes"], range(3)))
        .groupby("table")
        .mean()
    )
    print(means.round(3))
    data = split("credit", 100, 0)
    complete = data.X.notna().all(axis=1).to_numpy()
    fit(data.X, data.y, draws=1, tune=1)
    fixed = {"draws": 500}  # too few for either run to be lengthened
    ratio = fit(data.X, data.y, **fixed)[1] / fit(data.X[complete], data.y[complete], **fixed)[1]
    claims = {
        f"{table}: integrating is better": line.integrated < line["mean-filled"]
        for table, line in means.iterrows()
    }
    conclude(
        claims | {f"credit takes at most twice its complete rows' time ({ratio:.2f})": ratio <= 2}
    )


if __name__ == "__main__":
    main()
