import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from ..helpers import blobs, false_clusters, quick_fit


def test_known_labels_count_as_they_are_and_the_rest_by_their_probabilities(logistic, clinic):
    X, y, truth = clinic
    table = logistic.prevalence(X, y)
    expected = ((y == "sick").sum() + logistic.predict_proba(X[80:])[:, 1].sum()) / 300
    assert list(table.index) == ["healthy", "sick"]
    assert list(table["mean"]) == pytest.approx([1 - expected, expected])
    assert table.lower["sick"] < (truth == "sick").mean() < table.upper["sick"]
    assert list(logistic.prevalence(X, truth).loc["sick"]) == pytest.approx(
        [(truth == "sick").mean()] * 3
    )


def test_the_interval_is_that_of_simulated_classes_with_a_shared_offset(logistic, clinic):
    X, rng = clinic[0][:100], np.random.default_rng(1)
    p = np.tile(logistic.predict_proba_draws(X).values[..., 1].reshape(-1, 100), (5, 1))
    odds = np.log(p / (1 - p)) + rng.normal(0, 1.5 / 80**0.5, (len(p), 1))
    shares = (rng.logistic(size=p.shape) < odds).mean(axis=1)
    bounds = logistic.prevalence(X, prob=0.8).loc["sick", ["lower", "upper"]]
    assert list(bounds) == pytest.approx(np.quantile(shares, [0.1, 0.9]), abs=0.0101)  # one row


def test_groups_by_name_list_or_array_with_missing_ones_kept(logistic, clinic, monkeypatch):
    monkeypatch.setattr(
        "hybridbayes.posterior.posterior._BATCH", 1
    )  # groups then span several batches
    X, y, truth = clinic
    X = X.assign(ward=np.resize([2, 1, 1, np.nan, 2], 300))
    table = logistic.prevalence(X, truth, by="ward")
    expected = pd.Series(truth == "sick").groupby(X.ward.to_numpy(), dropna=False).mean()
    assert table.index.names == ["ward", "class"]
    sick = table.xs("sick", level="class")
    np.testing.assert_array_equal(sick.index, [np.nan, 1, 2])
    np.testing.assert_allclose(sick, np.tile(np.roll(expected, 1), (3, 1)).T)
    for by in ["ward"], X.ward, X.ward.to_numpy(), X.ward.tolist():
        np.testing.assert_array_equal(logistic.prevalence(X, truth, by=by), table)
    both = logistic.prevalence(X, y, by=["site", "ward"])
    rows = ((X.site == "west") & (X.ward == 2)).to_numpy()
    alone = logistic.prevalence(X[rows], y[rows])
    np.testing.assert_allclose(both.loc[("west", 2), "mean"], alone["mean"])
    assert both.to_csv().startswith("site,ward,class,mean,lower,upper")
    each = logistic.prevalence(X[:40], by=np.arange(40))
    np.testing.assert_allclose(each["mean"], logistic.predict_proba(X[:40]).ravel())
    assert ((each.lower <= each["mean"]) & (each["mean"] <= each.upper)).all()


def test_a_set_rules_out_the_other_classes(three):
    clf, X, _ = three
    p = clf.predict_proba_draws(X[:1]).values.reshape(-1, 3)
    share = (p[:, 0] / (p[:, 0] + p[:, 2])).mean()
    assert list(clf.prevalence(X[:1], [{0, 2}])["mean"]) == pytest.approx([share, 0, 1 - share])


def test_a_noisy_label_is_evidence(clinic):
    X, y, _ = clinic
    clf = quick_fit(X, y, coupling=0, label_noise=0.2)
    p = clf.predict_proba_draws(X[:1]).values[..., 1]
    expected = (0.8 * p / (0.8 * p + 0.2 * (1 - p))).mean()
    assert clf.prevalence(X[:1], ["sick"])["mean"]["sick"] == pytest.approx(expected)


def test_raters_are_evidence_and_one_column_is_settled(rated, clinic):
    (clf, ratings), X = rated, clinic[0][:1]
    confusion = clf.idata_.posterior.rater_confusion.sel(rater="ann", given="sick").values
    joint = clf.predict_proba_draws(X).values[:, :, 0] * confusion
    table = clf.prevalence(X, pd.DataFrame({"bo": [None], "ann": ["sick"]}, index=X.index))
    np.testing.assert_allclose(table["mean"], (joint / joint.sum(2, keepdims=True)).mean((0, 1)))
    assert list(clf.prevalence(X, ["sick"]).loc["sick"]) == [1, 1, 1]
    assert clf.prevalence(X, pd.DataFrame({"final": "sick"}, X.index)).lower.sick == 1
    with pytest.raises(ValueError, match="must be the fit's raters"):
        clf.prevalence(X, ratings[:1].rename(columns={"bo": "cy"}))


