"""Explanations and the report."""

import html
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

import hybridbayes as hb

from ..helpers import blobs, quick_fit, standardize


def test_without_a_coupling_shares_are_weights_times_scaled_columns():
    X, y, _ = blobs()
    clf = quick_fit(X, y, coupling=0, scaling="standardize")
    mean = clf.idata_["posterior"].to_dataset().mean(["chain", "draw"]).diff("class_").squeeze()
    expected = np.c_[standardize(X) * mean["weights"].values, np.full(120, mean["intercept"])]
    np.testing.assert_allclose(clf.explain(X), expected, atol=1e-9)


@pytest.mark.parametrize("classes", [("no", "yes"), ("a", "b", "c")])
def test_shares_sum_to_the_mean_log_odds(classes):
    X, y, _ = blobs(classes=classes, n_labeled=30)
    X = X.mask(np.eye(120, 3, dtype=bool)).assign(site=np.arange(120) % 7, base=1)
    clf = quick_fit(X, y, blocks=[hb.Group("site")])
    table, p = clf.explain(X[:9]), clf.predict_proba_draws(X[:9]).values.reshape(200, 9, -1)
    k = 1 if len(classes) == 2 else p.mean(axis=0).argmax(axis=1)
    others = (p * (1 - np.eye(len(classes))[k])).sum(axis=2)  # 1 − p can round to 0
    log_odds = np.log(p[:, range(9), k] / others)
    np.testing.assert_allclose(table.sum(axis=1), log_odds.mean(axis=0), rtol=1e-5)
    assert list(table) == [*X, "base_"]
    ax = hb.plot_explanation(clf, X, 4, max_columns=2)
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(table.loc[4].iloc[:-1].sum())
    plt.close("all")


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
    assert "include_data=True" in hb.load(tmp_path / "fit.nc").report(X).html
