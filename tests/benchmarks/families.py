"""Each family on its own kind of data against the shared Gaussian, and labels by class."""

import numpy as np
import pandas as pd

import hybridbayes as hb

from ..helpers import Poisson
from .common import SHORT, conclude, fit, gather, hide, score, with_errors

N_ROWS, N_TEST, N_LABELED, N_SEEDS = 300, 1000, 16, 6


def factors(rng, y):
    return rng.normal(size=(len(y), 2)) @ rng.normal(size=(2, 30)) + rng.normal(
        y * 0.6, 1, (len(y), 30)
    )


def outliers(rng, y):
    return 1.5 * y + rng.normal(size=(len(y), 4)) / np.sqrt(rng.chisquare(2, (len(y), 1)) / 2)


def clusters(rng, y):
    side = rng.choice([-1, 1], size=y.shape)
    return 2.5 * np.hstack([side, side * (2 * y - 1)]) + rng.normal(size=(len(y), 2))


def crossed(rng, y):
    return rng.normal(size=(len(y), 1)) * np.where(y, [1, 1, 1], [1, -1, 0]) + rng.normal(
        0.3 * y, 0.4, (len(y), 3)
    )


def levels(rng, y):
    p = np.where(y, [0.1, 0.6, 0.2, 0.1], [0.35, 0.1, 0.2, 0.35])
    return np.column_stack([rng.multinomial(1, p).argmax(axis=1) for _ in range(5)])


def rates(y):
    return np.where(y, [1, 1, 1, 8, 8, 8], [8, 8, 8, 1, 1, 1])


# name: (simulator of a column vector of classes, block, whether it must be clearly better)
CASES = {
    "per_class": (crossed, hb.Gaussian(covariance_type="per_class"), True),
    "diagonal": (
        lambda rng, y: rng.normal(0.5 * y, 1 + 1.5 * y, (len(y), 5)),
        hb.Gaussian(covariance_type="diagonal"),
        True,
    ),
    "low_rank": (factors, hb.Gaussian(covariance_type="low_rank"), False),
    "StudentT": (outliers, hb.StudentT(), True),
    "Mixture": (clusters, hb.Mixture(), True),
    "Counts": (
        lambda rng, y: rng.negative_binomial(0.7, 0.7 / (0.7 + rates(y))),
        hb.Counts(range(6)),
        True,
    ),
    "Categorical": (levels, hb.Categorical(range(5)), False),
    "a user's Poisson": (lambda rng, y: rng.poisson(rates(y) ** 0.5 / 2), Poisson(range(6)), False),
}


def run(name):
    simulate, block, _ = CASES[name]
    y, lines = np.arange(N_ROWS + N_TEST) % 2, []
    for seed in range(N_SEEDS):
        X = simulate(np.random.default_rng(seed), y[:, None])
        line = {"family": name}
        for key, chosen in {"own": block, "shared": hb.Gaussian()}.items():
            clf, _ = fit(
                X[:N_ROWS],
                hide(y[:N_ROWS], N_LABELED),
                blocks=[chosen],
                scaling="standardize",
                **SHORT,
            )
            line[key] = score(clf, X[N_ROWS:], y[N_ROWS:])
        lines.append(line | {"gain": line["shared"] - line["own"]})
    return {"lines": lines}


def proportions(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(20) % 2, rng.random(100) < 0.1]
    X = rng.normal(size=(120, 2)) + 2.5 * y[:, None]
    fits = {
        how: fit(X, hide(y, 20), coupling=1, scaling="standardize", label_sampling=how, **SHORT)[0]
        for how in ("by_class", "random")
    }
    return {
        how: float(clf.idata_["posterior"]["class_proportions"].sel(class_=1).mean())
        for how, clf in fits.items()
    }


def main():
    # One job for each family, so that no two processes compile the same one.
    runs = pd.DataFrame(gather(run, zip(CASES))["lines"].sum()).groupby("family", sort=False)
    print(with_errors(runs))
    gain, error = runs["gain"].mean(), runs["gain"].sem()
    claims = {
        f"{name} is {'clearly better' if clearly else 'no worse'}": gain[name]
        > (2 * error[name] if clearly else 0)
        for name, (_, _, clearly) in CASES.items()
    }
    shares = gather(proportions, zip(range(20)))
    print(f"share of a class that is 0.1 of the population\n{with_errors(shares)}")
    claims["by_class recovers the proportions"] = abs(shares["by_class"].mean() - 0.1) < 0.025
    claims["random is biased"] = shares["random"].mean() > 0.15
    conclude(claims)


if __name__ == "__main__":
    main()
