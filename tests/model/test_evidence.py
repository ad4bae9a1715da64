"""Noisy labels, sets and raters in equation 4, each against a sum written out by hand."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.backend import density
from hybridbayes.backend.target import Target

from ..benchmarks.tables import split
from ..helpers import as_draw, as_idata, at, blobs, quick_fit, random_point, same_model

CLASSES = ("a", "b", "c")
X, Y, TRUTH = blobs(60, 3, 12, gap=4, classes=CLASSES)
SETS = [{"a", "b"}, {"b", "c"}, *Y[2:]]
RATERS = pd.DataFrame({"A": Y, "B": ["b", None, {"a", "c"}, *Y[3:]], "silent": None})
KINDS = {
    "sets": (SETS, {}),
    "fixed": (Y, {"label_noise": 0.2}),
    "learned": (SETS, {"label_noise": "learn"}),
    "raters": (RATERS, {}),
}


def by_hand(p, cells, confusions):
    """log Σ_class p(class) Π_rater Σ_answer p(answer | class) for one row."""
    total = 0
    for k in range(3):
        product = p[k]
        for cell, confusion in zip(cells, confusions, strict=True):
            if isinstance(cell, str | set):
                product *= sum(confusion[k][CLASSES.index(answer)] for answer in cell)
        total += product
    return np.log(total)


@pytest.mark.parametrize("kind", KINDS)
def test_the_likelihood_is_the_sum_over_true_classes(kind):
    y, options = KINDS[kind]
    model = hb.hybrid_model(X, y, smooth=False, **options)
    point = random_point(model)
    draw, idata = as_draw(model, point), as_idata(model, point)
    if kind == "raters":
        confusions = draw["rater_confusion"].sel(rater=["A", "B", "silent"]).to_numpy()
        np.testing.assert_allclose(confusions.sum(axis=2), 1)
    else:
        rate = float(draw.get("label_noise", options.get("label_noise", 0)))
        confusions = [np.where(np.eye(3), 1 - rate, rate / 2)]
    p, cells = model.predict_proba(idata, X), np.array(y, dtype=object).reshape(60, -1)
    expected = [by_hand(p[i], cells[i], confusions) for i in range(12)]
    (sampled,) = at(model, model.pymc.logp(vars=[model.pymc["label"]], sum=False), point)
    np.testing.assert_allclose(sampled, expected)
    np.testing.assert_allclose(idata["log_likelihood"]["label"][0, 0], expected)


def test_the_limiting_cases_are_a_plain_label_and_no_label():
    plain = hb.hybrid_model(X, Y)
    assert same_model(plain, hb.hybrid_model(X, Y, label_noise=0.0))
    assert same_model(plain, hb.hybrid_model(X, Y, label_noise=1e-15))
    assert same_model(plain, hb.hybrid_model(X, [label and {label} for label in Y]))
    assert same_model(plain, hb.hybrid_model(X, [label or set(CLASSES) for label in Y]))


@pytest.mark.parametrize("kind", KINDS)
def test_the_density_is_native_and_derived_once(kind):
    y, options = KINDS[kind]
    assert Target(hb.hybrid_model(X, y, **options).pymc).density.called_back == []
    known = len(density._GRAPHS)
    options = {"fixed": {"label_noise": 0.1}}.get(kind, options)
    other = y[["B", "A"]][:50] if kind == "raters" else y[:50]
    Target(hb.hybrid_model(X[:50], other, **options).pymc)
    assert len(density._GRAPHS) == known


def test_a_prior_is_truncated_where_labels_say_nothing():
    prior, labels = (
        hb.Prior("Beta", alpha=3, beta=2),
        np.random.default_rng(0).choice(["a", "b"], 60),
    )
    clf = quick_fit(X, labels, coupling=0, label_noise=prior)
    assert 0.45 < clf.idata_["posterior"]["label_noise"].max() < 0.5
    drawn = clf.model_.sample_prior_predictive(300, random_seed=0)["prior"]["label_noise"][0]
    beta = stats.beta(3, 2)
    assert drawn.max() < 0.5
    assert stats.kstest(drawn, lambda x: beta.cdf(x) / beta.cdf(0.5)).pvalue > 0.01
    assert clf.model_.pymc.rvs_to_initial_values[clf.model_.pymc["label_noise"]] < 0.5


@pytest.mark.parametrize(
    "noise",
    [
        -0.1,
        2 / 3,
        np.nan,
        True,
        None,
        "auto",
        hb.Prior("Uniform", lower=0.7, upper=1),
        hb.Prior("Normal"),
    ],
)
def test_a_rate_out_of_range_is_refused(noise):
    with pytest.raises(ValueError, match="label_noise"):
        hb.hybrid_model(X, Y, label_noise=noise)


def test_raters_have_their_own_noise():
    with pytest.raises(ValueError, match="several raters"):
        hb.hybrid_model(X, RATERS, label_noise="learn")


@pytest.mark.parametrize("inference", ["nuts", "fast"])
def test_the_rate_is_learned_and_predictions_are_of_the_true_class(inference):
    X, y, truth = blobs(150, 2, 100, gap=7)
    y[:20] = y[1:21]
    clf = quick_fit(X, y, coupling=1, label_noise="learn", inference=inference)
    # The clusters settle the classes, so the posterior is that of 20 errors in 100.
    prior = clf.model_._joint.spec.gathering.label_noise.params
    exact = stats.beta(prior["alpha"] + 20, prior["beta"] + 80)
    assert clf.idata_["posterior"]["label_noise"].mean() == pytest.approx(exact.mean(), abs=0.02)
    assert clf.predict_proba(X)[np.arange(150), (truth == "yes") * 1].mean() > 0.95


@pytest.mark.parametrize("inference", ["nuts", "fast"])
def test_raters_are_told_apart(inference):
    X, _, truth = blobs(150, 2, gap=5)
    rng, other = np.random.default_rng(0), np.roll(truth, 1)
    accuracies = {"A": 0.95, "B": 0.6, 3: 0.8}
    y = pd.DataFrame(
        {r: np.where(rng.random(150) < a, truth, other) for r, a in accuracies.items()}
    )
    right = y[:100].eq(truth[:100], axis=0).mean()
    clf = quick_fit(X, y[:100].reindex(X.index), inference=inference)
    confusion = clf.idata_["posterior"]["rater_confusion"].mean(["chain", "draw"])
    assert confusion.dims == ("rater", "class_", "given")
    assert confusion["rater"].to_numpy().tolist() == ["A", "B", "3"]
    np.testing.assert_allclose(np.einsum("rkk->r", confusion) / 2, right, atol=0.05)


@pytest.mark.parametrize("inference", ["nuts", "fast"])
@pytest.mark.parametrize("estimator", [hb.HybridClassifier, hb.JoDiGClassifier])
def test_a_class_may_appear_only_inside_sets(estimator, inference):
    X, y, truth = blobs(90, 3, 45, gap=6, classes=CLASSES)
    y[2:45:6], y[5:45:6] = {"a", "c"}, {"b", "c"}
    clf = quick_fit(X, y, estimator, inference=inference)
    assert clf.score(X, truth) > 0.95


def test_screening_tests_the_rows_whose_class_is_settled():
    X, y, _ = blobs(90, 3, 60, classes=CLASSES)
    settled = np.where(np.arange(90) < 9, None, y)
    expected = hb.jodig_model(X, settled).partition
    vague = np.where(np.arange(90) < 9, {"a", "b"}, y)
    raters = pd.DataFrame({"A": y, "B": np.r_[y[1:10], y[9:]]})
    for given in vague, raters:
        pd.testing.assert_frame_equal(hb.jodig_model(X, given).partition, expected)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_is_described_checked_and_saved(kind, tmp_path):
    y, options = KINDS[kind]
    clf = quick_fit(X, y, **options)
    said = {
        "sets": "labeled    12",
        "fixed": "label noise  0.2",
        "learned": "Beta(",
        "raters": "A, B, silent",
    }
    assert said[kind] in str(clf.model_)
    assert len(az.loo(clf.idata_, pointwise=True).elpd_i) == 12
    assert "x0" in clf.model_.sample_posterior_predictive(clf.idata_)["posterior_predictive"]

    clf.save(tmp_path / "all.nc", include_data=True)
    clf.save(tmp_path / "without_rows.nc")
    whole, rowless = hb.load(tmp_path / "all.nc"), hb.load(tmp_path / "without_rows.nc")
    pd.testing.assert_frame_equal(whole.review_labels(), clf.review_labels())
    np.testing.assert_array_equal(rowless.predict_proba(X), clf.predict_proba(X))
    assert (str(rowless.model_), rowless.label_noise) == (str(clf.model_), clf.label_noise)
    assert set(rowless.idata_.children) == {"posterior", "sample_stats"}
    with pytest.raises(ValueError, match="include_data=True"):
        rowless.review_labels()


@pytest.mark.slow
def test_clusters_that_are_not_the_classes_do_not_turn_the_raters_over():
    data, rng = split("biopsy", 50, 0), np.random.default_rng(0)
    other = np.where(data.truth == "benign", "malignant", "benign")
    answers = {
        rater: np.where(pd.notna(data.y) & (rng.random(len(other)) > skill), other, data.y)
        for rater, skill in {"A": 0.9, "B": 0.75, "C": 0.6}.items()
    }
    clf = quick_fit(data.X, pd.DataFrame(answers, data.X.index), chains=8)
    confusion = clf.idata_["posterior"]["rater_confusion"].sel(rater="A").mean("draw").values
    assert confusion.diagonal(axis1=1, axis2=2).min() > 0.5
