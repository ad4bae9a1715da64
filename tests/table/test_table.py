"""Tables as people have them give the same model as a clean one, or a message."""

import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hybridbayes as hb

from ..helpers import as_idata, blobs, quick_fit, random_point, same_model


@pytest.fixture
def clean():
    X, y, _ = blobs(60, 2)
    X = X.assign(n=np.arange(60.0) % 11, word=list("abcab") * 12, flag=[True, False, False] * 20)
    X.loc[[2, 40], ["x0", "n"]] = np.nan
    X.loc[5, "word"] = None
    return X, y


def predictor(X, y, **options):
    model = hb.hybrid_model(X, y, **options)
    idata = as_idata(model, random_point(model))
    return lambda rows: model.predict_proba(idata, rows)


SPELLINGS = {
    "nullable": lambda X: X.convert_dtypes(),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda X: X.astype(
        {"word": pd.CategoricalDtype(list("cbaz")), "flag": "category"}
    ),
    "objects": lambda X: X.astype(object),
    "polars": pl.from_pandas,
    "array": lambda X: X.to_numpy(),
    "masked": lambda X: np.ma.masked_array(X.astype(object).fillna(7).to_numpy(), X.isna()),
    "lists": lambda X: X.to_numpy().tolist(),
    "dict": lambda X: X.to_dict("list"),
    "csv": lambda X: pd.read_csv(io.StringIO(X.to_csv(index=False))),
    "strings": lambda X: X.map(str, na_action="ignore"),
    "padded": lambda X: X.map(" {}\xa0".format, na_action="ignore").fillna("  "),
    "some padded": lambda X: X.assign(word=X.word.where(X.index % 2 == 0, X.word + " ")),
    "accents": lambda X: X.assign(
        word=X.word.mask(X.word == "c", np.where(X.index % 2, "c\u00e9", "ce\u0301"))
    ),
    "decimals": lambda X: X.assign(x1=X.x1.map(decimal.Decimal)),
    "flags as numbers": lambda X: X.astype({"flag": int}),
    "useless columns": lambda X: X.assign(one=1.5, none=np.nan, same="a", blank=" "),
    "huge units": lambda X: X.assign(x0=X.x0 * 1e300, x1=X.x1 * 1e-300),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_other_spellings_give_the_same_result(clean, spell):
    X, y = clean
    other = spell(X)
    np.testing.assert_allclose(predictor(other, y)(other), predictor(X, y)(X), atol=1e-6)


@pytest.mark.parametrize("name", ["nullable", "arrow", "polars", "padded", "flags as numbers"])
def test_prediction_need_not_be_spelled_like_training(clean, name):
    X, y = clean
    predict = predictor(X, y)
    np.testing.assert_allclose(predict(SPELLINGS[name](X)), predict(X))


def test_empty_rows_and_useless_columns_are_ignored_and_reported(clean):
    X, y = clean
    padded = X.assign(one=7, none=None).reindex(range(-3, 60))
    model = hb.hybrid_model(padded, [None] * 3 + list(y))
    assert same_model(model, hb.hybrid_model(X, y))
    assert "3 empty unlabeled rows" in str(model)
    assert "one (constant), none (empty)" in str(model)


def test_an_empty_labeled_row_is_kept(clean):
    X, y = clean
    assert "21 (no: 11" in str(hb.hybrid_model(X.reindex(range(61)), [*y, "no"]))


def test_the_callers_data_is_not_changed(clean):
    X, y = SPELLINGS["padded"](clean[0]), clean[1]
    numbers = clean[0][["x0", "x1"]].to_numpy().copy()
    before = X.copy(), y.copy(), numbers.copy()
    predictor(X, y)(X)
    predictor(numbers, y)(numbers)
    pd.testing.assert_frame_equal(X, before[0])
    np.testing.assert_array_equal(y, before[1])
    np.testing.assert_array_equal(numbers, before[2])


@pytest.mark.parametrize("band", ["3+", ">=3", "≥ 3", "3 or more", "3more", "3-5"])
def test_a_short_scale_with_a_band_is_a_category(clean, band):
    X, y = clean[0].assign(children=["0", "1", "2", band] * 15), clean[1]
    declared = X.astype({"children": "category"})
    assert same_model(hb.hybrid_model(X, y), hb.hybrid_model(declared, y))


def stray(value):
    return [value, *map(str, np.arange(59) / 7)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (stray("<5"), "should hold numbers but has '<5'"),
        (["<5", *range(5, 64)], "should hold numbers but has '<5'"),
        (["<1", "1.5", "2.5"] * 20, "should hold numbers but has '<1'"),
        (stray("?"), r"should hold numbers but has '\?'"),
        (stray("1,5"), "should hold numbers but has '1,5'"),
        (["?"] * 50 + list(np.arange(10) / 7), "should hold numbers"),
        (["0", "1"] * 29 + ["1", "?"], "should hold numbers"),
        (["1,5", "2,5", "3,25"] * 20, "should hold numbers but has '1,5'"),
        (["10%", "20%"] * 30, "should hold numbers but has '10%'"),
        ([f"{30 + i / 10} mm" for i in range(60)], "numbers with a unit, such as '30.0 mm'"),
        ([f"{i % 25} mg" for i in range(60)], "numbers with a unit"),
        ([f"{i}.5°C" for i in range(60)], "numbers with a unit"),
        ([f"{i};2.5;a" for i in range(60)], "wrong separator.*sep=';'"),
        (["5/1/2020", "5/2/2020"] * 30, "day or the month first.*pd.to_datetime"),
        (["2020-01-05", "2020-02-05", "soon"] * 20, "'soon' is no whole date"),
        ([np.inf, *range(59)], "infinity.*Replace it"),
        (stray("-inf"), "infinity"),
        ([[1], [2]] * 30, "lists or other objects"),
    ],
)
def test_unusable_columns_are_named(clean, cells, message):
    with pytest.raises(ValueError, match=f"'bad'.*{message}"):
        hb.hybrid_model(clean[0].assign(bad=cells), clean[1])


