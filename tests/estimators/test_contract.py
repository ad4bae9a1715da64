"""scikit-learn's contract."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hybridbayes as hb

from ..helpers import QUICK, blobs, quick_fit

SHORT = QUICK | {"draws": 20, "tune": 30, "chains": 1}


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning", "ignore:JoDiG takes")
@pytest.mark.slow
@parametrize_with_checks(
    [hb.HybridClassifier(**SHORT), hb.JoDiGClassifier(**SHORT)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "they agree within Monte Carlo error"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
def test_search_over_blocks_and_priors_in_a_pipeline():
    X, y, _ = blobs(n_labeled=60)
    rows = np.random.default_rng(0).permutation(120)
    pipeline = make_pipeline(StandardScaler(), hb.HybridClassifier(coupling=0, **QUICK))
    timid = {"weight_scale": hb.Prior("LogNormal", mu=-6, sigma=0.1)}
    grid = {
        "hybridclassifier__priors": [timid, None],
        "hybridclassifier__blocks": [[hb.Gaussian([0, 1])]],
    }
    search = GridSearchCV(pipeline, grid, scoring=hb.labeled_scorer(), cv=KFold(2))
    search.fit(X.iloc[rows], y[rows])
    assert search.best_params_["hybridclassifier__priors"] is None
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(-np.log(2), abs=0.1)


def test_clone_and_pickle(fitted, table):
    options = {
        "blocks": [hb.Mixture(n_components=3)],
        "coupling": hb.Distance(hb.Prior("HalfNormal")),
    }
    assert clone(hb.JoDiGClassifier(**options)).get_params().items() >= options.items()
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(table[0]), fitted.predict_proba(table[0]))
    assert "rho" in copy.model_.pymc.named_vars


def test_predictions_come_from_the_draws(fitted, table):
    X = table[0][::7]
    draws = fitted.predict_proba_draws(X)
    assert draws.dims == ("chain", "draw", "row", "class_")
    assert (list(draws.row.values), list(draws.class_.values)) == (list(X.index), ["no", "yes"])
    np.testing.assert_allclose(draws.mean(("chain", "draw")), fitted.predict_proba(X))
    assert list(fitted.predict(X)) == list(draws.mean(("chain", "draw")).idxmax("class_").values)

    interval = fitted.predict_interval(X, prob=0.5)
    assert interval.index.equals(X.index)
    assert list(interval["yes"]) == ["mean", "lower", "upper"]
    np.testing.assert_allclose(interval["yes", "mean"], fitted.predict_proba(X)[:, 1])
    quartiles = draws.sel(class_="no").quantile([0.25, 0.75], ("chain", "draw"))
    np.testing.assert_allclose(interval["no"][["lower", "upper"]].T, quartiles)
    with pytest.raises(ValueError, match="prob"):
        fitted.predict_interval(X, prob=89)


def test_score_skips_unlabeled_rows(fitted, table):
    X, _, truth = table
    y = np.where(np.arange(120) % 3, truth, None)
    assert fitted.score(X, y) == (fitted.predict(X) == truth)[pd.notna(y)].mean()
    with pytest.raises(ValueError, match="different indexes"):
        fitted.score(X, pd.Series(y))


def test_seeds_and_threads():
    tables = [blobs()[:2], blobs(90, 4, classes=(1, 2, 3))[:2]]

    def weights(table, seed=0):
        return (
            hb.HybridClassifier(**QUICK | {"random_state": seed})
            .fit(*table)
            .idata_["posterior"]["weights"]
        )

    with warnings.catch_warnings(action="ignore", category=hb.SamplingWarning):
        alone = list(map(weights, tables))
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(weights, tables))
        other = weights(tables[0], np.random.RandomState(1))
    assert all(a.equals(b) for a, b in zip(alone, together, strict=True))
    assert not other.equals(alone[0])


def test_a_failed_or_interrupted_fit_changes_nothing(monkeypatch):
    X, y, _ = blobs()
    clf = quick_fit(X, y)
    before, started, cancelled = dict(vars(clf)), set(), set()

    class Interrupted:
        def __init__(self, *args, **options):
            started.add(self)

        def wait(self, timeout):
            raise KeyboardInterrupt

        def cancel(self):
            cancelled.add(self)

    with pytest.raises(ValueError, match="one class"):
        clf.fit(X[["x0"]], ["a"] * 120)
    with pytest.raises(hb.SamplingWarning):  # warnings are errors here
        clf.fit(X[["x0"]], y)
    monkeypatch.setattr("nutpie.sample", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        clf.fit(X[["x0"]], y)
    assert started  # not always one for each chain: short of threads, they take turns
    assert cancelled == started
    assert vars(clf).keys() == before.keys()
    assert all(value is before[key] for key, value in vars(clf).items())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning", "ignore:.*use of fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_folds_in_other_processes_score_as_they_do_here(backend):
    X, y, _ = blobs(n_labeled=120, gap=1)
    clf, options = hb.HybridClassifier(**SHORT), {"cv": 2, "scoring": "neg_log_loss"}
    here = cross_val_score(clf, X, y, **options)
    with joblib.parallel_config(backend):
        np.testing.assert_allclose(cross_val_score(clf, X, y, n_jobs=2, **options), here)
