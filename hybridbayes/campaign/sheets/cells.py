"""Whether a sheet's cells are still those of its rows, after what spreadsheets do to them."""

import datetime
import re
import unicodedata
from typing import Literal

import numpy as np
import pandas as pd

from ...table.cells import as_number
from ...table.times import is_date

_CHARACTERS_COMPARED = 300  # from the start, since long texts get cut short
_LONGEST_CODE = 12  # characters: a code may have been turned into a date, as "1-2" and "SEPT1" are
_LARGEST_POWER = 300  # of ten, so that a float holds it
_ROUNDING = 0.51  # of the last digit shown: a half, and a little for the float's own error
_SINGLE_PRECISION = 1e-6  # the relative error of a number that was held in 32 bits
_NOTATIONS = ((",", "."), (".", ","))  # the marks for thousands and for the decimal point
_DATE_LIKE_CODE = re.compile(r"\d[-/.:]\d|[A-Za-z]-?\d")
_NEGATIVE = re.compile(r"[^\d]*[-−(]")  # accountants write −5 as (5)
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, pd.Period)
_GAP = re.compile(r"|#?n/?a|nan?|nat|none|null|<na>|-|#+|#[a-z/0]+[!?]|err:\d+", re.IGNORECASE)
_NUMBER = re.compile(r"(?P<digits>\d[\d.,]*|[.,]\d+)(e(?P<power>[-+]?\d+))?(?P<percent>%)?", re.I)
_DAY_OR_TIME = re.compile(r"\d+[-/.:]\d+([-/.: ].*)?|\d+[- ][a-z]{3}.*|[a-z]{3}[- ]\d+", re.I)
_TRUE = frozenset(["true", "wahr", "vrai", "verdadero", "vero", "waar", "1", "1.0"])
_FALSE = frozenset(["false", "falsch", "faux", "falso", "onwaar", "0", "0.0"])


def first_difference(ours: pd.Series, theirs: pd.Series) -> int | None:
    """The position of the first cell that cannot be ours respelled."""
    for place, (our, their) in enumerate(zip(ours.tolist(), theirs.tolist(), strict=True)):
        if not (our is their or _is_gap(their) or _may_be(our, their)):
            return place
    return None


def _is_gap(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_GAP.fullmatch(cell.strip()))
    return not pd.api.types.is_scalar(cell) or pd.isna(cell)


def _is_unchanged(ours: object, theirs: object) -> bool:
    if type(ours) is type(theirs):
        return bool(ours == theirs)
    return str(ours) == str(theirs)


def _may_be(ours: object, theirs: object) -> bool:
    if _is_gap(ours):
        return False
    if _is_unchanged(ours, theirs):
        return True
    text = str(theirs).strip().removeprefix("'")
    if isinstance(ours, bool):
        return text.casefold() not in (_FALSE if ours else _TRUE)
    if isinstance(ours, _TIMES) or is_date(str(ours)):
        return _may_be_same_time(str(ours), text)
    number = as_number(ours)
    if number is not None and _may_be_number(number, text):
        return True
    now_a_date = isinstance(theirs, _TIMES) or is_date(text) or bool(_DAY_OR_TIME.fullmatch(text))
    if now_a_date and len(str(ours)) <= _LONGEST_CODE and _DATE_LIKE_CODE.search(str(ours)):
        return number is None or as_number(text.replace(",", ".")) is None
    return number is None and _may_be_same_text(str(ours), text)


def _may_be_same_time(ours: str, theirs: str) -> bool:
    """A date has too many forms to compare, but each keeps the day's or the year's digits."""
    if as_number(theirs.replace(",", ".")) is not None:  # a spreadsheet's count of days
        return True
    return len(_date_parts(theirs) - _date_parts(ours)) <= 1


def _date_parts(text: str) -> set[int]:
    """Its numbers, without a year's century, and without the zeros of midnight."""
    return {int(digits) % 100 for digits in re.findall(r"\d+", text)} - {0}


def _may_be_number(ours: float, text: str) -> bool:
    """In either notation, and rounded to the digits that are shown."""
    found = _NUMBER.search(re.sub(r"[\s'’]", "", text))
    if not found:
        return False
    sign = -1 if _NEGATIVE.match(text) else 1
    power = int(found["power"]) if found["power"] else 0
    scale = 10.0 ** min(power, _LARGEST_POWER)
    if found["percent"]:
        scale /= 100
    for thousands, point in _NOTATIONS:
        digits = found["digits"].replace(thousands, "").replace(point, ".")
        value = as_number(digits)
        if value is None:
            continue
        _, _, decimals = digits.partition(".")
        step = 10.0 ** -len(decimals) * scale
        if abs(sign * value * scale - ours) <= _ROUNDING * step + _SINGLE_PRECISION * abs(ours):
            return True
    return False


def _may_be_same_text(ours: str, theirs: str) -> bool:
    """By plain letters and digits, since another encoding loses or garbles the others."""
    theirs, ours = theirs[:_CHARACTERS_COMPARED], ours[:_CHARACTERS_COMPARED]
    if _letters(ours, "NFKD") == _letters(theirs, "NFKD"):
        return True
    ours, theirs = _letters(ours, "NFC"), _letters(theirs, "NFC")
    shorter, longer = sorted([ours, theirs], key=len)
    return ours == theirs or (len(shorter) > _LONGEST_CODE and longer.startswith(shorter))


def _letters(text: str, form: Literal["NFC", "NFKD"]) -> str:
    """NFKD keeps an accented letter without its accent, and NFC drops it."""
    text = text.replace("_x000D_", "")  # a carriage return, as Excel writes it
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize(form, text).lower())
