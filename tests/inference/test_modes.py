"""Several modes in one posterior, curves along single columns, and columns that hold no cluster."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import log_loss

import hybridbayes as hb

from ..helpers import blobs, quick_fit


def test_two_clusterings_that_the_labels_cannot_tell_apart_share_the_draws():
    """Four equal clusters, labeled on a diagonal: either axis may be what splits the classes."""
    corners = np.tile([[0, 0], [1, 1], [0, 1], [1, 0]], (50, 1))
    X = pd.DataFrame(10 * corners + np.random.default_rng(0).normal(size=(200, 2)))
    y = np.where((X.index < 24) & (X.index % 4 < 2), X.index % 4, None)
    clf = quick_fit(X, y, coupling=hb.Prior("Beta", alpha=5, beta=1), smooth=False, draws=300)
    p = clf.predict_proba(X[:4])[:, 1]
    assert p[0] < 0.05 and p[1] > 0.95
    assert (np.abs(p[2:] - 0.5) < 0.3).all()
    assert sorted(clf.diagnose().mode_weights)[-2] > 0.2


def test_both_namings_count_as_the_exact_posterior_says():
    """With clusters this far apart θ′ is all but known, so quadrature gives each naming's mass."""
    X, _, truth = blobs(400, 1, gap=12)
    y = np.where(X.index < 2, truth, None)
    timid = {"weight_scale": hb.Prior("LogNormal", mu=-8, sigma=0.1)}
    options = {"coupling": hb.Prior("Beta", alpha=1, beta=60), "smooth": False, "priors": timid}
    clf = quick_fit(X, y, inference="fast", scaling="standardize", draws=2000, **options)
    odds = clf.posterior_.first_naming().logits(X[:2].to_numpy(), "features")[:, 1].mean(axis=0)
    rho = stats.beta(1, 60).ppf((np.arange(500) + 0.5) / 500)[:, None]
    intercept = 2 * 2**0.5 * stats.norm.ppf((np.arange(200) + 0.5) / 200)
    mass = [
        (
            special.expit(-sign * rho * odds[0] - intercept)
            * special.expit(sign * rho * odds[1] + intercept)
        ).mean()
        for sign in (1, -1)
    ]
    first = clf.idata_["sample_stats"]["first_naming"].mean().item()
    assert 1 - first > 0.05
    assert 1 - first == pytest.approx(mass[1] / sum(mass), abs=0.025)


def test_a_curve_finds_the_one_column_with_a_step_in_it():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(700, 15)))
    inside = X[3].abs() < 0.7
    clf = quick_fit(X, inside.where(X.index < 120), draws=200)
    assert clf.idata_["posterior"]["curve_relevance"].mean(["chain", "draw"]).idxmax() == "3"
    assert log_loss(inside[120:], clf.predict_proba(X[120:])) < 0.25


def test_many_columns_that_go_with_no_other_stay_out_of_the_clusters():
    X, y, _ = blobs(300, gap=4)
    rng = np.random.default_rng(1)
    X = X.join(pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("noise"))
    X["humps"] = rng.normal(8 * rng.integers(2, size=300))
    blocks = hb.hybrid_model(X, y).partition.block
    assert list(blocks.index[blocks == "generative"]) == ["x0", "x1", "x2", "humps"]
    faint = blobs(300, 40, gap=4)[0].assign(a=X.x0, b=X.x0 + X.humps / 9)  # they cluster together
    assert set(hb.hybrid_model(faint, y).partition.block) == {"generative"}
