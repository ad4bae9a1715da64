"""The played tape against PyMC's own density, which NumPy evaluates."""

import numpy as np
import pytensor.tensor as pt
import pytest

from hybridbayes.backend.graphs import evaluate
from hybridbayes.backend.target import Target


def assert_density_is_pymcs(model, foreign=()):
    """Check the value and gradient at a random point, and return what is called back."""
    target, rng = Target(model, foreign), np.random.default_rng(0)
    point = [np.asarray(rng.normal(value, 0.5)) for value in target._origin.values()]
    logp = model.logp()
    expected, *slopes = evaluate(
        [logp, *pt.grad(logp, model.value_vars, disconnected_inputs="ignore")],
        dict(zip(model.value_vars, point, strict=True)),
    )
    assert np.isfinite(expected)
    flat = np.concatenate([value.ravel() for value in point])
    target.density(flat + 0.1)  # nothing may be left over from another point
    value, gradient = target.density(flat)
    assert value == pytest.approx(expected, rel=1e-10)
    expected = np.concatenate([slope.ravel() for slope in slopes])
    np.testing.assert_allclose(gradient, expected, rtol=1e-8, atol=1e-9)
    return target.density.called_back
