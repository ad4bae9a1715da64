"""The cells of one column, read as numbers or as categories."""

import datetime
import numbers
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..warn import warn
from .times import is_date

MAX_CHARACTERS = 100_000  # in a cell

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?)([ T].*)?"
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d\d?:\d\d:\d\d.*"
    rf"|\d\d?[ -]{_MONTH}[ -,]+\d{{2,4}}.*|{_MONTH} \d\d?,? \d{{4}}.*",
    re.IGNORECASE,
)
_PROSE = re.compile(rf"\b(?!{_MONTH})[^\W\d]{{4}}", re.IGNORECASE)
_DIGITS = re.compile(r"\d\d")
# Amounts, ranges and scores could pass for dates. Of these, only "05/2024" is taken for one.
_MERE_NUMBERS = re.compile(r"(?!\d\d/(19|20)\d\d$)\d+\W+\d+|[\d\s,']+|[-+].*|[\d,]+\.\d+")
# A decimal comma, a thousands separator, a currency or percent sign, a typographic minus.
_FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,'\s]*[%$€£¥]?\)?")
_WITH_UNIT = re.compile(r"[-+−]?(\d*[.,])?\d+\s*(?P<unit>(°|[^\W\d_])[^\s\d]{0,11}[23]?)")
# A band of whole numbers: "3+", "3 or more", "<1", "2-4".
_BAND = re.compile(r"([<>]=?|[≤≥])\s?\d+|\d+(\s?\+|( or )?(more|less)|\s?[-–]\s?\d+)|more")
_MAX_BANDS = 12  # values in a scale that has such bands
_MIN_CELLS_PER_BAND = 3  # on average; values that hardly repeat are measurements
_MAX_UNITS = 5  # with more, the letters after the numbers are parts of codes
_MAX_DATE_WORDS = 6  # a longer cell is a note
_N_CHECKED_FOR_SEPARATOR = 100  # distinct cells
SEPARATORS = (";", "\t", "|", ",")
_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, pd.Period)


class CellTypeError(ValueError, TypeError):
    """A cell that is neither a number nor a word. scikit-learn expects a TypeError here."""


def plain(value: Any) -> Any:
    """Turn a NumPy scalar into a Python one, and strip a string."""
    value = value.item() if isinstance(value, np.generic) else value
    return value.strip() if isinstance(value, str) else value


def as_number(value: Any) -> float | None:
    """The number that a cell holds or spells, if any."""
    if isinstance(value, str) and "_" in value:  # float() would read "1_2" as 12
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def case_twins(values: Iterable[Any]) -> list[list[str]]:
    """The groups of texts that differ only in letter case or form."""
    groups: dict[str, list[str]] = {}
    for value in values:
        if isinstance(value, str):
            groups.setdefault(unicodedata.normalize("NFKC", value).casefold(), []).append(value)
    return [group for group in groups.values() if len(group) > 1]


def warn_about_case(values: Iterable[Any], where: str) -> None:
    """Warn about levels that differ only in letter case. They may differ, as "Aa" and "aa" do."""
    if twins := [" and ".join(map(repr, group)) for group in case_twins(values)]:
        warn(
            f"In {where}, {'; '.join(twins)} differ only in letter case or form, and are "
            "kept apart. If they mean the same, unify them, for example with .str.lower()."
        )


