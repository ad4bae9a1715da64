import html
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.present.report import figures
from hybridbayes.present.report.feature_model import coupling, learned_rho

from ..helpers import QUICK, blobs, quick_fit, slow_but

NOT_KNOWN = "It is not known whether this model is better than the class shares"


def text_of(page):
    return html.unescape(page.html)


def verdict_of(page):
    """The paragraph that follows the title."""
    return html.unescape(re.search("</h1><p[^>]*>(.*?)</p>", page.html)[1])


def headings(page):
    return re.findall("<h2>(.*?)</h2>", text_of(page))


@pytest.fixture(scope="module")
def good():
    """The first class is the rarer, and so not the one that `evaluate` takes by default."""
    X, _, truth = blobs(n=240, classes=("ill", "well"))
    kept = np.flatnonzero((truth == "well") | (np.arange(240) % 4 == 0))
    X, y = X.iloc[kept], np.where(kept < 120, truth[kept], None)
    return X, quick_fit(X, y, draws=300)


def test_a_report_is_one_file_in_which_text_stays_text(tmp_path):
    odd = "<script>alert(1)</script> $x$"
    X, y, _ = blobs(n_labeled=60, classes=("é & <b>", odd))
    X = X.rename(columns={"x0": odd})
    clf = quick_fit(X, y, coupling=0, draws=300)
    shown = clf.report(X, tmp_path / "report.html")._repr_html_()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert shown in page
    assert not re.search(r"<script|<b>|href=|src=\"(?!data:)|url\(", page)
    assert page.count("<img") == 2
    assert html.escape(odd) in page
    assert "Do not trust this fit yet" in page  # its chains are short
    assert "60 labeled and 60 unlabeled rows" in page
    for figure in *clf.evaluate().loc["accuracy"], *clf.prevalence(X).iloc[0]:
        assert f"{figure:.3f}" in page
    clf.save(tmp_path / "fit.nc")
    verdict = verdict_of(hb.load(tmp_path / "fit.nc").report(X))
    assert verdict.startswith(NOT_KNOWN)
    assert "include_data=True" in verdict


def test_the_verdict_comes_first_and_the_method_last(good):
    X, clf = good
    page = clf.report(X)
    accuracy = clf.evaluate().loc["accuracy"]
    assert verdict_of(page).startswith("Better than the class shares")
    assert f"It gets {accuracy['mean']:.0%} ({accuracy['lower']:.0%} to" in verdict_of(page)
    assert (headings(page)[0], headings(page)[-1]) == ("Accuracy", "Method")
    assert "JoDiG" not in page.html
    assert f"Here ρ is {float(clf.idata_['posterior']['rho'].mean()):.2f}" in page.html
    assert 'alt="The prior and posterior of ρ"' in page.html


@pytest.mark.parametrize(("positive", "expected"), [(None, "ill"), ("well", "well")])
def test_the_class_of_interest_is_the_rarer_unless_named(good, positive, expected, monkeypatch):
    X, clf = good
    drawn = []
    monkeypatch.setattr(figures, "draw_calibration", lambda *given: drawn.extend(given))
    page = clf.report(X, positive=positive)
    found = clf.evaluate(positive=expected).loc["sensitivity"]
    assert re.search(rf"\({found['lower']:.0%} to [^)]*\) of the “{expected}”", verdict_of(page))
    p, truth, classes, _ = drawn
    assert classes[1] == expected
    np.testing.assert_allclose(p[:, 1], clf.loo_proba()[expected])
    assert truth.sum() == {"ill": 30, "well": 60}[expected]


def test_a_wrong_positive_is_an_error_before_any_work(good, monkeypatch):
    X, clf = good
    three = quick_fit(*blobs(classes=("a", "b", "c"))[:2], coupling=0)
    monkeypatch.delattr("hybridbayes.estimators.classifier.Classifier.diagnose")
    with pytest.raises(ValueError, match=r"one of the classes \['ill', 'well'\], not 'sick'"):
        clf.report(X, positive="sick")
    with pytest.raises(ValueError, match="two classes, and this one has 3"):
        three.report(X, positive="a")


