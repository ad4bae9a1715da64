import numpy as np
import pytest

import hybridbayes as hb

from ..helpers import blobs

NORMAL = hb.Prior("Normal", mu=0, sigma=1)


@pytest.fixture(autouse=True)
def no_compiling(monkeypatch):
    monkeypatch.setattr(
        "hybridbayes.backend.density.c_function", lambda *args: pytest.fail("went on to compile")
    )


@pytest.mark.parametrize("kind", [hb.HybridClassifier, hb.JoDiGClassifier])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coupling": 1.5}, "coupling must be"),
        ({"coupling": np.nan}, "coupling must be"),
        ({"coupling": "learned"}, "coupling must be"),
        ({"coupling": NORMAL}, r"coupling must lie within \[0, 1\]"),
        ({"coupling": hb.Prior("Uniform", lower=0, upper=2)}, "coupling must lie within"),
        ({"coupling": hb.Prior("Beta", alpha=-1, beta=1)}, "for coupling is not valid"),
        ({"coupling": hb.Prior("Beta")}, "for coupling is not valid"),
        ({"scaling": "minmax"}, "scaling must be"),
        ({"priors": {"gausian_mean": NORMAL}}, "'gausian_mean'.*gaussian_mean"),
        ({"priors": {"beta": 1}}, "beta must be an hb.Prior"),
        ({"priors": {"gaussian_separation": NORMAL}}, "gaussian_separation must lie within"),
        ({"priors": {"gaussian_precision": NORMAL}}, "gaussian_precision must be.*Wishart"),
        ({"priors": [NORMAL]}, "priors must be a dict"),
        ({"label_sampling": "stratified"}, "label_sampling must be"),
        ({"label_sampling": "by_class", "coupling": 0}, "Pass class_prior"),
        ({"class_prior": {"no": 1.0}}, "each of the classes"),
        ({"class_prior": {"no": 0.5, "yes": 0.7}}, "sum to 1"),
        ({"draws": 0}, "draws must be"),
        ({"tune": 1.5}, "tune must be"),
        ({"chains": "4"}, "chains must be"),
        ({"target_accept": 1}, "target_accept must be"),
        ({"init": "random"}, "init must be"),
        ({"inference": "exact"}, "inference must be"),
        ({"smooth": "yes"}, "smooth must be"),
        ({"smooth": True, "coupling": 1}, "smooth=True needs"),
        ({"keep_outliers": ["height"]}, "keep_outliers names"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_a_wrong_option_is_named_before_compiling(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options).fit(*blobs()[:2])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b"], "different lengths"),
        ([None] * 120, "no labels"),
        (["a", None] * 60, "one class"),
    ],
)
def test_wrong_labels_are_named_before_compiling(y, message):
    with pytest.raises(ValueError, match=message):
        hb.HybridClassifier().fit(blobs()[0], y)


def test_other_wrong_options():
    X, y, truth = blobs()
    with pytest.raises(ValueError, match="alpha"):
        hb.jodig_model(X, y, alpha=0)
    with pytest.raises(ValueError, match="sigma"):
        hb.Distance(-1)
    with pytest.raises(ValueError, match="class_prior"):
        hb.hybrid_model(X, truth, label_sampling="by_class")


def test_printing_tells_the_whole_model(table):
    text = str(
        hb.hybrid_model(*table[:2], coupling=0.25, priors={"beta": hb.Prior("Laplace", mu=0, b=3)})
    )
    for part in [
        "20 (no: 10, yes: 10)",
        "100",
        "x0, x1, x2",
        "kind",
        "rho = 0.25",
        "Laplace(b=3, mu=0)",
    ]:
        assert part in text


def test_users_text_stays_text_in_html():
    X, y, _ = blobs(classes=("<b>", "a&b"))
    html = hb.hybrid_model(X.rename(columns={"x0": "<script>"}), y)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "a&amp;b" in html
    assert "<script>" not in html
    assert "<b>" not in html
