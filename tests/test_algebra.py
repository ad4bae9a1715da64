import numba
import numpy as np
from scipy import special

from hybridbayes.algebra import _logsumexp_loop


def test_the_samplers_logsumexp_is_scipys():
    loop, rng = numba.njit(_logsumexp_loop), np.random.default_rng(0)
    for n_classes in (1, 2, 7, 100):
        terms = rng.normal(size=(n_classes, 500)) * np.geomspace(1e-6, 1e4, 500)
        totals, shares = loop(terms)
        np.testing.assert_allclose(totals, special.logsumexp(terms, axis=0), rtol=1e-15, atol=1e-13)
        np.testing.assert_allclose(shares, special.softmax(terms, axis=0), rtol=1e-13, atol=1e-17)
    assert not np.isfinite(loop(np.array([[np.nan, 0, np.inf], [0, np.nan, 0]]))[0]).any()
