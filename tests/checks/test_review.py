"""`review_labels`, and the note about labels that look wrong."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.checks.notes import wrong_labels
from hybridbayes.checks.review import n_implausible

from ..helpers import blobs, quick_fit, said

X, CLEAN, TRUTH = blobs(120, 2, 40, gap=7)
X.index = [f"r{i}" for i in range(120)]
Y = np.r_[CLEAN[1:4], CLEAN[3:]]  # the first three are wrong


@pytest.mark.filterwarnings("ignore:JoDiG takes")  # wrong labels correlate the columns in a class
@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (hb.HybridClassifier, {}),
        (hb.HybridClassifier, {"coupling": 0}),
        (hb.HybridClassifier, {"label_noise": "learn"}),
        (hb.JoDiGClassifier, {"label_noise": 0.05}),
    ],
)
def test_wrong_labels_come_first_and_are_noted(estimator, options):
    clf = quick_fit(X[::-1], Y[::-1], estimator, **options)
    table = clf.review_labels()
    assert list(table.columns) == ["label", "likeliest", "p_wrong"]
    assert table.p_wrong.is_monotonic_decreasing
    assert table.label.to_dict() == dict(zip(X.index, Y[:40], strict=False))
    assert table.likeliest[:3].to_dict() == dict(zip(X.index, TRUTH[:3], strict=False))
    note = wrong_labels(clf.posterior_).text
    assert "of the 40 labels look wrong" in note
    assert ("label_noise" in note) == ("label_noise" not in options)


def test_clean_labels_have_no_note(fitted):
    assert "wrong labels" not in dict(fitted.diagnose().notes)


def test_overlapping_classes_seldom_have_one():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.7, 0.7, size=(300, 100))
    counts = [n_implausible(np.c_[1 - p, p], (rng.random(100) < p) * 1) for p in chances]
    assert np.mean(np.array(counts) > 0) < 0.1


def test_with_noise_it_is_bayes_rule_for_each_draw():
    X, y, _ = blobs(60, 3, 20, classes=("a", "b", "c"))
    y[0] = {"b", "c"}
    clf = quick_fit(X, y, coupling=0, label_noise=0.2)
    p, table = clf.predict_proba_draws(X), clf.review_labels()
    in_set, plain = p.sel(row=0, class_="a"), p.sel(row=1, class_="b")
    expected = [
        (0.2 * in_set / (0.2 * in_set + 0.9 * (1 - in_set))).mean(),
        (0.1 * (1 - plain) / (0.1 * (1 - plain) + 0.8 * plain)).mean(),
    ]
    np.testing.assert_allclose(table.p_wrong[[0, 1]], expected)
    assert table.label[0] == {"b", "c"}


def test_without_noise_it_is_a_refit_without_the_label():
    X, y, _ = blobs(40, 2, 20, gap=1.5)
    table = quick_fit(X, y, coupling=0, draws=1500).review_labels()
    row = table.index[1]
    refit = quick_fit(X, np.where(X.index == row, None, y), coupling=0, draws=1500)
    assert table.p_wrong[row] == pytest.approx(refit.predict_proba(X)[row, 1 - row % 2], abs=0.03)


def test_raters_are_reviewed_by_their_majority():
    y = pd.DataFrame({"A": Y, "B": Y, "C": CLEAN}, X.index)
    y.loc["r1", "B"] = None  # a tie, which the features settle
    table = quick_fit(X, y, coupling=0).review_labels()
    assert table.label[["r0", "r1", "r5"]].tolist() == [Y[0], TRUTH[1], Y[5]]
    assert set(table.index[:2]) <= {"r0", "r1", "r2"}


def test_reviewing_labels_says_when_one_sways_the_fit():
    # With far more columns than labels and a wide prior, only its own label settles a row's class.
    X, y, _ = blobs(60, 30, 12, gap=0)
    clf = quick_fit(X, y, coupling=0, priors={"weight_scale": hb.Prior("Gamma", mu=5, sigma=1)})
    with pytest.warns(UserWarning, match="Pareto k"):
        reweighted = clf.review_labels(max_refits=0)
    refitted = clf.review_labels()  # quietly, since warnings are errors
    assert (refitted.p_wrong - reweighted.p_wrong).max() > 0.1  # so the warning was due
    assert "Pareto k" not in said(clf.review_labels, max_refits=12)
