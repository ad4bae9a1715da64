import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.semi_supervised import LabelSpreading

import hybridbayes as hb
from hybridbayes.estimators.builders import build

from ..helpers import QUICK, blobs

COLUMNS = [
    "model",
    "split",
    "n_labeled",
    "n_unlabeled",
    "metric",
    "score",
    "converged",
    "fit_time",
    "message",
]


def curve(**options):
    models = {
        "ours": hb.HybridClassifier(coupling=0, **QUICK | {"random_state": None}),
        "forest": RandomForestClassifier(5),
        "spreading": LabelSpreading(gamma=1),
    }
    X, y, _ = blobs(n_labeled=60)
    return hb.learning_curve(
        models, X, y, n_labeled=[4, 20], cv=2, random_state=0, progressbar=False, **options
    )


@pytest.fixture(scope="module")
def serial():
    return curve()


def test_the_table(serial):
    assert list(serial.columns) == COLUMNS
    assert len(serial) == 12
    assert (serial.n_labeled + serial.n_unlabeled == 90).all()
    ours = serial[serial.model == "ours"]
    assert not ours.converged.any()
    assert ours.message.str.contains("ESS").all()
    assert ours.groupby("n_labeled").score.mean().is_monotonic_increasing
    assert serial.converged[serial.model == "forest"].all()


@pytest.mark.slow
def test_results_do_not_depend_on_n_jobs(serial):
    pd.testing.assert_frame_equal(
        curve(n_jobs=2).drop(columns="fit_time"), serial.drop(columns="fit_time"), check_exact=True
    )


@pytest.mark.slow
def test_dask_backend(serial):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "n_workers": 1,
        "threads_per_worker": 1,
    }
    with LocalCluster(**options) as cluster, Client(cluster), joblib.parallel_config("dask"):
        remote = curve(n_jobs=2)
    pd.testing.assert_series_equal(remote.score, serial.score, check_exact=True)


def test_scores_are_scikit_learns():
    X, y, _ = blobs(n_labeled=120, gap=1)
    ours = hb.learning_curve(
        {"lr": LogisticRegression()}, X, y, cv=KFold(3), scoring=["accuracy", "neg_log_loss"]
    )
    for metric, scores in ours.groupby("metric").score:
        np.testing.assert_allclose(
            scores, cross_val_score(LogisticRegression(), X, y, cv=KFold(3), scoring=metric)
        )


@pytest.mark.parametrize("grouped", [False, True])
def test_who_sees_which_rows(grouped):
    seen = {"supervised": [], "semi": [], "test": []}

    class Supervised(DummyClassifier):
        def fit(self, X, y):
            seen["supervised"].append(set(X[:, 0]))
            return super().fit(X, y)

    class Semi(LabelSpreading):
        def fit(self, X, y):
            seen["semi"].append((set(X[y >= 0, 0]), set(X[y < 0, 0])))
            return super().fit(X, y)

    def spy(estimator, X, y):
        seen["test"].append(set(X[:, 0]))
        return 0

    X, y = np.arange(120.0)[:, None], blobs(n_labeled=60)[1]
    groups = np.arange(120) % 15 if grouped else None
    hb.learning_curve(
        {"a": Supervised(), "b": Semi()},
        X,
        y,
        n_labeled=[6],
        n_unlabeled=[30],
        cv=3,
        groups=groups,
        scoring=spy,
    )
    assert seen["test"][::2] == seen["test"][1::2]
    assert set.union(*seen["test"]) == set(range(60))
    for alone, (labeled, unlabeled), test in zip(
        seen["supervised"], seen["semi"], seen["test"][::2], strict=True
    ):
        assert (alone, len(labeled), len(unlabeled)) == (labeled, 6, 30)
        size = 15 if grouped else 120
        assert not {row % size for row in labeled | unlabeled} & {row % size for row in test}


def test_a_failed_fit_loses_no_other():
    X, y, _ = blobs(n_labeled=60)
    with pytest.warns(FitFailedWarning, match="2 of 4"):
        table = hb.validation_curve(hb.HybridClassifier(**QUICK), X, y, param_range=[0, 7], cv=2)
    assert list(table.score.isna()) == list(table.param_value == 7) == [False, True] * 2
    assert "coupling must be" in table.message[1]


def test_impossible_requests_are_refused():
    X, y, _ = blobs()
    with pytest.raises(ValueError, match="asks for 50 rows, but a training split has 16"):
        hb.learning_curve({"lr": LogisticRegression()}, X, y, n_labeled=[50])
    with pytest.raises(ValueError, match="group on both sides"):
        hb.learning_curve(
            {"lr": LogisticRegression()}, X, y, cv=[([0, 1], [2])], groups=[0, 1] * 60
        )


def test_each_scorer_gives_its_own_metric():
    X, y = blobs(gap=1)[0], np.arange(120) % 2
    scoring = {
        "f1_score": make_scorer(f1_score),
        "recall_score": make_scorer(recall_score),
        "recall_score_2": make_scorer(recall_score, pos_label=0),
    }
    model, folds = LogisticRegression(), KFold(3)
    table = hb.learning_curve({"lr": model}, X, y, cv=folds, scoring=list(scoring.values()))
    for name, scorer in scoring.items():
        expected = cross_val_score(model, X, y, cv=folds, scoring=scorer)
        np.testing.assert_allclose(table.score[table.metric == name], expected)


def test_the_multiprocessing_backend_gets_a_clear_error():
    X, y, _ = blobs()
    with joblib.parallel_config("multiprocessing"), pytest.raises(ValueError, match="'loky'"):
        hb.learning_curve({"lr": LogisticRegression()}, X, y, n_jobs=2)


def test_a_curve_does_not_miss_the_marker_that_it_removed():
    class Builder(hb.HybridClassifier):
        def fit(self, X, y):
            self.classes_ = build(X, y, self.recipe.model).joint.spec.classes
            return self

    X, y = blobs()[0], np.where(np.arange(120) < 30, np.arange(120) % 2, -1)
    table = hb.learning_curve({"a": Builder(unlabeled_value=-1)}, X, y, cv=2, scoring=lambda *_: 0)
    assert list(table.message) == ["", ""]
