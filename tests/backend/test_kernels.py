import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

from hybridbayes.backend.graphs import INTERPRETED, constant, evaluate
from hybridbayes.backend.kernels.holes import index_holes, marginalize
from hybridbayes.backend.kernels.kernel import run, teach_pytensor
from hybridbayes.backend.kernels.shifted import _shifted_numpy, _shifted_routine, shifted_logsumexp
from hybridbayes.backend.kernels.softmax import summed_logsumexp, tiled
from hybridbayes.backend.kernels.weights import Weights, _weights, _weights_routine


@pytest.mark.slow
def test_pytensors_numba_backend_compiles_the_kernels_of_the_feature_model():
    teach_pytensor()
    x = np.array([[1.0, np.nan], [np.nan, 2.0], [0.5, 1.0]])
    data = {"x": np.nan_to_num(x), "holes": index_holes(x), "where": np.arange(2)}
    a = pt.matrix()
    results = [
        *marginalize(a, a, {name: constant(value) for name, value in data.items()}),
        summed_logsumexp(a, constant(tiled(np.array([[1.0, 1, 1], [0, 1, 2]])))),
    ]
    found, expected = (
        pytensor.function([a], results, mode=mode)(np.eye(2) + 0.5)
        for mode in ("NUMBA", INTERPRETED)
    )
    for pair in zip(found, expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-12)


def assert_derivative(output, variable, value):
    """A scalar graph's gradient, against a central difference along a random direction."""
    direction = np.random.default_rng(0).normal(size=value.shape)
    along = np.vectorize(lambda t: evaluate([output], {variable: value + t * direction})[0])
    slope = (evaluate([pt.grad(output, variable)], {variable: value})[0] * direction).sum()
    assert slope == pytest.approx(np.diff(along([-1e-6, 1e-6])).item() / 2e-6, rel=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 21)])
def test_the_weights_prior_is_scipys_normal(shape):
    rng = np.random.default_rng(0)
    given = free, scales, information = [rng.normal(size=shape), *rng.gamma(1, 3, (2, 1, shape[1]))]
    sds = np.sqrt(1 + information * scales**2)
    for weights, prior in _weights(*given), run(_weights_routine, given, [shape, (1,)]):
        np.testing.assert_allclose(weights, free / sds * scales)
        np.testing.assert_allclose(prior, [stats.norm.logpdf(free, 0, sds).sum()])


def test_the_weights_have_first_and_second_derivatives():
    both, value = pt.matrix(), np.random.default_rng(0).normal(size=(3, 4))
    weights, prior = Weights()(both[:2], both[2:] ** 2, constant([[0.0, 0.5, 2, 30]]))
    output = pt.sin(weights).sum() + 0.7 * prior.sum()
    assert_derivative(output, both, value)
    assert_derivative((pt.grad(output, both) ** 2).sum(), both, value)


def test_shifted_normalisers_and_their_slopes_are_scipys():
    rng = np.random.default_rng(0)
    terms, shifts, times = rng.normal(size=(3, 11)), rng.normal(size=(4, 3, 11)), rng.random(11)
    given = [terms, np.array([0.6]), np.hstack(list(shifts)), times]
    looped, plain = run(_shifted_routine, given, [(4,), (4, 33), (4,)]), _shifted_numpy(*given)
    np.testing.assert_allclose(plain[0], special.logsumexp(terms + 0.6 * shifts, axis=1) @ times)
    for pair in zip(looped, plain, strict=True):
        np.testing.assert_allclose(*pair)
    live = pt.matrix()
    totals = shifted_logsumexp(live, live[0, 0] * live[1, 1], *map(constant, given[2:]))
    assert_derivative(pt.sin(totals).sum(), live, terms)
