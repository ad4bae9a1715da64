"""Reading guesses and their confidence."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.io.schema import encode
from hybridbayes.table.encoders.wording import Names

from .columns import encoder_of

SURE = {"guess": hb.Guess(confidence="sure")}


def schema_of(X, columns=SURE, classes="ab"):
    y = [*classes, *classes] + [None] * (len(X) - 2 * len(classes))
    return hb.hybrid_model(X, y, columns=columns)._joint.spec.schema


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"guess": rng.choice(["a", "b"], 200), "sure": rng.random(200).round(2)})


@pytest.mark.parametrize(
    ("classes", "guesses"),
    [
        (["fee", "lost_card"], ["Lost card.", " 'lost_card' ", "**LOST-CARD**", "“lost  card”."]),
        (["fee", "lost card"], ["Label: lost_card", '{"intent": "Lost card"}', "lost card: gone"]),
        ([0, 1], [1, 1.0, "1", "1.0", "1.", True, "True.", "Yes"]),
        ([False, True], [1, 1.0, "1", "true", np.True_]),
        ([1, -1], ["-1", -1.0]),
        (["C#", "C++", "C"], ["c++."]),
        (["aa", "Aa"], ["Aa"]),
    ],
)
def test_a_guess_is_found_as_models_write_it(classes, guesses):
    assert [Names(classes).find(guess) for guess in guesses] == [1] * len(guesses)


@pytest.mark.parametrize("guess", ["not fee", "fee or card", "fee: card", "AA", "", ".", 2])
def test_what_is_no_class_or_could_be_two_is_no_guess(guess):
    assert Names(["fee", "card", "aa", "Aa"]).find(guess) == -1


def test_messy_guesses_are_read_as_clean_ones_and_junk_as_missing(frame):
    junk = frame.index % 5 == 4
    clean = frame.assign(guess=frame.guess.mask(junk))
    spelled = frame.guess.where(frame.index % 2 == 0, "Label: " + frame.guess.str.upper() + ".")
    messy = frame.assign(guess=spelled.mask(junk, "I cannot tell"))
    np.testing.assert_array_equal(schema_of(messy).read(messy), schema_of(clean).read(clean))


def test_a_guess_is_never_inferred_and_its_confidence_is_no_feature(frame):
    assert len(schema_of(frame, None).features) == 2
    assert schema_of(frame).features == ()


@pytest.mark.parametrize(
    "respell",
    [
        lambda x: 100 * x,
        lambda x: (100 * x).map("{:.0f}%".format),
        lambda x: x.map("{:.2f}".format).str.replace(".", ","),
        lambda x: x.astype(np.float32),
    ],
)
def test_a_confidence_may_be_a_share_or_a_percentage_at_any_time(frame, respell):
    other = frame.assign(sure=respell(frame.sure))
    expected = schema_of(frame).read(frame)
    np.testing.assert_array_equal(schema_of(other).read(other), expected)
    is_clear = frame.sure > 0.01  # 1 could be a share
    np.testing.assert_array_equal(schema_of(frame).read(other)[is_clear], expected[is_clear])


@pytest.mark.parametrize("respell", [np.exp, stats.rankdata, lambda x: x**9])
def test_only_the_order_of_a_confidence_counts(frame, respell):
    other = frame.assign(sure=respell(frame.sure))
    ranks = schema_of(other).read(other)[:, -1] / np.sqrt(12) + 0.5
    np.testing.assert_allclose(ranks, stats.rankdata(frame.sure) / len(frame), atol=0.06)


def test_no_rare_guess_and_no_one_confidence_is_kept(frame):
    frame["sure"] = np.random.default_rng(0).random(len(frame))
    frame.loc[:3, "guess"] = "ask smith"
    schema = schema_of(frame, classes="abc")
    assert "smith" not in json.dumps(encode(schema))
    assert not np.isin(schema.encoder("sure").state["steps"], frame.sure).any()


def test_guesses_that_say_nothing_are_left_out_with_their_confidence(frame):
    X = frame.assign(guess=["a", "A."] * 100, x=np.arange(200) % 7)
    assert dict(schema_of(X).ignored) == {"guess": "constant", "sure": "its guess was left out"}
    assert encoder_of(["a", None] * 20, columns={"a": hb.Guess()}).values == ["a"]


def test_mistakes_name_their_cause(frame):
    with pytest.raises(ValueError, match="'sure', which X does not have"):
        schema_of(frame[["guess"]])
    with pytest.raises(ValueError, match="nothing else besides"):
        schema_of(frame, SURE | {"sure": "category"})
    with pytest.raises(ValueError, match="nothing else besides"):
        schema_of(frame, {"guess": hb.Guess(confidence="guess")})
    with pytest.raises(ValueError, match=r"has 'high'\. Give numbers"):
        schema_of(frame.assign(sure=["high", "low"] * 100))
    with pytest.raises(ValueError, match="name of a column of X, not a Series"):
        hb.Guess(confidence=frame.sure)
