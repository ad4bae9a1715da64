"""Wild cells, changed units and columns that only rounding moves."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.table.encoders.base import Reading
from hybridbayes.table.encoders.number import Number
from hybridbayes.table.table import Table

from ..helpers import Poisson, quick_fit, read, same_model

N = 300


def clinic(n=N, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "glucose": rng.normal(100 + 30 * (np.arange(n) % 2), 10),
            "age": rng.normal(50, 10, n),
            "income": rng.lognormal(10, 1, n),
            "visits": rng.poisson(3, n) * 1.0,
        }
    )


X, Y = clinic(), np.where(np.arange(N) < 20, np.arange(N) % 2, None)


def learn(X, **options):
    return Table(X, "power", **options).schema


def spoil(name, values):
    spoiled = X.copy()
    spoiled.loc[: len(values) - 1, name] = values
    return spoiled


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("glucose", [999999] * 3),
        ("glucose", [-999] * 200),
        ("glucose", [-999, 999, 9999.9, 999999] * 4),
        ("glucose", [65535] * 120),
        ("income", [-999] * 10),
    ],
)
def test_plain_codes_are_as_good_as_missing(name, values):
    wild, gaps = spoil(name, values), spoil(name, [np.nan] * len(values))
    with pytest.warns(UserWarning, match=f"missing: {len(values)} in column '{name}'") as caught:
        raw = learn(wild).read(wild)
    assert len(caught) == 1
    assert f"{min(values):.12g}" in str(caught[0].message)
    np.testing.assert_array_equal(raw, gaps)
    assert [c.scaler for c in learn(wild).columns] == [c.scaler for c in learn(gaps).columns]
    with pytest.warns(UserWarning, match=f"{len(values)} in column '{name}'") as caught:
        np.testing.assert_array_equal(np.vstack(list(learn(X).chunks(wild, 7))), gaps)
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore:Cells far outside")
@pytest.mark.parametrize(
    ("name", "code"), [("glucose", -9), ("glucose", -1), ("glucose", 888), ("visits", 99)]
)
def test_a_doubtful_code_is_one_only_if_training_rows_pile_up_on_it(name, code):
    coded = spoil(name, [code] * 14)
    with pytest.warns(UserWarning, match=f"missing: 14 in column '{name}'"):
        np.testing.assert_array_equal(learn(coded).read(coded), spoil(name, [np.nan] * 14))
    held = learn(X).read(coded)[0, X.columns.get_loc(name)]
    assert code <= held <= X[name].min() or X[name].max() <= held <= code


@pytest.mark.parametrize(
    "values",
    [[54321] * 50, [1e308, -1e308], [500, 5000, 500000], [11000, 12300, 9800, 10500, 13100]],
)
def test_wild_cells_count_as_the_edge_and_leave_the_scale_alone(values):
    wild, gaps = spoil("glucose", values), spoil("glucose", [np.nan] * len(values))
    with pytest.warns(UserWarning, match=f"lowest value: {len(values)} in column 'glucose'"):
        held = learn(wild).read(wild)[: len(values), 0]
    past = np.where(np.array(values) > 0, held - gaps.glucose.max(), gaps.glucose.min() - held)
    assert ((past >= 0) & (past < gaps.glucose.std())).all()
    assert [c.scaler for c in learn(wild).columns] == [c.scaler for c in learn(gaps).columns]


@pytest.mark.filterwarnings("ignore:Cells far outside", "ignore:Column .* training range")
def test_a_prediction_does_not_fall_back_as_a_value_goes_further_out():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"celsius": rng.uniform(0, 30, N).round(), "glucose": X.glucose})
    at_risk = (table.celsius < 5) | (table.glucose > 135)
    table.loc[0, "glucose"] = 123456  # a wild cell, and a labeled one
    clf = quick_fit(table, at_risk.astype(object).where(table.index < 150))
    high = pd.DataFrame({"celsius": 20, "glucose": [X.glucose.max(), 250, 400, 600, 888, 1e9]})
    cold = pd.DataFrame({"celsius": [0, -1, -7, -8, -9, -40], "glucose": 100})
    for new in high, cold:
        edge, *beyond = clf.predict_proba(new)[:, 1]
        assert edge > 0.8
        assert min(beyond) > edge - 0.02
    assert clf.novelty(high)[2:].min() == 1


@pytest.mark.parametrize("block", [hb.Counts, Poisson, hb.StudentT, hb.Discriminative])
def test_every_block_is_spared(block):
    blocks = [block(["visits"])]
    with pytest.warns(UserWarning, match="'visits'"):
        model = hb.hybrid_model(spoil("visits", [-999, 999999]), Y, blocks=blocks)
    assert same_model(model, hb.hybrid_model(spoil("visits", [np.nan] * 2), Y, blocks=blocks))


def test_a_wild_training_cell_counts_unless_its_label_goes_against_it():
    table = spoil("glucose", [54321, 54321])  # the first is of the class with low glucose
    with pytest.warns(UserWarning, match="2 in column 'glucose'"):
        against, along = read(table, Y)[2].raw[:2, 0]
    assert np.isnan(against)
    assert along >= X.glucose.max()


def test_a_totals_row_counts_as_a_high_row():
    table = X.drop(columns="income")
    highest = table.max()
    table.loc[N] = table.sum()
    with pytest.warns(UserWarning, match="'glucose'.*'age'.*'visits'") as caught:
        rows = read(table, [*Y, None])[2]
    assert len(caught) == 1
    assert ((rows.raw[-1] >= highest) & (rows.raw[-1] < 2 * highest)).all()


HONEST = {
    "log-normal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "zero-inflated": lambda rng, n: rng.lognormal(5, 1, n) * (rng.random(n) < 0.05),
    "zero or large": lambda rng, n: rng.normal(1000, 1, n) * (rng.random(n) < 0.9),
    "rare flag": lambda rng, n: (np.arange(n) == 5) * 1.0,
    "blurred flag": lambda rng, n: rng.choice([0.3, 0.1 + 0.2, 1], n, p=[0.45, 0.45, 0.1]),
    "signs": lambda rng, n: rng.choice([-1, 0, 1, 2], n),
    "counts": lambda rng, n: rng.negative_binomial(0.2, 0.02, n),
    "far class": lambda rng, n: rng.normal(1000 * (np.arange(n) % 20 == 0), 1),
    "around a code": lambda rng, n: np.round(rng.normal(999, 1, n)),
}


@pytest.mark.parametrize("draw", HONEST.values(), ids=HONEST)
def test_honest_tails_are_kept(draw):
    rng = np.random.default_rng(0)
    old, new = (np.column_stack([draw(rng, N) for _ in range(20)]) for _ in range(2))
    np.testing.assert_array_equal(learn(old).read(old), old)
    within = new.clip(old.min(axis=0), old.max(axis=0))
    found = learn(old).read(new)
    assert ((np.minimum(new, within) <= found) & (found <= np.maximum(new, within))).all()


@pytest.mark.parametrize(
    ("build", "values"),
    [
        (partial(hb.jodig_model, coupling=1), [280]),
        (partial(hb.jodig_model, coupling=1), [0] * 14),
        (hb.hybrid_model, 11000 + 100 * np.arange(20)),
    ],
)
def test_kept_cells_that_could_pass_for_a_class_are_warned_of(build, values):
    table = spoil("glucose", values)[::-1].drop(columns="income").reset_index(drop=True)
    with pytest.warns(UserWarning, match=f"well apart.*: {len(values)} in column 'glucose'"):
        build(table, Y)
    with warnings.catch_warnings(action="error"):
        build(table, Y, keep_outliers=["glucose"])


def test_a_far_class_that_the_labels_show_is_not_warned_of():
    rare = np.arange(N) % 10 == 0
    with warnings.catch_warnings(action="error"):
        hb.hybrid_model(X.assign(age=X.age + 1000 * rare), np.where(X.index < 30, rare, None))


def test_the_rule_can_be_overruled():
    wild = spoil("age", [999999])
    np.testing.assert_array_equal(learn(wild).read_uncleaned(wild), wild)
    for option in (True, ["age"]):
        np.testing.assert_array_equal(learn(wild, keep_outliers=option).read(wild), wild)
    with pytest.warns(UserWarning, match="'age'"):
        learn(wild, keep_outliers=["income"]).read(wild)
    for option in ("age", None, 1, ["height"]):
        with pytest.raises(ValueError, match="keep_outliers"):
            learn(wild, keep_outliers=option)


@pytest.mark.filterwarnings("ignore:Cells far outside.*\\)\\. Correct")
@pytest.mark.parametrize("factor", [1000, 1 / 1000])
@pytest.mark.parametrize("name", X.columns)
def test_another_unit_warns(name, factor):
    new = clinic(100, 1)
    with pytest.warns(UserWarning, match=f"'{name}'.*training range.*unit"):
        list(learn(X).chunks(new.assign(**{name: new[name] * factor}), 3))


def test_one_row_warns_only_if_it_is_far_outside():
    schema = learn(X)
    with warnings.catch_warnings(action="error"):
        schema.read(X[:2].assign(age=[X.age.max() + 15, X.age.min() - 15]))
        list(schema.chunks(X.assign(age=np.where(X.index < 10, 120, X.age)), 10))
    with pytest.warns(UserWarning, match="'age'.*training range"):
        schema.read(X[:1].assign(age=0.05))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_column_that_only_rounding_moves_is_constant(dtype):
    a, b = X.age.astype(dtype), X.glucose.astype(dtype)
    table = X.assign(
        rate=a * 0.3 / a * b / b,
        nothing=a + b - a - b,
        seconds=1.7e9 + np.arange(N) % 5,
        precise=1e8 + X.age,
        tiny=X.age * 1e-20,
    )
    assert table.rate.nunique() > 1
    assert table.nothing.nunique() > 1
    assert learn(table).ignored == (("rate", "constant"), ("nothing", "constant"))


def test_a_long_column_gets_nearly_the_exponent_of_all_its_cells():
    x = np.random.default_rng(0).gamma(2, size=100_000)
    power = learn(x[:, None]).columns[0].scaler.power
    assert power == pytest.approx(stats.yeojohnson_normmax(stats.zscore(x)), abs=0.005)


@pytest.mark.parametrize("name", ["glucose", "age", "income"])
@pytest.mark.parametrize("digits", [0, 6])
def test_what_is_kept_of_a_range_holds_its_ends_and_quotes_neither(name, digits):
    x = X[name].round(digits)
    (column,) = learn(x.to_frame()).columns
    assert column.extent[0] < x.min()
    assert column.extent[1] > x.max()
    # A small change to the highest row changes nothing, so nothing can be solved for it.
    (other,) = learn(x.mask(x == x.max(), x.max() + 10.0**-digits / 1000).to_frame()).columns
    assert (other.limits, other.code_limits) == (column.limits, column.code_limits)


def test_copies_of_a_row_do_not_make_its_value_an_edge():
    x = pd.Series([*X.age, *[91.37] * 5])
    apart = Number.fit("age", x, Reading(originals=np.arange(N + 5)))
    copied = Number.fit("age", x, Reading(originals=np.arange(N + 5).clip(max=N)))
    assert apart.columns[0].extent[1] == 91.37 < copied.columns[0].extent[1]


def test_a_column_whose_mean_would_give_a_row_away_is_left_out():
    table = X.assign(
        payout=np.where(X.index == 7, 1234.56, 0),
        rare=X.age.where(X.index < 2),
        flag=(X.index == 7) * 1,
    )
    assert learn(table).ignored == (("payout", "nearly constant"), ("rare", "nearly empty"))


def test_a_row_is_scored_on_its_wild_cell_whatever_its_label():
    x = np.r_[600.0, np.random.default_rng(0).normal(100, 15, 199)]
    y = np.r_[False, x[1:] > 110]
    with pytest.warns(UserWarning, match="600"):
        clf = quick_fit(pd.DataFrame({"glucose": x}), y)
    assert np.isnan(clf.model_._joint.rows.raw[0, 0])
    assert clf.loo_proba().loc[0, True] > 0.8
