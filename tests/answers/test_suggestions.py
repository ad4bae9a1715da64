import numpy as np
import pandas as pd
import pytest
from scipy import stats


def test_the_first_pick_has_the_most_mutual_information(fitted, table):
    p = fitted.predict_proba_draws(table[0]).values.reshape(-1, 120, 2)
    information = stats.entropy(p.mean(axis=0), axis=1) - stats.entropy(p, axis=2).mean(axis=0)
    picks = fitted.suggest_labels(table[0], 10)
    assert picks[0] == information.argmax()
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
