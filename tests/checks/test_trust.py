"""What the diagnosis knows reaches the user, from the call whose answer it spoils."""

import dataclasses
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from sklearn import metrics

import hybridbayes as hb
from hybridbayes.inference.leave_out import leave_out
from hybridbayes.posterior.convergence import mixing
from hybridbayes.posterior.diagnosis import Diagnosis

from ..helpers import QUICK, blobs, false_clusters, quick_fit, said


def skewed(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"cost": rng.gamma(10, size=n), "marker": rng.normal(size=n)})
    return X, rng.logistic(size=n) < 1.5 * X.marker


def test_jodig_learns_its_coupling_only_with_unlabeled_rows():
    (X, ill), (new, new_ill) = skewed(2500, 0), skewed(1000, 1)
    few = ill.where(X.index < 40).astype("boolean")
    clf = quick_fit(X, few, hb.JoDiGClassifier)
    assert {"rho", "amplitude"} & set(clf.idata_["posterior"]) == {"rho"}
    assert metrics.log_loss(new_ill, clf.predict_proba(new)) < 0.6
    assert "1 (generative)" in str(hb.jodig_model(X[:40], ill[:40]))


def test_labels_that_contradict_a_fixed_coupling():
    X, y, _ = false_clusters()
    with pytest.warns(UserWarning, match="contradict.*coupling='learn'"):
        diagnosis = quick_fit(X, y, coupling=1).diagnose()
    assert diagnosis.notes[0][0] == "contradiction" in diagnosis.doubts
    assert "wrong labels" not in dict(diagnosis.notes)
    passing = dataclasses.replace(Diagnosis(1.0, 900, 0), doubts=diagnosis.doubts)
    assert (passing.ok, passing.trusted) == (True, False)
    assert not quick_fit(X, y).diagnose().doubts


def test_an_ordinary_fit_is_trusted_and_its_answers_are_quiet(fitted, table):
    assert fitted.diagnose().trusted
    assert not said(fitted.evaluate) + said(fitted.prevalence, table[0])


def test_shares_that_only_overlapping_clusters_give():
    X, _, truth = blobs(600, gap=1.5)
    y = np.where(np.arange(600) < 20, truth, None)
    with pytest.warns(UserWarning, match="class_prior"):
        clf = quick_fit(X, y, label_sampling="by_class")
    assert "unknown shares" in clf.diagnose().doubts
    with pytest.raises(ValueError, match="class_prior"):
        clf.prevalence(X)
    quick_fit(*blobs(600, gap=7)[:2], label_sampling="by_class")  # plain clusters are quiet


def test_labels_from_one_end_of_a_column_and_a_sample_kept_aside():
    (X, ill), (new, new_ill) = skewed(1000, 0), skewed(300, 1)
    clf = quick_fit(X, ill[X.cost > 12][:60].astype("boolean").reindex(X.index), coupling=0)
    assert "column 'cost'" in said(clf.evaluate)  # it does not bear on the class
    assert "column 'cost'" in said(clf.prevalence, X)
    table, p = clf.evaluate(X=new, y=new_ill), clf.predict_proba(new)[:, 1]
    assert table["mean"].log_loss == pytest.approx(metrics.log_loss(new_ill, p))
    assert table["mean"].roc_auc == pytest.approx(metrics.roc_auc_score(new_ill, p))
    with pytest.raises(ValueError, match="both X and y"):
        clf.evaluate(X=new)


def test_labels_near_the_boundary_are_no_random_sample():
    X, _, truth = blobs(800, 8, gap=3)
    hard = X.sum(axis=1).sub(1.5 * 8**0.5).abs().rank() < 160
    clf = quick_fit(X, np.where(hard & (X.index < 300) | (X.index < 20), truth, None))
    with pytest.raises(ValueError, match="suggest_labels"):
        clf.evaluate()


def test_a_shift_cannot_be_seen_in_the_fits_own_unlabeled_rows():
    X, y, truth = blobs(900, n_labeled=40, gap=2)
    kept = (X.index < 40) | (truth == "no") | (X.index % 10 == 1)
    clf = quick_fit(X[kept], y[kept])
    with pytest.raises(ValueError, match=r"cannot see a shift.*Fit without the shifted rows"):
        clf.prevalence(X[kept][40:], shift=True)


@pytest.fixture(scope="module")
def visits():
    """Four visits of 50 patients, whose columns say nothing about their class."""
    rng, patient = np.random.default_rng(1), np.repeat(np.arange(50), 4)
    X = pd.DataFrame(rng.normal(size=(50, 5))[patient] + rng.normal(0, 0.1, (200, 5)))
    return X.add_prefix("x").assign(patient=patient), np.where(patient < 20, patient % 2, None)


