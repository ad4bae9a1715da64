import numpy as np
import pytest
from scipy import stats

from hybridbayes.answers.predict_set import _N_DRAWS

from ..helpers import quick_fit, said


def test_sets_are_those_of_reweighted_ranks(logistic, clinic):
    X, y, truth = clinic
    sets = logistic.predict_set(X[80:], prob=0.8)
    used = logistic.posterior_.thin(_N_DRAWS)
    p = used.probabilities(used.spec.schema.read(X)).mT
    own = p[:, np.arange(80), (y[:80] == "sick") * 1]
    expected = np.empty((220, 2), bool)
    for row, k in np.ndindex(220, 2):
        weights = p[:, 80 + row, k]
        scores = np.average(np.c_[own, weights], axis=0, weights=weights)
        expected[row, k] = stats.rankdata(scores)[-1] / 81 > 0.2 or weights.mean() > 0.5
    np.testing.assert_array_equal(sets, expected)
    assert sets.index.equals(X.index[80:])
    assert sets.to_numpy()[range(220), (truth[80:] == "sick") * 1].mean() == pytest.approx(
        0.8, abs=0.08
    )


def test_sets_by_class_cover_a_rare_class_that_plain_sets_miss():
    rng = np.random.default_rng(0)
    truth = rng.choice(["common", "rare", "tiny"], 4600, p=[0.915, 0.08, 0.005])
    X = rng.normal(size=(4600, 2)) + np.c_[truth == "rare"] * 0.7
    clf = quick_fit(X[:600], truth[:600], coupling=0)
    plain, by_class = (clf.predict_set(X[600:], by_class=choice) for choice in (False, True))
    is_rare = truth[600:] == "rare"
    assert plain["rare"][is_rare].mean() < 0.5
    # The coverage of one fit is beta distributed, by its number of labels of the class.
    n_labels = (truth[:600] == "rare").sum()
    assert by_class["rare"][is_rare].mean() > stats.beta(0.9 * n_labels, 0.1 * n_labels).ppf(0.005)
    assert by_class["rare"].mean() < 0.85
    assert by_class["tiny"].all()


def test_too_few_labels_or_other_than_random_ones_are_warned_of(logistic, rated, loaded, clinic):
    with pytest.warns(UserWarning, match="80 labels are too few.*It takes 99"):
        assert logistic.predict_set(clinic[0], 0.99).all(axis=None)
    assert "not true classes" in said(rated[0].predict_set, clinic[0])
    with pytest.raises(ValueError, match="include_data=True"):
        loaded.predict_set(clinic[0])
