"""Answers that labels of no random sample would spoil are refused, and others seldom."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.checks import chance

from ..helpers import quick_fit


def rare_class(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return X, X["a"] + rng.logistic(size=n) / 2 > 1.8


X, TRUTH = rare_class(1000)
EQUAL_NUMBERS = TRUTH.groupby(TRUTH).head(25).astype(object).reindex(X.index)


def test_labels_in_equal_numbers_give_no_shares_scores_or_sets(tmp_path):
    clf = quick_fit(X, EQUAL_NUMBERS)
    clf.save(tmp_path / "fit.nc")
    hb.load(tmp_path / "fit.nc").save(tmp_path / "again.nc")
    for fit in clf, hb.load(tmp_path / "fit.nc"), hb.load(tmp_path / "again.nc"):
        for shift in False, True:
            with pytest.raises(ValueError, match=r"no random sample.*class_prior"):
                fit.prevalence(X[:500], shift=shift)
        assert fit.prevalence(X, TRUTH)["mean"][True] == pytest.approx(TRUTH.mean())
        page = fit.report(X).html
        assert "No figure is given. The labeled rows are no random" in page
        assert "how accurate it is, since its labeled rows are no random sample" in page
    for ask in clf.evaluate, lambda: clf.predict_set(X):
        with pytest.raises(ValueError, match="no random sample"):
            ask()


def test_with_known_shares_they_give_all_three():
    clf = quick_fit(X, EQUAL_NUMBERS, class_prior={False: 0.926, True: 0.074}, draws=500)
    new, truth = rare_class(4000, seed=1)
    share = clf.prevalence(new).loc[True]
    assert share["lower"] < truth.mean() < share["upper"]
    assert clf.evaluate().baseline.accuracy == pytest.approx(0.926)
    sets = clf.predict_set(new, prob=0.9)
    assert min(sets.loc[truth, True].mean(), sets.loc[~truth, False].mean()) > 0.8


def test_labels_from_one_end_of_a_column_that_matters_give_no_shares():
    clf = quick_fit(X, TRUTH[X["a"] > 0.8][:60].astype(object).reindex(X.index), coupling=0)
    with pytest.raises(ValueError, match="column 'a'"):
        clf.prevalence(X)


def test_weights_that_tell_the_class_give_no_shares():
    table, truth = X[["b", "c"]], X["a"] > 0
    clf = quick_fit(table, truth[:100].astype(object).reindex(X.index), coupling=0)
    with pytest.raises(ValueError, match="Fit with the weight"):
        clf.prevalence(table, weights=1 + 4 * truth)


def test_a_report_names_no_row():
    table = X.assign(b=X["b"] + 10 * (X.index >= 200), record=[f"RN-{i:04}" for i in X.index])
    table = table[:300].set_index("record", drop=False)
    with pytest.warns(UserWarning, match="RN-0|as with an ID"):
        clf = quick_fit(table, np.where(np.arange(300) < 40, table["a"] > 0, None))
    assert "RN-0" in str(clf.diagnose())
    page = clf.report(table).html
    assert "unlabeled rows lie together" in page
    assert "RN-0" not in page


def test_the_levels_of_one_calls_tests_sum_to_less_than_1_in_500():
    labels = chance.COLUMNS_LEVEL + chance.SHARES_LEVEL + chance.HARDNESS_LEVEL
    assert labels + 3 * chance.MISFIT_LEVEL < 1 / 500


def test_a_rare_flag_is_judged_by_its_own_tail():
    flag = np.r_[np.arange(20) < 4, np.arange(3000) < 90].astype(float)
    found = chance.largest_difference(flag[:, None], 20, np.ones(3020), 0.0)
    # Four or more of 20 have a binomial chance of .0027 at 3%, and a normal one of .000005.
    assert 0.0027 / 2 < found.chance < 0.0027 * 2
