"""How sure θ's own weights are before any label, by prior predictive draws."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb


def spread(n_numbers=3, n_categories=0, n_levels=3, n_classes=2):
    """The typical sd over the rows of the log odds between two classes."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, n_numbers))).add_prefix("x")
    for j in range(n_categories):
        X[f"c{j}"] = pd.Categorical(rng.integers(n_levels, size=400))
    model = hb.hybrid_model(X, np.arange(400) % n_classes, coupling=0, smooth=True)
    p = model.predict_proba_draws(model.sample_prior_predictive(600, random_seed=0), X).values[0]
    return np.median(np.log(p[..., 0] / p[..., 1]).std(axis=1))


@pytest.mark.parametrize(
    "larger",
    [
        {"n_numbers": 100},
        {"n_categories": 30},
        {"n_categories": 3, "n_levels": 30},
        {"n_classes": 8},
    ],
    ids=str,
)
def test_it_does_not_grow_with_the_table(larger):
    assert spread(**larger) == pytest.approx(spread(), rel=0.25)
