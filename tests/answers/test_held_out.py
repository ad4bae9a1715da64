import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from hybridbayes.answers import held_out
from hybridbayes.backend.mixing import array_stats
from hybridbayes.inference.leave_out import leave_out

from ..helpers import quick_fit, said

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto k")


def test_a_left_out_row_is_predicted_as_by_a_fit_without_its_label(logistic, clinic):
    X, y, _ = clinic
    loo, fitted = logistic.loo_proba(), logistic.predict_proba(X[:80])
    assert (list(loo.index), list(loo.columns)) == (list(X.index[:80]), ["healthy", "sick"])
    row = np.abs(loo.to_numpy() - fitted)[:, 0].argmax()
    hidden = np.where(np.arange(300) == row, None, y)
    refit = quick_fit(X, hidden, coupling=0, scaling="standardize", draws=2000)
    expected = refit.predict_proba(X.iloc[[row]])[0, 1]
    assert abs(loo.sick.iloc[row] - expected) < abs(fitted[row, 1] - expected) / 2


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
def test_rows_with_a_high_k_are_flagged_or_refitted(logistic, monkeypatch, recwarn):
    def spoiled(posterior, groups=None):
        found = leave_out(posterior)
        found.doubtful[:] = np.arange(len(found.doubtful)) == 3
        found.weights[:, 3] = np.arange(len(found.weights)) == worst
        return found if posterior.rows.n_labeled == 80 else leave_out(posterior)

    worst = logistic.idata_["log_likelihood"]["label"][..., 3].to_numpy().argmin()
    expected, area = logistic.loo_proba(), logistic.evaluate()["mean"].roc_auc
    monkeypatch.setattr(held_out, "leave_out", spoiled)
    assert not said(logistic.evaluate)  # one easy row of 80 cannot move a figure
    monkeypatch.setattr(held_out, "_ROW_MOVE", 0)
    with pytest.warns(UserWarning, match=r"Pareto k.*rows 'p1'\. Pass max_refits=1"):
        logistic.loo_proba(max_refits=0)
    np.testing.assert_allclose(logistic.loo_proba(), expected, atol=0.03)
    recwarn.clear()
    np.testing.assert_allclose(logistic.loo_proba(max_refits=5), expected, atol=0.03)
    assert logistic.evaluate(max_refits=1)["mean"].roc_auc == pytest.approx(area, abs=0.01)
    assert not any("Pareto" in str(warning.message) for warning in recwarn)


def test_pairs_remove_the_bias_of_a_model_that_knows_only_the_shares():
    truth = np.arange(20) < 8
    share = np.random.default_rng(0).beta(9, 13, (1000, 1)) * np.ones(20)
    weights = special.softmax(-np.log(np.where(truth, share, 1 - share)), axis=0)
    draws = held_out._Draws(np.stack([1 - share, share], axis=1), weights)
    rows = held_out.HeldOut(held_out._Predicted(draws.p.mean(axis=0).T, draws.mean(), draws), {})
    p = rows.probabilities()[:, 1]
    np.testing.assert_allclose(p, (9 - truth) / 21, atol=0.01)
    assert metrics.roc_auc_score(truth, p) == 0
    assert rows.placements(1, np.arange(8), np.arange(8, 20), np.ones(20))[0].mean() == 0.5


def test_a_label_that_sways_the_fit_is_forgotten_better_than_by_reweighting_alone():
    # Each column is another run of 1000 draws. Without its one label, the share is Beta(0.5, 10).
    share = np.random.default_rng(0).beta(1.5, 10, (1000, 300))
    exact = 0.5 / 10.5
    weights = special.softmax(array_stats.psislw(np.log(share).T)[0], axis=1).T
    reweighted = (weights * share).sum(axis=0)
    found = held_out._Draws(np.stack([1 - share, share], axis=1), weights).mean()[:, 1]
    assert abs(np.log(found / exact).mean()) < 0.75 * np.log(reweighted / exact).mean()