@pytest.mark.parametrize("name", ["id", "patient_id", "PassengerId", "Unnamed: 0"])
def test_numeric_ids_are_named(clean, name):
    with pytest.warns(UserWarning, match=f"an ID: '{name}'"):
        hb.hybrid_model(clean[0].assign(**{name: range(60)}), clean[1])
    assert "lipid" in str(hb.hybrid_model(clean[0].assign(lipid=range(60)), clean[1]))


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_the_wrong_separator_is_named(clean, separator):
    X = pd.read_csv(io.StringIO(clean[0].to_csv(index=False, sep=separator)))
    with pytest.raises(ValueError, match="wrong separator") as caught:
        hb.hybrid_model(X, clean[1])
    assert f"sep={separator!r}" in str(caught.value)


def test_a_lazy_frame_must_be_collected(clean):
    with pytest.raises(TypeError, match=r"LazyFrame.*X.collect\(\)"):
        hb.hybrid_model(pl.from_pandas(clean[0]).lazy(), clean[1])


def test_a_code_read_as_a_number_is_pointed_out(clean):
    X, y = clean[0].drop(columns="n").assign(site=np.arange(60) % 18 + 1), clean[1]
    said = " ".join(str(hb.hybrid_model(X, y)).split())
    assert "read as numbers site (18 values, 1 to 18). If one is a code" in said
    assert "read as numbers" not in str(hb.hybrid_model(X.astype({"site": "category"}), y))


def test_repeated_names_and_differing_indexes_are_errors(clean):
    X, y = clean
    with pytest.raises(ValueError, match=r"'x0' is repeated. Rename"):
        hb.hybrid_model(X.rename(columns={"x1": "x0"}), y)
    with pytest.raises(ValueError, match="different indexes"):
        hb.hybrid_model(X, pd.Series(y)[::-1])


