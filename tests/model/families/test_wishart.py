import numpy as np
import pymc as pm
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.backend.graphs import INTERPRETED, evaluate
from hybridbayes.model.families.wishart import declare_cholesky


def declared(d, **params):
    with pm.Model(coords={"entry": range(d * (d + 1) // 2)}) as model:
        factor, _ = declare_cholesky("e", hb.Prior("Wishart", **params), d, ("entry",))
    return model, factor


@pytest.mark.parametrize(("d", "nu", "scale"), [(1, 3, 0.5), (4, 6, 1 / 6), (3, 2.5, 2.0)])
def test_prior_is_scipys_wishart_plus_the_jacobian(d, nu, scale):
    model, factor = declared(d, nu=nu, V=scale)
    entries = np.random.default_rng(0).normal(size=d * (d + 1) // 2)
    graphs = [model.logp(), *model.replace_rvs_by_values([factor])]
    logp, L = evaluate(graphs, {model.value_vars[0]: entries})
    jacobian = d * np.log(2) + (d + 1 - np.arange(d)) @ np.log(np.diag(L))
    assert logp == pytest.approx(stats.wishart(nu, scale * np.eye(d)).logpdf(L @ L.T) + jacobian)


def test_prior_draws_have_the_wisharts_mean():
    L = pm.draw(declared(3, nu=5, V=0.4)[1], 4000, random_seed=0, mode=INTERPRETED)
    np.testing.assert_allclose((L @ L.mT).mean(axis=0), 2 * np.eye(3), atol=0.08)
