"""A new encoder needs one class, and `columns=` overrules the guess."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.shapes.text.kinds import TEXT_KINDS
from hybridbayes.table.encoders.base import Encoder
from hybridbayes.table.table import Table

from ..helpers import blobs, quick_fit, same_model
from .columns import TRUTH, notes


class Angle(Encoder):
    kind = "angle"

    def encode(self, cells):
        radians = np.radians(cells.to_numpy(float))
        return np.c_[np.cos(radians), np.sin(radians)]


@pytest.fixture(scope="module")
def winds():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"wind": rng.uniform(0, 360, 200), "noise": rng.normal(size=200)})
    northerly = np.cos(np.radians(X.wind)) > 0  # which no line in degrees can tell
    clf = quick_fit(X, northerly.where(X.index < 60), columns={"wind": "angle"}, coupling=0)
    return clf, X, northerly


def test_a_new_encoder_is_fitted_summarised_and_saved(winds, tmp_path):
    clf, X, northerly = winds
    assert clf.score(X, northerly) > 0.9
    assert set(clf.summary().index) == {"wind", "noise"}
    assert (clf.summary().loc["wind", "lower"] > 0).all()  # the quartiles, against due south
    assert clf.effect("wind", [180, 0]).loc[(0, True, "risk_difference"), "mean"] > 0.8
    clf.save(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))
    pd.testing.assert_frame_equal(loaded.summary(), clf.summary())


def test_a_new_encoder_is_plotted(winds):
    clf, X, _ = winds
    _, (effects, curve, explanation) = plt.subplots(3)
    lines = clf.summary().loc["wind"]
    (west, east), south = sorted(lines["level"], reverse=True), lines["reference"].iloc[0]
    np.testing.assert_allclose([east, south, west], X.wind.quantile([0.25, 0.5, 0.75]), atol=5)

    hb.plot_effects(clf, ax=effects)
    names = {label.get_text() for label in effects.get_yticklabels()}
    assert names == {f"wind: {east} vs {south}", f"wind: {west} vs {south}", "noise"}

    hb.plot_effect_curve(clf, "wind", ax=curve)
    assert [float(label.get_text()) for label in curve.get_xticklabels()] == [east, south, west]
    expected = [clf.predict_proba(X.assign(wind=at))[:, 1].mean() for at in (east, south, west)]
    np.testing.assert_allclose(curve.lines[0].get_ydata(), expected, atol=1e-6)

    hb.plot_explanation(clf, X.assign(wind=0.0), ax=explanation)
    assert explanation.get_yticklabels()[0].get_text() == "wind = 0"
    assert explanation.patches[0].get_width() > 1
    plt.close("all")


def test_a_new_encoder_is_described(winds):
    clf, X, _ = winds
    assert ["angle", "wind"] in [
        line.replace(":", "").split() for line in str(clf.model_).split("\n")
    ]
    page = clf.report(X).html
    assert ">angle<" in page
    assert "Each column&#x27;s effect" in page


def test_a_table_reads_text_only_with_the_kinds_that_it_is_handed():
    X = pd.DataFrame({"note": notes(TRUTH), "size": np.arange(len(TRUTH)) / 7})
    assert Table(X).schema.ignored == (("note", "text"),)
    assert Table(X, text_kinds=TEXT_KINDS).schema.encoder("note").is_text


def test_columns_overrule_the_guess():
    X, y, _ = blobs()
    X = X.assign(site=np.arange(120) % 4, id=np.arange(120))
    model = hb.hybrid_model(X, y, columns={"site": "category", "id": "number", "x2": "ignore"})
    expected = X.drop(columns="x2").astype({"site": "category"}).rename(columns={"id": "rank"})
    assert same_model(model, hb.hybrid_model(expected, y))
    assert "x2 (as you asked)" in str(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"x9": "number"}}, "'x9', which X does not have"),
        ({"columns": {"x0": "numeric"}}, "takes one of"),
        ({"columns": ["x0"]}, "must be a dict"),
        ({"columns": {"x0": "category"}, "blocks": [hb.Gaussian(["x0"])]}, "needs a number"),
    ],
)
def test_wrong_columns_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        hb.hybrid_model(*blobs()[:2], **options)


def test_a_table_is_read_once_and_without_labels():
    X, y, _ = blobs()
    table = Table(X, "power")
    np.testing.assert_array_equal(table.raw, X)
    assert same_model(hb.hybrid_model(table, y), hb.hybrid_model(X, y))


def test_the_names_for_arviz_leave_out_the_samplers_own(fitted):
    assert set(fitted.var_names_) == {
        "intercept",
        "weights",
        "rho",
        "signal",
        "amplitude",
        "curve_amplitude",
        "curve_relevance",
    }