def test_a_shifted_batch_gets_its_own_shares(three):
    X, _, truth = blobs(6000, gap=2.5, classes=(0, 1, 2), seed=1)
    rows = np.concatenate([np.flatnonzero(truth == k)[:n] for k, n in enumerate([800, 150, 50])])
    plain, shifted = (three[0].prevalence(X.iloc[rows], shift=s) for s in (False, True))
    assert plain.upper[0] < 0.8
    assert ((shifted.lower < [0.8, 0.15, 0.05]) & (shifted.upper > [0.8, 0.15, 0.05])).all()
    pure = three[0].prevalence(X, by=truth, shift=True)["mean"].unstack()
    assert (np.diag(pure) > 0.9).all()


def sites_of_unequal_shares(seed):
    rng, site = np.random.default_rng(seed), np.arange(2000) % 4
    truth = rng.random(2000) < np.array([0.15, 0.3, 0.6, 0.85])[site]
    return pd.DataFrame({"x": rng.normal(size=2000) + 2 * truth, "site": site}), truth


def test_a_sites_intercept_is_not_taken_for_a_shift(tmp_path):
    X, truth = sites_of_unequal_shares(0)
    y = np.where(np.arange(2000) < 400, truth, None)
    clf = quick_fit(X, y, coupling=0, blocks=[hb.Group("site")], draws=400)
    clf.save(tmp_path / "fit.nc")
    new, truth = sites_of_unequal_shares(1)
    # The sites as they were, and with their shares the other way round.
    for batch in new, new.assign(site=3 - new.site):
        table = clf.prevalence(batch, by="site", shift=True)
        assert table.equals(hb.load(tmp_path / "fit.nc").prevalence(batch, by="site", shift=True))
        shares = pd.Series(truth).groupby(batch.site).mean()
        np.testing.assert_allclose(table["mean"].unstack()[True], shares, atol=0.06)


def test_a_shift_by_a_column_that_predicts_is_refused():
    X, truth = sites_of_unequal_shares(0)
    clf = quick_fit(X[:400], truth[:400], coupling=0)
    with pytest.raises(ValueError, match="'site' both splits the rows and predicts"):
        clf.prevalence(X, by="site", shift=True)


def test_groups_may_be_called_class(logistic, clinic):
    table = logistic.prevalence(clinic[0], by=clinic[0].site.rename("class")).reset_index()
    assert list(table)[:2] == ["class", "class_"]


def test_shares_from_clusters_that_are_not_the_classes_are_refused(tmp_path):
    X, y, _ = false_clusters()
    with pytest.warns(UserWarning, match="Fit with class_prior="):
        clf = quick_fit(X, y, label_sampling="by_class", draws=200)
    assert "class_prior=" in dict(clf.diagnose().notes)["unknown shares"]
    clf.save(tmp_path / "fit.nc")
    for ask in clf.evaluate, lambda: hb.load(tmp_path / "fit.nc").prevalence(X):
        with pytest.raises(ValueError, match="Fit with class_prior="):
            ask()


@pytest.mark.parametrize("shifted", [False, True])
def test_a_loaded_fit_gives_the_same(logistic, loaded, clinic, shifted):
    by = clinic[0].site.to_numpy()
    tables = (c.prevalence(*clinic[:2], by=by, shift=shifted) for c in (logistic, loaded))
    pd.testing.assert_frame_equal(*tables)


def test_clusters_of_the_wrong_size_are_refused():
    X, y, _ = false_clusters(3000, agreement=1)
    y[:100] = np.where(np.arange(100) % 2, y[:100], 0)
    with pytest.warns(UserWarning, match="contradict"):
        clf = quick_fit(X, y, coupling=1, blocks=[hb.Gaussian(["u", "v"])], scaling="standardize")
    with pytest.raises(ValueError, match="The model expects"):
        clf.prevalence(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "wing"}, "no column 'wing'"),
        ({"by": np.arange(3)}, "one value for each"),
        ({"by": pd.Series(range(300))}, "different indexes"),
        ({"y": ["sick"]}, "different lengths"),
        ({"y": ["ill"] * 300}, "not one of the classes"),
        ({"y": pd.DataFrame({"a": ["sick"] * 300, "b": None})}, "several raters"),
        ({"shift": "yes"}, "True or False"),
        ({"prob": 89}, "between 0 and 1"),
    ],
)
def test_bad_options(logistic, clinic, options, message):
    with pytest.raises(ValueError, match=message):
        logistic.prevalence(clinic[0], **options)
