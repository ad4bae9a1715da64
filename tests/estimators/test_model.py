"""The sampler's answers, against exact ones, and what ArviZ and PyMC make of the model."""

import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import hybridbayes as hb
from hybridbayes.estimators.options import ModelOptions
from hybridbayes.model.joint import Joint

from ..benchmarks.tables import log_loss
from ..helpers import (
    as_idata,
    blobs,
    false_clusters,
    log_likelihood,
    quick_fit,
    random_point,
    standardize,
    width_factors,
)

TINY_X = np.array([[-1.5], [0.3], [-0.2], [1.4], [-0.9], [0.8], [1.9], [-0.4]])
TINY_Y = [0, 0, 1, 1, 0, 1, None, None]


def sample(model):
    return model.sample(2000, random_seed=0, progressbar=False)


def test_draws_match_a_posterior_on_a_grid():
    priors = {
        "gaussian_separation": hb.Prior("LogNormal", mu=0, sigma=0.5),
        "beta": hb.Prior("Normal", mu=0, sigma=1),
        "gaussian_mean": hb.Prior("Normal", mu=0, sigma=2),
        "gaussian_precision": hb.Prior("Wishart", nu=3),
    }
    model = hb.hybrid_model(
        TINY_X, TINY_Y, coupling=1, scaling="standardize", priors=priors, blocks=[hb.Gaussian()]
    )
    idata = sample(model)

    # One standardised column needs no whitening, so the precision is Gamma(3/2, rate 3/2).
    axes = (
        np.linspace(-4, 4, 41),
        np.linspace(-3, 3, 41),
        np.linspace(-5, 5, 51),
        np.linspace(0.03, 3.5, 40),
    )
    beta, center, contrast, root = np.meshgrid(*axes, indexing="ij", sparse=True)
    taus = stats.lognorm(0.5).ppf((np.arange(400) + 0.5) / 400)
    weight = (
        stats.norm.pdf(beta)
        * stats.norm.pdf(center, 0, 2)
        * root
        * stats.gamma.pdf(root**2, 1.5, scale=1 / 1.5)
    )
    weight = weight * stats.norm.pdf(contrast[..., None], 0, taus).mean(axis=-1)

    def joint(x, k):
        sign = (1 - 2 * k) / np.sqrt(2)
        return special.expit(2 * sign * beta) * stats.norm.pdf(
            x, (center + sign * contrast) / root, 1 / root
        )

    z = standardize(TINY_X)[:, 0]
    for x, label in zip(z, TINY_Y, strict=True):
        weight = weight * (joint(x, 0) + joint(x, 1) if label is None else joint(x, label))
    weight /= weight.sum()

    exact = [(weight * joint(x, 1) / (joint(x, 0) + joint(x, 1))).sum() for x in z]
    np.testing.assert_allclose(model.predict_proba(idata, TINY_X)[:, 1], exact, atol=0.01)
    slope = -np.sqrt(2) * contrast * root
    drawn = 2 * idata["posterior"]["weights"].sel(class_=1).values
    assert drawn.mean() == pytest.approx((weight * slope).sum(), abs=0.05)
    assert (drawn**2).mean() == pytest.approx((weight * slope**2).sum(), rel=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_leaving_a_label_out_is_making_its_row_unlabeled(seed):
    """So a harmonic mean over the draws is the prediction with that label hidden, as LOO needs."""
    full = hb.hybrid_model(TINY_X, TINY_Y, blocks=[hb.Gaussian()])
    hidden = hb.Model(Joint(full.joint.spec, full.joint.rows.hiding(5)), None, ModelOptions())
    point = random_point(full, seed)
    reported = as_idata(full, point)["log_likelihood"]["label"][0, 0, 5].item()
    assert reported == pytest.approx(log_likelihood(full, point) - log_likelihood(hidden, point))
    assert np.exp(reported) == pytest.approx(
        hidden.predict_proba(as_idata(hidden, point), TINY_X)[5, 1]
    )


@pytest.mark.parametrize(
    ("coupling", "peer"), [(1, LinearDiscriminantAnalysis()), (0, LogisticRegression(alpha=0))]
)
def test_with_many_labels_the_ends_are_scikit_learns(coupling, peer):
    X, y, _ = blobs(1500, n_labeled=1500, gap=1.5, classes=("a", "b", "c"))
    X["x0"] = np.exp(X.x0 / 2)  # not Gaussian, so that the two peers disagree
    clf = quick_fit(X, y, coupling=coupling, scaling="standardize", draws=200)
    assert np.abs(clf.predict_proba(X) - peer.fit(X, y).predict_proba(X)).mean() < 0.004


def losses(make, couplings, seeds, **options):
    results, rhos = [], []
    for seed in seeds:
        X, y, truth = make(seed)
        fits = [quick_fit(X, y, coupling=coupling, draws=200, **options) for coupling in couplings]
        X, _, truth = make(seed + 100)
        results.append([log_loss(clf.predict_proba(X), clf.classes_, truth) for clf in fits])
        rhos.append(float(fits[0].idata_["posterior"]["rho"].mean()))
    return np.mean(rhos), *np.mean(results, axis=0)


@pytest.mark.slow
def test_unlabeled_rows_help_where_the_model_is_right():
    def make(seed):
        return blobs(1000, 5, 10, gap=4, seed=seed)

    couplings = [hb.Prior("Beta", alpha=0.2, beta=0.7), "learn", 0]
    _, *learned, at_0 = losses(make, couplings, range(4))
    assert max(learned) < at_0 - 0.05
    # The bound on ρ is for this prior, and without patches, which find the same two clusters.
    assert losses(make, couplings[:1], range(4), smooth=False)[0] > 0.6


@pytest.mark.slow
def test_the_learned_coupling_lets_go_of_false_clusters():
    with pytest.warns(UserWarning, match="A fixed coupling does not discount"):
        found = losses(lambda s: false_clusters(seed=s), ["learn", 0, 1], range(2))
    rho, learned, at_0, at_1 = found
    assert rho < 0.3
    assert abs(learned - at_0) < 0.03
    assert at_1 > at_0 + 0.1


@pytest.mark.slow
def test_arviz_reads_the_draws(fitted, table):
    idata = fitted.idata_
    assert "weights[yes, x1]" in az.summary(idata).index
    assert {"intercept", "weights", "beta", "gaussian_mean", "gaussian_cov", "rho"} <= set(
        idata["posterior"]
    )
    assert list(idata["log_likelihood"]) == ["label"]
    az.plot_trace_dist(idata.isel(draw=slice(50), missing_dims="ignore"))
    assert len(plt.gcf().axes) == 2 * len(idata["posterior"].data_vars)
    plt.close("all")

    alone = quick_fit(table[0][:20], table[1][:20], coupling=0, draws=500)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
        comparison = az.compare({"hybrid": idata, "alone": alone.idata_}, round_to="none")
        assert comparison["elpd"]["hybrid"] == pytest.approx(az.loo(idata).elpd)


def test_the_map_is_penalised_logistic_regression():
    X, y, _ = blobs(n_labeled=120, gap=1.5)
    scale = {"weight_scale": hb.Prior("LogNormal", mu=0, sigma=1e-3)}
    model = hb.hybrid_model(X, y, coupling=0, scaling="standardize", priors=scale)
    mode = model.find_map()
    assert dict(mode["posterior"].sizes).items() >= {"chain": 1, "draw": 1}.items()
    # The difference of two classes' weights is √2 ε, and the intercept's scale is 2.
    t = np.column_stack([np.full(120, 2), standardize(X) * width_factors(model)])
    t, sign = np.sqrt(2) * t, np.where(y == max(y), 1, -1)

    nu = model.joint.spec.weight_nu

    def loss(epsilon):
        prior = stats.norm.logpdf(epsilon[0]) + stats.t.logpdf(epsilon[1:], nu).sum()
        jacobian = np.log1p((epsilon / 20) ** 2).sum() / 2  # of ε = 20 sinh(u / 20)
        return -(special.log_expit(sign * (t @ epsilon)).sum() + prior + jacobian)

    peer = special.expit(t @ optimize.minimize(loss, np.zeros(t.shape[1])).x)
    np.testing.assert_allclose(model.predict_proba(mode, X)[:, 1], peer, atol=1e-4)


def test_draws_of_another_model_are_refused(fitted, table):
    other = hb.hybrid_model(table[0].rename(columns={"x0": "z"}), table[1])
    with pytest.raises(ValueError, match="not this model's"):
        other.predict_proba(fitted.idata_, table[0].rename(columns={"x0": "z"}))


@pytest.mark.slow
def test_predictions_do_not_depend_on_order_or_units(fitted, table):
    X, y, _ = table
    rows = np.random.default_rng(0).permutation(len(X))
    moved = X.assign(x0=1e6 - 300 * X.x0).iloc[:, ::-1]
    renamed = pd.Series(y[rows]).map({"no": "z", "yes": "a"}).to_numpy()
    other = quick_fit(moved.iloc[rows], renamed, draws=2000)
    np.testing.assert_allclose(
        other.predict_proba(moved)[:, ::-1], fitted.predict_proba(X), atol=0.03
    )


def test_predictions_work_in_chunks(table, monkeypatch):
    model = hb.hybrid_model(*table[:2])
    idata, many = as_idata(model, random_point(model)), pd.concat([table[0]] * 100)
    monkeypatch.setattr("hybridbayes.answers.predict._CELLS_AT_ONCE", 20_000)
    np.testing.assert_allclose(
        model.predict_proba(idata, many), np.tile(model.predict_proba(idata, table[0]), (100, 1))
    )
    assert model.predict_proba(idata, many[:0]).shape == (0, 2)