def test_whole_groups_are_left_out(visits):
    X, y = visits
    clf = quick_fit(X, y, blocks=[hb.Group("patient")], coupling=0, draws=300)
    with warnings.catch_warnings(action="ignore", category=hb.SamplingWarning):
        table, p = clf.evaluate(groups="patient"), clf.loo_proba(groups=X.patient)
        pd.testing.assert_frame_equal(clf.evaluate(), table)
    assert table.lower.roc_auc < 0.5
    assert metrics.log_loss(y[:80].astype(int), p) > 0.6
    assert table.upper.accuracy - table.lower.accuracy > 0.3  # as from 20 rows, not from 80
    assert "unlabeled cluster" not in dict(clf.diagnose().notes)
    with pytest.raises(ValueError, match="200 rows"):
        clf.loo_proba(groups=[1, 2])


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
def test_a_comparison_leaves_whole_groups_out(visits):
    (X, y), clf = visits, hb.HybridClassifier(coupling=0, **QUICK)
    unnamed = hb.compare_unlabeled(clf, X.drop(columns="patient"), y)
    assert unnamed.table.elpd.max() / 80 < -0.6
    clf.set_params(blocks=[hb.Group("patient")])
    assert hb.compare_unlabeled(clf, X, y, groups="patient").table.elpd.max() / 80 < -0.6


def test_a_threshold_that_nothing_reaches_is_named_and_leaves_some_width(fitted):
    with pytest.warns(UserWarning, match=r"No row reaches threshold=0\.999999"):
        table = fitted.evaluate(threshold=0.999999)
    assert table["mean"].sensitivity == 0
    assert 0.1 < table.upper.sensitivity < 0.5  # Jeffreys' bound for none of ten is .16
    assert table.lower.specificity < 0.9


def test_what_was_added_is_not_dropped_in_silence(tmp_path):
    X, y, _ = blobs(40, n_labeled=40)
    model = hb.hybrid_model(X, y, coupling=0)
    with model.pymc:
        pm.Potential("mine", -50 * model.pymc["weights"][1, 0] ** 2)
    with pytest.warns(hb.SamplingWarning):
        clf = model.with_draws(
            model.sample(100, tune=100, chains=2, progressbar=False, random_seed=0)
        )
    clf.save(tmp_path / "fit.nc", include_data=True)
    for copy in clf, hb.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(clf)):
        assert "mine" in str(copy.model_)
        assert "'mine'" in str(copy.diagnose())
        with pytest.raises(ValueError, match="'mine'"):
            copy.loo_proba(groups=np.arange(40) % 2)


def test_pareto_k_is_that_of_arviz(fitted):
    k = leave_out(fitted.posterior_).pareto_k
    with warnings.catch_warnings(action="ignore"):
        theirs = az.loo(fitted.idata_, pointwise=True).pareto_k.to_numpy()
    assert k.any()
    np.testing.assert_allclose(k[k != 0], theirs[k != 0], atol=0.01)


def test_the_checks_see_nan_and_the_tails(fitted):
    idata = fitted.idata_.copy(deep=True)
    idata["posterior"]["weights"][0, 0, 1, 0] = np.nan
    assert not fitted.model_.diagnose(idata).ok
    draws = np.random.default_rng(0).normal(size=(4, 500))
    draws[:, :50] *= 5
    rhat, bulk, tail = mixing({"": draws})
    assert (bulk, tail) == pytest.approx(
        [float(az.ess(draws, **how)) for how in ({}, {"method": "tail", "prob": 0.05})]
    )
    assert "tails" in str(Diagnosis(1.0, bulk, 0, min_tail_ess=tail))
    assert not Diagnosis(rhat, bulk, 0, min_tail_ess=tail).ok


def test_no_filter_that_hides_warnings_is_ever_set(fitted, monkeypatch):
    hidden, usual = [], warnings.simplefilter

    def watch(action, category=Warning, *rest, **options):
        hidden.append(action == "ignore" and issubclass(hb.SamplingWarning, category))
        usual(action, category, *rest, **options)

    monkeypatch.setattr(warnings, "simplefilter", watch)
    X, y, _ = blobs(60)
    with pytest.warns(hb.SamplingWarning):
        hb.HybridClassifier(**QUICK).fit(X.round(), y)
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: fitted.review_labels(), range(8)))
    assert not any(hidden)
    assert warnings.filters == before
