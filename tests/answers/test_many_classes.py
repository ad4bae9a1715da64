"""The shortcuts that many classes take, against plain arithmetic on all their draws."""

import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import special

import hybridbayes as hb
from hybridbayes.answers import explain
from hybridbayes.answers.doubt import Doubt
from hybridbayes.backend.kernels.softmax import logsumexp_passes
from hybridbayes.checks.review import n_implausible
from hybridbayes.labels.classes import MAX_CLASSES
from hybridbayes.posterior.convergence import check_chains
from hybridbayes.posterior.posterior import Posterior
from tests.helpers import many_classes, with_made_up_draws

N_CLASSES = 30


@pytest.fixture(scope="module")
def many():
    X, y, truth = many_classes(N_CLASSES, 400, 4)
    X.iloc[::50, 0] = np.nan
    return with_made_up_draws(X, y, truth, 1200, label_noise=0.1), X


def test_parts_of_the_draws_give_what_all_give_at_once(many):
    posterior = many[0].posterior_
    rows = posterior.rows.labeled()
    assert len(posterior.parts()) == 3
    p = special.softmax(np.pad(posterior.reduce(np.copy, rows.raw), [(0, 0), (1, 0), (0, 0)]), 1)
    np.testing.assert_allclose(posterior.probabilities(rows.raw), p, atol=1e-12)
    np.testing.assert_allclose(posterior.mean(rows.raw[:9]), p.mean(axis=0).T[:9], atol=1e-12)
    np.testing.assert_allclose(posterior.mean(rows.raw), p.mean(axis=0).T, atol=1e-5)
    upper = np.quantile(p, 0.9, axis=0).T
    np.testing.assert_allclose(posterior.interval(rows.raw, 0.8)[..., 2], upper, atol=1e-5)

    named = np.arange(N_CLASSES)[:, None] == rows.classes
    joint = p * np.where(named, 0.9, 0.1 / (N_CLASSES - 1))
    np.testing.assert_allclose(posterior.log_likelihood(rows), np.log(joint.sum(axis=1)))
    given = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0).T
    np.testing.assert_allclose(posterior.given_labels(rows), given, atol=1e-12)


def test_memory_does_not_grow_as_draws_by_classes_by_rows(many):
    posterior = many[0].posterior_
    rows = posterior.rows.take(np.tile(np.flatnonzero(posterior.rows.classes >= 0)[1:50], 60))
    tracemalloc.start()
    posterior.log_likelihood(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * posterior.n_draws * N_CLASSES * len(rows.raw) / 3


def test_a_chain_that_predicts_otherwise_fails_the_checks(many):
    idata = many[0].idata_.copy(deep=True)
    joint = many[0].model_._joint
    assert check_chains(Posterior(joint, idata)).max_rhat < 1.02
    idata["posterior"]["epsilon"].values[0] *= 0.8  # which is watched only through predictions
    assert check_chains(Posterior(joint, idata)).max_rhat > 1.1


def test_scores_of_picks_are_those_of_shrinking_every_row():
    spread = np.random.default_rng(0).normal(size=(40, 3, 25)) / 15
    doubt = Doubt(spread[:, :, :10])
    doubt.consider(spread)
    now = spread
    for pick in 3, 17, 4:
        doubt.shrink(spread[:, :, pick])
        values, vectors = np.linalg.eigh(np.eye(40) - now[:, :, pick] @ now[:, :, pick].T)
        now = np.tensordot(vectors * np.sqrt(values) @ vectors.T, now, 1)
    expected = (np.einsum("dkt,djr->ktjr", now[:, :, :10], now) ** 2).sum(axis=(0, 1, 2))
    np.testing.assert_allclose(doubt.scores, expected)
    doubt.consider(spread[:, :, ::2])
    np.testing.assert_allclose(doubt.scores, expected[::2])


def test_a_large_batch_has_no_row_twice(many):
    pool = many_classes(N_CLASSES, 2000, 4)[0]
    assert len(set(many[0].suggest_labels(pool, 350))) == 350


def test_right_labels_of_many_classes_do_not_look_wrong():
    rng = np.random.default_rng(0)
    logits = 3.5 * rng.normal(size=(616, 77))
    p, labels = special.softmax(logits, 1), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert n_implausible(p, labels) == 0
    labels[:90] = rng.integers(77, size=90)
    assert n_implausible(p, labels) > 70


def test_a_wide_tables_shortcut_is_exact_for_additive_logits(monkeypatch):
    X, y, truth = many_classes(3, 200, 6)
    fit = with_made_up_draws(X, y, truth, 40, smooth=False)
    expected = fit.explain(X[:5])
    monkeypatch.setattr(explain, "_WIDE", 5)
    np.testing.assert_allclose(fit.explain(X[:5]), expected, atol=1e-9)


def test_plots_and_print_show_a_selection(many):
    fit, X = many
    curve = hb.plot_effect_curve(fit, "x1", [-2, 2], X[:100], ax=Figure().subplots())
    change = fit.effect("x1", [-2, 2], X[:100]).xs("risk_difference", level="measure")["mean"]
    first = curve.get_legend().get_texts()[0].get_text()
    assert first.replace("\n", "") == change.abs().idxmax()[1]
    assert len(curve.get_legend().get_texts()) == 8
    assert hb.plot_effects(fit, ax=Figure().subplots()).get_title().endswith("of 120 effects")
    assert "8 for each of 30 classes" in repr(fit.model_)


def test_the_samplers_series_hold_for_the_most_classes():
    terms = np.random.default_rng(0).normal(size=(MAX_CLASSES, 3)) * [0, 0.1, 5]
    totals = logsumexp_passes(terms)[0]
    np.testing.assert_allclose(totals, special.logsumexp(terms, axis=0), rtol=0, atol=1e-12)
