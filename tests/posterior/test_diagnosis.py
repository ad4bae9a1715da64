import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, stats

import hybridbayes as hb
from hybridbayes.backend.target import Target
from hybridbayes.model.coupling import declare_tie
from hybridbayes.posterior.convergence import mixing
from hybridbayes.posterior.diagnosis import Diagnosis

from ..helpers import QUICK, blobs, false_clusters, quick_fit


def test_a_healthy_fit(fitted):
    diagnosis = fitted.diagnose()
    assert diagnosis.ok
    assert not diagnosis.notes
    assert "pass every check" in str(diagnosis)
    assert "of the draws, for each clustering" in diagnosis._repr_html_()
    theta = az.summary(fitted.idata_, var_names=["intercept", "weights", "rho"], round_to="none")
    assert theta.r_hat.max() - 1e-9 <= diagnosis.max_rhat <= 1.01
    assert theta.ess_bulk.min() + 1e-9 >= diagnosis.min_ess >= 400


@pytest.mark.parametrize(
    ("numbers", "advice"),
    [
        ((1.011, 900, 0), "longer tune"),
        ((1.0, 399, 0), "more draws"),
        ((1.0, 900, 1), "target_accept"),
        ((np.nan, np.nan, 0), "too few"),
    ],
)
def test_each_check_can_fail(numbers, advice):
    assert not Diagnosis(*numbers).ok
    assert advice in str(Diagnosis(*numbers))
    assert Diagnosis(1.01, 400, 0).ok


@pytest.mark.parametrize(
    "options", [{"draws": 30}, {"draws": 30, "chains": 1}, {"draws": 2, "tune": 1}]
)
def test_a_bad_fit_warns_once(options):
    with pytest.warns(hb.SamplingWarning, match="Try more draws") as caught:
        clf = hb.HybridClassifier(**QUICK | options).fit(*blobs()[:2])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert "Do not trust" in str(clf.diagnose())


def test_chains_that_disagree_and_divergences_are_reported(fitted):
    idata = fitted.idata_.copy(deep=True)
    idata["posterior"]["epsilon"][0] += 3  # moves the predictions, not the reported θ
    idata["sample_stats"]["diverging"][1, :7] = True
    diagnosis = fitted.model_.diagnose(idata)
    assert diagnosis.max_rhat > 1.05
    assert diagnosis.divergences == 7


def test_clusters_that_contradict_the_labels_are_reported():
    assert "contradict about" in str(quick_fit(*false_clusters()[:2]).diagnose())


@pytest.mark.filterwarnings("ignore:.*contradict")  # as chains in the wrong mode do
def test_a_rival_mode_is_reported():
    """Four equal clusters, labeled on a diagonal: either axis may be what splits the classes."""
    corners = np.tile([[0, 0], [1, 1], [0, 1], [1, 0]], (50, 1))
    noise = np.random.default_rng(0).normal(size=(25, 2)).repeat(8, axis=0)
    noise[np.arange(200) % 8 >= 4] = noise[np.arange(200) % 8 >= 4, ::-1]
    X, y = pd.DataFrame(10 * corners + noise), ["a", "b", None, None] * 2 + [None] * 192
    assert "other mode" in dict(quick_fit(X, y, coupling=1).diagnose().notes)
    apart = quick_fit(X, y, coupling=1, init="dispersed", chains=6, inference="nuts")
    assert apart.diagnose().max_rhat > 1.1
    assert "dispersed" not in str(apart.diagnose())


def test_clusters_of_other_sizes_than_the_classes_are_reported():
    """Half of the rows are in each cluster, and a tenth are ill."""
    X, _, cluster = false_clusters(agreement=1)
    ill = (cluster == 1) & (np.random.default_rng(0).random(600) < 0.2)
    clf = quick_fit(X, np.where(np.arange(600) < 100, ill, None))
    note = dict(clf.diagnose().notes)["cluster shares"]
    assert "class_proportions describes clusters" in note
    assert f"{ill[:100].mean():.0%}" in note or f"{1 - ill[:100].mean():.0%}" in note


def test_repeated_labeled_rows_are_reported_unless_chance_explains_them():
    X, y, _ = blobs()
    rows = np.r_[:120, :20, :20]
    clf = quick_fit(X.iloc[rows], y[rows], coupling=0)
    assert dict(clf.diagnose().notes)["repeated labels"].startswith("40 of the 60")
    X, y, _ = blobs(n_labeled=60)
    assert not quick_fit(X > 1, y, coupling=0).diagnose().notes


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"coupling": 0}, "coupling=0"),
        ({"target_accept": 0.995}, "target_accept"),
        ({"init": "dispersed"}, "dispersed"),
    ],
)
def test_no_setting_is_advised_that_is_in_force(options, advice):
    def said(**options):
        clf = quick_fit(*blobs()[:2], inference="nuts", draws=20, **options)
        clf.idata_["posterior"]["weights"][0] += 30
        clf.idata_["sample_stats"]["diverging"][0, 0] = True
        return str(clf.model_.diagnose(clf.idata_))

    assert advice in said()
    assert advice not in said(**options)


def test_the_checks_are_arvizs_also_where_draws_tie():
    draws = np.random.default_rng(0).normal(size=(4, 300)).cumsum(axis=1).round()
    tail = az.ess(draws, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(mixing({"x": draws}), [az.rhat(draws), az.ess(draws), tail])


def test_a_warning_from_deep_inside_points_at_the_users_line():
    X, y, _ = blobs()
    with pytest.warns(UserWarning, match="as with an ID") as caught:
        hb.hybrid_model(X.assign(ticket=[f"T-{i}" for i in range(len(X))]), y)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_coupling_that_rounds_to_0_is_no_divergence():
    target = Target(hb.hybrid_model(*blobs()[:2]).pymc)
    value, gradient = target.density(-60.0 * target.mask(["rho"]))
    assert np.isfinite(value)
    assert gradient[target.mask(["rho"])] > 0


def test_the_couplings_scale_keeps_its_prior():
    with pm.Model() as model:
        declare_tie(hb.Prior("Beta", alpha=0.1, beta=0.8))
    target, grid = Target(model), np.linspace(-12, 9, 4201)
    mass = integrate.cumulative_trapezoid([np.exp(target.density([u])[0]) for u in grid], grid)
    rho = target.unflatten(grid[1:, None])["rho"]
    np.testing.assert_allclose(mass, stats.beta.cdf(rho, 0.1, 0.8), atol=1e-3)
    np.testing.assert_allclose(target.flatten({"rho": rho[1999]}), grid[2000])
