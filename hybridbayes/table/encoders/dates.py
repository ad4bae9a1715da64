"""Dates and times."""

from collections.abc import Hashable
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cells
from ..distinct import blurred_quantiles
from ..quality.limits import Interval, learn_limits, outside
from ..quality.rounding import is_constant
from ..quality.surprises import Surprises
from ..times import DAY, Style, Times, read_times
from .base import Encoder, Part, Reading

OWN_CLOCK = "own"  # as a zone: each time is taken as it reads, whichever zone it names

_CYCLES = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}
_SPANNED = 0.9  # the share of a cycle that the training dates must span for it to count
_HARMONICS = np.arange(1, 4)  # of each cycle
_BENDS = np.arange(2, 7)  # how many half waves each of the trend's cosines has
# Factors that give each part a total variance of about 1 over evenly spread dates.
_LINE_SCALE = 0.7
_BEND_SCALE = 1.4
_CYCLE_SCALE = 0.86
# The prior means of the parts' amplitudes.
_TREND_SIZE = 1.5
_CYCLE_SIZE = 1.0
_MARKS = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]  # quantiles: the trend's ends, and dates to compare
_HOUR = 3600
# What databases, spreadsheets and clerks put for "unknown" or "never".
_PLACEHOLDER_DAYS = """
    0001-01-01 1000-01-01 1111-11-11 1601-01-01 1677-09-21 1753-01-01 1800-01-01 1899-12-30
    1900-01-01 1901-01-01 1904-01-01 1970-01-01 2038-01-19 2079-06-06 2099-01-01 2099-12-31
    2199-12-31 2262-04-11 2999-01-01 2999-12-31 4712-12-31 9999-01-01 9999-09-09 9999-12-31
"""
_PLACEHOLDERS = np.array(_PLACEHOLDER_DAYS.split(), dtype="M8[s]").astype(float)
_ANY_ZONE = 2 * DAY  # how far from its midnight a placeholder may turn up
_ZONE_RULES = 9e9  # seconds around 1970 within which pandas can convert between zones
_MARGIN = 0.1  # of the training dates' span: so near to them, a placeholder may be a real day


class Date(Encoder):
    """A trend, which stays level outside the training dates, and the cycles that those span.

    Its state has the training column's style, and its `zone`: a name, seconds ahead of UTC, or
    None. Outside the `real` range, a day such as 1900-01-01 is a placeholder.
    """

    kind = "date"
    heading = "dates"
    method = "Dates enter through a trend and cycles."

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> Encoder | str:
        times = _read(name, cells, Style())
        zone = _find_zone(cells, times)
        seconds = _on_clock(times, zone)
        filled = ~np.isnan(seconds)
        seconds, rows = seconds[filled], reading.originals_of(cells)[filled]
        if not len(seconds):
            return "empty"
        real = _find_real(seconds, rows)
        kept = ~_is_placeholder(seconds, real)
        if is_constant(np.unique(seconds[kept]), kept.sum()):
            return "constant"
        kept &= ~outside(seconds, learn_limits(seconds[kept], np.zeros(0)))
        seen = seconds[kept]
        cycles = [
            cycle
            for cycle, length in _CYCLES.items()
            if np.ptp(seen) >= _SPANNED * length and _varies_within(seen, length)
        ]
        state = {"zone": zone, "real": real, "cycles": cycles} | times.style._asdict()
        draft = cls(name, (), state | _find_marks(seen, rows[kept]))
        return draft.with_parts(draft._outputs(times)[:, :1])

    def _times(self, cells: pd.Series) -> Times:
        return _read(self.name, cells, Style(self.state["orders"], self.state["last_year"]))

    def read(self, cells: pd.Series, surprises: Surprises) -> np.ndarray:
        times = self._times(cells)
        hours_count = self.state["zone"] is None and "day" in self.state["cycles"]
        if hours_count and not np.isnan(times.offsets).all():
            surprises.note_zone(self.name)
        return self._outputs(times)

    def encode(self, cells: pd.Series) -> np.ndarray:
        return self._outputs(self._times(cells))

    def _outputs(self, times: Times) -> np.ndarray:
        seconds = _on_clock(times, self.state["zone"])
        seconds = np.where(_is_placeholder(seconds, self.state["real"]), np.nan, seconds)[:, None]
        start, end = self.state["marks"][0], self.state["end"]
        along = ((seconds - start) / (end - start)).clip(0, 1)
        line = 12**0.5 * (along - 0.5) * _LINE_SCALE  # an even spread has a variance of 1 / 12
        bends = np.cos(np.pi * _BENDS * along) * _BEND_SCALE / _BENDS
        parts = [line, bends]
        for cycle in self.state["cycles"]:
            angles = 2 * np.pi * _HARMONICS * (seconds / _CYCLES[cycle] % 1)
            parts += [_CYCLE_SCALE * wave(angles) / _HARMONICS for wave in (np.cos, np.sin)]
        return np.hstack(parts)

    @property
    def parts(self) -> list[Part]:
        cycles = [Part(cycle, 2 * len(_HARMONICS), _CYCLE_SIZE) for cycle in self.state["cycles"]]
        return [Part("trend", 1 + len(_BENDS), _TREND_SIZE), *cycles]

    @property
    def values(self) -> list[Any]:
        return list(pd.to_datetime(np.unique(self.state["marks"][1:-1]), unit="s"))

    @property
    def reference(self) -> Any:
        return pd.to_datetime(self.state["marks"][_MARKS.index(0.5)], unit="s")

    def describe(self) -> str:
        return f"{self.name} ({', '.join(part.name for part in self.parts)})"


