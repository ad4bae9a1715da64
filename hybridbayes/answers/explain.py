"""Why a row got its probability, by the user's columns."""

from typing import Any

import numpy as np
import pandas as pd

from ..model.spec import Spec
from ..posterior.posterior import Posterior, with_first
from ..table.frames import as_frame

_N_DRAWS = 40  # that stand for all, since each row takes a prediction for every step of every order
_N_ORDERS = 4
_WIDE = 40  # columns, past which one order gives their parts in the logits
_CELLS_AT_ONCE = 2**22  # which bounds the memory


def explain(posterior: Posterior, X: Any) -> pd.DataFrame:
    """Shapley values, from a few orders in which a typical row takes on the row's columns.

    Each order is also taken backwards, which is exact up to interactions of three columns.
    """
    schema = posterior.spec.schema
    raw = schema.read(X)
    binary = len(posterior.spec.classes) == 2
    classes = np.ones(len(raw), int) if binary else posterior.mean(raw).argmax(axis=1)
    table = _shares_and_base(posterior.condensed(_N_DRAWS), raw, classes)

    # What the few draws miss is shared out by size.
    sizes = np.abs(table) + 1e-300
    lacking = _log_odds(posterior, raw, classes) - table.sum(axis=1)
    table += lacking[:, None] * sizes / sizes.sum(axis=1)[:, None]

    base = "base"
    while base in schema.names:
        base += "_"
    used = [encoder.name for encoder in schema.encoders]
    frame = pd.DataFrame(table, as_frame(X).index, [*used, base])
    return frame.reindex(columns=[*schema.names, base], fill_value=0.0)


def _shares_and_base(few: Posterior, raw: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each row, the mean step that each encoder makes, and then the typical row's log odds."""
    n_encoders = len(few.spec.schema.encoders)
    ranks = _ranks(n_encoders)
    if n_encoders > _WIDE:
        walk = _walk_by_sums
        cells_per_step = 2 * max(raw.shape[1], _N_DRAWS * len(few.spec.classes))
    else:
        walk = _walk
        cells_per_step = len(ranks) * raw.shape[1]
    rows_at_once = max(1, _CELLS_AT_ONCE // (cells_per_step * (n_encoders + 1)))
    table = np.empty((len(raw), n_encoders + 1))
    for start in range(0, len(raw), rows_at_once):
        rows = slice(start, start + rows_at_once)
        odds = walk(few, raw[rows], classes[rows], ranks)
        steps = np.take_along_axis(np.diff(odds), ranks[None], axis=2)
        table[rows, :-1] = steps.mean(axis=1)
        table[rows, -1] = odds[:, 0, 0]
    return table


def _ranks(n_encoders: int) -> np.ndarray:
    """As (order, encoder): the step at which it comes. The reversed orders follow the others."""
    rng = np.random.default_rng(0)
    forwards = np.array([rng.permutation(n_encoders) for _ in range(_N_ORDERS)])
    return np.r_[forwards, n_encoders - 1 - forwards]


def _mixed(spec: Spec, raw: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """As (row, order, step, column): a typical row that takes on one more column at each step."""
    widths = [len(encoder.columns) for encoder in spec.schema.encoders]
    taken = ranks.repeat(widths, axis=1)[:, None] < np.arange(len(widths) + 1)[:, None]
    return np.where(taken, raw[:, None, None], _typical(spec))


def _walk(few: Posterior, raw: np.ndarray, classes: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The (row, order, step) log odds of those mixed rows."""
    mixed = _mixed(few.spec, raw, ranks)
    of_each = classes.repeat(mixed[0, :, :, 0].size)
    return _log_odds(few, mixed.reshape(-1, raw.shape[1]), of_each).reshape(mixed.shape[:3])


def _walk_by_sums(
    few: Posterior, raw: np.ndarray, classes: np.ndarray, ranks: np.ndarray
) -> np.ndarray:
    """The same with a quarter of the predictions, each of which is slow for a wide table.

    The first order and its reverse give each column's part in the logits. Columns interact most
    through the softmax, and that is followed in every order by summing those parts.
    """
    pair = ranks[[0, _N_ORDERS]]
    mixed = _mixed(few.spec, raw, pair)
    odds = few.reduce(np.copy, mixed.reshape(-1, raw.shape[1]))
    odds = odds.reshape(*odds.shape[:2], *mixed.shape[:3])
    parts = np.take_along_axis(np.diff(odds), pair[None, None, None], axis=-1).mean(axis=-2)
    of_each = classes.repeat(mixed.shape[2])
    walks = []
    for order in np.argsort(ranks):
        sums = np.concatenate([odds[..., 0, :1], parts[..., order]], axis=-1).cumsum(axis=-1)
        walks.append(_against_rest(sums.reshape(*sums.shape[:2], -1), of_each))
    return np.reshape(walks, (len(ranks), len(raw), -1)).swapaxes(0, 1)


def _typical(spec: Spec) -> np.ndarray:
    """The row whose scaled numbers are 0."""
    scaled = {name for family in spec.families if family.scaled for name in family.names}
    row = np.array([column.reference for column in spec.schema.columns])
    for name, j in spec.schema.numbers.items():
        scaler = spec.schema.columns[j].scaler
        if scaler and name in scaled:
            row[j] = scaler.backward(np.zeros(1))[0]
    return row


def _log_odds(posterior: Posterior, raw: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The posterior mean for each row's class against the rest. Of two, it is the second."""
    return posterior.average(lambda part: part.reduce(_against_rest, raw, along=classes))


def _against_rest(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """From (draw, class, row) odds against the first class, the mean over draws."""
    if odds.shape[1] == 1:
        return odds[:, 0].mean(axis=0)
    logits = with_first(odds)
    rows = np.arange(len(classes))
    own = logits[:, classes, rows]
    logits[:, classes, rows] = -np.inf
    # SciPy's logsumexp would copy the largest array of an explanation several times.
    top = logits.max(axis=1)
    logits -= top[:, None]
    np.exp(logits, out=logits)
    return (own - top - np.log(logits.sum(axis=1))).mean(axis=0)
