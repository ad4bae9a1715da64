"""Dates and times that are written as text."""

import datetime
import re
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

DAY = 86400.0  # seconds
ORDERS = ("dmy", "mdy", "ymd")
# The last year that two digits may stand for, the likeliest first.
LAST_YEARS = sorted(range(2009, 2070, 5), key=lambda year: abs(year - 2049))

_MAX_DATE_CHARACTERS = 90  # with the names of a weekday, a month and a zone
_EPOCH = datetime.date(1970, 1, 1)
_SOME_DAY = "2000-01-01"  # for a time that has no date
_SHORTEST_MONTH = 28  # days
_MANY_YEARS = 10  # a field with more different values than this may be the day instead
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH_NUMBERS = {name[:n]: k for k, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, 9)}
_FILLERS = {name[:n] for name in _WEEKDAYS.split() for n in (3, 4, 5, 9)}
_FILLERS |= {"st", "nd", "rd", "th", "of", "at", "t", "z", "gmt", "utc", "年", "月", "日"}
_ZONE_HOURS = {
    **{"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1},
    **{"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(:(?P<second>[0-6]\d([.,:]\d+)?))?(?!\d)"
    r"\s*((?P<half>[AaPp])\.?[Mm]\b\.?)?"
    r"\s*(?P<zone>(?i:z|utc|gmt)(?![A-Za-z])|[A-Z]{1,3}T\b|MSK)?"
    r"\s*((?P<sign>[-+])(?P<hours>\d\d?)(:?(?P<minutes>\d\d)(:\d\d)?)?(?![\d/.-]))?"
    r"(\s*(\([A-Z][\w ]+\)|\[[\w/+-]+\]|[A-Z]{2,4}$))?"
)
# "3 PM" and "10.30" after a year, which are respelled with a colon.
_HOUR_ALONE = re.compile(r"(?<=\s)(\d\d?)(?=\s?[AaPp][Mm]\b)")
_DOTTED_CLOCK = re.compile(r"(?<=\d\d\s)(\d\d?)\.(\d\d)$")
_FIELD = re.compile(r"[0-9]+|[^\W0-9]+|[^\s,./'-]")


class Style(NamedTuple):
    """The `orders` of day, month and year that a column may have, and its century."""

    orders: tuple[str, ...] = ORDERS
    last_year: int | None = None


class Times(NamedTuple):
    """Seconds since 1970 on each cell's own clock, and how far that is ahead of UTC, or NaN."""

    seconds: np.ndarray
    offsets: np.ndarray
    style: Style


class _Day(NamedTuple):
    """A date's three numbers as written. `orders` are those that its spelling allows."""

    numbers: tuple[int, ...]
    orders: tuple[str, ...]
    short_year: bool = False
    named_month: bool = False

    def year(self, order: str, last_year: int) -> int:
        year = self._field("y", order)
        return last_year - (last_year - year) % 100 if self.short_year else year

    def seconds(self, order: str, last_year: int = LAST_YEARS[0]) -> float | None:
        """At its midnight. It is NaN for a date of zeros, and None if there is no such day."""
        if not any(self.numbers):
            return np.nan
        month, day = self._field("m", order), self._field("d", order)
        try:
            return (datetime.date(self.year(order, last_year), month, day) - _EPOCH).days * DAY
        except (ValueError, OverflowError):
            return None

    def _field(self, letter: str, order: str) -> int:
        """The day, month or year. A spelling that rules `order` out is read in its own."""
        order = order if order in self.orders else self.orders[0]
        return self.numbers[order.index(letter)]


def is_date(text: str) -> bool:
    """Whether a text spells a date, in whichever order."""
    if len(text) > _MAX_DATE_CHARACTERS:
        return False
    day = _read_day(_CLOCK.sub(" ", text, count=1))
    return day is not None and any(day.seconds(order) is not None for order in day.orders)


def read_times(name: Hashable, texts: list[str], style: Style) -> Times:
    """Read a column's distinct texts in the one way that suits them all, and `style`."""
    days, clocks, offsets = [], [], []
    for text in texts:
        day, clock, offset = _split(name, text)
        days.append(day)
        clocks.append(clock)
        offsets.append(offset)
    examples = dict(zip(days, texts, strict=True))
    orders = _find_orders(name, examples, style.orders)
    last_year = style.last_year
    if last_year is None:
        last_year = _find_last_year(list(examples), orders[0])
    century_end = LAST_YEARS[0] if last_year is None else last_year
    midnights = {day: day.seconds(orders[0], century_end) for day in examples}
    seconds = np.array([midnights[day] for day in days], dtype=float) + clocks
    return Times(seconds, np.array(offsets), Style(orders, last_year))


def _split(name: Hashable, text: str) -> tuple[_Day, float, float]:
    """The day, the seconds since its midnight, and the clock's offset."""
    spelled = text
    if ":" not in text:
        spelled = _HOUR_ALONE.sub(r"\1:00", spelled)
        spelled = _DOTTED_CLOCK.sub(r"\1:\2", spelled)
    clock = _CLOCK.search(spelled)
    rest = spelled.replace(clock[0], " ", 1) if clock else spelled
    rest = rest.strip()
    day = _read_day(rest if rest else _SOME_DAY)
    if day is None:
        return _split_by_pandas(name, text)
    if clock is None:
        return day, 0.0, np.nan
    return day, _since_midnight(clock), _offset(clock)


def _split_by_pandas(name: Hashable, text: str) -> tuple[_Day, float, float]:
    """The same for rarer forms that start with the year, such as 20240525T1015Z and 2024Q2."""
    error = _unreadable(name, f"{text[:_MAX_DATE_CHARACTERS]!r} is no whole date")
    if not re.match(r"\d{4}", text):
        raise error
    try:
        time = pd.Timestamp(text)
    except (ValueError, OverflowError):
        raise error from None
    offset = time.utcoffset()
    wall = time.tz_localize(None)
    seconds = (wall - wall.normalize()).total_seconds()
    day = _Day((time.year, time.month, time.day), ("ymd",))
    return day, seconds, np.nan if offset is None else offset.total_seconds()


def _since_midnight(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
    second = float(re.sub("[,:]", ".", clock["second"])) if clock["second"] else 0.0
    return 3600 * hour + 60 * int(clock["minute"]) + second


def _offset(clock: re.Match[str]) -> float:
    """The seconds by which a clock is ahead of UTC, or NaN if it does not say."""
    parts = clock.groupdict(default="0")
    if clock["sign"]:
        size = 3600 * int(parts["hours"]) + 60 * int(parts["minutes"])
        return size if clock["sign"] == "+" else -size
    return 3600 * _ZONE_HOURS.get(parts["zone"].upper(), np.nan)


@lru_cache(maxsize=2**14)
def _read_day(text: str) -> _Day | None:
    """The date in a text that has no clock, or None if it spells none."""
    fields = _FIELD.findall(text.lower().strip(" :"))
    fields = [field for field in fields if field not in _FILLERS]
    numbers = [field for field in fields if field.isascii() and field.isdigit()]
    named = [place for place, field in enumerate(fields) if field in _MONTH_NUMBERS]
    has_other_words = len(numbers) + len(named) < len(fields)
    has_odd_numbers = any(len(number) not in (1, 2, 4) for number in numbers)
    if has_other_words or has_odd_numbers or len(named) > 1:
        return None
    values = tuple(int(field) if field in numbers else _MONTH_NUMBERS[field] for field in fields)
    years = [place for place, field in enumerate(fields) if field in numbers and len(field) == 4]
    if len(fields) == 2 and len(years) == 1:  # a month stands for its first day
        return _Day((values[years[0]], values[1 - years[0]], 1), ("ymd",))
    if len(fields) != 3 or len(years) > 1:
        return None
    orders = tuple(
        order
        for order in ORDERS
        if named in ([], [order.index("m")])
        and years in ([], [order.index("y")])
        and len(fields[order.index("y")]) > 1
    )
    if not orders:
        return None
    return _Day(values, orders, short_year=not years, named_month=bool(named))


def _find_orders(
    name: Hashable, examples: dict[_Day, str], allowed: tuple[str, ...]
) -> tuple[str, ...]:
    """The orders that make a date of every cell. They must agree on which date it is."""
    for day, text in examples.items():
        if all(day.seconds(order) is None for order in day.orders):
            raise _unreadable(name, f"{text!r} is no whole date")
    ambiguous = [day for day in examples if len(day.orders) > 1]
    usable = [order for order in allowed if all(order in day.orders for day in ambiguous)]
    if not usable:
        usable = list(allowed)
    orders = [order for order in usable if all(day.seconds(order) is not None for day in examples)]
    if not orders:
        odd = next(day for day in examples if day.seconds(usable[0]) is None)
        raise _unreadable(
            name, f"{examples[odd]!r} has its day and month in another order than the other dates"
        )
    if ambiguous and "ymd" in orders and len(orders) > 1:
        orders = _place_the_year(ambiguous, orders)
    for day in ambiguous:
        if any(day.numbers) and len({day.seconds(order) for order in orders}) > 1:
            first = "the year" if "ymd" in orders else "the month"
            raise _unreadable(name, f"{examples[day]!r} may put the day or {first} first")
    return tuple(orders)


def _place_the_year(days: list[_Day], orders: list[str]) -> list[str]:
    """A year of two digits comes last, unless the last numbers run through a month's days."""
    firsts = {day.numbers[0] for day in days}
    lasts = {day.numbers[-1] for day in days}
    if len(lasts) > max(len(firsts), _MANY_YEARS):
        if max(lasts) >= _SHORTEST_MONTH:
            return ["ymd"]
        if not any(day.named_month for day in days):
            return orders
    return [order for order in orders if order != "ymd"]


def _find_last_year(days: list[_Day], order: str) -> int | None:
    """The century that keeps years of two digits closest together, if there are any."""
    short = [day for day in days if day.short_year and any(day.numbers)]
    if not short:
        return None
    return min(LAST_YEARS, key=lambda last: np.ptp([day.year(order, last) for day in short]))


def _unreadable(name: Hashable, why: str) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times, but {why}. Convert it with pd.to_datetime, which "
        "takes dayfirst=, format= and errors='coerce'."
    )
