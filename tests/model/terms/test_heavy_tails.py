"""The prior on ε, against SciPy."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.backend.graphs import INTERPRETED

from ...helpers import at, blobs, constrained, random_point


def build(n_classes, **options):
    return hb.hybrid_model(*blobs(40, 4, classes=range(n_classes))[:2], **options)


def log_prior(model, point, jacobian=False):
    return at(model, [model.pymc.logp([model.pymc["epsilon"]], jacobian=jacobian)], point)[0]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_each_terms_contrasts_are_a_spherical_t(n_classes):
    model = build(n_classes)
    point = random_point(model)
    point["epsilon"] *= 40
    epsilon = constrained(model, point)["epsilon"][0]
    student = stats.multivariate_t(np.zeros(n_classes - 1), df=model._joint.spec.weight_nu)
    expected = stats.norm.logpdf(epsilon[:, 0]).sum() + student.logpdf(epsilon[:, 1:].T).sum()
    assert log_prior(model, point) == pytest.approx(expected)


def test_the_samplers_scale_has_the_right_jacobian():
    model = build(3)
    point = random_point(model)
    u = point["epsilon"] = 40 * point["epsilon"]
    above, below = (
        constrained(model, point | {"epsilon": u + h})["epsilon"] for h in (1e-5, -1e-5)
    )
    expected = np.log((above - below) / 2e-5).sum()
    assert expected > 1
    assert log_prior(model, point, True) - log_prior(model, point) == pytest.approx(expected)


def test_prior_draws_follow_the_density():
    model = build(4)
    epsilon = pm.draw(model.pymc["epsilon"], 2000, random_seed=0, mode=INTERPRETED)
    radii = (epsilon**2).mean(axis=1)
    assert stats.kstest(3 * radii[:, 0], stats.chi2(3).cdf).pvalue > 0.001
    assert (
        stats.kstest(radii[:, 1:].ravel(), stats.f(3, model._joint.spec.weight_nu).cdf).pvalue
        > 0.001
    )
    assert stats.spearmanr(radii[:, 1], radii[:, 2]).pvalue > 0.001


def test_a_distance_is_a_gaussian_tie():
    model = build(3, coupling=hb.Distance(0.7))
    point = random_point(model)
    assert log_prior(model, point) == pytest.approx(stats.norm.logpdf(point["epsilon"]).sum())
