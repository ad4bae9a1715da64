"""The fast route, against full NUTS."""

import warnings

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.inference import expansion

from ..helpers import QUICK, blobs, quick_fit, slow_but

# Under the default prior, it takes four long chains to cross between a tight tie and none.
LEARNED = hb.Prior("Beta", alpha=2, beta=1)
COUPLINGS = {"learned": LEARNED, "1": 1, "0.5": 0.5, "distance": hb.Distance(0.3), "0": 0}


def layout(clf):
    return {
        (group, name): (values.dims, values.shape)
        for group, variables in clf.idata_.children.items()
        for name, values in variables.items()
        if name not in ("mode", "first_naming")  # NUTS describes one mode
    }


def elpd(clf):
    """ArviZ also fits a tail to the weights of labels that are certain, which hardly vary."""
    with warnings.catch_warnings(action="ignore"):
        loo = az.loo(clf.idata_, var_name="label", pointwise=True)
    doubted = clf.idata_["log_likelihood"]["label"].min(("chain", "draw")) < -0.1
    assert loo.pareto_k[doubted].max() < 0.7
    return loo.elpd


@pytest.mark.parametrize("name", slow_but(COUPLINGS, "learned", "1"))
def test_the_routes_give_the_same_posterior_in_the_same_form(name):
    """Half of the rows have labels, so counting those twice would narrow the means by a fifth."""
    X, y, _ = blobs(400, 3, 200, gap=3)
    options = {"coupling": COUPLINGS[name], "draws": 1000, "tune": 300, "smooth": False}
    nuts, fast = (quick_fit(X, y, inference=route, **options) for route in ("nuts", "fast"))
    assert layout(fast) == layout(nuts)
    assert (nuts._diagnosis.inference, fast._diagnosis.inference) == ("nuts", "fast")
    np.testing.assert_allclose(fast.predict_proba(X), nuts.predict_proba(X), atol=0.02)
    for variable in {"weights", "gaussian_mean", "gaussian_cov"} & set(nuts.idata_["posterior"]):
        ours, true = (clf.idata_["posterior"][variable].values for clf in (fast, nuts))
        sd = true.std(axis=(0, 1))
        assert np.abs((ours.mean(axis=(0, 1)) - true.mean(axis=(0, 1))) / sd).max() < 0.4
        np.testing.assert_allclose(ours.std(axis=(0, 1)), sd, rtol=0.15)
    assert elpd(nuts) == pytest.approx(elpd(fast), abs=1)


@pytest.mark.slow
def test_the_routes_agree_under_the_default_prior():
    X, y, _ = blobs(300, 3, 30, gap=4)
    nuts, fast = (
        hb.HybridClassifier(inference=route, random_state=0, progressbar=False).fit(X, y)
        for route in ("nuts", "fast")
    )
    ours, true = (clf.idata_["posterior"]["rho"].to_numpy().ravel() for clf in (fast, nuts))
    # NUTS stays with one naming of the clusters. The other has as much mass where ρ is next to 0.
    first = fast.idata_["sample_stats"]["first_naming"].to_numpy().ravel()
    p = fast.predict_proba_draws(X).to_numpy().reshape(len(first), len(X), 2)[first].mean(axis=0)
    np.testing.assert_allclose(p, nuts.predict_proba(X), atol=0.04)
    assert stats.ks_2samp(ours[first], true).statistic < 0.1
    same_clusters = fast.idata_["sample_stats"]["mode"].to_numpy().ravel() == 0
    assert first[same_clusters & (ours < 1e-3)].mean() == pytest.approx(0.5, abs=0.1)


def test_a_seed_gives_one_result(table):
    first, second = (quick_fit(*table[:2], inference="fast") for _ in range(2))
    assert first.idata_["posterior"].equals(second.idata_["posterior"])


def test_parameters_past_the_dense_limit_keep_their_spread(monkeypatch):
    X, y, _ = blobs(600, 4, 40, gap=4)
    dense = quick_fit(X, y, inference="fast", draws=400)
    monkeypatch.setattr(expansion, "_MAX_CORRELATED", 9)
    sparse = quick_fit(X, y, inference="fast", draws=400)
    assert np.abs(sparse.predict_proba(X) - dense.predict_proba(X)).mean() < 0.01
    spreads = [
        clf.idata_["posterior"]["gaussian_cov"].std(["chain", "draw"]) for clf in (dense, sparse)
    ]
    # Without its correlations a Gaussian is narrower, here by about a seventh. The median's Monte
    # Carlo error is about 0.02.
    assert 0.8 < float((spreads[1] / spreads[0]).median()) < 0.95


def test_too_few_rows_for_a_gaussian_approximation_are_told():
    X, y, _ = blobs(24, 10, 8, gap=1)
    with pytest.warns(hb.SamplingWarning, match="Poor approximation.*inference='nuts'"):
        clf = hb.HybridClassifier(coupling=1, inference="fast", **QUICK).fit(X, y)
    assert not clf.diagnose().ok


def test_plenty_of_rows_pass_the_check():
    clf = quick_fit(*blobs(2000, 3, 20, gap=4)[:2], coupling=1, inference="fast")
    assert 0 < clf.diagnose().approximation_error < 0.005


def test_what_it_cannot_sample_is_refused_by_name(table):
    model = hb.hybrid_model(*table[:2])
    with pytest.raises(ValueError, match="init='dispersed'"):
        model.sample(inference="fast", init="dispersed")
    with pytest.raises(ValueError, match="inference must be one of"):
        model.sample(inference="laplace")
    with model.pymc:
        pm.Normal("mine")
    with pytest.raises(ValueError, match="'mine' was added"):
        model.sample(inference="fast")
