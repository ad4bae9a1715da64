import numpy as np
import pandas as pd
import pytest

COSTS = pd.DataFrame({"sick": [10, 0, 1], "healthy": [0, 4, 1]}, index=["wait", "treat", "refer"])


def test_costs_imply_thresholds(loaded, clinic):
    X = clinic[0]
    actions, p = loaded.decide(X, COSTS), loaded.predict_proba(X)[:, 1]
    assert actions.index.equals(X.index)
    assert list(actions) == list(np.select([p < 0.1, p > 0.75], ["wait", "treat"], "refer"))
    assert set(actions) == set(COSTS.index)


def test_equal_costs_give_the_likeliest_class_even_from_a_file(three):
    clf, X, _ = three
    costs = pd.DataFrame(1 - np.eye(3), columns=["0", "1", "2"])[["2", "0", "1"]]
    np.testing.assert_array_equal(clf.decide(X, costs), clf.predict(X))


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (COSTS.to_numpy(), "must be a DataFrame"),
        (COSTS.T, r"Try costs\.T"),
        (COSTS[["sick"]], "a column for each"),
        (COSTS.replace(4, np.nan), "'treat' for class 'healthy' is nan"),
        (COSTS.rename({"wait": "treat"}), "'treat' twice"),
    ],
)
def test_bad_costs(loaded, clinic, costs, message):
    with pytest.raises(ValueError, match=message):
        loaded.decide(clinic[0], costs)
