import numpy as np
import pytest
from scipy import stats

from hybridbayes.answers.predict_set import _N_DRAWS

from ..helpers import said


def test_sets_are_those_of_reweighted_ranks(logistic, clinic):
    X, y, truth = clinic
    sets = logistic.predict_set(X[80:], prob=0.8)
    used = logistic._posterior().thin(_N_DRAWS)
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


def test_too_few_labels_or_other_than_random_ones_are_warned_of(logistic, rated, loaded, clinic):
    with pytest.warns(UserWarning, match="80 labels are too few.*It takes 99"):
        assert logistic.predict_set(clinic[0], 0.99).all(axis=None)
    assert "not true classes" in said(rated[0].predict_set, clinic[0])
    with pytest.raises(ValueError, match="include_data=True"):
        loaded.predict_set(clinic[0])
