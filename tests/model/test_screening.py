import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb

from ..helpers import Poisson, as_idata, quick_fit, random_point

Y = np.arange(200) % 2


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "normal": rng.normal(Y, 1),
            "skewed": rng.exponential(1, 200) ** 2,
            "unequal": rng.normal(0, 1 + 3 * Y),
            "flag": rng.integers(2, size=200),
            "word": rng.choice(list("abc"), 200),
        }
    )


def test_partition_follows_scipys_tests(X):
    partition = hb.jodig_model(X, Y).partition
    assert list(partition.columns) == ["block", "test", "p_value", "reason"]
    assert list(partition.block) == ["generative"] + ["discriminative"] * 4
    assert list(partition.test[1:]) == [
        "Shapiro-Wilk",
        "Brown-Forsythe",
        "not tested",
        "not tested",
    ]
    assert partition.reason["flag"] == "not continuous"
    for name in ["normal", "skewed", "unequal"]:
        a, b = X[name][Y == 0], X[name][Y == 1]
        smallest = min(stats.shapiro(a)[1], stats.shapiro(b)[1], stats.levene(a, b)[1])
        assert partition.p_value[name] == pytest.approx(min(1, 3 * smallest), rel=1e-6)


def test_only_labeled_rows_are_tested(X):
    y = np.where(np.arange(200) < 100, Y, None)
    spoiled = X.assign(normal=np.where(np.arange(200) < 100, X.normal, X.skewed))
    assert hb.jodig_model(spoiled, y).partition.block["normal"] == "generative"


def test_columns_can_be_pinned_to_either_side(X):
    blocks = [hb.Discriminative(["normal"]), hb.Gaussian(["skewed"], screen=False)]
    partition = hb.jodig_model(X, Y, blocks=blocks).partition
    assert list(partition.block[:2]) == ["discriminative", "generative"]
    assert partition.reason[:2].str.contains("pinned").all()


@pytest.mark.parametrize("covariance_type", ["per_class", "diagonal"])
def test_unequal_spread_is_no_fault_where_the_family_allows_it(X, covariance_type):
    model = hb.jodig_model(X, Y, blocks=[hb.Gaussian(covariance_type=covariance_type)])
    assert list(model.partition.block[1:3]) == ["discriminative", "generative"]


def test_each_family_tests_its_own_assumption():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = pd.DataFrame(
        {
            "counts": rng.negative_binomial(2, 1 / (2 + 2 * y)),
            "lumpy": rng.poisson(30, 600) * rng.integers(2, size=600),
            "heavy": rng.standard_t(3, 600),
            "skewed": rng.exponential(size=600),
            "clusters": rng.exponential(size=600),
            "word": rng.choice(list("ab"), 600),
            "own": rng.poisson(2, 600),
        }
    )
    blocks = [
        hb.Counts(["counts", "lumpy"]),
        hb.StudentT(["heavy", "skewed"]),
        hb.Mixture(["clusters"]),
        hb.Categorical(["word"]),
        Poisson(["own"]),
    ]
    partition = hb.jodig_model(X, y, blocks=blocks).partition
    assert list(partition.index[partition.block == "discriminative"]) == ["lumpy", "skewed"]
    assert list(partition.test[4:]) == ["not tested"] * 3


def test_a_test_that_cannot_be_run_says_so(X):
    few = hb.jodig_model(X[["skewed"]], [0, 0, 1, 1] + [None] * 196).partition.loc["skewed"]
    assert (few.block, few.test) == ("generative", "not tested")
    assert "too few labeled rows in class 0" in few.reason
    flat = pd.DataFrame({"flat": np.r_[Y[:20], X.normal[20:]]})
    flat = hb.jodig_model(flat, list(Y[:20]) + [None] * 180).partition.loc["flat"]
    assert flat.block == "generative"
    assert "no spread" in flat.reason


@pytest.mark.parametrize("column", ["normal", "skewed"])
@pytest.mark.parametrize("coupling", [0, 1, "learn"])
def test_either_side_may_be_empty(X, column, coupling):
    model = hb.jodig_model(
        X[[column]], Y, coupling=coupling, priors={"gaussian_mean": hb.Prior("Normal")}
    )
    p = model.predict_proba(as_idata(model, random_point(model)), X)
    assert np.allclose(p.sum(axis=1), 1)
    assert p[:, 0].std() > 0


