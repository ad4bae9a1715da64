import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hybridbayes.checks.novelty import novelty_against
from hybridbayes.checks.ordinary import learn_ordinary
from hybridbayes.table.table import Table


def correlated(n, seed):
    x = np.random.default_rng(seed).normal(size=(n, 3))
    return pd.DataFrame(x @ [[1, 1, 0], [0, 0.3, 0], [0, 0, 1]], columns=list("abc")), x


@pytest.fixture(scope="module")
def novelty():
    X = correlated(2000, 0)[0]
    schema = Table(X, "power").schema
    ordinary = learn_ordinary(schema, schema.read(X))
    return lambda X: novelty_against(schema, ordinary, X)


def test_ordinary_rows_are_uniform_and_the_far_ones_come_last(novelty):
    X, x = correlated(5000, 1)
    values = novelty(X)
    assert stats.kstest(values, "uniform").statistic < 0.05
    assert 0.005 < (values > 0.99).mean() < 0.02
    assert values[stats.chi2(3).cdf((x**2).sum(axis=1)) > 0.999].min() > 0.95


def test_a_strange_combination_is_novel_and_a_gap_is_not(novelty):
    values = novelty(pd.DataFrame({"a": 1.5, "b": [1.5, -1.5, np.nan], "c": 0}))
    assert list(values > 0.9) == [False, True, False]


def test_wild_cells_and_new_levels_are_seen_as_they_came(logistic, clinic):
    X = pd.DataFrame({"age": [60, -999, 60, 60], "marker": 0, "site": ["east", "east", "x", None]})
    values = logistic.novelty(X.set_axis(list("aabc")))
    assert list(values.index) == list("aabc")
    assert list(values == 1) == [False, True, True, False]
    assert logistic.novelty(X[:0]).empty


def test_a_loaded_fit_gives_the_same_and_holds_no_row(logistic, loaded, clinic):
    X = clinic[0]
    pd.testing.assert_series_equal(loaded.novelty(X), logistic.novelty(X))
    saved = loaded.model_._joint.spec.digests["novelty"]
    ages = (saved["centres"] + saved["mean"])[:, 0] * X.age.std(ddof=0) + X.age.mean()
    assert np.abs(ages[:, None] - X.age.to_numpy()).min() > 1e-6
