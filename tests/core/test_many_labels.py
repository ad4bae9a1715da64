"""Many labels change the coordinates that NUTS moves in, and not the posterior."""

import numpy as np
import pytest

import hybridbayes as hb
from hybridbayes.backend.target import Target
from hybridbayes.core.terms import linear

from ..helpers import blobs, quick_fit


def target_of(monkeypatch, many):
    monkeypatch.setattr(linear, "_MANY_LABELS", many)
    X, y, _ = blobs(300, 3, 300, classes=(0, 1, 2))
    return Target(hb.hybrid_model(X, y, coupling=0).pymc)


def test_the_density_differs_only_by_the_jacobian(monkeypatch):
    stretched, plain = target_of(monkeypatch, 200), target_of(monkeypatch, 1000)

    def to_plain(u):
        return plain.flatten({k: v[0] for k, v in stretched.unflatten(u[None]).items()})

    u = np.random.default_rng(0).normal(size=plain.density.size)
    jacobian = [(to_plain(u + h) - to_plain(u - h)) / 2e-5 for h in 1e-5 * np.eye(len(u))]
    change = np.linalg.slogdet(jacobian)[1]
    assert change < -1
    assert stretched.density(u)[0] == pytest.approx(plain.density(to_plain(u))[0] + change)
    values = {k: v[0] for k, v in stretched.unflatten(u[None]).items()}
    np.testing.assert_allclose(stretched.flatten(values), u)


@pytest.mark.parametrize("inference", ["nuts", "fast"])
def test_such_a_fit_is_diagnosed_and_saved(inference, tmp_path):
    X, y, truth = blobs(300, 2, 220, gap=4)
    clf = quick_fit(X, y, inference=inference, smooth=False)
    assert clf.diagnose().rivals_sought
    clf.save(tmp_path / "fit.nc")
    assert hb.load(tmp_path / "fit.nc").score(X, truth) > 0.95
    assert np.isfinite(clf.model_.sample_prior_predictive(20)["prior"]["weights"]).all()