@pytest.mark.parametrize(("n", "alpha"), [(12, 0.05), (90, 0.05), (30, 0.2)])
def test_gaussian_columns_fail_at_no_more_than_alpha(n, alpha):
    y = np.arange(n) % 3
    X = np.random.default_rng(0).normal(size=(n, 500)) + y[:, None]
    share = (hb.jodig_model(X, y, alpha=alpha, coupling=0).partition.block != "generative").mean()
    assert alpha / 4 < share <= alpha + 3 * np.sqrt(alpha * (1 - alpha) / 500)


def test_correlated_sides_warn(X):
    X = X.assign(echo=(X.normal - Y > 0).astype(int))
    with pytest.warns(UserWarning, match="'echo' and 'normal'.*coupling=\"learn\""):
        model = hb.jodig_model(X, Y)
    centred = X[["echo", "normal"]] - X[["echo", "normal"]].groupby(Y).transform("mean")
    assert model.partition.attrs["max_correlation"] == pytest.approx(centred.corr().iloc[0, 1])
    assert "'echo' and 'normal'" in str(hb.jodig_model(X, Y, coupling="learn"))


def test_every_fit_screens_again(X):
    clf = quick_fit(X, Y, hb.JoDiGClassifier)
    assert clf.partition_.block["skewed"] == "discriminative"
    with pytest.warns(hb.SamplingWarning):
        clf.fit(X[:4], Y[:4])
    assert clf.partition_.block["skewed"] == "generative"


def rejected(X, y, **options):
    partition = hb.jodig_model(X, y, coupling="learn", **options).partition
    return (partition.block != "generative").mean()


@pytest.mark.filterwarnings("ignore:JoDiG takes")
@pytest.mark.parametrize(
    ("n", "block", "d"), [(9, hb.Gaussian, 200), (150, hb.Gaussian, 200), (60, hb.StudentT, 30)]
)
def test_rounded_gaussian_columns_fail_at_no_more_than_alpha(n, block, d):
    rows = np.arange(300)
    X = np.round(np.random.default_rng(0).normal(rows[:, None] % 3, 1.5, (300, d)))
    y = np.where(rows < n, rows % 3, None)
    assert rejected(X, y, blocks=[block()]) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / d)


def test_rounded_skewed_columns_and_discrete_ones_still_fail():
    rng = np.random.default_rng(0)
    assert rejected(np.round(rng.exponential(4, (200, 20))), Y) == 1
    assert rejected(rng.binomial(3, 0.5, (200, 20)), Y) == 1


def test_row_order_and_unit_do_not_change_a_verdict_on_rounded_values(X):
    X, order = X[["normal", "unequal"]].round(1), np.random.default_rng(0).permutation(200)
    moved = hb.jodig_model(X.iloc[order] * 1000, Y[order]).partition
    np.testing.assert_allclose(moved.p_value, hb.jodig_model(X, Y).partition.p_value, rtol=1e-6)


def test_too_few_rows_for_a_covariance_leave_the_default_block_to_the_regression():
    X, y = np.random.default_rng(0).normal(size=(11, 8)), np.arange(11) % 2

    def sides(n, labeled=None, **options):
        labels = np.where(np.arange(n) < (labeled or n), y[:n], None)
        return set(hb.jodig_model(X[:n], labels, alpha=1e-6, **options).partition.block)

    assert sides(9) == {"discriminative"}
    assert hb.jodig_model(X[:9], y[:9]).partition.reason.str.startswith("too few rows").all()
    assert sides(10) == sides(9, coupling=1) == sides(9, labeled=8) == {"generative"}
    assert sides(9, blocks=[hb.Gaussian(range(8))]) == {"generative"}


def test_classes_may_overlap_more_where_nothing_else_tempers_the_logits(X):
    some = np.where(np.arange(200) < 100, Y, None)
    tied, unlabeled, learned = (
        hb.jodig_model(X, y, coupling=coupling).priors["gaussian_separation"].params
        for y, coupling in [(Y, 1), (some, 1), (Y, "learn")]
    )
    assert tied == pytest.approx({"mu": np.log(1.5), "sigma": 0.8})
    assert unlabeled == learned == pytest.approx({"mu": np.log(3), "sigma": 0.5})
