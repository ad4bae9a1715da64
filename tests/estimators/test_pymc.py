"""`Model` for people who think in PyMC."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.backend.graphs import INTERPRETED

from ..helpers import blobs

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")

X, Y, _ = blobs(60, 2, gap=4)
SEEN = np.array([1.0, 2.5, 0.5, 2.0])


def sample(model, draws=100, **options):
    return model.sample(draws, tune=300, chains=2, random_seed=0, progressbar=False, **options)


@pytest.fixture(scope="module")
def extended():
    model = hb.hybrid_model(X, Y, smooth=False)
    with model.pymc as pymc:
        pymc.add_coord("arm", ["a", "b", "c"])
        level = pm.Normal("level")
        pm.Normal("seen", level, 1, observed=SEEN)
        pm.Potential("pull", 2 * pm.Normal("pulled", shape=(2, 3)).sum())
        pm.Gamma("by_arm", [2, 4, 8], 2, dims="arm")
        pm.Dirichlet("shares", [2, 3, 5], dims="arm")
        pm.ZeroSumNormal("offsets", shape=4)
        pm.Deterministic("odds_ratio", pt.exp(pymc["weights"][1] - pymc["weights"][0]))
        pm.Deterministic("doubled", 2 * pymc["by_arm"], dims="arm")
        pm.Deterministic("positive", level > 0)
    return model, sample(model, 1000)


def test_added_variables_have_their_exact_posteriors(extended):
    draws = extended[1]["posterior"].to_dataset()
    exact = {
        "level": stats.norm(SEEN.sum() / 5, 5**-0.5),
        "pulled": stats.norm(2, 1),
        "by_arm": stats.gamma([2, 4, 8], scale=0.5),
        "shares": stats.beta([2, 3, 5], [8, 7, 5]),
        "offsets": stats.norm(0, 0.75**0.5),
    }
    for name, peer in exact.items():
        z = (draws[name].values - peer.mean()) / peer.std()
        np.testing.assert_allclose(z.mean(axis=(0, 1)), 0, atol=0.15, err_msg=name)
        np.testing.assert_allclose(z.std(axis=(0, 1)), 1, atol=0.15, err_msg=name)
    np.testing.assert_allclose(draws["offsets"].sum("offsets_dim_0"), 0, atol=1e-12)
    np.testing.assert_allclose(
        draws["odds_ratio"], np.exp(draws["weights"].diff("class_"))[:, :, 0]
    )
    np.testing.assert_array_equal(draws["doubled"].sel(arm="c"), 2 * draws["by_arm"][:, :, 2])
    np.testing.assert_array_equal(draws["positive"], draws["level"] > 0)


@pytest.mark.parametrize("name", ["level", "pulled", "shares", "odds_ratio"])
def test_an_added_variable_that_mixes_badly_fails_the_diagnosis(extended, name):
    model, idata = extended
    assert model.with_draws(idata)._diagnosis.max_rhat < 1.05
    stuck = idata.copy(deep=True)
    stuck["posterior"][name][0] += 2 * np.ptp(stuck["posterior"][name].values)
    diagnosis = model.diagnose(stuck)
    assert diagnosis.max_rhat > 1.5
    assert not diagnosis.ok


def assert_is_an_estimator(model, idata, path):
    groups = set(idata.children)
    clf = model.with_draws(idata)
    assert set(idata.children) == groups
    np.testing.assert_array_equal(clf.predict_proba(X), model.predict_proba(idata, X))
    assert list(clf.summary().index) == list(X)
    hb.plot_effects(clf)
    plt.close("all")
    clf.save(path, include_data=True)
    loaded = hb.load(path)
    np.testing.assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))
    assert loaded.idata_["posterior"].equals(idata["posterior"])
    assert loaded.diagnose().max_rhat == clf.diagnose().max_rhat


def test_a_model_with_its_draws_is_an_estimator(extended, tmp_path):
    assert_is_an_estimator(*extended, tmp_path / "fit.nc")


def test_jodigs_model_with_its_draws_keeps_its_partition():
    model = hb.jodig_model(X, Y, alpha=0.02)
    clf = model.with_draws(sample(model))
    assert (type(clf), clf.alpha) == (hb.JoDiGClassifier, 0.02)
    assert clf.partition_.equals(model.partition)


@pytest.mark.parametrize("inference", ["nuts", "auto", "fast"])
def test_no_route_ignores_a_potential(inference):
    model = hb.hybrid_model(X, Y, smooth=False)
    with model.pymc as pymc:
        pm.Potential("loose", -200 * pymc["rho"])
    try:
        idata = sample(model, inference=inference)
    except ValueError as error:
        assert inference == "fast"
        assert "nuts" in str(error)
    else:
        assert idata["posterior"]["rho"].max() < 0.1


def test_a_discrete_variable_is_refused_by_name():
    model = hb.hybrid_model(X, Y, coupling=0)
    with model.pymc:
        pm.Bernoulli("coin", 0.5)
    with pytest.raises(ValueError, match="'coin', which is discrete"):
        sample(model)


def test_prior_draws_go_to_the_predict_methods(extended):
    model = extended[0]
    prior = model.sample_prior_predictive(400, random_seed=0)
    assert prior["prior"]["shares"].shape == (1, 400, 3)
    draws = model.predict_proba_draws(prior, X)
    assert draws.shape == (1, 400, 60, 2)
    np.testing.assert_allclose(model.predict_proba(prior, X), draws.mean(("chain", "draw")))
    np.testing.assert_allclose(model.predict_proba(prior, X), 0.5, atol=0.1)  # no class is favoured
    with pytest.raises(ValueError, match="no posterior"):
        model.with_draws(prior)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # ArviZ's own
@pytest.mark.slow
def test_one_line_prepares_for_psense():
    model = hb.hybrid_model(X, Y, smooth=False)
    idata = sample(model, 300)
    pm.stats.compute_log_prior(idata, model=model.pymc, compile_kwargs={"mode": "FAST_COMPILE"})
    rho = stats.beta(**{k[0]: v for k, v in model.joint.spec.coupling.params.items()})
    np.testing.assert_allclose(idata["log_prior"]["rho"], rho.logpdf(idata["posterior"]["rho"]))
    table = az.psense_summary(idata, var_names=["weights", "rho"])
    assert np.isfinite(table[["prior", "likelihood"]]).all(axis=None)


@pytest.mark.slow
def test_pymc_samples_the_same_model_with_no_warning(tmp_path):
    model = hb.hybrid_model(X.mask(np.eye(60, 2, dtype=bool)), Y, coupling=0, smooth=False)
    with model.pymc:
        idata = pm.sample(
            2000, chains=2, random_seed=0, progressbar=False, nuts={"target_accept": 0.95}
        )
        pm.compute_log_likelihood(idata, progressbar=False, compile_kwargs={"mode": INTERPRETED})
    ours = model.predict_proba(sample(model, 2000), X)
    np.testing.assert_allclose(model.predict_proba(idata, X), ours, atol=0.03)
    p = model.predict_proba_draws(idata, X.mask(np.eye(60, 2, dtype=bool))).values
    # A p next to 1 is rounded by 1e-16, and so is its logarithm, however small.
    expected = np.log(p[:, :, range(20), np.arange(20) % 2])
    np.testing.assert_allclose(idata["log_likelihood"]["label"], expected, atol=1e-14)
    assert_is_an_estimator(model, idata, tmp_path / "fit.nc")