def check_length(name: Hashable, text: str) -> None:
    """Raise if a cell is too long."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"Column {name!r} has a text of {len(text)} characters and the limit is "
            f"{MAX_CHARACTERS}. Cut it short, for example with .str[:{MAX_CHARACTERS}]."
        )


@dataclass(frozen=True)
class Cells:
    """A column as its distinct values, and each row's position among them (−1 if missing)."""

    name: Hashable
    values: list[Any]
    codes: np.ndarray

    @classmethod
    def read(cls, name: Hashable, series: pd.Series, *, dates: bool = False) -> Self:
        """Strip strings, treat blank ones as missing, and refuse what is no number or word.

        With `dates`, those are read as the text that a CSV file would hold.
        """
        try:
            codes, uniques = pd.factorize(series)
        except (TypeError, NotImplementedError):
            raise _not_scalar(name) from None
        positions: dict[Any, int] = {}
        merged = []
        for unique in uniques:
            value = _read_cell(name, unique, dates)
            if value == "" or value == "nan" or value != value:
                merged.append(-1)
            else:
                merged.append(positions.setdefault(value, len(positions)))
        return cls(name, list(positions), np.array([*merged, -1])[codes])

    def share(self, flags: list[bool]) -> float:
        """The share of the cells or of the distinct values that is flagged, if that is larger."""
        if not flags:
            return 0.0
        by_cell = np.array(flags)[self.codes[self.codes >= 0]]
        return float(max(np.mean(flags), by_cell.mean()))

    def look_numeric(self) -> bool:
        """Whether the column is meant to hold numbers, even if some are spelled oddly."""
        if self.values and all(isinstance(value, bool) for value in self.values):
            return False
        if self._are_bands():
            return False
        flags = [
            as_number(value) is not None or bool(_FORMATTED_NUMBER.fullmatch(str(value)))
            for value in self.values
        ]
        return all(flags) or (sum(flags) > 1 and self.share(flags) >= 0.5)

    def _are_bands(self) -> bool:
        """Whether it is a short scale like 0, 1, 2, "3+", rather than measurements with strays."""
        n_cells = (self.codes >= 0).sum()
        if len(self.values) > min(_MAX_BANDS, n_cells / _MIN_CELLS_PER_BAND):
            return False
        words = [str(value) for value in self.values if as_number(value) is None]
        whole = all(x.is_integer() for x in map(as_number, self.values) if x is not None)
        return bool(words and whole and all(map(_BAND.fullmatch, words)))

    def look_like_dates(self) -> bool:
        """Whether the column holds dates or times, rather than notes that open with one."""
        return self.share(list(map(_is_meant_as_date, self.values))) > 0.5

    def refuse_units(self) -> None:
        """Raise if the column holds numbers with their units."""
        found = [_WITH_UNIT.fullmatch(str(value)) for value in self.values]
        units = {match["unit"] for match in found if match}
        if len(units) <= _MAX_UNITS and self.share([match is not None for match in found]) > 0.5:
            example = next(match[0] for match in found if match)
            raise ValueError(
                f"Column {self.name!r} holds numbers with a unit, such as {example!r}. Remove the "
                "unit, for example with .str.extract(r'(-?[\\d.]+)'), and convert any cells that "
                "are in another one. If they are categories, use .astype('category')."
            )

    def refuse_unsplit_rows(self) -> None:
        """Raise if each cell is a whole row of a file, with some numbers in it."""
        checked = self.values[:_N_CHECKED_FOR_SEPARATOR]
        for separator in SEPARATORS:
            rows = [str(value).split(separator) for value in checked]
            alike = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
            if alike and all(any(as_number(part) is not None for part in row) for row in rows):
                raise wrong_separator(self.name, separator)

    def numbers(self) -> np.ndarray:
        """The column as floats, NaN where missing."""
        parsed = [as_number(value) for value in self.values]
        strays = [value for value, x in zip(self.values, parsed, strict=True) if x is None]
        if strays:
            self.refuse_units()
            raise ValueError(
                f"Column {self.name!r} should hold numbers but has "
                f"{', '.join(map(repr, strays[:3]))}. Correct such cells or make them missing "
                "(pd.read_csv takes na_values=, decimal= and thousands=). If the column holds "
                "categories, convert it with .astype('category') before fitting."
            )
        return np.array([*parsed, np.nan], dtype=float)[self.codes]


def _read_cell(name: Hashable, value: Any, dates: bool) -> str | numbers.Number:
    """One cell as a string or a Python number."""
    if isinstance(value, _TIME_TYPES):
        if not dates:
            raise _dates(name, value)
        value = str(value).removesuffix(" 00:00:00")
    value = str(value) if isinstance(value, pd.Interval) else plain(value)
    if isinstance(value, complex):
        raise ValueError(f"Complex data not supported, as in column {name!r}.")
    if isinstance(value, numbers.Number):
        return value
    if not isinstance(value, str):
        raise _not_scalar(name)
    check_length(name, value)
    return unicodedata.normalize("NFC", value)  # an accent may be stored in or after its letter


def _is_meant_as_date(value: object) -> bool:
    """Whether a cell is a date or time, or a failed attempt at one."""
    if not isinstance(value, str) or not _DIGITS.search(value):
        return False
    short = len(value.split()) <= _MAX_DATE_WORDS
    if short and _DATE.fullmatch(value) and not _PROSE.search(value):
        return True
    return as_number(value) is None and is_date(value) and not _MERE_NUMBERS.fullmatch(value)


def has_number_dtype(series: pd.Series) -> bool:
    """Whether the dtype alone says that the cells are real numbers."""
    return series.dtype.kind in "iuf"


def read_numbers(name: Hashable, series: pd.Series) -> np.ndarray:
    """A column as finite floats, NaN where missing."""
    if series.dtype.kind == "m":
        x = (series / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)
    elif has_number_dtype(series):
        x = series.to_numpy(dtype=float, na_value=np.nan)
    else:
        x = Cells.read(name, series).numbers()
    if np.isinf(x).any():
        raise ValueError(
            f"Column {name!r} holds an infinity (inf). Replace it with a finite number, or "
            "with NaN if the value is unknown."
        )
    return x


def wrong_separator(name: Hashable, separator: str) -> ValueError:
    """The error for a column that is several columns."""
    return ValueError(
        f"Column {name!r} seems to be several columns joined by {separator!r}, so the file was "
        f"read with the wrong separator. Read it with pd.read_csv(..., sep={separator!r})."
    )


def _dates(name: Hashable, example: object) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times, such as {str(example)!r}. Read it as a date, with "
        f"columns={{{name!r}: 'date'}} and in no block."
    )


def _not_scalar(name: Hashable) -> CellTypeError:
    return CellTypeError(
        f"Column {name!r} holds lists or other objects, but each cell of the X argument must be "
        "a string, a boolean or a number. Drop the column or split it into plain ones."
    )


def find(value: Any, known: Sequence[Any]) -> int:
    """A value's position in `known`, or −1. A file turns 1 into "1", so the two match."""
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        return -1
    value = plain(value)
    if value in known:
        return list(known).index(value)
    texts = list(map(str, known))
    return texts.index(str(value)) if str(value) in texts else -1
