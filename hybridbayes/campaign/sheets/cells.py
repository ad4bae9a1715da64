"""Whether a sheet's cells are still those of its rows, after what spreadsheets do to them."""

import datetime
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ...table.cells import as_number
from ...table.times import is_date

_COMPARED = 300  # characters from the start, since long texts get cut short
_SHORT = 12  # characters: such a code may have been turned into a date, as "1-2" and "SEPT1" are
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


def _is_gap(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(_GAP.fullmatch(cell.strip()))
    return not pd.api.types.is_scalar(cell) or pd.isna(cell)


def _may_be(ours: Any, theirs: Any) -> bool:
    if _is_gap(ours):
        return False
    if ours == theirs if type(ours) is type(theirs) else str(ours) == str(theirs):
        return True
    text = str(theirs).strip().removeprefix("'")
    if isinstance(ours, bool):
        return text.casefold() not in (_FALSE if ours else _TRUE)
    if isinstance(ours, _TIMES) or is_date(str(ours)):
        return _may_be_same_time(str(ours), text)
    if (number := as_number(ours)) is not None and _may_be_number(number, text):
        return True
    turned = isinstance(theirs, _TIMES) or is_date(text) or _DAY_OR_TIME.fullmatch(text)
    if turned and len(str(ours)) <= _SHORT and re.search(r"\d[-/.:]\d|[A-Za-z]-?\d", str(ours)):
        return number is None or as_number(text.replace(",", ".")) is None
    return number is None and _may_be_same_text(str(ours), text)


def _may_be_same_time(ours: str, theirs: str) -> bool:
    """A date has too many forms to compare, but each keeps the day's or the year's digits."""
    numbers = [{int(n) % 100 for n in re.findall(r"\d+", text)} - {0} for text in (ours, theirs)]
    return as_number(theirs.replace(",", ".")) is not None or len(numbers[1] - numbers[0]) <= 1


def _may_be_number(ours: float, text: str) -> bool:
    """In either notation, and rounded to the digits that are shown."""
    found = _NUMBER.search(re.sub(r"[\s'’]", "", text))
    if not found:
        return False
    sign = -1 if re.match(r"[^\d]*[-−(]", text) else 1
    scale = 10.0 ** min(int(found["power"] or 0), 300) / (100 if found["percent"] else 1)
    for thousands, point in ",.", ".,":
        digits = found["digits"].replace(thousands, "").replace(point, ".")
        if (value := as_number(digits)) is not None:
            step = 10.0 ** -len(digits.partition(".")[2]) * scale
            if abs(sign * value * scale - ours) <= 0.51 * step + 1e-6 * abs(ours):
                return True
    return False


def _may_be_same_text(ours: str, theirs: str) -> bool:
    """By plain letters and digits, since another encoding loses or garbles the others."""
    theirs, ours = theirs[:_COMPARED], ours[:_COMPARED]
    if _letters(ours, "NFKD") == _letters(theirs, "NFKD"):
        return True
    ours, theirs = _letters(ours, "NFC"), _letters(theirs, "NFC")
    shorter, longer = sorted([ours, theirs], key=len)
    return ours == theirs or (len(shorter) > _SHORT and longer.startswith(shorter))


def _letters(text: str, form: Any) -> str:
    return re.sub(
        r"[^a-z0-9]", "", unicodedata.normalize(form, text.replace("_x000D_", "")).lower()
    )
