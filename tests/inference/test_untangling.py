import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special

import hybridbayes as hb
from hybridbayes.backend.kernels.kernel import run
from hybridbayes.backend.kernels.sweep import _sweep_routine
from hybridbayes.backend.tape import packed, tape
from hybridbayes.inference import fast, untangling
from hybridbayes.inference.modes import Modes
from hybridbayes.inference.options import Options


def curved(n, n_classes=2, seed=0):
    """A table, its labels, and each row's true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)), columns=list("abc"))
    logits = np.array([0 * X.a, X.a + np.sin(2 * X.b), X.a * X.c / 2][:n_classes]).T
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, 1)


def densities(joint, monkeypatch):
    found, modes = [], Modes(joint.spec, joint.rows)
    for fewest in 10**9, 0:
        monkeypatch.setattr(untangling, "MANY_LABELS", fewest)
        found.append(fast.pose(joint, Options(), modes).density)
    return found


def test_the_sweep_solves_its_triangular_system():
    rng = np.random.default_rng(0)
    upper, gains, given = (
        np.triu(rng.normal(size=(9, 9)), 1),
        rng.random((1, 9)),
        rng.random((2, 9)),
    )
    (found,) = run(_sweep_routine, [upper, gains, given], [given.shape])
    np.testing.assert_allclose(found.T, linalg.solve(np.eye(9) + upper * gains, -upper @ given.T))


@pytest.mark.parametrize("shape", [(1, 5, 203), (3, 8, 64)])
def test_packed_products_are_numpys_to_sixteen_bits(shape):
    (m, k, n), rng = shape, np.random.default_rng(0)
    lines = rng.uniform(-1, 1, (k, n)) * np.geomspace(1e-6, 1e3, k)[:, None]
    lines[1] = 0
    for routine, matrix in (packed.weigh, lines), (packed.project, lines.T):
        given = rng.normal(size=(m, len(matrix)))
        (found,) = run(routine, [given, *packed.pack(lines)], [(m, matrix.shape[1])])
        sizes = np.abs(lines).max(axis=1, keepdims=True) + 0 * lines
        bound = np.abs(given) @ (sizes if matrix is lines else sizes.T) / 2**15
        assert (np.abs(found - given @ matrix) <= bound).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fast", "three ordered classes in groups", "no feature model"])
def test_the_new_coordinates_hold_the_same_posterior(kind, monkeypatch):
    X, y, _ = curved(340, 2 + (kind[0] == "t"))
    options = {"blocks": [hb.Discriminative(list(X))]} if kind[0] == "n" else {}
    if kind[0] == "t":
        X = X.mask(np.eye(340, 3, dtype=bool)).assign(site=np.arange(340) % 7)
        y, options = pd.Categorical(y, ordered=True), {"blocks": [hb.Group("site")]}
    joint = hb.hybrid_model(X, y, **options)._joint
    rough = densities(joint, monkeypatch)[1]
    monkeypatch.setattr(tape, "_LONG", 10**9)
    plain, changed = densities(joint, monkeypatch)
    assert not changed.called_back

    point, steps = np.random.default_rng(0).normal(0, 0.5, plain.size), 1e-5 * np.eye(plain.size)
    moved, ahead, behind = (changed.extras_at(point + s)[0] for s in (0 * steps[:1], steps, -steps))
    log_jacobian = np.linalg.slogdet((ahead - behind) / 2e-5)[1]
    value, gradient = changed(point)
    assert np.abs(moved[0] - point).max() > 0.5
    assert value == pytest.approx(plain(moved[0])[0] + log_jacobian, abs=1e-4)
    slopes = [(changed(point + step)[0] - changed(point - step)[0]) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-5)
    assert 0 < abs(rough(point)[0] - value) < 0.01


@pytest.mark.slow
def test_a_thousand_labels_pass_their_checks_and_find_the_true_curve():
    (X, y, _), (new, _, truth) = curved(1000), curved(300, seed=1)
    clf = hb.HybridClassifier(random_state=0, progressbar=False).fit(X, y)
    assert clf.diagnose().ok
    bounds = clf.predict_interval(new)[1]
    assert np.abs(bounds["mean"] - truth[:, 1]).mean() < 0.04
    assert ((bounds.lower < truth[:, 1]) & (truth[:, 1] < bounds.upper)).mean() > 0.75
