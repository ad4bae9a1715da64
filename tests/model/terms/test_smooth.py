"""The smooth part of θ."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate, stats
from scipy.spatial import distance
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

import hybridbayes as hb
from hybridbayes.model.terms.smooth import KERNELS, Smooth

from ...helpers import at, blobs, quick_fit, standardize


def moons(n_labeled, seed=0):
    X, truth = make_moons(400, noise=0.08, random_state=seed)
    shown = np.concatenate([np.flatnonzero(truth == k)[: n_labeled // 2] for k in (0, 1)])
    y = np.where(np.isin(np.arange(len(X)), shown), truth, None)
    return pd.DataFrame(X, columns=["u", "v"]), y, truth


def shapes(model):
    """The term, and each kernel's (shape, row) values on the training rows."""
    term = Smooth(model._joint.spec)
    ends = np.cumsum([term.constants[kernel].shape[1] for kernel in KERNELS])[:-1]
    return term, dict(zip(KERNELS, np.split(term.design(model._joint.rows.raw), ends), strict=True))


def test_each_kernels_shapes_are_centred_with_their_stated_spread(table):
    for kernel, values in shapes(hb.hybrid_model(*table[:2]))[1].items():
        np.testing.assert_allclose(values.mean(axis=1), 0, atol=1e-9)
        assert values.var(axis=1).sum() == pytest.approx(KERNELS[kernel] ** 2)


def test_the_shapes_reproduce_scikit_learns_kernel():
    model = hb.hybrid_model(*moons(200)[:2], scaling="standardize")
    term, values = shapes(model)
    gamma = 1 / float(term.constants["reach"])
    center = np.eye(400) - 1 / 400
    expected = center @ rbf_kernel(standardize(model._joint.rows.raw), gamma=gamma) @ center
    ours = values["broad"].T @ values["broad"] / KERNELS["broad"] ** 2
    expected /= expected.diagonal().mean()
    assert np.linalg.norm(ours - expected) < 0.01 * np.linalg.norm(expected)


def test_few_labels_get_the_larger_half_of_the_shapes():
    few, many = (shapes(hb.hybrid_model(*blobs(400, 6, n)[:2]))[1] for n in (20, 200))
    for kernel in KERNELS:
        assert (len(few[kernel]), len(many[kernel])) == (20, 40)
        larger = many[kernel][many[kernel].var(axis=1) > np.median(many[kernel].var(axis=1))]
        larger *= KERNELS[kernel] / np.sqrt(larger.var(axis=1).sum())
        np.testing.assert_allclose(few[kernel], larger, atol=1e-9)


def test_the_signal_scales_all_but_the_intercept():
    X, y, _ = blobs(80)
    model = hb.hybrid_model(X, y, coupling=0, smooth=True)
    prior = model.sample_prior_predictive(20, random_seed=0)["prior"].to_dataset()
    mute = prior.assign(signal=prior["signal"] * 0 - 40)
    p = model.predict_proba_draws(xr.DataTree.from_dict({"posterior": mute}), X).to_numpy()[0]
    assert np.ptp(p, axis=1).max() < 1e-6 < 0.3 < np.ptp(p[..., 0], axis=0).min()


@pytest.mark.parametrize(("n_labeled", "held"), [(79, False), (80, True)])
def test_many_labels_hold_the_signal_at_1(n_labeled, held):
    X = blobs(450)[0]
    y = np.where(np.arange(450) < n_labeled, np.arange(450) % 2, None)
    prior = hb.hybrid_model(X, y, coupling=0, smooth=True).sample_prior_predictive(
        50, random_seed=0
    )
    assert (prior["prior"]["signal"] > 10).all().item() == held


def test_labels_that_the_columns_say_nothing_of_get_nearer_their_shares():
    X, rng = blobs(300, 6)[0], np.random.default_rng(0)
    y = np.where(
        np.arange(300) < 24, rng.permuted(np.arange(300).reshape(-1, 3) % 3, axis=1).ravel(), None
    )
    always = {"signal": hb.Prior("Normal", mu=20, sigma=1)}
    default, other = (quick_fit(X, y, priors=priors).predict_proba(X) for priors in (None, always))
    assert np.abs(default - 1 / 3).mean() < np.abs(other - 1 / 3).mean()


def test_no_landmark_is_a_row_even_for_a_row_far_from_the_rest():
    X, y, _ = blobs(90)
    X.iloc[-1] = [-3.0, 5.0, -3.0]
    model = hb.hybrid_model(X, y, scaling="standardize")
    landmarks = Smooth(model._joint.spec).constants["landmarks"]
    assert distance.cdist(landmarks, standardize(X).clip(-2.5, 2.5)).min() > 1e-3


def test_the_sampler_sees_the_amplitudes_own_prior():
    model = hb.hybrid_model(*blobs()[:2])
    logp, prior = model.pymc.logp(model.pymc["amplitude"], sum=False)[0], model.priors["amplitude"]
    roots = np.linspace(-1.5, 1.5, 28)
    logs = [at(model, [logp], {"amplitude": pair})[0] for pair in roots.reshape(-1, 2)]
    expected = stats.gamma(prior.params["alpha"], scale=1 / prior.params["beta"]).cdf(1.5**2)
    assert integrate.simpson(np.exp(logs).ravel(), x=roots) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("inference", ["nuts", "fast"])
def test_unlabeled_rows_show_the_shape_of_two_moons(inference):
    (X, y, _), (new, _, truth) = moons(16), moons(0, seed=1)
    curved, straight = (quick_fit(X, y, smooth=s, inference=inference) for s in (True, False))
    assert curved.score(new, truth) > 0.95 > straight.score(new, truth)
    assert dict(curved.diagnose().logit_shares)["smooth part"] > 0.2


def test_labels_switch_it_off_where_the_boundary_is_straight():
    X, y, _ = blobs(600, 2, 600, gap=2)
    shares = dict(quick_fit(X, y, coupling=0, smooth=True).diagnose().logit_shares)
    assert shares["smooth part"] < 0.2


@pytest.mark.parametrize(
    ("coupling", "smooth"),
    [("learn", True), (hb.Distance(hb.Prior("HalfNormal", sigma=1)), True), (0, False), (1, False)],
)
def test_auto_follows_whether_the_coupling_is_learned(coupling, smooth):
    assert ("amplitude" in hb.hybrid_model(*blobs()[:2], coupling=coupling).priors) == smooth


@pytest.mark.parametrize(
    ("options", "message"),
    [({"smooth": True, "coupling": 1}, "coupling below 1"), ({"smooth": "yes"}, "smooth must be")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        hb.hybrid_model(*blobs()[:2], **options)
