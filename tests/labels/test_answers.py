"""Reading sets of classes, and a column for each rater."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import DataConversionWarning

import hybridbayes as hb

from ..helpers import labels_of

RATERS = {"A": ["a", "b", None, "a", None], "B": ["a", "c", "c", None, None]}
AS_READ = [("a", "a"), ("b", "c"), ("abc", "c"), ("a", "abc"), None]


def spelled(y, unlabeled_value="auto"):
    """For each row, the classes that each rater allows."""
    labels = labels_of(y, unlabeled_value)
    codes = [tuple("".join(map(str, labels.classes[a])) for a in each) for each in labels.answers]
    return [None if code < 0 else codes[code] for code in labels.codes]


@pytest.mark.parametrize(
    "container",
    [list, pd.Series, lambda y: np.array(y, dtype=object), lambda y: pl.Series(y, dtype=pl.Object)],
)
def test_sets(container):
    y = container(["b", {"a", "c"}, None, frozenset("a"), {"a", "b", "c"}, {"c", "a"}])
    assert spelled(y) == [("b",), ("ac",), None, ("a",), None, ("ac",)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_raters(frame):
    assert spelled(frame(RATERS)) == AS_READ
    assert labels_of(frame(RATERS), "auto").raters == ("A", "B")


def test_a_rater_may_give_a_set_or_nothing_at_all():
    y = pd.DataFrame({"A": ["a", {"b", "c"}, None], "B": np.nan})
    assert spelled(y) == [("a", "abc"), ("bc", "abc"), None]


def test_the_marker_holds_for_every_rater():
    y = pd.DataFrame({"A": [0, -1, -1, 2], "B": [1, 1, -1, -1]})
    assert spelled(y, -1) == [("0", "1"), ("012", "1"), None, ("2", "012")]
    with pytest.raises(ValueError, match="unlabeled_value=-1"):
        spelled(y)


def test_one_column_is_plain_labels():
    with pytest.warns(DataConversionWarning):
        labels = labels_of(pd.DataFrame({"A": RATERS["A"]}), "auto")
    assert (labels.raters, labels.codes.tolist()) == ((), [0, 1, -1, 0, -1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None, set(), "b"], "empty set in row 2"),
        (pd.Series([None, "a", set(), "b"], list("wxyz")), "empty set in row 'y'"),
        (pd.DataFrame({"A": ["a", "b"], "B": ["a", set()]}, [7, 9]), "empty set in row 9"),
        ([{"a", "b"}, None], "no labels"),
        (pd.DataFrame({"A": [None], "B": [None]}), "no labels"),
        (["a", ["a", "b"], "c"], "use a set"),
        (["a", {"b", 1}], "mixes text and numbers"),
        (pd.DataFrame([["a", "b"]], columns=["A", "A"]), "must differ"),
        (np.array([["a", "b"], ["b", "b"]]), "pass a DataFrame"),
    ],
)
def test_faults_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        labels_of(y, "auto")


def test_raters_are_paired_with_rows_by_index():
    X = pd.DataFrame({"x": [0.1, 0.5, 0.2, 0.9, 0.7]})
    with pytest.raises(ValueError, match="different indexes"):
        hb.hybrid_model(X, pd.DataFrame(RATERS)[::-1])
