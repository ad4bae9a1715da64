"""Rows that count several times, and survey weights."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import hybridbayes as hb

from ..helpers import QUICK, blobs, quick_fit, same_model

X, Y, TRUTH = blobs(80, 2, 24, gap=2.5)
COUNTS = np.random.default_rng(0).integers(4, size=80)


@pytest.mark.parametrize("options", [{}, {"coupling": 1}, {"coupling": 0, "label_noise": 0.1}])
@pytest.mark.parametrize("build", [hb.hybrid_model, hb.jodig_model])
def test_whole_weights_are_repeated_rows(build, options):
    table = X.mask(np.eye(80, 2, dtype=bool))
    rows = np.repeat(np.arange(80), COUNTS)
    assert same_model(
        build(table, Y, sample_weight=COUNTS, **options),
        build(table.iloc[rows], Y[rows], **options),
    )


def test_a_weighted_fit_by_the_fast_route_is_saved_and_scored(tmp_path):
    rows, options = np.repeat(np.arange(80), COUNTS), QUICK | {"draws": 500, "inference": "fast"}
    with warnings.catch_warnings(action="ignore", category=hb.SamplingWarning):
        clf = hb.HybridClassifier(**options).fit(X, Y, sample_weight=COUNTS)
        repeated = hb.HybridClassifier(**options).fit(X.iloc[rows], Y[rows])
    assert np.abs(clf.predict_proba(X) - repeated.predict_proba(X)).mean() < 0.02
    clf.save(tmp_path / "fit.nc", include_data=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        table, p = hb.load(tmp_path / "fit.nc").evaluate(), clf.loo_proba()
    expected = metrics.log_loss(Y[p.index], p, sample_weight=COUNTS[p.index])
    assert table["mean"].log_loss == pytest.approx(expected)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[1, -1, np.ones(78)], "negative in row 1"),
        (np.r_[np.nan, np.ones(79)], "missing.* in row 0"),
        (np.ones(79), "each of the 80 rows"),
        (pd.Series(1, X.index[::-1]), "different indexes"),
        (np.zeros(80), "zero in every row"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        hb.hybrid_model(X, Y, sample_weight=weights)


def test_survey_weights_in_fit_are_refused_unless_they_could_be_counts():
    with pytest.raises(ValueError, match=r"survey weights.*weights=.*divide them by their mean"):
        hb.hybrid_model(X, Y, coupling=0, sample_weight=1000.1 + 517.3 * COUNTS)
    with pytest.warns(UserWarning, match="survey weights"):
        hb.hybrid_model(X, Y, coupling=0, sample_weight=1000 * (1 + COUNTS))


@pytest.mark.parametrize("total", [1, 1e-6, 10])
def test_weights_that_are_shares_count_as_if_their_mean_were_one(total):
    weights = np.resize([0.5, 1.5], 80)
    assert same_model(
        hb.hybrid_model(X, Y, coupling=0, sample_weight=total * weights / 80),
        hb.hybrid_model(X, Y, coupling=0, sample_weight=weights),
    )


def test_unlabeled_rows_may_count_less_than_labeled_ones():
    weights = np.where(pd.notna(Y), 1, 0.01)
    rows = hb.hybrid_model(X, Y, sample_weight=weights)._joint.rows
    np.testing.assert_array_equal(rows.counts, weights)


def test_weights_that_erase_the_labels_alone_are_refused():
    with pytest.raises(ValueError, match=r"24 labeled rows count as 1 in all.*mean of 1"):
        hb.hybrid_model(X, Y, sample_weight=np.where(pd.notna(Y), 1 / 24, 1))


def test_answers_for_the_population():
    X, y, truth = blobs(300, 2, 100, gap=2)
    X["w"] = w = np.where(X.x0 > 1, 5.0, 1.0)
    clf = quick_fit(X, y, coupling=0, columns={"w": "ignore"}, draws=400)
    p, yes = clf.predict_proba(X)[:, 1], truth == "yes"
    assert clf.prevalence(X, weights="w")["mean"].yes == pytest.approx(np.average(p, weights=w))
    share = clf.prevalence(X, truth, weights=w).loc["yes"]
    se = np.linalg.norm(w * (yes - share["mean"])) / w.sum()  # the usual one for a survey's mean
    assert share.upper - share.lower == pytest.approx(3.2 * se, rel=0.15)
    gaps = np.diff([clf.predict_proba(X.assign(x1=v))[:, 1] for v in (0, 1)], axis=0)[0]
    found = clf.effect("x1", [0, 1], weights="w").loc[(1, "yes", "risk_difference"), "mean"]
    assert found == pytest.approx(np.average(gaps, weights=w))
    table = clf.evaluate(X=X[100:], y=truth[100:], weights="w")["mean"]
    assert table.roc_auc == pytest.approx(
        metrics.roc_auc_score(yes[100:], p[100:], sample_weight=w[100:])
    )
    expected = metrics.log_loss(y[:100], clf.loo_proba(), sample_weight=w[:100])
    assert clf.evaluate(weights="w")["mean"].log_loss == pytest.approx(expected)
    with pytest.raises(ValueError, match="beyond what the columns do"):
        clf.prevalence(X, weights=np.where(yes, 1, 9))