def _read(name: Hashable, series: pd.Series, style: Style) -> Times:
    """Each cell's time, whether it is typed or written out."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        instants = _as_seconds(series.dt.tz_convert(None))
        offsets = _ahead_of_utc(instants, series.dtype.tz)
        return Times(instants + offsets, offsets, style)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "M":
        return Times(_as_seconds(series), np.full(len(series), np.nan), style)
    cells = Cells.read(name, series, dates=True)
    texts = [str(value).removesuffix(".0") for value in cells.values]  # 20240525 beside a gap
    seconds, offsets, style = read_times(name, texts, style)
    return Times(np.r_[seconds, np.nan][cells.codes], np.r_[offsets, np.nan][cells.codes], style)


def _as_seconds(times: pd.Series) -> np.ndarray:
    return (times.to_numpy("M8[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")


def _find_zone(cells: pd.Series, times: Times) -> str | float | None:
    """The name of the column's zone, or else its commonest offset, if it has any."""
    zone = getattr(cells.dtype, "tz", None)
    for attribute in "key", "zone":  # where zoneinfo and pytz keep it
        if name := getattr(zone, attribute, None):
            return str(name)
    offsets, counts = np.unique(times.offsets[~np.isnan(times.offsets)], return_counts=True)
    return float(offsets[counts.argmax()]) if len(offsets) else None


def _on_clock(times: Times, zone: str | float | None) -> np.ndarray:
    """Seconds since 1970 on the zone's clock, which daily and weekly cycles follow.

    A time that names no zone is taken to be on that clock already.
    """
    seconds = times.seconds.copy()
    zoned = ~np.isnan(times.seconds + times.offsets)
    if zone is None or zone == OWN_CLOCK or not zoned.any():
        return seconds
    instants = (seconds - times.offsets)[zoned]
    ahead = _ahead_of_utc(instants, zone) if isinstance(zone, str) else zone
    seconds[zoned] += ahead - times.offsets[zoned]
    return seconds


def _ahead_of_utc(instants: np.ndarray, zone: str | tzinfo) -> np.ndarray:
    within_rules = instants.clip(-_ZONE_RULES, _ZONE_RULES).astype("M8[s]")
    utc = pd.Series(within_rules)
    local = utc.dt.tz_localize("UTC").dt.tz_convert(zone).dt.tz_localize(None)
    return _as_seconds(local) - _as_seconds(utc)


def _near_placeholder(seconds: np.ndarray) -> np.ndarray:
    after = np.searchsorted(_PLACEHOLDERS[:-1], seconds - _ANY_ZONE)
    return np.abs(_PLACEHOLDERS[after] - seconds) <= _ANY_ZONE


def _is_placeholder(seconds: np.ndarray, real: Interval) -> np.ndarray:
    return outside(seconds, real) & _near_placeholder(seconds)


def _find_real(seconds: np.ndarray, originals: np.ndarray) -> Interval:
    """Roughly the range of the days that cannot be placeholders, or of all if there are none."""
    plain = ~_near_placeholder(seconds)
    if not plain.any():  # as with times of day, which pandas puts on 1900-01-01
        plain = ~plain
    elif not is_constant(np.unique(seconds[plain]), plain.sum()):
        plain &= ~outside(seconds, learn_limits(seconds[plain], np.zeros(0)))
    first, last = blurred_quantiles(seconds[plain], originals[plain], [0, 1])
    margin = _MARGIN * (last - first) + 3 * _ANY_ZONE
    return float((first - margin) // DAY * DAY), float((last + margin) // DAY * DAY)


def _find_marks(seconds: np.ndarray, originals: np.ndarray) -> dict[str, Any]:
    """Where the trend starts and ends, and some times between, none of them a row's own."""
    marks = blurred_quantiles(seconds, originals, _MARKS)
    if marks[-1] - marks[0] < seconds.std():  # the few first rows are the few last ones too
        marks = seconds.mean() + seconds.std() * np.linspace(-1.5, 1.5, len(_MARKS))
    span = np.ptp(seconds)
    # They are rounded to the longest unit of which the dates span over ten.
    step = next((unit for unit in (DAY, _HOUR) if span > 10 * unit), 1)
    marks = np.floor(marks / step) * step
    return {"marks": marks, "end": marks[-1] + step}


def _varies_within(seconds: np.ndarray, length: float) -> bool:
    """Whether the times fall on several points of a cycle, as midnights do not on a day."""
    phases = np.exp(2j * np.pi * (seconds / length % 1))
    return bool(abs(phases.mean()) < 0.99)
