import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.answers.suggest_labels import Pool, pick_spread
from hybridbayes.estimators.builders import read_table


def test_the_first_pick_says_most_about_the_other_labels(fitted, table):
    pool = table[0][20:]
    p = fitted.predict_proba_draws(pool).values.reshape(-1, 100, 2)
    joint = np.einsum("dia,djb->ijab", p, p) / len(p)
    apart = np.einsum("ia,jb->ijab", p.mean(axis=0), p.mean(axis=0))
    information = stats.entropy(joint, apart, axis=(2, 3)).sum(axis=1)
    picks = fitted.suggest_labels(pool, 10)
    assert information[picks[0]] > 0.9 * information.max()
    assert information[picks].mean() > np.quantile(information, 0.75)


def test_a_batch_has_no_near_duplicates(fitted, table):
    pool = pd.concat([table[0].assign(x0=table[0].x0 + shift) for shift in (0, 0, 0.01, -0.02)])
    assert len(set(fitted.suggest_labels(pool, 15) % 120)) == 15


def test_a_whole_pool_can_be_ordered(fitted, table):
    pool = table[0].iloc[[0, 0, 1, 2, 1]]
    assert sorted(fitted.suggest_labels(pool, 5)) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="only 5 rows"):
        fitted.suggest_labels(pool, 6)


def test_nearly_empty_rows_are_passed_over(fitted, table):
    pool = table[0][20:].copy()
    pool.iloc[:10, :3] = np.nan  # the model is least sure of these
    assert fitted.suggest_labels(pool, 80).min() >= 10


def test_picks_stay_spread_when_every_cluster_has_a_label():
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(6000, 2)))

    table = read_table(X, hb.HybridClassifier().recipe.model)
    pool = Pool(table.schema, table.raw[4000:], table.raw[:4000], 30)
    pick_spread(pool, table.raw[:4000], 30)
    assert (X.iloc[4000 + pool.picks].std() > 0.2).all()
