"""The loops for long tables, against SciPy and NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from hybridbayes.backend.kernels.single import summarize

SHAPES = {"as they are": lambda x: x, "tied": np.round, "certain": lambda x: 100 * x}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_draws", "prob"), [(1, 0.89), (2, 0.5), (201, 0.9), (1000, 0.999)])
def test_means_and_bounds_are_those_of_the_softmax(shape, n_classes, n_draws, prob):
    rng, size = np.random.default_rng(0), (50, n_classes - 1)
    odds = shape(rng.normal(size=(*size, n_draws)) + 3 * rng.normal(size=(*size, 1)))
    odds = odds.astype(np.float32)
    p = special.softmax(np.pad(odds.astype(float), [(0, 0), (1, 0), (0, 0)]), axis=1)
    bounds = np.quantile(p, [(1 - prob) / 2, (1 + prob) / 2], axis=-1)
    expected = np.stack([p.mean(axis=-1), *bounds], axis=-1)
    np.testing.assert_allclose(summarize(odds, prob), expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(summarize(odds), expected[..., :1], rtol=0, atol=1e-6)


@pytest.mark.parametrize("centres", [[-30], [30], [-30, 20]])
def test_tiny_probabilities_keep_their_digits(centres):
    """An absolute tolerance would take 0 for any of them."""
    noise = np.random.default_rng(0).normal(size=(1, len(centres), 201))
    odds = (noise + np.array(centres)[:, None]).astype(np.float32)
    p = special.softmax(np.pad(odds.astype(float), [(0, 0), (1, 0), (0, 0)]), axis=1)
    expected = np.stack([p.mean(axis=-1), *np.quantile(p, [0.05, 0.95], axis=-1)], axis=-1)
    np.testing.assert_allclose(summarize(odds, 0.9), expected, rtol=1e-5)


def test_a_long_table_gets_what_its_rows_get_alone(fitted, table):
    few = table[0][:50].copy()
    few.iloc[3, 0] = np.nan
    many = pd.concat([few] * 2000)
    for method in fitted.predict_proba, fitted.predict_interval:
        expected = np.tile(method(few, n_draws=40), (2000, 1))
        np.testing.assert_allclose(method(many, n_draws=40), expected, rtol=0, atol=1e-5)
