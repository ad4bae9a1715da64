"""Wild cells, changed units and columns that only rounding moves."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.data.table import Table

from ..helpers import Poisson, read, same_model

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
        ("glucose", [-999, 999, 9998, 999999, 1e30, 123456] * 4),
        ("glucose", [54321] * 50),
        ("glucose", [1e308, -1e308]),
        ("glucose", [65535] * 120),
        ("glucose", [500, 5000, 500000]),
        ("glucose", [11000, 12300, 9800, 10500, 13100]),
        ("glucose", [-9] * 14),
        ("glucose", [-1] * 14),
        ("income", [-999] * 10),
        ("visits", [99] * 10),
    ],
)
def test_wild_cells_are_as_good_as_missing(name, values):
    wild, gaps = spoil(name, values), spoil(name, [np.nan] * len(values))
    with pytest.warns(UserWarning, match=f"{len(values)} in column '{name}'") as caught:
        raw = learn(wild).read(wild)
    assert len(caught) == 1
    assert f"{min(values):.12g}" in str(caught[0].message)
    np.testing.assert_array_equal(raw, gaps)
    assert [c.scaler for c in learn(wild).columns] == [c.scaler for c in learn(gaps).columns]
    with pytest.warns(UserWarning, match=f"{len(values)} in column '{name}'") as caught:
        np.testing.assert_array_equal(np.vstack(list(learn(X).chunks(wild, 7))), gaps)
    assert len(caught) == 1


@pytest.mark.parametrize("block", [hb.Counts, Poisson, hb.StudentT, hb.Discriminative])
def test_every_block_is_spared(block):
    blocks = [block(["visits"])]
    with pytest.warns(UserWarning, match="'visits'"):
        model = hb.hybrid_model(spoil("visits", [-999, 999999]), Y, blocks=blocks)
    assert same_model(model, hb.hybrid_model(spoil("visits", [np.nan] * 2), Y, blocks=blocks))


@pytest.mark.parametrize(("label", "n_rows"), [(None, N), (1, N + 1)])
def test_a_totals_row_is_kept_only_for_its_label(label, n_rows):
    table = X.drop(columns="income")
    table.loc[N] = table.sum()
    with pytest.warns(UserWarning, match="'glucose'.*'age'.*'visits'") as caught:
        rows = read(table, [*Y, label])[2]
    assert (len(caught), len(rows.raw)) == (1, n_rows)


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
    np.testing.assert_array_equal(learn(old).read(new), new)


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
    np.testing.assert_array_equal(learn(wild).read(wild, tame=False), wild)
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
    assert table.rate.nunique() > 1 < table.nothing.nunique()
    assert learn(table).ignored == (("rate", "constant"), ("nothing", "constant"))


def test_a_long_column_gets_nearly_the_exponent_of_all_its_cells():
    x = np.random.default_rng(0).gamma(2, size=100_000)
    power = learn(x[:, None]).columns[0].scaler.power
    assert power == pytest.approx(stats.yeojohnson_normmax(stats.zscore(x)), abs=0.005)


@pytest.mark.parametrize(
    ("values", "extent"),
    [
        ([0.0123, 51.3, 87.65], (0.012, 88)),
        ([1, 7, 18], (1, 18)),
        ([-0.3, 0.1, 0], (-0.3, 0.1)),
        ([1e8 + 0.123, 1e8 + 2, 1e8 + 4.56], (1e8 + 0.1, 1e8 + 4.6)),
    ],
)
def test_the_training_range_is_kept_rounded_outwards(values, extent):
    assert learn(np.array(values)[:, None]).columns[0].extent == extent
