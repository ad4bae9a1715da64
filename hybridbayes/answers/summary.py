"""Each column's effect on the log odds, in the user's units."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.spec import Spec
from ..posterior.posterior import INTERVAL, Posterior, central_interval, with_first
from ..posterior.weights import against_first
from ..table.column import Column
from ..table.encoders.base import Encoder

# A curve is marked when it strays from a line by this share of its own spread.
_BEND = 0.1
_N_CURVE_POINTS = 9
_DRAWS_FOR_CURVES = 200
_N_WORDS = 10  # for each class
_N_WORDS_WITH_MANY = 3  # classes, since each word gets a line for every class
_DRAWS_FOR_WORDS = 100  # by which words are chosen; their effects come from all draws
_DRAWS_WITH_MANY = 1000  # classes, which bounds the time
_LOGITS_AT_ONCE = 2**22  # which bounds the memory

# The position of an encoder's first column, and (value, column) numbers to put there.
type _Setting = tuple[int, np.ndarray]


class _Move(NamedTuple):
    """The columns from `start` on go between two (end, column) values, which is so many `units`."""

    start: int
    ends: np.ndarray
    units: float
    name: Hashable
    level: Any
    reference: Any
    sd: float = np.nan


def summary(posterior: Posterior, prob: float, centred: bool = False) -> pd.DataFrame:
    """Move one column at a time away from the reference row, and see what the log odds do.

    They are against the first class or, if `centred`, against the mean of all classes' logits.
    """
    spec = posterior.spec
    moves = [*_moves(posterior), *_moves_to_missing(spec)]
    shown = spec.classes[spec.display_order]
    versus = None if centred else shown[0]
    classes = shown if centred else shown[1:]

    lines = [(m.name, m.level, k, versus, m.reference, m.sd) for m in moves for k in classes]
    names = ["column", "level", "class_", "versus", "reference", "column_sd"]
    table = pd.DataFrame(lines, columns=names, dtype=object).astype({"column_sd": float})
    table[INTERVAL] = _effects(posterior, moves, prob, centred)

    curved = _curved(posterior.thin(_DRAWS_FOR_CURVES), centred)
    straight = np.zeros(len(classes), dtype=bool)
    marks = [curved.get(move.start, straight) if move.sd > 0 else straight for move in moves]
    table["curved"] = np.ravel(marks).astype(bool)
    order = ["level", "class_", "versus", *INTERVAL, "reference", "column_sd", "curved"]
    return table.set_index("column")[order]


def _effects(posterior: Posterior, moves: list[_Move], prob: float, centred: bool) -> np.ndarray:
    """The mean and interval of the change for one unit, with a line for each move and class."""
    if posterior.has_many_classes:
        posterior = posterior.thin(_DRAWS_WITH_MANY)
    effects = [np.zeros((0, len(INTERVAL)))]
    for some in _in_runs(posterior, moves, n_values=2):
        odds = _log_odds(posterior, [(move.start, move.ends) for move in some], centred)
        change = (odds[..., 1] - odds[..., 0]) / [move.units for move in some]
        effects.append(central_interval(change.swapaxes(1, 2), prob).reshape(-1, len(INTERVAL)))
    return np.concatenate(effects)


def _in_runs[T](posterior: Posterior, settings: list[T], n_values: int) -> list[list[T]]:
    """So many at a time that their logits take little memory."""
    logits_each = posterior.n_draws * len(posterior.spec.classes) * n_values
    step = max(_LOGITS_AT_ONCE // logits_each, 1)
    return [settings[first : first + step] for first in range(0, len(settings), step)]


def _moves(posterior: Posterior) -> Iterator[_Move]:
    spec = posterior.spec
    for encoder, place in spec.schema.places.items():
        column = encoder.columns[0]
        if encoder.is_number and column.scaler:
            low, high = _ends(spec, column, column.scaler.mean, column.scaler.sd)
            ends = np.array([[low], [high]])
            sd = column.scaler.sd
            yield _Move(place.start, ends, high - low, column.name, None, column.reference, sd)
        elif not column.grouping:
            values, raw = encoder.comparisons()
            shown = top_words(posterior, encoder, raw) if encoder.is_text else range(len(values))
            for i in shown:
                ends = raw[[0, i + 1]]  # the reference comes first
                yield _Move(place.start, ends, 1, encoder.name, values[i], encoder.reference)


def top_words(posterior: Posterior, encoder: Encoder, raw: np.ndarray) -> list[int]:
    """For each class in turn, the words that do most for it, allowing for how common they are."""
    spec = posterior.spec
    (rows,) = _rows(spec, [(spec.schema.places[encoder].start, raw)])
    few = posterior.thin(_DRAWS_FOR_WORDS)
    logits = few.reduce(lambda odds: with_first(odds).mean(axis=0), rows)[spec.display_order]
    gains = logits[:, 1:] - logits[:, :1]
    gains = (gains - gains.mean(axis=0)) * np.sqrt(encoder.word_shares)
    n_words = _N_WORDS_WITH_MANY if posterior.has_many_classes else _N_WORDS
    best = np.argsort(-gains, axis=1)[:, :n_words]
    return pd.unique(best.ravel()).tolist()


def _moves_to_missing(spec: Spec) -> Iterator[_Move]:
    """For the numbers whose absence has a weight of its own."""
    for family in spec.conditioned:
        for j, gappy in zip(spec.positions(family), family.constants["incomplete"], strict=True):
            column = spec.schema.columns[j]
            if gappy and column.name in spec.schema.numbers:
                ends = np.array([[column.reference], [np.nan]])
                yield _Move(j, ends, 1, f"{column.name} (missing)", None, column.reference)


def _ends(spec: Spec, column: Column, mean: float, sd: float) -> tuple[float, float]:
    """The two values between which a number's slope is taken."""
    if spec.smooth:  # its slope at one point says little about the next
        start, end = grid(spec, column, 2, width=1)
        return start, end
    at = column.reference
    # Counts move by one, towards the mean, which keeps them within their support.
    stepwise = column.whole and _as_it_came(spec, column)
    return at, at + (np.copysign(1, mean - at) if stepwise else 1e-4 * sd)


