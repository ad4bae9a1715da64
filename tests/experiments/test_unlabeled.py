import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.answers import held_out
from hybridbayes.inference.leave_out import leave_out
from hybridbayes.model.joint import Joint

from ..helpers import QUICK, blobs, false_clusters

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")


def estimator(**options):
    return hb.HybridClassifier(**QUICK | {"draws": 500} | options)


@pytest.mark.slow
def test_it_agrees_with_brute_force():
    X, y, _ = blobs(40, 2, 8, gap=2)
    priors = {"gaussian_precision": hb.Prior("Wishart", nu=4)}  # the default varies with the rows
    clf = estimator(coupling=1, priors=priors, draws=1500)
    result = hb.compare_unlabeled(clf, X, y)
    assert not hasattr(clf, "idata_")

    full = hb.hybrid_model(X, y, coupling=1, priors=priors)
    exact = np.empty((2, 8))
    for row in range(8):
        for arm, rows in enumerate([full.joint.rows, full.joint.rows.labeled()]):
            model = hb.Model(Joint(full.joint.spec, rows.hiding(row)), None, full._options)
            idata = model.sample(1500, tune=150, chains=2, random_seed=1, progressbar=False)
            exact[arm, row] = np.log(model.predict_proba(idata, X.iloc[[row]])[0, row % 2])
    found = result.pointwise.xs("elpd", axis=1, level=1).T.to_numpy()
    np.testing.assert_allclose(np.exp(found), np.exp(exact), atol=0.04)
    # Scoring each label with itself in the fit would be several times as far off.
    seen = full.predict_proba(full.sample(500, chains=2, random_seed=1, progressbar=False), X[:8])
    naive = np.log(seen[range(8), np.arange(8) % 2])
    assert np.abs(found[0] - exact[0]).sum() < np.abs(naive - exact[0]).sum() / 4
    gains = exact[0] - exact[1]
    assert result.difference == pytest.approx(gains.sum(), abs=0.3)
    assert result.se == pytest.approx(np.sqrt(8) * gains.std(ddof=1), abs=0.15)


def test_helped():
    result = hb.compare_unlabeled(
        estimator(coupling=1), *blobs(300, 8, 16, gap=5)[:2], max_refits=32
    )
    assert result.verdict == "helped"
    assert "rows helped" in str(result)
    assert result.table.refitted.sum() > 0 == result.table.flagged.sum()


def test_hurt():
    assert hb.compare_unlabeled(estimator(coupling=1), *false_clusters()[:2]).verdict == "hurt"


def test_cannot_tell_when_they_cannot_matter():
    result = hb.compare_unlabeled(estimator(coupling=0), *blobs(gap=1)[:2])
    assert (result.verdict, result.difference) == ("cannot tell", 0)
    assert "cannot tell" in result._repr_html_()


def test_rows_that_are_not_refitted_are_flagged():
    with pytest.warns(UserWarning, match="high Pareto k"):
        result = hb.compare_unlabeled(estimator(coupling=1), *blobs(60, 12, 6)[:2], max_refits=0)
    alone = result.pointwise["without unlabeled"]
    assert alone.flagged.sum() == result.table.flagged["without unlabeled"] > 0
    assert (alone.pareto_k[alone.flagged] > 0.6).all()


@pytest.mark.parametrize("refitted", [False, True])
def test_a_label_is_scored_on_the_wild_cell_that_goes_against_it(refitted, monkeypatch):
    def doubting_the_first(posterior, groups):
        return leave_out(posterior, groups)._replace(doubtful=refitted & (np.arange(100) == 0))

    monkeypatch.setattr(held_out, "leave_out", doubting_the_first)
    glucose = np.r_[600.0, np.random.default_rng(0).normal(100, 15, 199)]
    y = np.where(glucose > 110, "high", "low").astype(object)
    y[0], y[100:] = "low", None
    with pytest.warns(UserWarning, match="600"):
        result = hb.compare_unlabeled(estimator(coupling=0), pd.DataFrame({"glucose": glucose}), y)
    first = result.pointwise.iloc[0].unstack()
    assert list(first.refitted) == [refitted] * 2
    # Without its label, the row is the highest of all. With the cell blank, it would look "low".
    assert first.elpd.max() < np.log(0.2)


def test_it_needs_unlabeled_rows():
    with pytest.raises(ValueError, match="no unlabeled rows"):
        hb.compare_unlabeled(estimator(), *blobs(n_labeled=120)[:2])
