import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

from hybridbayes.table.encoders.base import Reading
from hybridbayes.table.encoders.choice import fit_encoder
from hybridbayes.table.scaling import Scaler

from ..helpers import encoded

seeded = settings(derandomize=True, max_examples=50, deadline=None, database=None)
finite = st.floats(allow_nan=False, allow_infinity=False)
spaces = st.sampled_from(["", " ", "\t", "  \xa0"])
words = st.text("abcxyzé/<$", min_size=1, max_size=4)
samples = st.lists(st.integers(-500, 500), min_size=4, max_size=30, unique=True).map(np.array)


@seeded
@given(st.lists(st.tuples(st.none() | finite, spaces), min_size=2, max_size=20))
def test_numbers_read_the_same_as_text(cells):
    numbers = pd.Series([value for value, _ in cells], dtype=float)
    text = pd.Series([pad + ("" if value is None else repr(value)) + pad for value, pad in cells])
    encoder, other = (fit_encoder("x", cells, Reading("power")) for cells in (numbers, text))
    assert getattr(other, "columns", other) == getattr(encoder, "columns", encoder)
    if not isinstance(encoder, str):
        np.testing.assert_array_equal(encoder.encode(text)[:, 0], numbers)
        assert np.isfinite(encoder.columns[0].scale(numbers.dropna().to_numpy())).all()


@seeded
@given(st.lists(st.tuples(st.none() | words, spaces), max_size=9))
def test_categories_and_labels_decode_to_what_was_written(cells):
    truth = [word for word, _ in cells]
    assume(len(set(truth) - {None}) > 1)
    text = pd.Series([pad + (word or "") + pad for word, pad in cells])
    encoder = fit_encoder("x", text, Reading())
    codes, unseen = encoder.encode(text)[:, 0], encoder.is_novel(text).any()
    assert [None if np.isnan(code) else encoder.values[int(code)] for code in codes] == truth
    assert not unseen
    classes, codes = encoded(text, "auto")
    assert [None if code < 0 else classes[code] for code in codes] == truth


@seeded
@given(samples, st.integers(-200, 200), st.integers(-(10**4), 10**4), st.booleans())
def test_scaling_ignores_unit_origin_and_order(x, exponent, origin, power):
    moved = (x + origin) * 10.0**exponent
    expected = Scaler.fit(x * 1.0, power=power).forward(x)
    np.testing.assert_allclose(
        Scaler.fit(moved[::-1], power=power).forward(moved), expected, atol=1e-5
    )


@seeded
@given(samples, st.booleans(), finite)
def test_scaling_can_be_undone_and_stays_finite(x, power, far):
    scaler = Scaler.fit(x * 1.0, power=power)
    np.testing.assert_allclose(scaler.backward(scaler.forward(x)), x, atol=1e-6)
    assert np.isfinite(scaler.backward(scaler.forward(np.array([far])) * 3)).all()


def test_power_scaling_is_scikit_learns():
    x = np.random.default_rng(0).gamma(2, size=200)
    expected = make_pipeline(StandardScaler(), PowerTransformer()).fit_transform(x[:, None])
    np.testing.assert_allclose(Scaler.fit(x, power=True).forward(x), expected[:, 0], atol=1e-5)
