import json
import pickle

import numpy as np
import pytest
from scipy import stats

import hybridbayes as hb

from ..helpers import Poisson, at, blobs, random_point


def test_a_prior_is_an_immutable_value():
    prior = hb.Prior("Beta", beta=2, alpha=np.float32(5))
    assert prior == hb.Prior.from_dict(json.loads(json.dumps(prior.to_dict())))
    assert {prior} == {pickle.loads(pickle.dumps(prior)), hb.Prior("Beta", alpha=5, beta=2)}
    prior.params["alpha"] = 1
    assert str(prior) == "Beta(alpha=5, beta=2)"
    with pytest.raises(AttributeError):
        prior.name = "Normal"


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("sample", {}, "not the name"),
        ("Poisson", {"mu": 1}, "continuous"),
        ("Normal", {"sd": 1}, "no parameter 'sd'"),
        ("Normal", {"mu": "0"}, "finite number"),
    ],
)
def test_wrong_priors_are_named(name, params, message):
    with pytest.raises(ValueError, match=message):
        hb.Prior(name, **params)


@pytest.mark.slow
def test_every_prior_can_be_overridden():
    X, y, _ = blobs(40, 7)
    X = X.assign(n=np.arange(40) % 5, m=np.arange(40) % 7, word=list("ab") * 20)
    blocks = [
        hb.Gaussian(["x0"]),
        hb.Gaussian(["x1"], covariance_type="diagonal"),
        hb.Gaussian(["x2", "x3"], covariance_type="low_rank"),
        hb.StudentT(["x4"]),
        hb.Mixture(),
        hb.Counts(["n"]),
        hb.Categorical(["word"]),
        Poisson(["m"]),
    ]
    model = hb.hybrid_model(X, y, blocks=blocks)
    wider = {
        name: hb.Prior(prior.name, **{key: value + 0.5 for key, value in prior.params.items()})
        for name, prior in model.priors.items()
    }
    other = hb.hybrid_model(X, y, blocks=blocks, priors=wider)
    assert other.priors == wider
    point = random_point(model)
    before, after = (at(m, m.pymc.logp(m.pymc.free_RVs, sum=False), point) for m in (model, other))
    terms = zip(model.pymc.free_RVs, before, after, strict=True)
    moved = {rv.name for rv, a, b in terms if not np.allclose(a, b)}
    assert len(moved - {"bends", "waves"}) == len(wider)  # those follow their amplitudes


def test_the_couplings_prior_is_the_one_given():
    model = hb.hybrid_model(*blobs()[:2], coupling=hb.Prior("Beta", alpha=5, beta=2))
    rho = model.sample_prior_predictive(300, random_seed=0)["prior"]["rho"].values.ravel()
    assert stats.kstest(rho, stats.beta(5, 2).cdf).pvalue > 0.001
