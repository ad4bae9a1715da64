"""An intercept for each level of a column."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import hybridbayes as hb
from hybridbayes.backend import density
from hybridbayes.backend.target import Target

from ..helpers import as_draw, as_idata, at, blobs, quick_fit, random_point

SITE = [hb.Group("site")]


def sites(n=240, n_sites=12, sd=2.0):
    rng = np.random.default_rng(0)
    effects, site = (
        sd * stats.norm.ppf((np.arange(n_sites) + 0.5) / n_sites),
        np.arange(n) % n_sites,
    )
    X = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "site": 100 + site})
    y = np.where(rng.random(n) < special.expit(X.x + effects[site]), "yes", "no").astype(object)
    return X, y, effects


def log_odds(draws, name="site"):
    return draws[f"{name}_intercept"].diff("class_").squeeze("class_", drop=True)


@pytest.fixture(scope="module")
def grouped():
    return quick_fit(*sites()[:2], coupling=0, blocks=SITE, draws=400)


def test_the_likelihood_is_a_logistic_regression_with_crossed_intercepts():
    X, y, _ = sites(40, 5)
    X["day/night"] = ["d", "n", None, "n"] * 10
    model = hb.hybrid_model(
        X, y, coupling=0, scaling="standardize", blocks=[*SITE, hb.Group("day/night")]
    )
    point = random_point(model)
    draw = as_draw(model, point)
    slopes, level = (np.diff(draw[name], axis=0)[0] for name in ("weights", "intercept"))
    odds = level + stats.zscore(X[["x", "z"]].to_numpy()) @ slopes
    odds += log_odds(draw).sel(site_level=X.site.to_numpy()).to_numpy()
    shifts = log_odds(draw, "day_night").to_pandas()
    odds += shifts[X["day/night"].fillna("(missing)")].to_numpy()
    expected = stats.bernoulli(special.expit(odds)).logpmf(y == "yes")
    (sampled,) = at(model, model.pymc.logp(vars=[model.pymc["label"]], sum=False), point)
    np.testing.assert_allclose(sampled, expected)
    np.testing.assert_allclose(as_idata(model, point)["log_likelihood"]["label"][0, 0], expected)


def test_the_sd_is_in_log_odds(grouped):
    prior = grouped.model_.sample_prior_predictive(300, random_seed=0)["prior"]
    assert (
        stats.kstest((log_odds(prior) / prior["site_sd"]).to_numpy().ravel(), "norm").pvalue > 0.01
    )


@pytest.mark.parametrize(
    ("estimator", "inference"),
    [(hb.HybridClassifier, "nuts"), (hb.HybridClassifier, "fast"), (hb.JoDiGClassifier, "nuts")],
)
def test_the_intercepts_are_recovered_at_any_coupling(estimator, inference):
    X, y, effects = sites(480)
    y[400:] = None
    clf = quick_fit(X, y, estimator, blocks=SITE, inference=inference)
    draws = clf.idata_["posterior"]
    assert np.corrcoef(log_odds(draws).mean(["chain", "draw"]), effects)[0, 1] > 0.9
    assert draws["site_sd"].quantile(0.02) < 2 < draws["site_sd"].quantile(0.98)
    assert list(clf.summary().index) == list(clf.model_.partition.index) == ["x", "z"]
    assert "site (12 with labels)" in str(clf.model_)
    assert "groups" in dict(clf.diagnose().logit_shares)


def test_a_new_level_is_drawn_from_the_population(grouped):
    rows = pd.DataFrame({"x": 0.0, "z": 0.0, "site": [105, 7, "new", None]})
    odds = special.logit(grouped.predict_proba_draws(rows).sel(class_="yes"))
    draws = grouped.idata_["posterior"]
    common = odds.isel(row=0, drop=True) - log_odds(draws).sel(site_level=105, drop=True)
    new = ((odds[..., 1:] - common) / draws["site_sd"]).to_numpy().reshape(-1, 3).T
    assert min(stats.kstest(values, "norm").pvalue for values in new) > 0.003
    assert np.abs(np.corrcoef(new) - np.eye(3)).max() < 4 / np.sqrt(800)
    bounds = grouped.predict_interval(rows)["yes"]
    assert (bounds.upper - bounds.lower).idxmin() == 0


def test_a_level_is_the_same_whatever_its_dtype_and_the_other_rows(grouped):
    rows = pd.DataFrame({"x": 0.3, "z": 0.0, "site": [105, 7, 8]})
    expected = grouped.predict_proba(rows)
    for kind in float, str, "category":
        np.testing.assert_allclose(grouped.predict_proba(rows.astype({"site": kind})), expected)
    np.testing.assert_allclose(grouped.predict_proba(rows[:0:-1]), expected[:0:-1])


@pytest.mark.parametrize(
    "spell",
    [lambda site: site.map("{:05d}".format), lambda site: pd.to_datetime(site, unit="D")],
    ids=["padded", "dates"],
)
def test_levels_survive_a_csv_file(spell):
    X, y, _ = sites(60)
    X["site"] = spell(X.site)
    model = hb.hybrid_model(X, y, coupling=0, blocks=SITE)
    idata, read = as_idata(model, random_point(model)), pd.read_csv(io.StringIO(X.to_csv()))
    assert read.site.dtype != X.site.dtype
    np.testing.assert_allclose(model.predict_proba(idata, read), model.predict_proba(idata, X))


def test_a_number_that_could_be_two_levels_is_refused():
    X, y, _ = sites(60)
    model = hb.hybrid_model(X.assign(site=["01", "001"] * 30), y, coupling=0, blocks=SITE)
    with pytest.raises(ValueError, match="'site', 1 could be '001' or '01'"):
        model.predict_proba(as_idata(model, random_point(model)), X.assign(site=1))


def test_a_saved_fit_gives_a_new_level_the_same_draws_in_another_process(grouped, tmp_path):
    row = {"x": [0.3], "z": [0.0], "site": ["new"]}
    grouped.save(tmp_path / "fit.nc")
    code = (
        f"import hybridbayes as hb; print(hb.load('{tmp_path}/fit.nc').predict_proba({row})[0, 0])"
    )
    env = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env)
    assert float(printed) == pytest.approx(grouped.predict_proba(row)[0, 0], rel=1e-12)


def test_a_fit_saved_with_its_rows_is_whole(grouped, tmp_path):
    grouped.save(tmp_path / "fit.nc", include_data=True)
    loaded = hb.load(tmp_path / "fit.nc")
    assert repr(loaded.blocks) == "[Group('site')]"
    pd.testing.assert_frame_equal(loaded.review_labels(), grouped.review_labels())


def test_ten_thousand_ids_are_indexed_in_the_same_native_graph():
    small, y, _ = sites(240, 5)
    Target(hb.hybrid_model(small, y, coupling=0, blocks=SITE).pymc)
    known, (X, y, _) = len(density._GRAPHS), sites(10_000, 10_000)
    model = hb.hybrid_model(X.assign(site="P" + X.site.astype(str)), y, coupling=0, blocks=SITE)
    target = Target(model.pymc).density
    assert (target.called_back, len(density._GRAPHS)) == ([], known)
    assert 10_000 < target.size < 10_010
    held = target._linked.n_bytes + sum(np.size(array) * 8 for array in target._linked.kept)
    assert held < 8e7  # one-hot would hold 10⁸ numbers


def test_a_column_of_an_array_and_three_classes():
    X, y, _ = blobs(60, 3, 30, classes=("a", "b", "c"))
    X = np.column_stack([X, np.arange(60) // 10])
    wide = {"3_sd": hb.Prior("Exponential", lam=1)}
    clf = quick_fit(X, y, coupling=0, blocks=[hb.Group(3)], priors=wide)
    assert clf.idata_["posterior"]["3_intercept"].shape[2:] == (3, 3)
    assert len(clf.suggest_labels(X[30:], 3)) == 3


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([hb.Group("a/b"), hb.Group("a_b")], "both be called 'a_b'"),
        ([hb.Group("site"), hb.Categorical("site")], "named twice"),
        ([hb.Group("absent")], "does not have"),
        ([hb.Group("blank")], "empty in every labeled row"),
        ([hb.Group("site"), hb.Categorical("a_b", name="site")], "both be called 'site'"),
    ],
)
def test_faults_are_named(blocks, message):
    X, y, _ = sites(40, 5)
    X = X.assign(**{"a/b": X.site % 2, "a_b": X.site % 3, "blank": np.nan})
    with pytest.raises(ValueError, match=message):
        hb.hybrid_model(X, y, blocks=blocks)


def test_a_group_is_one_column():
    with pytest.raises(ValueError, match="one Group for each"):
        hb.Group(["a", "b"])
