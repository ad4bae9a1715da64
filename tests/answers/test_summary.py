import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import hybridbayes as hb

from ..helpers import blobs, quick_fit


def test_effects_are_logistic_regressions_in_the_users_units():
    X, y, _ = blobs(1500, n_labeled=1500, gap=1.5, classes=("a", "b", "c"))
    X = X.assign(x0=500 + 100 * X.x0, x2=np.where(X.x2 > 1, "high", "low"))
    summary = quick_fit(X, y, coupling=0, scaling="standardize", draws=200).summary()
    peer = LogisticRegression(alpha=0, solver="newton-cholesky").fit(X.assign(x2=X.x2 == "high"), y)
    expected = (peer.coef_[1:] - peer.coef_[0]).T.ravel()
    assert list(summary.index) == ["x0", "x0", "x1", "x1", "x2", "x2"]
    assert (list(summary.class_), set(summary.versus)) == (["b", "c"] * 3, {"a"})
    assert (summary.level.iloc[-1], summary.reference.iloc[-1]) == ("high", "low")
    assert (np.abs(summary["mean"] - expected) < 0.15 * (summary.upper - summary.lower)).all()


def test_a_curved_effect_is_the_slope_at_the_stated_row():
    X, y, _ = blobs()
    X = X.assign(x0=np.exp(X.x0), n=np.arange(120) % 5)
    clf = quick_fit(X, y, coupling=0, blocks=[hb.Counts(["n"])])
    summary = clf.summary(0.5)
    reference = summary[["reference"]].T
    for name, step in [("x0", 1e-3), ("n", 1)]:
        rows = [reference, reference.assign(**{name: reference[name] + step})]
        before, after = (np.log(clf.predict_proba_draws(row)).diff("class_").values for row in rows)
        slopes = (after - before) / step
        expected = [slopes.mean(), *np.quantile(slopes, [0.25, 0.75])]
        assert list(summary.loc[name, ["mean", "lower", "upper"]]) == pytest.approx(
            expected, rel=5e-3
        )
    assert dict(summary.curved[["x0", "n"]]) == {"x0": True, "n": False}


def test_straight_effects_are_not_marked(logistic):
    assert not logistic.summary().curved.any()


def test_a_smooth_effect_is_a_secant_and_a_u_is_marked():
    X, _, _ = blobs(200, d=2)
    clf = quick_fit(X, np.abs(X.x0 - X.x0.mean()) > 1, coupling=0, smooth=True)
    line, sd = clf.summary().loc["x0"], X.x0.std(ddof=0)
    ends = X.mean().to_frame().T.loc[[0, 0]] + np.array([[-sd, 0], [sd, 0]])
    odds = np.log(clf.predict_proba_draws(ends)).diff("class_").mean(["chain", "draw"]).values
    assert line["mean"] == pytest.approx((odds[1, 0] - odds[0, 0]) / (2 * sd))
    assert line.curved


def test_a_missing_value_term_has_its_own_line(clinic):
    X, y, truth = clinic
    X = X.assign(age=X.age.mask((truth == "sick") & (np.arange(300) % 2 == 0)))
    clf = quick_fit(X, y, coupling=0, blocks=[hb.Discriminative(["age"])])
    summary = clf.summary()
    row = summary[["reference"]].T[["age", "marker"]].assign(site="east")
    change = clf.effect("age", [row.age.iloc[0], None], row)["mean"].xs("odds_ratio", level=2)
    assert summary.index[-1] == "age (missing)"
    assert summary["mean"].iloc[-1] == pytest.approx(np.log(change.iloc[1]))
    assert summary.lower.iloc[-1] > 0
