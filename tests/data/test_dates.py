"""Dates and times."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest

from hybridbayes.data.table import Table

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