@pytest.mark.parametrize("seed", slow_but(range(6), 0, 1))
def test_shuffled_labels_are_no_better_than_the_class_shares(seed):
    X, y, _ = blobs(n_labeled=60, seed=seed)
    y[:60] = np.random.default_rng(seed).permutation(y[:60])
    verdict = verdict_of(quick_fit(X, y, draws=300).report(X))
    assert verdict.startswith("No better than the class shares, as far as 60 labels can tell")


def test_a_class_that_is_never_predicted_is_in_the_verdict_and_no_warning():
    X, _, _ = blobs(gap=0, d=1)
    clf = quick_fit(X, np.arange(120) % 10 == 0, coupling=0, draws=300)
    assert "finds 0% (0% to" in verdict_of(clf.report(X))


def test_positives_only_get_no_claim():
    X, _, truth = blobs()
    y = np.where((truth == "yes") & (np.arange(120) < 60), True, None)
    verdict = verdict_of(quick_fit(X, y, label_sampling="positives").report(X))
    assert verdict.startswith(NOT_KNOWN)
    assert "only positive rows" in verdict
    assert "%" not in verdict


def test_a_campaigns_picks_get_no_claim():
    X, _, truth = blobs()
    campaign = hb.Campaign(X, estimator=hb.HybridClassifier(**QUICK), random_state=0)
    with warnings.catch_warnings(action="ignore", category=hb.SamplingWarning):
        campaign.tell(pd.Series(truth)[campaign.ask(20).index])
        verdict = verdict_of(campaign.estimator_.report(X))
    assert verdict.startswith(NOT_KNOWN)
    assert "a campaign picked" in verdict


def test_labels_gathered_by_class_take_the_rarer_class_from_its_share():
    X, y, _ = blobs(n=60, n_labeled=60)
    page = quick_fit(X, y, class_prior={"no": 0.2, "yes": 0.8}, draws=300).report(X)
    assert "of the “no” rows" in verdict_of(page)
    assert "cannot show how often a probability comes true" in page.html


def test_jodig_shows_its_split_and_text_stays_text_there():
    X, y, _ = blobs(n_labeled=80)
    X["<b>skewed"] = np.exp(2 * X.pop("x2"))
    page = quick_fit(X, y, hb.JoDiGClassifier, draws=300).report(X)
    split = page.html.split("JoDiG&#x27;s split")[1].split("<h2>")[0]
    kept, moved = split.split("Used by regression alone")
    assert "keeps 2 of 3" in kept
    assert "x0, x1" in kept
    assert "&lt;b&gt;skewed" in moved


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"coupling": 0}, "fixed at 0, so no feature model"),
        ({"coupling": 0.5}, "ρ was fixed at 0.5"),
        ({"coupling": hb.Distance(2)}, "σ was fixed at 2"),
        ({"coupling": hb.Distance(hb.Prior("HalfNormal", sigma=1))}, "posterior of σ"),
        ({"blocks": [hb.Discriminative(["x0", "x1", "x2"])]}, "has no feature model"),
    ],
)
def test_a_fit_with_no_learned_rho_says_so(options, said):
    X, y, _ = blobs()
    shown = coupling(quick_fit(X, y, **options))
    assert said in shown
    assert "posterior of ρ" not in shown


@pytest.mark.parametrize(
    ("lowest", "highest", "meaning"),
    [(0.7, 1, "leans on"), (0, 0.1, "discounted"), (0.1, 0.7, "counts"), (-0.1, 0.9, "not settle")],
)
def test_rho_is_read_by_its_interval(lowest, highest, meaning):
    assert meaning in learned_rho(np.linspace(lowest, highest).clip(0))
