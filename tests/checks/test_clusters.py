"""The note about a cluster without labels, and where suggestions go then."""

import re

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.checks.notes import unlabeled_cluster
from hybridbayes.posterior.posterior import Posterior

from ..helpers import as_idata, blobs, quick_fit, random_point

X, _, TRUTH = blobs(240, 3, gap=8, classes=("a", "b", "c"))
X.index = [f"patient {i}" for i in range(240)]
Y = np.where((np.arange(240) < 45) & (TRUTH != "c"), TRUTH, None)


def note(X, y):
    model = hb.hybrid_model(X, y, coupling=0)
    return unlabeled_cluster(Posterior(model._joint, as_idata(model, random_point(model))))


@pytest.fixture(scope="module")
def blind():
    with pytest.warns(UserWarning, match="a class that no label shows"):
        return quick_fit(X, Y)


def test_the_note_counts_the_rows_and_names_some(blind):
    text = dict(blind.diagnose().notes)["unlabeled cluster"]
    assert "About 80 unlabeled rows" in text
    assert "none of the labels where chance would put 10" in text
    assert [TRUTH[int(i)] for i in re.findall(r"'patient (\d+)'", text)] == ["c"] * 5


def test_suggestions_go_there_first_but_not_only(blind):
    picks = TRUTH[45:][blind.suggest_labels(X[45:], 6)]
    assert list(picks[[0, 2, 4]]) == ["c"] * 3
    elsewhere = X[45:][TRUTH[45:] != "c"]
    assert len(set(blind.suggest_labels(elsewhere, 6))) == 6


def test_a_file_without_rows_keeps_the_place_but_no_name(blind, tmp_path):
    blind.save(tmp_path / "first.nc")
    hb.load(tmp_path / "first.nc").save(tmp_path / "fit.nc")
    loaded = hb.load(tmp_path / "fit.nc")
    assert b"patient" not in (tmp_path / "fit.nc").read_bytes()
    assert "About 80" in dict(loaded.diagnose().notes)["unlabeled cluster"]
    np.testing.assert_array_equal(loaded.suggest_labels(X, 6), blind.suggest_labels(X, 6))


def test_labels_from_one_corner_are_noted():
    X, _, truth = blobs(400, 12, gap=1)
    corner = X.x0 > 0
    assert note(X, np.where(corner & (corner.cumsum() <= 30), truth, None))


def test_random_labels_are_seldom_noted():
    rng = np.random.default_rng(0)
    notes = [note(X, np.where(rng.random(240) < 0.12, TRUTH, None)) for _ in range(20)]
    assert sum(map(bool, notes)) <= 3  # at 6% each, more would have a chance of 3%


def test_copies_and_nearly_empty_rows_are_no_cluster():
    X, y, _ = blobs(300, 4, 60)
    assert note(X > 0.7, y) is None
    X.iloc[200:, 1:] = np.nan
    assert note(X, y) is None


def test_a_long_table_is_sampled():
    X, _, truth = blobs(30_000, 3, gap=8, classes=("a", "b", "c"))
    text = note(X, np.where((np.arange(30_000) < 900) & (truth != "c"), truth, None)).text
    assert int(re.match(r"About (\d+)", text)[1]) == pytest.approx(10_000, rel=0.1)


def test_a_common_class_may_have_few_labels_by_design():
    X, _, truth = blobs(800, 2, gap=8)
    kept = (truth == "no") | (np.arange(800) < 100)
    X, truth = X[kept], truth[kept]
    y = np.where((np.arange(450) < 80) & ((truth == "yes") | (np.arange(450) < 20)), truth, None)
    assert note(X, y)
    clf = quick_fit(X, pd.Series(y, X.index), label_sampling="by_class", scaling="standardize")
    assert unlabeled_cluster(clf.posterior_) is None