def test_categories_that_differ_in_case_stay_apart(clean):
    X, y = clean
    with pytest.warns(UserWarning, match="'word', 'A' and 'a' differ only in letter case"):
        model = hb.hybrid_model(X.replace({"word": {"c": "A"}}), y)
    assert {"word=A", "word=a"} <= set(model.pymc.coords["statistic"])


def test_columns_are_matched_by_name(clean):
    X, y = clean
    predict = predictor(X, y)
    np.testing.assert_array_equal(predict(X.iloc[:, ::-1].assign(extra="x")), predict(X))
    with pytest.raises(ValueError, match="X lacks 'x1'"):
        predict(X.drop(columns="x1"))
    with pytest.warns(UserWarning, match="no column names"):
        predict(X.to_numpy())
    with pytest.raises(ValueError, match="'x1' should hold numbers but has '<5'"):
        predict(X.assign(x1="<5"))


@pytest.mark.parametrize("blocks", [None, [hb.Categorical(["word"])]])
def test_a_new_category_counts_as_missing(clean, blocks):
    X, y = clean
    predict = predictor(X, y, blocks=blocks)
    with pytest.warns(UserWarning, match=r"'word'.*'z'.*count as missing") as caught:
        new = predict(X.assign(word="z"))
    assert len(caught) == 1
    np.testing.assert_array_equal(new, predict(X.assign(word=None)))


@pytest.mark.parametrize(
    "block", [hb.Gaussian(), hb.StudentT(), hb.Mixture(), hb.Gaussian(covariance_type="per_class")]
)
def test_far_off_rows_get_probabilities(clean, block):
    X, y = clean
    far = X[:4].assign(x0=[1e308, -1e308, 1e12, np.nan], x1=[1e308, 1e308, 0, -1e30])
    with pytest.warns(UserWarning, match="far outside the rest"):
        p = predictor(X, y, blocks=[block])(far)
    assert np.isfinite(p).all()
    np.testing.assert_allclose(p.sum(axis=1), 1)


AWKWARD = {
    "collinear": lambda X, y: (X.assign(copy=X.x0, total=X.x0 + X.x1), y),
    "wider than long": lambda X, y: blobs(10, 14, 6)[:2],
    "one label in a class": lambda X, y: (X, ["no", "yes"] + ["no", None] * 29),
    "constant in a class": lambda X, y: (X.assign(x0=X.x0 * (X.index % 2)), y),
    "one column": lambda X, y: (X[["x0"]], y),
    "two rows": lambda X, y: (X[:2], y[:2]),
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_awkward_tables_fit(change):
    X, y = change(*blobs(60)[:2])
    p = quick_fit(X, y, blocks=[hb.Gaussian(list(X.columns))]).predict_proba(X)
    assert np.isfinite(p).all()
    np.testing.assert_allclose(p.sum(axis=1), 1)


def test_limits_are_refused_at_once():
    with pytest.raises(ValueError, match="2001 columns and the limit is 2000"):
        hb.hybrid_model(np.broadcast_to(0.0, (10**7, 2001)), [0, 1])
    X, y = pd.DataFrame({"x": np.arange(2020.0)}), np.arange(2020) % 2
    with pytest.raises(ValueError, match="201 classes and the limit is 200"):
        hb.hybrid_model(X, np.arange(4020) % 201)
    with pytest.raises(ValueError, match=r"'x' has 505 different values.*limit is 500"):
        hb.hybrid_model(X % 505, y, blocks=[hb.Categorical(["x"])])
    rng, levels = np.random.default_rng(0), np.arange(4000) % 500  # none of which is rare
    many = pd.DataFrame({f"c{j}": pd.Categorical(rng.permutation(levels)) for j in range(11)})
    with pytest.raises(ValueError, match="limit is 5000"):
        hb.hybrid_model(many, levels % 2)
    with pytest.raises(ValueError, match="65 columns and the limit for its kind is 64"):
        hb.hybrid_model(*blobs(20, 65)[:2], blocks=[hb.Gaussian(covariance_type="per_class")])
