"""Dates and times."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.table.table import Table

from ..helpers import quick_fit
from .columns import encoder_of


@pytest.mark.parametrize(
    "spell",
    [
        lambda t: t.astype(str),
        lambda t: t.strftime("%Y-%m-%dT%H:%M:%S+01:00"),
        lambda t: t.strftime("%d %b %Y %H:%M"),
        lambda t: t.tz_localize("Asia/Tokyo"),
        lambda t: t.to_pydatetime(),
        lambda t: pd.read_csv(io.StringIO(t.to_frame().to_csv(index=False)))["0"],
    ],
)
def test_a_date_is_the_same_however_it_is_written(spell):
    times = pd.date_range("2020", periods=60, freq="211h").insert(3, pd.NaT)
    cells = pd.Series(spell(times)).dropna()
    expected = Table(pd.DataFrame({"a": times.dropna()})).raw
    np.testing.assert_allclose(Table(pd.DataFrame({"a": cells})).raw, expected)


DAYS = pd.Series(pd.date_range("2022-01-01", periods=200, freq="103h").normalize())


def outputs(encoder, cells):
    return encoder.encode(pd.Series(cells))


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%m/%d/%y %I:%M %p",
        "%y-%m-%d",
        "%d-%b-%y",
        "%d%b%Y:00:00:00",
        "%b %d %y",
        "%b %d %Y 12 AM",
        "%b %d %Y 12:00:00:000AM",
        "%d.%m.%Y 0.00",
        "%A, %B %d, %Y",
        "%dth of %B %Y",
        "%Y年%m月%d日",
        "%b %d %Y 00:00:00 GMT",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)",
        "%d/%b/%Y:%H:%M:%S -0700",
    ],
)
def test_a_column_with_one_reading_is_read_so_then_and_later(form):
    written, typed = encoder_of(DAYS.dt.strftime(form)), encoder_of(DAYS)
    np.testing.assert_allclose(outputs(written, DAYS.dt.strftime(form)), outputs(typed, DAYS))
    day = pd.Timestamp("2023-04-03")
    np.testing.assert_allclose(outputs(written, [day.strftime(form)]), outputs(typed, [day]))


def test_years_of_two_digits_stay_in_order():
    born = pd.Series(pd.date_range("1931", "2004", periods=200).normalize())
    short = born.dt.strftime("%d/%m/%y")
    np.testing.assert_allclose(outputs(encoder_of(short), short), outputs(encoder_of(born), born))


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (["01/03/2024", "01/04/2024"], [], "day or the month first"),
        (["25/03/2024", "03/25/2024"], [], "another order"),
        (["25/03/2024", "31/02/2024"], [], "'31/02/2024' is no whole date"),
        (["25/03/2024", "26/03/2024"], ["03/25/2024"], "another order"),
        (["2024-03-25", "2024-03-26"], ["03/04/2024"], "day or the month first"),
    ],
)
def test_dates_with_two_readings_or_none_are_refused(trained, new, message):
    with pytest.raises(ValueError, match=f"{message}.*pd.to_datetime"):
        outputs(encoder_of(trained * 10), new)


@pytest.mark.parametrize("n", [1, 150])
@pytest.mark.parametrize(
    "day", ["1900-01-01", "9999-12-31", "1970-01-01", "0001-01-01", "1899-12-30", "0000-00-00"]
)
def test_a_placeholder_is_missing(day, n):
    texts = DAYS.astype(str)
    filled, gaps = texts.mask(texts.index % 200 < n, day), texts.mask(texts.index < n)
    expected = outputs(encoder_of(gaps), gaps)
    np.testing.assert_allclose(outputs(encoder_of(filled), filled), expected)
    np.testing.assert_allclose(outputs(encoder_of(gaps), filled), expected)


def test_a_day_among_the_others_is_no_placeholder():
    born = pd.Series(pd.date_range("1950", "1990", freq="YS"))
    assert np.isfinite(outputs(encoder_of(born), born)).all()


def test_a_mistyped_year_leaves_the_trend_alone():
    texts = DAYS.astype(str)
    typo, gap = texts.mask(texts.index == 0, "2202-01-01"), texts.mask(texts.index == 0)
    found = outputs(encoder_of(typo), typo)
    np.testing.assert_allclose(found[1:], outputs(encoder_of(gap), gap)[1:])
    assert found[0, 0] == found[1:, 0].max()


SPELLINGS = {
    "utc": lambda t: t,
    "named": lambda t: t.dt.tz_convert("America/New_York"),
    "fixed": lambda t: t.dt.tz_convert(datetime.timezone(datetime.timedelta(hours=5.5))),
    "arrow": lambda t: t.dt.tz_convert("Asia/Tokyo").convert_dtypes(dtype_backend="pyarrow"),
    "offsets": lambda t: t.dt.tz_convert("Europe/Paris").astype(str),
    "letters": lambda t: t.dt.tz_convert("America/Los_Angeles").dt.strftime("%d %b %Y %H:%M %Z"),
    "objects": lambda t: t.dt.tz_convert("Australia/Sydney").astype(object),
}


@pytest.mark.parametrize("trained", SPELLINGS)
def test_an_instant_is_the_same_in_every_zone(trained):
    when = pd.Series(pd.date_range("2024", periods=100, freq="79h", tz="UTC"))
    encoder = encoder_of(SPELLINGS[trained](when))
    for spell in SPELLINGS.values():
        np.testing.assert_allclose(outputs(encoder, spell(when)), outputs(encoder, when))


def test_a_zone_that_training_did_not_have_is_warned_of():
    table = pd.DataFrame({"a": pd.date_range("2024", periods=100, freq="7h")})
    with pytest.warns(UserWarning, match="'a' has times with a zone"):
        Table(table).schema.read(table.assign(a=table.a.dt.tz_localize("UTC")))


def test_the_first_and_last_days_are_not_kept():
    marks = pd.to_datetime(encoder_of(DAYS).state["marks"], unit="s")
    assert marks[0] == DAYS[:5].mean().normalize()
    assert marks[-1] == DAYS[-5:].mean().normalize()


def test_a_saved_fit_reads_dates_as_in_training(tmp_path):
    table = DAYS.dt.strftime("%d/%m/%y %H:%M +02:00").to_frame("opened")
    quick_fit(table, DAYS > "2023-03-20").save(tmp_path / "fit.nc")
    new = pd.DataFrame({"opened": ["01/12/23", "12/01/23"]})
    assert hb.load(tmp_path / "fit.nc").predict(new).tolist() == [True, False]


def test_cycles_are_those_that_the_dates_span():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(60)]
    assert encoder_of(days).describe() == "a (trend, week)"
    assert encoder_of([f"{h}:30:00" for h in range(24)]).describe() == "a (trend, day)"


def test_dates_predict_and_later_ones_do_not_run_to_certainty():
    rng, seen = np.random.default_rng(0), pd.Series(pd.date_range("2024-01-01", periods=150))
    clf = quick_fit(
        seen.to_frame("seen"),
        rng.logistic(size=150) < np.linspace(-2, 2, 150) + 3 * (seen.dt.day_of_week > 4),
    )
    later = pd.DataFrame(
        {"seen": pd.to_datetime(["2024-01-03", "2024-01-06", "2024-05-29", "2224-06-02"])}
    )
    early, weekend, last, far = clf.predict_proba(later)[:, 1]
    assert early + 0.2 < min(weekend, last)
    assert far == pytest.approx(last, abs=0.02)  # both are Wednesdays


def test_a_placeholder_that_a_zone_takes_before_the_year_one_is_missing():
    days = np.r_[np.array(["0001-01-01"], "M8[s]"), np.arange("2022", "2023", dtype="M8[D]")]
    times = pd.Series(days).dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    assert np.isnan(Table(times.to_frame("a")).raw[:, 0]).tolist() == [True] + [False] * 365
