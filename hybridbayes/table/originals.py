"""Which rows are distinct, for the rule in `distinct`.

Copies and near copies, such as one patient's visits, have one original. Rows that may be equal by
chance, as on a table of a few categories, are different people.
"""

import functools
import re
from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .distinct import MANY_LEVELS, is_measurement
from .nearness import MOST_VISITS, near_copies, standardized

_MAX_EQUAL_STRANGERS = 0.02  # rows are copies if fewer strangers are expected to equal them
_WORD_CHANCE = 0.05  # that two strangers go on with the same word
_MIN_PROSE_WORDS = 3  # in a cell
_MAX_COUNTED_WORDS = 20  # by then the chance is as good as 0
_MAX_VARIANCE_WITHIN = 0.2  # one person's rows, as a share of a column's variance
_PERSON = re.compile(
    r"(patient|person|subject|participant|respondent|client|customer|user|member|employee|student"
    r"|(full|last|sur)?[\s_.-]?name|mrn)[\s_.-]?(id|name|no|nr|number|code|key)?",
    re.IGNORECASE,
)


class _Column(NamedTuple):
    """Each row's code among the `values`, with one more for gaps. `numbers` is None for words."""

    name: Hashable
    codes: np.ndarray
    values: pd.Series
    numbers: np.ndarray | None

    @property
    def serial(self) -> bool:
        """Whether it only numbers the rows."""
        if self.numbers is None or len(self.values) < len(self.codes):
            return False
        return bool((np.diff(np.sort(self.numbers)) == 1).mean() > 0.5)

    @property
    def names_people(self) -> bool:
        return len(self.values) > MANY_LEVELS and bool(_PERSON.fullmatch(str(self.name)))

    @property
    def measured(self) -> bool:
        fine = self.numbers is not None and is_measurement(len(self.values))
        return fine and not self.names_people


def find_originals(frame: pd.DataFrame, ignored: Collection[Hashable] = ()) -> np.ndarray:
    """A code for each row, which its copies and near copies share.

    The `ignored` columns count only if they say whose row it is.
    """
    columns = _read(frame)
    used = [column for column in columns if column.name not in ignored and not column.serial]
    measures = [column.numbers for column in used if column.measured]
    points = standardized(np.array(measures).reshape(len(measures), len(frame)).T)
    originals = np.arange(len(frame))
    for codes in _exact_copies(used):
        originals = _joined(originals, codes)
    for column in columns:
        if column.names_people or (column.name not in ignored and _ties_like_rows(column, points)):
            present = column.codes < len(column.values)
            originals = _joined(originals, _sets(column.codes, present, MOST_VISITS))
    _, first = np.unique(originals, return_index=True)
    return _joined(originals, near_copies(points[first])[originals])


def equal_by_chance(frame: pd.DataFrame) -> np.ndarray:
    """For each row, whether another may well equal it in every cell without being its copy."""
    columns = [column for column in _read(frame) if not column.serial]
    if not columns:
        return np.ones(len(frame), dtype=bool)
    keys = functools.reduce(np.add, map(_hashes, columns))
    _, first = np.unique(keys, return_index=True)
    chances = np.exp(sum(_log_chances(column, first) for column in columns))
    return np.asarray(len(first) * chances > _MAX_EQUAL_STRANGERS)


def _read(frame: pd.DataFrame) -> list[_Column]:
    """The columns that vary. Cells that make no sense are for the encoders to refuse."""
    columns = []
    for name, cells in frame.items():
        try:
            codes, uniques = pd.factorize(cells)
        except (TypeError, NotImplementedError):
            continue
        if isinstance(uniques, pd.DatetimeIndex) and uniques.tz is not None:
            uniques = uniques.tz_convert(None)  # Python's own times cannot hold every placeholder
        values = pd.Series(np.asarray(uniques))
        if len(values) > 1:
            codes = np.where(codes < 0, len(values), codes)
            numbers = _as_numbers(values)
            of_rows = None if numbers is None else numbers[codes]
            columns.append(_Column(name, codes, values, of_rows))
    return columns


def _as_numbers(values: pd.Series) -> np.ndarray | None:
    """The numbers that the values are or spell, and then NaN for a gap."""
    if values.dtype.kind in "Mmc":
        return None
    try:
        numbers = values.to_numpy(dtype=float)
    except (TypeError, ValueError, OverflowError):
        return None
    return np.r_[np.where(np.isfinite(numbers), numbers, np.nan), np.nan]


