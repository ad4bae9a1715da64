"""Many labels change the coordinates that NUTS moves in, and not the posterior."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest

import hybridbayes as hb
from hybridbayes.backend.graphs import INTERPRETED, constant
from hybridbayes.backend.target import Target
from hybridbayes.model.terms import linear
from hybridbayes.model.terms.amplitudes import declare_weights

from ...helpers import blobs, quick_fit


def target_of(monkeypatch, information):
    monkeypatch.setattr(linear, "information", lambda *_: information)
    X, y, _ = blobs(300, 3, 300, classes=(0, 1, 2))
    return Target(hb.hybrid_model(X, y, coupling=0).pymc)


def test_the_density_differs_only_by_the_jacobian(monkeypatch):
    stretched, plain = target_of(monkeypatch, 9.0), target_of(monkeypatch, 0.0)

    def to_plain(u):
        return plain.flatten({k: v[0] for k, v in stretched.unflatten(u[None]).items()})

    u = np.random.default_rng(0).normal(size=plain.density.size)
    jacobian = [(to_plain(u + h) - to_plain(u - h)) / 2e-5 for h in 1e-5 * np.eye(len(u))]
    change = np.linalg.slogdet(jacobian)[1]
    assert change < -1
    assert stretched.density(u)[0] == pytest.approx(plain.density(to_plain(u))[0] + change)
    values = {k: v[0] for k, v in stretched.unflatten(u[None]).items()}
    np.testing.assert_allclose(stretched.flatten(values), u)


def test_the_units_of_normal_weights_leave_their_prior_alone():
    with pm.Model(coords={"contrast": [0], "entry": range(3)}):
        term = SimpleNamespace(
            constants={"information": [50.0, 5, 50]}, from_contrasts=lambda w: {"weights": w}
        )
        weights = declare_weights(term, "w", "entry", constant([0.1, 1, 10]))["weights"]
    drawn = pm.draw(weights, 4000, random_seed=0, mode=INTERPRETED)
    np.testing.assert_allclose(drawn.std(axis=0)[0], [0.1, 1, 10], rtol=0.05)


@pytest.mark.parametrize("inference", ["nuts", "fast"])
def test_such_a_fit_is_diagnosed_and_saved(inference, tmp_path):
    X, y, truth = blobs(300, 2, 220, gap=4)
    clf = quick_fit(X, y, inference=inference, smooth=False)
    assert clf.diagnose().rivals_sought
    clf.save(tmp_path / "fit.nc")
    assert hb.load(tmp_path / "fit.nc").score(X, truth) > 0.95
    assert np.isfinite(clf.model_.sample_prior_predictive(20)["prior"]["weights"]).all()
