"""Labels and cells that could be taken for something else."""

import io

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.ensemble import VotingClassifier

import hybridbayes as hb

from ..helpers import QUICK, blobs, quick_fit, read, said, same_model

X, Y, TRUTH = blobs()


@pytest.mark.parametrize("dtype", [int, bool, float])
def test_one_hot_labels_are_refused(dtype):
    with pytest.raises(ValueError, match="idxmax"):
        read(X, pd.get_dummies(Y).astype(dtype))


@pytest.mark.parametrize(
    ("y", "message", "classes"),
    [
        (np.where(X.index < 15, 1, -1), "unlabeled_value=-1", [-1, 1]),
        (pd.Categorical(Y, ["no", "yes", "worse"]), "'worse'", ["no", "yes"]),
        (pl.Series(Y.tolist(), dtype=pl.Enum(["no", "yes", "worse"])), "'worse'", ["no", "yes"]),
        (["Not sure", *Y[1:]], "'Not sure' counts as a class", ["Not sure", "no", "yes"]),
        (["don't know", *Y[1:]], "counts as a class", ["don't know", "no", "yes"]),
    ],
)
def test_doubtful_classes_are_kept_and_named(y, message, classes):
    with pytest.warns(UserWarning, match=message):
        assert read(X, y)[1].classes.tolist() == classes


def test_the_silence_of_a_rule_is_evidence():
    X, _, truth = blobs(400, gap=3)
    rng = np.random.default_rng(0)
    fires = {f"r{i}": ("no" if i == 0 else "yes") for i in range(5)}
    y = pd.DataFrame(
        {
            r: np.where(rng.random(400) < np.where(truth == k, 0.4, 0.1), k, None)
            for r, k in fires.items()
        }
    )
    clf = quick_fit(X, y, draws=200, tune=200)
    assert metrics.log_loss(truth, clf.predict_proba(X)) < 0.3
    confusion = clf.idata_["posterior"]["rater_confusion"].mean(["chain", "draw"])
    np.testing.assert_allclose(confusion.sel(rater="r1", given="yes"), [0.1, 0.4], atol=0.08)
    assert len(clf.review_labels()) == y.notna().any(axis=1).sum()
    assert clf.prevalence(X)["mean"].yes == pytest.approx(0.5, abs=0.1)


def test_far_cells_that_the_labels_show_to_be_a_class_are_real():
    def payments(seed):
        rng, fraud = np.random.default_rng(seed), np.arange(600) % 60 == 0
        return pd.DataFrame({"amount": rng.normal(40 + 3000 * fraud, 8 + 300 * fraud)}), fraud

    (table, fraud), (new, _) = payments(0), payments(1)
    table.loc[1, "amount"] = 999999
    with pytest.warns(UserWarning, match=r": 1 in column 'amount' \(999999\)"):
        schema = read(table, np.where(table.index < 150, fraud, None))[0]
    np.testing.assert_array_equal(schema.read(new), new)
    with pytest.warns(UserWarning, match="value: 10 in column"):  # spread over the classes
        read(table, np.where(table.index < 300, table.index // 60 % 2, None))


def test_a_column_that_only_a_few_unlabeled_rows_show_changes_nothing():
    model = hb.hybrid_model(X.assign(rare=X.x0.where(X.index >= 112)), Y)
    assert "rare (nearly empty)" in str(model)
    assert same_model(model, hb.hybrid_model(X, Y))


@pytest.mark.parametrize("cells", [["a", "b"], ["1.5", "2"], ["2024-01-01", "2024-02-01"]])
def test_a_cell_of_any_column_has_a_limit(cells):
    table = X.assign(a=cells * 60)
    long = table.assign(a=table.a.mask(table.index == 0, "7" * 100_001))
    with pytest.raises(ValueError, match="'a' has a text of 100001 characters"):
        read(long, Y)
    with pytest.raises(ValueError, match="'a' has a text of 100001 characters"):
        read(table, Y)[0].read(long)


def test_long_ids_with_a_gap_stay_apart():
    ids = pl.Series("site", [None, *(2**62 + i % 3 for i in range(119))])
    model = hb.hybrid_model(pl.from_pandas(X).with_columns(ids), Y, blocks=[hb.Group("site")])
    assert "site (4 with labels)" in str(model)


@pytest.mark.parametrize("block", [hb.Group, hb.Categorical])
def test_levels_of_32_bits_survive_a_file(block):
    table = X.assign(dose=np.resize(np.float32([0.1, 0.7, 1.3]), 120))
    schema = hb.hybrid_model(table, Y, blocks=[block("dose")])._joint.spec.schema
    again = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    np.testing.assert_array_equal(schema.read(again)[:, -1], np.arange(120) % 3)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_narwhals_frames_are_scored(fitted, table, kind):
    assert fitted.score(narwhals.from_native(kind(table[0])), table[2]) == fitted.score(
        table[0], table[2]
    )


def test_the_scorer_takes_weights_and_an_unseen_class(fitted, table):
    rows, weights = table[0][:10], np.arange(10.0)
    y, p = [*table[2][:9], "other"], fitted.predict_proba(rows)
    expected = metrics.log_loss(y, np.insert(p, 1, 0, axis=1), sample_weight=weights)
    assert hb.labeled_scorer()(fitted, rows, y, sample_weight=weights) == pytest.approx(-expected)
    assert hb.labeled_scorer("accuracy")(fitted, rows, y) == fitted.score(rows, y)


def test_an_ensemble_with_one_large_class_is_no_false_alarm():
    ensemble = VotingClassifier([("ours", hb.HybridClassifier(coupling=0, **QUICK))])
    assert not said(ensemble.fit, X, np.minimum(np.arange(120) % 10, 2))


def test_labeled_rows_are_suggested_last(fitted, table):
    assert set(fitted.suggest_labels(table[0], 120)[100:]) == set(range(20))
