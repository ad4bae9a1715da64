import numpy as np
import pytest
from scipy import special, stats
from sklearn.mixture import GaussianMixture

from hybridbayes.shapes import patches
from hybridbayes.shapes.patches import find_patches, memberships

from ..helpers import quick_fit


def tight_and_scattered(n, d=8, seed=0):
    """Two classes about one centre."""
    scattered = np.arange(n) % 3 == 0
    x = np.random.default_rng(seed).normal(size=(n, d))
    return x * np.where(scattered, 1.6, 0.4)[:, None], scattered


def moments(weights):
    """Each patch's count of rows, means and variances."""
    _, linear, square = np.split(weights[:, 1:], 3, axis=1)
    return np.exp(weights[:, 0]), -linear / square / 2, -0.5 / square


def test_a_mixture_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(patches, "_SIZES", (2,))
    x, _ = tight_and_scattered(2000)
    peer = GaussianMixture(2, covariance_type="diag", reg_covar=0.01, tol=1e-6, random_state=0)
    found = moments(find_patches(x)[0])
    expected = 2000 * peer.fit(x).weights_, peer.means_, peer.covariances_
    for ours, theirs in zip(found, expected, strict=True):
        ours, theirs = ours[np.argsort(found[0])], theirs[np.argsort(expected[0])]
        np.testing.assert_allclose(ours, theirs, rtol=0.01, atol=0.002)


def test_memberships_are_bayes_rule_with_missing_cells_left_out():
    x, _ = tight_and_scattered(200, 3)
    x[np.random.default_rng(1).random(x.shape) < 0.2] = np.nan
    weights, mixture = find_patches(x)
    counts, means, variances = moments(weights)
    logs = np.log(counts) + np.nansum(stats.norm.logpdf(x[:, None], means, variances**0.5), axis=2)
    expected = [special.softmax(logs[:, mixture == m], axis=1) for m in np.unique(mixture)]
    np.testing.assert_allclose(memberships(x, weights, mixture), np.hstack(expected), atol=1e-9)


@pytest.mark.parametrize("n", [12, 90])
def test_no_patch_gives_away_a_row_that_is_far_from_the_rest(n):
    x, _ = tight_and_scattered(n, 3)
    x[-1] = far = [-9.0, 9.0, -9.0]
    assert np.abs(moments(find_patches(x)[0])[1] - far).max(axis=1).min() > 2


@pytest.mark.parametrize("n", [2, 300])
def test_a_rare_flag_moves_no_row_to_another_patch(n):
    x = np.c_[tight_and_scattered(n, 3)[0], np.arange(n) % 100 == 0]
    found = find_patches(x)
    np.testing.assert_allclose(memberships(x + np.eye(4)[3], *found), memberships(x, *found))


def test_a_few_labels_tell_a_tight_class_from_a_scattered_one():
    (x, truth), (new, expected) = tight_and_scattered(300), tight_and_scattered(300, seed=1)
    clf = quick_fit(x, np.where(np.arange(300) < 12, truth, None))
    assert clf.score(new, expected) > 0.95
    assert clf.idata_["posterior"]["amplitude"].mean(["chain", "draw"]).idxmax() == "patches"
