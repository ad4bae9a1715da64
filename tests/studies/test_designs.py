"""Positives only, ordered classes, and beliefs."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import hybridbayes as hb

from ..helpers import blobs, quick_fit, slow_but

X, _, TRUTH = blobs(900, gap=4)
X, ILL = (
    X[(TRUTH == "no") | (X.index < 300)],
    TRUTH[(TRUTH == "no") | (np.arange(900) < 300)] == "yes",
)
REGISTRY = pd.Series(True, X.index).where(ILL & (X.index < 80))


@pytest.mark.parametrize("inference", slow_but(["fast", "nuts"], "fast"))
def test_positives_only(inference, tmp_path):
    clf = quick_fit(X, REGISTRY, label_sampling="positives", inference=inference, smooth=False)
    assert clf.classes_.tolist() == [False, True]
    assert metrics.log_loss(ILL, clf.predict_proba(X)) < 0.2
    assert clf.idata_["posterior"]["label_chance"].mean() == pytest.approx(40 / 150, abs=0.06)
    share = clf.prevalence(X, REGISTRY).loc[True]
    assert share.lower < 0.25 < share.upper
    assert not clf.diagnose().notes
    with pytest.raises(ValueError, match="evaluate\\(X=, y=\\)"):
        clf.evaluate()
    clf.save(tmp_path / "fit.nc", include_data=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert len(hb.load(tmp_path / "fit.nc").loo_proba()) == 40


def test_overlap_leaves_the_share_open_until_a_class_prior_pins_it():
    X, _, truth = blobs(300, 2, gap=1)
    y = np.where((truth == "yes") & (X.index < 40), 1, None)
    loose, pinned = (
        quick_fit(X, y, label_sampling="positives", coupling=0, class_prior=prior, draws=300)
        for prior in (None, {0: 0.5, 1: 0.5})
    )
    assert np.ptp(loose.prevalence(X).loc[1]) > 0.3
    assert pinned.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.02)


def test_one_class_points_to_positives_and_zeros_are_refused():
    with pytest.raises(ValueError, match="label_sampling='positives'"):
        hb.hybrid_model(X, REGISTRY)
    with pytest.raises(ValueError, match="holds False"):
        hb.hybrid_model(X, REGISTRY.notna(), label_sampling="positives")


GRADES = ["absent", "mild", "bad", "worst"]


def test_an_order_lowers_the_loss_and_is_followed(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 6)))
    truth = pd.qcut(2 * X[0] + X[1] + rng.normal(size=600), 4, GRADES)
    few = truth.where(X.index < 30)
    clf, plain = (quick_fit(X, y, coupling=0, draws=300) for y in (few, few.astype(object)))
    assert list(clf.classes_) == sorted(GRADES)
    ours, theirs = (metrics.log_loss(truth, fit.predict_proba(X)) for fit in (clf, plain))
    assert ours < theirs - 0.03
    clf.save(tmp_path / "fit.nc")
    effects = hb.load(tmp_path / "fit.nc").summary().loc[0]
    assert (list(effects.class_), set(effects.versus)) == (GRADES[1:], {"absent"})
    assert effects["mean"].is_monotonic_increasing
    assert list(clf.prevalence(X).index) == GRADES
    assert [
        text.get_text() for text in hb.plot_effect_curve(clf, 0).get_legend().get_texts()
    ] == GRADES
    plt.close("all")


def clinic(n, ratio=2.0):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.normal(55, 10, n),
            "marker": rng.normal(size=n),
            "site": rng.choice(list("abc"), n),
        }
    )
    return X, rng.logistic(size=n) < (X.age - 55) / 10 * np.log(ratio) + X.marker


@pytest.mark.parametrize(
    ("column", "values", "three"),
    [("age", (50, 60), False), ("site", ("a", "c"), False), ("age", (50, 60), True)],
)
def test_a_belief_comes_back_from_the_prior(column, values, three):
    X, ill = clinic(200)
    y = (ill * 1 + three * (X.index % 3 == 0)).where(X.index < 30)
    model = hb.hybrid_model(
        X, y, beliefs=[hb.OddsRatio(column, values, between=(1.2, 3.0), class_=1)]
    )
    prior = model.sample_prior_predictive(1500, random_seed=0)
    p = [model.predict_proba_draws(prior, X.assign(**{column: v})) + 1e-300 for v in values]
    first, second = (np.log(q.sel(class_=1) / q.drop_sel(class_=1).sum("class_")) for q in p)
    ratios = np.exp((second - first).mean("row"))
    np.testing.assert_allclose(np.quantile(ratios, [0.055, 0.945]), [1.2, 3.0], rtol=0.15)


@pytest.mark.parametrize("inference", ["fast", "nuts"])
def test_a_belief_holds_against_few_labels_and_gives_way_to_many(inference, tmp_path):
    X, ill = clinic(400, ratio=0.3)
    options = {
        "beliefs": [hb.OddsRatio("age", (50, 60), between=(2, 3))],
        "inference": inference,
        "smooth": False,
    }
    few, many = (quick_fit(X, ill.where(X.index < n), **options) for n in (6, 300))
    ratios = [np.exp(10 * clf.summary().loc["age", "mean"]) for clf in (few, many)]
    assert 1.8 < ratios[0] < 3 and ratios[1] < 0.5
    assert ["belief" in dict(clf.diagnose().notes) for clf in (few, many)] == [False, True]
    few.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(X), few.predict_proba(X)
    )


def test_beliefs_that_cannot_work_say_why():
    (X, ill), belief = clinic(60), hb.OddsRatio("age", (50, 60), between=(1.2, 3.0))
    for options, message in [
        ({"coupling": 1, "beliefs": [belief]}, "coupling below 1"),
        ({"beliefs": [hb.OddsRatio("height", (1, 2), (1, 2))]}, "column must be one of"),
        ({"beliefs": [hb.OddsRatio("age", (5e4, 6e4), (1, 2))]}, "Check its unit"),
    ]:
        with pytest.raises(ValueError, match=message):
            hb.hybrid_model(X, ill, **options)
    with pytest.raises(ValueError, match="class_="):
        hb.hybrid_model(X, X.index % 3, beliefs=[belief])
    with pytest.raises(ValueError, match="lower first"):
        hb.OddsRatio("age", (50, 60), between=(3, 1))
