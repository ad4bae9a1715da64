"""Finding classes by guesses."""

import numpy as np
import pandas as pd

import hybridbayes as hb
from hybridbayes.campaign.guesses import pick_guessed
from hybridbayes.table.table import Table

GUESSES = ["a"] * 10 + ["B."] * 20 + ["c"] * 6 + ["junk", "rare"]
X = pd.DataFrame({"x": np.arange(38) % 7, "guess": GUESSES, "sure": np.arange(38) / 38})
TABLE = Table(X, columns={"guess": hb.Guess(confidence="sure")})


def picks(given=None, classes=(), n=10, table=TABLE, **options):
    labels = np.array([(given or {}).get(row) for row in X.index], dtype=object)
    return pick_guessed(table, classes, labels, np.flatnonzero(pd.isna(labels)), n, **options)


def test_guesses_and_their_confidence_are_named():
    assert TABLE.guess_columns == ["guess", "sure"]
    assert Table(X).guess_columns == []


def test_the_surest_row_of_each_common_value_is_picked():
    assert picks() == [29, 9, 35]
    assert picks(n=2) == [29, 9]
    assert picks(classes=["a", "b", "rare", "never guessed"]) == [29, 9, 35, 37]
    assert picks(classes=["a", "b"]) == [29, 9]
    assert picks(table=Table(X)) == []


def test_labels_cover_values():
    assert picks({0: "b"}, ["a", "b", "c"]) == [9, 35]
    assert picks({9: "a", 29: "b", 35: "c"}) == []
    assert picks({9: "x", 29: "y"}, ["x", "y", "z"]) == [35]


def test_a_class_is_let_go_after_three_wrong_guesses():
    assert picks({0: "a", 1: "b", 35: "a", 34: "a"}, ["a", "b", "c"]) == [33]
    assert picks({0: "a", 1: "b", 35: "a", 34: "a", 33: "a"}, ["a", "b", "c"]) == []


def test_a_search_gets_the_surest_rows_of_its_class():
    assert picks({29: "b"}, n=3, only="b") == [28, 27, 26]
    assert picks(only="rare") == [37]
    assert picks(only="never guessed") == []
