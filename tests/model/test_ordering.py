"""Classes that have an order."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn import metrics

import hybridbayes as hb

from ..helpers import quick_fit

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
