import numpy as np
import pytest
from scipy import special

from hybridbayes.backend.kernels.kernel import run
from hybridbayes.backend.kernels.softmax import (
    _linear_numpy,
    _linear_routine,
    _logsumexp_routine,
    tiled,
)


def loop(terms):
    return run(_logsumexp_routine, [terms], [terms.shape[1:], terms.shape])


def linear_loop(weights, tiles):
    return run(_linear_routine, [weights, tiles], [(1,), weights.shape])


def test_the_samplers_logsumexp_is_scipys():
    rng = np.random.default_rng(0)
    for n_classes in (1, 2, 7, 100):
        terms = rng.normal(size=(n_classes, 500)) * np.geomspace(1e-6, 1e4, 500)
        totals, shares = loop(terms)
        np.testing.assert_allclose(totals, special.logsumexp(terms, axis=0), rtol=1e-15, atol=1e-13)
        np.testing.assert_allclose(shares, special.softmax(terms, axis=0), rtol=1e-13, atol=1e-17)
    assert not np.isfinite(loop(np.array([[np.nan, 0, np.inf], [0, np.nan, 0]]))[0]).any()


@pytest.mark.parametrize("function", [linear_loop, _linear_numpy])
@pytest.mark.parametrize(("n_classes", "n_rows"), [(2, 0), (2, 1), (3, 256), (10, 700)])
def test_the_tiled_sum_and_its_gradient_are_scipys(function, n_classes, n_rows):
    rng = np.random.default_rng(0)
    design = np.vstack([np.ones(n_rows), rng.normal(size=(4, n_rows))])
    weights = rng.normal(size=(n_classes, 5)) * np.geomspace(0.1, 30, 5)
    total, gradient = function(weights, np.ascontiguousarray(tiled(design)))
    terms = weights @ design
    assert total[0] == pytest.approx(sum(map(special.logsumexp, terms.T)), rel=1e-12)
    np.testing.assert_allclose(gradient, special.softmax(terms, axis=0) @ design.T, atol=1e-10)
