"""Each column's effect on the log odds, in the user's units."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.spec import Spec
from ..posterior.posterior import INTERVAL, Posterior, central_interval, with_first
from ..posterior.weights import against_first
from ..shapes.text.topics import Words
from ..table.column import Column
from ..table.encoders.base import Encoder
from ..table.encoders.number import Number

# A curve is marked when it strays from a line by this share of its own spread.
_BEND = 0.1
_N_POINTS = 9
_N_WORDS = 10
_N_WORDS_WITH_MANY = 3  # each word gets a line for every class
_DRAWS_WITH_MANY = 1000
_MOST_LOGITS = 2**22


class _Move(NamedTuple):
    """The columns from `j` on go between two (end, column) values, which is so many `units`."""

    j: int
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
    values = [np.zeros((0, 3))]
    few = posterior.thin(_DRAWS_WITH_MANY) if posterior.has_many_classes else posterior
    for some in _in_runs(few, moves, 2):
        odds = _log_odds(few, [(move.j, move.ends) for move in some], centred)
        change = (odds[..., 1] - odds[..., 0]) / [move.units for move in some]
        values.append(central_interval(change.swapaxes(1, 2), prob).reshape(-1, 3))
    first_class, others = spec.classes[spec.display_order[0]], spec.classes[spec.display_order[1:]]
    if centred:
        first_class, others = None, spec.classes[spec.display_order]
    lines = [(m.name, m.level, k, first_class, m.reference, m.sd) for m in moves for k in others]
    names = ["column", "level", "class_", "versus", "reference", "column_sd"]
    table = pd.DataFrame(lines, columns=names, dtype=object).astype({"column_sd": float})
    table[INTERVAL] = np.concatenate(values)
    curved, straight = _curved(posterior.thin(200), centred), np.zeros(len(others), dtype=bool)
    marks = [curved.get(m.j, straight) if m.sd > 0 else straight for m in moves]
    table["curved"] = np.ravel(marks).astype(bool)
    return table.set_index("column")[[*names[1:4], *INTERVAL, *names[4:], "curved"]]


def _in_runs[T](posterior: Posterior, settings: list[T], n_values: int) -> list[list[T]]:
    """So many at a time that their logits take little memory."""
    step = max(_MOST_LOGITS // (posterior.n_draws * len(posterior.spec.classes) * n_values), 1)
    return [settings[first : first + step] for first in range(0, len(settings), step)]


def _moves(posterior: Posterior) -> Iterator[_Move]:
    spec = posterior.spec
    for encoder, place in spec.schema.places.items():
        column, j = encoder.columns[0], place.start
        if isinstance(encoder, Number) and (scaler := column.scaler):
            start, end = _ends(spec, column, scaler.mean, scaler.sd)
            ends = np.c_[[start, end]]
            yield _Move(j, ends, end - start, column.name, None, column.reference, scaler.sd)
        elif not column.grouping:
            values, raw = encoder.comparisons()
            is_text = isinstance(encoder, Words)
            shown = top_words(posterior, encoder, raw) if is_text else range(len(values))
            for i in shown:
                yield _Move(j, raw[[0, i + 1]], 1, encoder.name, values[i], encoder.reference)


def top_words(posterior: Posterior, encoder: Encoder, raw: np.ndarray) -> list[int]:
    """For each class in turn, the words that do most for it, allowing for how common they are."""
    spec = posterior.spec
    rows = _rows(spec, [(spec.schema.places[encoder].start, raw)])[0]
    logits = posterior.thin(100).reduce(lambda odds: with_first(odds).mean(axis=0), rows)
    logits = logits[spec.display_order]
    gains = logits[:, 1:] - logits[:, :1]
    gains = (gains - gains.mean(axis=0)) * np.sqrt(encoder.state["shares"][: gains.shape[1]])
    n_words = _N_WORDS_WITH_MANY if posterior.has_many_classes else _N_WORDS
    return list(dict.fromkeys(np.argsort(-gains, axis=1)[:, :n_words].ravel().tolist()))


def _moves_to_missing(spec: Spec) -> Iterator[_Move]:
    """For the numbers whose absence has a weight of its own."""
    numbers = {encoder.name for encoder in spec.schema.encoders if isinstance(encoder, Number)}
    for family in spec.conditioned:
        for j, gappy in zip(spec.positions(family), family.constants["incomplete"], strict=True):
            if gappy and (column := spec.schema.columns[j]).name in numbers:
                at = column.reference
                yield _Move(j, np.c_[[at, np.nan]], 1, f"{column.name} (missing)", None, at)


def _ends(spec: Spec, column: Column, mean: float, sd: float) -> tuple[float, float]:
    """The two values between which a number's slope is taken."""
    if spec.smooth:  # its slope at one point says little about the next
        start, end = grid(spec, column, 2, width=1)[[0, -1]]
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
    mean, sd, raw = column.scaler.mean, column.scaler.sd, _as_it_came(spec, column)
    # Earlier releases did not keep the range.
    floor = (0 if column.whole else mean / 10) if raw and mean > 0 else -np.inf
    low, high = column.extent or (floor, np.inf)
    if column.n_distinct > 2 or not column.extent:
        low, high = max(low, mean - width * sd), min(high, mean + width * sd)
    if column.whole and raw:
        return np.linspace(np.floor(low), np.ceil(high), n).round()
    return np.linspace(low, high, n)


def _rows(spec: Spec, settings: list[tuple[int, np.ndarray]]) -> np.ndarray:
    """The reference row as (setting, value, column), where a setting changes one column."""
    reference = [column.reference for column in spec.schema.columns]
    rows = np.tile(reference, (len(settings), len(settings[0][1]), 1))
    for row, (j, values) in zip(rows, settings, strict=True):
        row[:, j : j + values.shape[1]] = values
    return rows


def _log_odds(
    posterior: Posterior, settings: list[tuple[int, np.ndarray]], centred: bool
) -> np.ndarray:
    """As (draw, class, setting, value), without the first class unless `centred`."""
    rows = _rows(posterior.spec, settings)
    logits = posterior.logits(rows.reshape(-1, rows.shape[2]))[:, posterior.spec.display_order]
    odds = logits - logits.mean(axis=1, keepdims=True) if centred else against_first(logits)
    return odds.reshape(*odds.shape[:2], *rows.shape[:2])


def _curved(posterior: Posterior, centred: bool) -> dict[int, np.ndarray]:
    """For each continuous column and class, whether a line fits the mean curve badly."""
    spec, curved = posterior.spec, {}
    settings = [
        (place.start, grid(spec, encoder.columns[0], _N_POINTS, width=2)[:, None])
        for encoder, place in spec.schema.places.items()
        if isinstance(encoder, Number) and encoder.columns[0].continuous
    ]
    for some in _in_runs(posterior, settings, _N_POINTS):
        curves = np.moveaxis(_log_odds(posterior, some, centred), 2, 0)
        for (j, x), odds in zip(some, curves, strict=True):
            z, mean = (x[:, 0] - x[0]) / (x[-1] - x[0]), odds.mean(axis=0)
            z -= z.mean()
            off_line = mean - np.outer(mean @ z / (z @ z), z)
            curved[j] = off_line.var(axis=1) > _BEND**2 * odds.var(axis=2).mean(axis=0) + 1e-18
    return curved
