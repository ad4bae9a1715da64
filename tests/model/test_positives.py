"""Labels of one class only."""

import warnings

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