def _as_it_came(spec: Spec, column: Column) -> bool:
    """Whether a family models the raw numbers, and so may be undefined off them."""
    return any(column.name in family.names for family in spec.families if not family.scaled)


def grid(spec: Spec, column: Column, n: int, width: float) -> np.ndarray:
    """Even steps over the mean ± `width` sd of a numeric column, within its training range."""
    assert column.scaler is not None
    mean, sd = column.scaler.mean, column.scaler.sd
    unscaled = _as_it_came(spec, column)
    if column.extent:
        low, high = column.extent
    elif unscaled and mean > 0:  # the oldest saved fits have no range, and counts need a floor
        low, high = 0 if column.whole else mean / 10, np.inf
    else:
        low, high = -np.inf, np.inf
    if column.n_distinct > 2 or not column.extent:
        low, high = max(low, mean - width * sd), min(high, mean + width * sd)
    if column.whole and unscaled:
        return np.linspace(np.floor(low), np.ceil(high), n).round()
    return np.linspace(low, high, n)


def _rows(spec: Spec, settings: list[_Setting]) -> np.ndarray:
    """The reference row as (setting, value, column), where a setting changes one column."""
    reference = [column.reference for column in spec.schema.columns]
    _, first_values = settings[0]
    rows = np.tile(reference, (len(settings), len(first_values), 1))
    for row, (j, values) in zip(rows, settings, strict=True):
        row[:, j : j + values.shape[1]] = values
    return rows


def _log_odds(posterior: Posterior, settings: list[_Setting], centred: bool) -> np.ndarray:
    """As (draw, class, setting, value), without the first class unless `centred`."""
    rows = _rows(posterior.spec, settings)
    logits = posterior.logits(rows.reshape(-1, rows.shape[2]))[:, posterior.spec.display_order]
    odds = logits - logits.mean(axis=1, keepdims=True) if centred else against_first(logits)
    return odds.reshape(*odds.shape[:2], *rows.shape[:2])


def _curved(posterior: Posterior, centred: bool) -> dict[int, np.ndarray]:
    """For each continuous column and class, whether a line fits the mean curve badly."""
    spec = posterior.spec
    settings = [
        (j, grid(spec, spec.schema.columns[j], _N_CURVE_POINTS, width=2)[:, None])
        for j in spec.schema.numbers.values()
        if spec.schema.columns[j].continuous
    ]
    curved = {}
    for some in _in_runs(posterior, settings, _N_CURVE_POINTS):
        curves = np.moveaxis(_log_odds(posterior, some, centred), 2, 0)
        for (j, x), odds in zip(some, curves, strict=True):
            curved[j] = _bends(x[:, 0], odds)
    return curved


def _bends(x: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """For each class, whether the mean of (draw, class, point) curves strays from its best line."""
    along = (x - x[0]) / (x[-1] - x[0])
    along -= along.mean()
    mean = odds.mean(axis=0)
    slopes = mean @ along / (along @ along)
    off_line = mean - np.outer(slopes, along)
    own_variance = odds.var(axis=2).mean(axis=0)
    return off_line.var(axis=1) > _BEND**2 * own_variance + 1e-18
