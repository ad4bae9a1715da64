"""How often one call's tests refuse random labels, from their statistics and without a fit."""

import sys

import numpy as np
import pandas as pd
from scipy import special

import hybridbayes as hb
from hybridbayes.checks import chance
from hybridbayes.checks.sampling import column_scores, compare_predictions

from .common import conclude

N_ROWS = 600
# Labels, classes, and what is added to the first class's logit.
CASES = [(20, 2, 0.0), (20, 2, 4.0), (100, 2, 4.0), (60, 5, 0.0), (300, 3, 2.0)]


def population(n_classes, lead, rng):
    """Normal and skewed columns, rare flags and levels, and the classes' true probabilities."""
    normal = rng.normal(size=(N_ROWS, 8))
    flags = rng.random((N_ROWS, 8)) < np.geomspace(0.02, 0.3, 8)
    X = pd.DataFrame(np.c_[normal, rng.lognormal(size=(N_ROWS, 4)), flags]).add_prefix("x")
    logits = 1.5 * normal[:, :n_classes] + lead * (np.arange(n_classes) == 0)
    return X.assign(level=rng.choice(list("abcdef"), N_ROWS)), special.softmax(logits, axis=1)


def refusals(n, n_classes, lead, repeats):
    """Every alarm counts, though a call also asks of some that the difference matters."""
    rng, ones = np.random.default_rng(0), np.ones(N_ROWS)
    X, p = population(n_classes, lead, rng)
    joint = hb.hybrid_model(X, np.arange(N_ROWS) % 2, coupling=0)._joint
    scores, alarms = column_scores(joint.spec.schema, joint.rows.raw, n)[1], []
    for _ in range(repeats):
        order = rng.permutation(N_ROWS)
        expected, weights = p[order[:n]], rng.lognormal(size=n)
        seen = rng.multinomial(1, expected)
        columns = chance.largest_difference(scores[order], n, ones, 0.0)
        shares, hardness = compare_predictions(p[order], n, ones)
        of_weights = chance.misfit(seen, expected, weights - weights.mean())
        alarms.append(
            {
                "columns": columns.chance < chance.COLUMNS_LEVEL,
                "shares": shares.chance < chance.SHARES_LEVEL,
                "hardness": hardness.chance < chance.HARDNESS_LEVEL,
                "misfit": chance.misfit(seen, expected, ones[:n]).chance < chance.MISFIT_LEVEL,
                "weights": of_weights.chance < chance.MISFIT_LEVEL,
            }
        )
    table = pd.DataFrame(alarms)
    return table.assign(any=table.any(axis=1)).mean()


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 20_000
    rates = pd.DataFrame({case: refusals(*case, repeats) for case in CASES}).T
    print(rates.rename_axis(["labels", "classes", "lead"]).round(4))
    conclude({"at most 1 in 500 is refused": rates["any"].max() <= 1 / 500})
