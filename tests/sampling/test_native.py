import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numba.core import event
from numba.core.dispatcher import ObjModeLiftedWith

import hybridbayes as hb
from hybridbayes.backend.target import Target

from ..helpers import at, blobs, quick_fit, random_point


def assert_compiled_is_pymcs(model):
    point, logp = random_point(model), sum(term.sum() for term in model.pymc.logp(sum=False))
    expected = at(model, [logp, *pt.grad(logp, model.pymc.value_vars)], point)
    value, gradient = Target(model.pymc).density(
        np.concatenate([v.ravel() for v in point.values()])
    )
    assert value == pytest.approx(expected[0])
    np.testing.assert_allclose(
        gradient, np.concatenate([g.ravel() for g in expected[1:]]), atol=1e-7
    )


def test_a_later_fit_of_another_shape_compiles_nothing(fitted, monkeypatch, capfd):
    hb.hybrid_model(
        *blobs()[:2], priors={"beta": hb.Prior("Normal", mu=0, sigma=2)}
    )  # checks a Normal
    monkeypatch.setattr(pytensor, "function", lambda *a, **k: pytest.fail("compiled a graph"))
    X, y, _ = blobs(75, 6, 12, classes=(1, 2, 3))
    X = X.assign(flag=[0, 1, 1] * 25)
    prior = {"gaussian_mean": hb.Prior("Normal", mu=0.1, sigma=3)}
    with event.install_recorder("numba:compile") as compiled:
        clf = quick_fit(X, y, priors=prior, progressbar=True)
        assert clf.predict_proba(X).shape == (75, 3)
    # PyTensor looks up a BLAS routine's address at its first call, through a stub in object mode.
    # Three classes reach a routine that two do not.
    dispatchers = [happened.data["dispatcher"] for _, happened in compiled.buffer]
    assert not [d for d in dispatchers if not isinstance(d, ObjModeLiftedWith)]
    assert "Compiling" not in capfd.readouterr().err


def test_the_compiled_density_is_pymcs_with_missing_cells():
    X, y, _ = blobs(50, 5, classes=(1, 2, 3))
    assert_compiled_is_pymcs(
        hb.hybrid_model(X.mask(np.random.default_rng(0).random(X.shape) < 0.3), y)
    )


def test_a_point_outside_the_support_is_no_error(fitted):
    density = Target(fitted.model_.pymc).density
    assert density(np.full(density.size, 1e300))[0] == -np.inf
