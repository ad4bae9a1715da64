import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import KFold, cross_val_predict

import hybridbayes as hb

from ..helpers import blobs, encoded, labels_of, quick_fit, read


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", None, np.nan, "b"], ["a", "b"]),
        (["b", "a", np.ma.masked, None, "b"], ["a", "b"]),
        (["b ", " a", "", "  ", "b"], ["a", "b"]),
        (np.array(["b", "a", "", "", "b"]), ["a", "b"]),
        (pd.Series(["b", "a", pd.NA, None, "b"], dtype="string[pyarrow]"), ["a", "b"]),
        (pd.Series(pd.Categorical(["b", "a", None, None, "b"], list("bza"))), ["a", "b"]),
        (pl.Series(["b", "a", None, None, "b"]), ["a", "b"]),
        ([10, 9, None, pd.NA, 10], [9, 10]),
        (pd.Series([10, 9, None, None, 10], dtype="Int64"), [9, 10]),
        (pd.Categorical([10, 9, None, None, 10]), [9, 10]),
        (pl.Series([10, 9, None, None, 10]), [9, 10]),
        (np.array([1, 0, np.nan, np.nan, 1]), [0.0, 1.0]),
        (pd.Series([True, False, None, None, True], dtype="boolean"), [False, True]),
        (np.ma.masked_array([10, 9, 9, 3, 10], [0, 0, 1, 1, 0]), [9, 10]),
        (np.ma.masked_array(list("baacb"), [0, 0, 1, 1, 0]), ["a", "b"]),
        (xr.DataArray([1, 0, np.nan, np.nan, 1]), [0.0, 1.0]),
        (pa.array([10, 9, None, None, 10]), [9, 10]),
        (pa.chunked_array([["b", "a"], [None, None, "b"]]), ["a", "b"]),
        (pl.Series(["b", "a", None, None, "b"], dtype=pl.Categorical), ["a", "b"]),
        ([1, -1, None, None, 1], [-1, 1]),
    ],
)
def test_labels_come_back_as_they_went_in(y, classes):
    found, codes = encoded(y, "auto")
    assert [(type(c), c) for c in found.tolist()] == [(type(c), c) for c in classes]
    assert list(codes) == [1, 0, -1, -1, 1]


@pytest.mark.parametrize("y", [[0, 1, -1], ["a", "b", "-1"], ["a", "b", -1], [0.0, -1.0, np.nan]])
def test_minus_one_is_ambiguous(y):
    with pytest.raises(ValueError, match=r"unlabeled_value=-1.*unlabeled_value=None"):
        encoded(y, "auto")


def test_the_user_settles_what_minus_one_is():
    assert list(encoded([0, 1, -1], -1)[1]) == [0, 1, -1]
    assert list(encoded(["a", "b", " -1"], -1)[1]) == [0, 1, -1]
    assert list(encoded([0, 1, -1], None)[1]) == [1, 2, 0]
    assert list(encoded(["a", "?", "b"], "?")[1]) == [0, -1, 1]


def test_labels_that_differ_in_case_are_classes_only_if_the_dtype_says_so():
    y = pd.Series(["yes", "Yes", "no"])
    for spelled in y, pd.DataFrame({"ann": y, "bo": y}), [{"yes", "no"}, "Yes", "no"]:
        with pytest.raises(ValueError, match=r"'Yes' and 'yes'.*str.lower.*astype"):
            labels_of(spelled, "auto")
    listed = y.astype("category")
    for spelled in listed, pd.DataFrame({"ann": listed, "bo": listed}):
        assert labels_of(spelled, "auto").classes.tolist() == ["Yes", "no", "yes"]


@pytest.mark.parametrize("word", ["nan", "<NA>", "unlabeled", "No label"])
def test_a_label_that_can_only_be_a_marker_is_refused(word):
    with pytest.raises(ValueError, match=f"unlabeled_value='{word}'"):
        encoded(["a", "b", word], "auto")
    assert list(encoded(["a", "b", word], word)[1]) == [0, 1, -1]
    assert word in encoded(["a", "b", word], None)[0]