def _exact_copies(columns: list[_Column]) -> Iterator[np.ndarray]:
    """Codes for the rows that agree in so much that it cannot be chance, by several accounts."""
    repeating = [column for column in columns if len(column.values) < len(column.codes)]
    facts = [column for column in repeating if not _changes_by_visit(column)]
    steady = [c for c in facts if c.measured and len(c.values) <= len(c.codes) / 2]
    n_measured = sum(column.measured for column in columns)
    n_unequal = n_measured - sum(column.measured for column in repeating)
    if n_unequal and n_unequal >= n_measured / 2:  # they outweigh the cells that agree
        return
    largest = MOST_VISITS if n_unequal else np.inf
    yield from _agreeing(repeating, largest)
    yield from _agreeing(facts, largest, all_but_one=True)
    if len(steady) > n_measured / 2:
        yield from _agreeing(steady, MOST_VISITS)


def _changes_by_visit(column: _Column) -> bool:
    """Whether it is a date, a note or the like, which each of a person's rows has anew."""
    if column.numbers is not None:
        return False
    return column.values.dtype.kind == "M" or len(column.values) > MANY_LEVELS


def _agreeing(
    columns: list[_Column], largest: float, all_but_one: bool = False
) -> Iterator[np.ndarray]:
    """Codes for the rows that are equal in all these columns, and then in all but each one."""
    if not columns:
        return
    keys = functools.reduce(np.add, map(_hashes, columns))
    _, first = np.unique(keys, return_index=True)
    if len(first) == len(keys) and not all_but_one:
        return
    log_chances = sum(_log_chances(column, first) for column in columns)
    limit = np.log(_MAX_EQUAL_STRANGERS / len(first))
    # Where many rows surely have copies, a copy is the likelier cause of other equal rows too.
    copied = (pd.Series(keys).duplicated().to_numpy() & (log_chances < limit)).mean()
    copy_limit = np.log(copied / len(first) + 1e-300)
    yield _sets(keys, log_chances < max(limit, copy_limit), largest)
    if not all_but_one:
        return
    for column in columns:
        others = keys - _hashes(column)
        if len(pd.unique(others)) < len(first):
            unlikely = log_chances - _log_chances(column, first) < limit - np.log(len(columns))
            yield _sets(others, unlikely, MOST_VISITS)


def _hashes(column: _Column) -> np.ndarray:
    """Numbers whose sum over some columns tells the rows apart that differ in one of them."""
    salt = pd.util.hash_array(np.array([str(column.name)], dtype=object))
    return pd.util.hash_array(column.codes.astype(np.uint64) + salt)


def _log_chances(column: _Column, first: np.ndarray) -> np.ndarray:
    """For each row, the log chance that a stranger has its cell. `first` are the unequal rows."""
    n_values = len(column.values)
    counts = np.bincount(column.codes[first], minlength=n_values + 1)
    least = np.full(n_values + 1, 1 / n_values)
    if column.numbers is not None and column.measured:
        values = np.unique(column.numbers[~np.isnan(column.numbers)])
        if len(values) > 1:
            least[:-1] = np.diff(values).min() / np.ptp(np.quantile(values, [0.1, 0.9]))
    elif column.numbers is None and n_values > MANY_LEVELS and column.values.dtype.kind == "O":
        words = np.array([len(str(value).split()) for value in column.values])
        as_prose = _WORD_CHANCE ** words.clip(max=_MAX_COUNTED_WORDS)
        least[:-1] = np.where(words >= _MIN_PROSE_WORDS, as_prose, least[:-1])
    logs = np.log(np.maximum((counts - 1) / len(first), least).clip(1e-30, 1))
    logs[-1] = 0  # gaps come together
    # Answers on small scales go with each other, so each says less than it would alone.
    return logs[column.codes] / (1 if is_measurement(n_values) else 2)


def _ties_like_rows(column: _Column, points: np.ndarray) -> bool:
    """Whether a column has many levels, whose rows are as alike as one person's."""
    n_values, n_rows = len(column.values), len(column.codes)
    if column.numbers is not None or points.shape[1] < 2:
        return False
    if not MANY_LEVELS < n_values <= n_rows - MANY_LEVELS:
        return False
    present = column.codes < n_values
    cells = pd.DataFrame(points[present])
    levels = cells.groupby(column.codes[present])
    freedom = (levels.count() - 1).clip(lower=0)
    within = (levels.var() * freedom).sum() / freedom.sum()
    n_steady = (within < _MAX_VARIANCE_WITHIN * cells.var()).sum()
    return bool(n_steady >= max(2, points.shape[1] / 2))


def _sets(keys: np.ndarray, eligible: np.ndarray, largest: float) -> np.ndarray:
    """Codes that eligible rows with one key share, unless they are too many."""
    codes = pd.factorize(keys)[0]
    shared = eligible & (np.bincount(codes)[codes] <= largest)
    return np.where(shared, codes, len(codes) + np.arange(len(codes)))


def _joined(originals: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Codes from 0 on for the rows that either account ties together."""
    n = len(originals)
    links = sparse.coo_array((np.ones(n), (originals, n + codes)), shape=(3 * n, 3 * n))
    _, components = connected_components(links, directed=False)
    return pd.factorize(components[originals])[0]
