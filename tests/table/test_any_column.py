"""A raw export with every kind of column, ordered levels and many levels."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import hybridbayes as hb

from ..helpers import quick_fit, same_model
from .columns import TOPICS, TRUTH, X, Y, notes


@pytest.fixture(scope="module")
def export():
    table = X.assign(
        notes=notes(TRUTH),
        seen=pd.date_range("2021", periods=200, freq="125h").astype(str)[np.arange(200) * 37 % 200],
    )
    table["ticket"] = [f"T-{i}" for i in range(200)]
    table.loc[::9, "notes"] = None
    table.loc[[1, 2], "notes"] += " Zzyzx"
    with pytest.warns(UserWarning, match="an ID: 'ticket'") as caught:
        clf = quick_fit(table, Y)
    assert len(caught) == 1
    return table, clf


def test_a_raw_export_is_fitted_described_and_summarised(export):
    table, clf = export
    assert log_loss(TRUTH, clf.predict_proba(table.assign(notes=notes(TRUTH, 1)))) < 0.2
    for line in "notes (72 words)", "seen (trend, year, week, day)", "ticket (an ID)", "columns={":
        assert line in str(clf.model_)
    effects = clf.summary().loc["notes"].set_index("level")["mean"]
    assert set(effects.nlargest(6).index) == set(TOPICS["yes"].split())
    assert set(effects.nsmallest(6).index) == set(TOPICS["no"].split())


def test_every_answer_and_plot_takes_it(export):
    table, clf = export
    assert (
        clf.effect("notes", ["refund", "crash"]).loc[("crash", "yes", "risk_difference"), "lower"]
        > 0.3
    )
    assert clf.prevalence(table)["mean"].yes == pytest.approx(0.5, abs=0.05)
    assert clf.evaluate()["mean"].roc_auc > 0.9
    assert clf.novelty(table[:1].assign(notes="wholly other matters")).item() == 1
    assert clf.suggest_labels(table, 20).min() >= 30
    assert not clf.diagnose().doubts
    for plot in hb.plot_effects, hb.plot_boundary, hb.plot_coupling:
        assert plot(clf).has_data()
    assert all(hb.plot_effect_curve(clf, name).has_data() for name in ("notes", "seen"))
    plt.close("all")


def test_a_file_holds_no_rare_word(export, tmp_path):
    table, clf = export
    clf.save(tmp_path / "fit.nc", include_data=True)
    assert b"zzyzx" not in (tmp_path / "fit.nc").read_bytes().lower()
    assert b"reboot" in (tmp_path / "fit.nc").read_bytes()
    np.testing.assert_array_equal(
        hb.load(tmp_path / "fit.nc").predict_proba(table), clf.predict_proba(table)
    )


def test_ordered_levels_are_read_as_their_ranks():
    order = ["none", "low", "mid", "high"]
    ranks = np.arange(200) % 4
    grade = pd.Categorical.from_codes(ranks, order, ordered=True)
    expected = hb.hybrid_model(X.assign(grade=ranks), Y)
    assert same_model(hb.hybrid_model(X.assign(grade=grade), Y), expected)
    clf = quick_fit(X.assign(grade=np.array(order)[ranks]), Y, columns={"grade": order})
    assert same_model(clf.model_, expected)
    assert list(clf.summary().loc["grade", "level"]) == order[1:]
    with pytest.raises(ValueError, match="'high', which is not among"):
        hb.hybrid_model(X.assign(grade=grade), Y, columns={"grade": order[:3]})


def test_many_levels_are_pooled():
    rng = np.random.default_rng(0)
    code = np.where(rng.random(2000) < 0.4, rng.integers(2, size=2000), rng.integers(2, 1500, 2000))
    ill = rng.random(2000) < np.select([code == 0, code == 1], [0.1, 0.9], 0.5)
    table = pd.DataFrame({"postcode": [f"AB{c} 1XY" for c in code]})
    clf = quick_fit(table, np.where(table.index < 200, ill, None))
    assert "pooled levels" in str(clf.model_)
    p = clf.predict_proba(table)[:, 1]
    assert (
        p[code == 0].mean()
        < 0.25
        < p[code > 1].min()
        < p[code > 1].max()
        < 0.75
        < p[code == 1].mean()
    )