def test_declared_classes_may_be_half_steps(tmp_path):
    X = blobs()[0]
    stars = (X.x0.rank(pct=True) * 2).round() / 2 + 1
    y = stars.where(X.index < 60).astype(pd.CategoricalDtype([1, 1.5, 2], ordered=True))
    quick_fit(X, y, coupling=0).save(tmp_path / "fit.nc")
    clf = hb.load(tmp_path / "fit.nc")
    assert clf.classes_.tolist() == [1, 1.5, 2]
    accuracy = (clf.predict(X) == stars).mean()
    assert accuracy > 0.8
    assert clf.score(X, stars) == hb.labeled_scorer("accuracy")(clf, X, stars) == accuracy
    chances = clf.predict_proba(X)[X.index, (2 * stars - 2).astype(int)]
    assert hb.labeled_scorer()(clf, X, stars) == pytest.approx(np.log(chances).mean())
    assert clf.prevalence(X, stars)["mean"][1.5] == pytest.approx((stars == 1.5).mean(), abs=0.02)


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, "a"], "mixes text and numbers"), ([0.5, 1.0], "continuous"), (np.eye(2), "1d")],
)
def test_unusable_labels(y, message):
    with pytest.raises(ValueError, match=message):
        encoded(y, "auto")


@pytest.mark.parametrize("word", ["None", "N/A", "unknown", "NULL"])
def test_a_word_for_no_label_warns_unless_it_is_said_to_be_a_class(word):
    with pytest.warns(UserWarning, match=f"unlabeled_value='{word}'"):
        encoded(["a", "b", word], "auto")
    assert word in encoded(["a", "b", word], None)[0]


def test_a_marker_that_no_row_has_warns_in_fitting_alone():
    X, _, truth = blobs()
    with pytest.warns(UserWarning, match="unlabeled_value='-' matches no row"):
        read(X, truth, "-")
    assert (encoded(truth, "-")[1] >= 0).all()


class Reader(ClassifierMixin, BaseEstimator):
    """Reads its input as our classifiers do, and samples nothing."""

    def __init__(self, unlabeled_value="auto"):
        self.unlabeled_value = unlabeled_value

    def fit(self, X, y):
        self.classes_ = read(X, y, self.unlabeled_value)[1].classes
        return self

    def predict_proba(self, X):
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


FOLDS = KFold(2, shuffle=True, random_state=0)
WRAPPERS = {
    "folds": lambda clf, X, y: cross_val_predict(clf, X, y, cv=FOLDS, method="predict_proba"),
    "voting": lambda clf, X, y: VotingClassifier([("a", clf)]).fit(X, y),
    "bagging": lambda clf, X, y: BaggingClassifier(clf, 2, random_state=0).fit(X, y),
    "calibration": lambda clf, X, y: CalibratedClassifierCV(clf, cv=FOLDS).fit(X, y),
}


@pytest.mark.filterwarnings("ignore:unlabeled_value=-1 matches no row")
@pytest.mark.parametrize(
    ("name", "marker"), [*((name, -1) for name in WRAPPERS), ("folds", np.nan)]
)
def test_a_wrapper_that_makes_a_class_of_unlabeled_rows_is_refused(name, marker):
    X, truth = blobs()[0], np.arange(120) % 2
    y = np.where(np.arange(120) < 30, truth, marker)
    with pytest.raises(ValueError, match=r"unlabeled rows.*FrozenEstimator"):
        WRAPPERS[name](Reader(-1 if marker == -1 else "auto"), X, y)
    assert WRAPPERS[name](Reader(), X, truth) is not None  # and silent on full labels


@pytest.mark.parametrize("name", ["folds", "voting", "bagging"])
@pytest.mark.parametrize("labels", [[0, 1, -1], ["a", "b", ""]])
def test_a_marker_that_the_wrapper_has_recoded_is_seen(name, labels):
    with pytest.raises(ValueError, match="made a class of the unlabeled rows"):
        WRAPPERS[name](Reader(), blobs()[0], np.resize(labels, 120))


def test_minus_one_may_be_a_class_in_a_wrapper():
    y = np.resize([-1, 0, 1], 120)
    assert WRAPPERS["voting"](Reader(None), blobs()[0], y).classes_.tolist() == [-1, 0, 1]


def test_folds_that_leave_y_alone_are_silent():
    y = np.where(np.arange(120) < 30, np.arange(120) % 2, -1)
    assert set(cross_val_predict(Reader(-1), blobs()[0], y, cv=FOLDS)) == {0}
