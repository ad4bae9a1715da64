import numpy as np
import pandas as pd
import polars as pl
import pytest

from hybridbayes.data.labels import encode_labels


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", None, np.nan, "b"], ["a", "b"]),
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
        ([1, -1, None, None, 1], [-1, 1]),
    ],
)
def test_labels_come_back_as_they_went_in(y, classes):
    found, codes = encode_labels(y, "auto")
    assert [(type(c), c) for c in found.tolist()] == [(type(c), c) for c in classes]
    assert list(codes) == [1, 0, -1, -1, 1]


@pytest.mark.parametrize("y", [[0, 1, -1], ["a", "b", "-1"], ["a", "b", -1], [0.0, -1.0, np.nan]])
def test_minus_one_is_ambiguous(y):
    with pytest.raises(ValueError, match=r"unlabeled_value=-1.*unlabeled_value=None"):
        encode_labels(y, "auto")


def test_the_user_settles_what_minus_one_is():
    assert list(encode_labels([0, 1, -1], -1)[1]) == [0, 1, -1]
    assert list(encode_labels(["a", "b", " -1"], -1)[1]) == [0, 1, -1]
    assert list(encode_labels([0, 1, -1], None)[1]) == [1, 2, 0]
    assert list(encode_labels(["a", "?", "b"], "?")[1]) == [0, -1, 1]


def test_labels_that_differ_in_case_stay_apart():
    with pytest.warns(UserWarning, match="'Yes' and 'yes'"):
        assert len(encode_labels(["yes", "Yes", "no"], "auto")[0]) == 3


def test_a_label_that_looks_like_a_marker_warns():
    with pytest.warns(UserWarning, match="unlabeled_value='nan'"):
        encode_labels(np.array(["a", "b", np.nan]), "auto")


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, "a"], "mixes text and numbers"), ([0.5, 1.0], "continuous"), (np.eye(2), "1d")],
)
def test_unusable_labels(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y, "auto")
