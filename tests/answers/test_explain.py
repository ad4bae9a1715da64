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
