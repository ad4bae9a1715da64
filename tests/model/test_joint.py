"""The equations, where they go beyond one family: x_D, several blocks, ties and label sampling."""

import numpy as np
import pytest
from scipy import linalg, special, stats

import hybridbayes as hb

from ..helpers import (
    as_draw,
    as_idata,
    blobs,
    gradient,
    log_likelihood,
    normal_logpdf,
    random_point,
    standardize,
    width_factors,
)

H = linalg.helmert(3)


@pytest.fixture
def three():
    X, y, _ = blobs(40, n_labeled=14, classes=(0, 1, 2))
    return X, y, y[:14].astype(int)


def build(X, y, **options):
    model = hb.hybrid_model(X, y, scaling="standardize", smooth=False, **options)
    point = random_point(model)
    return model, point, as_draw(model, point)


def densities(x, draw):
    return np.column_stack(
        [normal_logpdf(x, mean, draw.gaussian_cov) for mean in draw.gaussian_mean]
    )


def test_blocks_and_predictors_combine_by_bayes_rule(three):
    X, y, codes = three
    X = X.assign(n=np.arange(40) % 5)
    X.loc[[1, 30], "x0"] = np.nan
    blocks = [hb.Discriminative(["x0"]), hb.Counts(["n"])]
    model, point, draw = build(X, y, coupling=1, blocks=blocks)

    x_d = np.column_stack([np.ones(40), np.nan_to_num(standardize(X.x0)), standardize(X.x0.isna())])
    size = draw.counts_dispersion.item()
    joint = (
        special.log_softmax(x_d @ draw.beta.values.T, axis=1)
        + densities(standardize(X[["x1", "x2"]]), draw)
        + stats.nbinom.logpmf(X[["n"]], size, size / (size + draw.counts_mean.values.T))
    )
    expected = joint[np.arange(14), codes].sum() + special.logsumexp(joint[14:], axis=1).sum()
    assert log_likelihood(model, point) == pytest.approx(expected)
    assert list(draw.predictor.values) == ["intercept", "x0", "x0 is missing"]
    np.testing.assert_allclose(draw.weights[:, :2], draw.beta[:, 1:], atol=1e-9)


def test_generative_weights_are_ldas_closed_form(three):
    _, _, draw = build(*three[:2], coupling=1)
    w = draw.gaussian_mean.values @ np.linalg.inv(draw.gaussian_cov.values)
    b = np.log(draw.class_proportions.values) - (w * draw.gaussian_mean.values).sum(axis=1) / 2
    np.testing.assert_allclose(draw.weights, w - w.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(draw.intercept, b - b.mean(), atol=1e-9)
    assert "epsilon" not in draw


@pytest.mark.parametrize(
    "coupling", [0.6, hb.Distance(0.7), hb.Distance(hb.Prior("HalfNormal", sigma=1))]
)
def test_fixed_ties(three, coupling):
    X, y, _ = three
    model, point, draw = build(X, y, coupling=coupling)
    x = standardize(X)
    generative = densities(x, draw) + np.log(draw.class_proportions.values)
    if coupling == 0.6:
        tie, scale = 0.6, 0.8 * np.r_[2, draw.weight_scale.item() * width_factors(model)]
    else:
        tie, scale = 1, float(draw.get("sigma", 0.7))
    own = np.column_stack([np.ones(40), x]) @ (H.T @ (scale * draw.epsilon.values)).T
    expected = special.softmax(tie * generative + own, axis=1)
    np.testing.assert_allclose(model.predict_proba(as_idata(model, point), X), expected)


def test_with_every_label_jodigs_beta_is_a_logistic_regression():
    X, y, _ = blobs(60, n_labeled=60, classes=(0, 1, 2))
    model = hb.jodig_model(X.assign(z=np.sin(np.arange(60))), y, blocks=[hb.Discriminative(["z"])])
    point = random_point(model)
    x_d = np.column_stack([np.ones(60), standardize(np.sin(np.arange(60)))])
    p = special.softmax(x_d @ as_draw(model, point).beta.values.T, axis=1)
    expected = H @ (np.eye(3)[y.astype(int)] - p).T @ x_d * width_factors(model, "features")
    expected[:, 1:] *= as_draw(model, point).beta_scale.item()
    np.testing.assert_allclose(gradient(model, "beta_contrasts", point), expected, atol=1e-9)


@pytest.mark.parametrize("class_prior", [None, {0: 0.7, 1: 0.2, 2: 0.1}])
def test_labels_gathered_by_class_use_the_samples_shares(three, class_prior):
    X, y, codes = three
    model, point, draw = build(X, y, coupling=1, label_sampling="by_class", class_prior=class_prior)
    density, shares = densities(standardize(X), draw), np.bincount(codes) / 14
    population = density + np.log(draw.class_proportions.values)
    sample = (density + np.log(shares))[:14]
    expected = sample[np.arange(14), codes].sum() + special.logsumexp(population[14:], axis=1).sum()
    assert log_likelihood(model, point) == pytest.approx(expected)

    idata = as_idata(model, point)
    np.testing.assert_allclose(model.predict_proba(idata, X), special.softmax(population, axis=1))
    pointwise = special.log_softmax(sample, axis=1)[np.arange(14), codes]
    np.testing.assert_allclose(idata["log_likelihood"]["label"][0, 0], pointwise)
    if class_prior:
        np.testing.assert_allclose(draw.class_proportions, [0.7, 0.2, 0.1])


@pytest.mark.parametrize("options", [{"coupling": 0}, {"blocks": [hb.Discriminative(["x0"])]}])
def test_a_class_prior_reweights_the_classes(three, options):
    X, y, _ = three
    probabilities = []
    for shares in ([1 / 3] * 3, [0.7, 0.2, 0.1]):
        model, point, _ = build(X, y, class_prior=dict(enumerate(shares)), **options)
        probabilities.append(model.predict_proba(as_idata(model, point), X))
    expected = probabilities[0] * [0.7, 0.2, 0.1]
    np.testing.assert_allclose(probabilities[1], expected / expected.sum(axis=1, keepdims=True))


def test_at_coupling_0_a_missing_cell_is_the_mean(three):
    X, y, _ = three
    model, point, _ = build(X, y, coupling=0)
    idata = as_idata(model, point)
    np.testing.assert_allclose(
        model.predict_proba(idata, X.assign(x1=np.nan)),
        model.predict_proba(idata, X.assign(x1=X.x1.mean())),
    )
