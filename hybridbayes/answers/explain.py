"""Why a row got its probability, by the user's columns."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ..model.spec import Spec
from ..posterior.posterior import Posterior, with_first
from ..table.encoders.number import Number
from ..table.frames import as_frame

_N_DRAWS = 40
_N_ORDERS = 4
_WIDE = 40  # columns, past which one order gives their parts in the logits
_CELLS = 2**22


def explain(posterior: Posterior, X: Any) -> pd.DataFrame:
    """Shapley values, from a few orders in which a typical row takes on the row's columns.

    Each order is also taken backwards, which is exact up to interactions of three columns.
    """
    schema = posterior.spec.schema
    raw, few = schema.read(X), posterior.condensed(_N_DRAWS)
    n, rng = len(schema.encoders), np.random.default_rng(0)
    ranks = np.array([rng.permutation(n) for _ in range(_N_ORDERS)])
    ranks = np.r_[ranks, n - 1 - ranks]
    binary = len(posterior.spec.classes) == 2
    classes = np.ones(len(raw), int) if binary else posterior.mean(raw).argmax(axis=1)
    shares, base = np.empty((len(raw), n)), np.empty(len(raw))
    walk, per_step = _walk, len(ranks) * raw.shape[1]
    if n > _WIDE:
        walk, per_step = _walk_by_sums, 2 * max(raw.shape[1], _N_DRAWS * len(few.spec.classes))
    step = max(1, _CELLS // (per_step * (n + 1)))
    for rows in (slice(start, start + step) for start in range(0, len(raw), step)):
        odds = walk(few, raw[rows], classes[rows], ranks)
        shares[rows] = np.take_along_axis(np.diff(odds), ranks[None], axis=2).mean(axis=1)
        base[rows] = odds[:, 0, 0]
    # What the few draws miss is shared out by size.
    table = np.c_[shares, base]
    sizes = np.abs(table) + 1e-300
    lacking = _log_odds(posterior, raw, classes) - table.sum(axis=1)
    table += lacking[:, None] * sizes / sizes.sum(axis=1)[:, None]
    last = next(name for k in itertools.count() if (name := "base" + "_" * k) not in schema.names)
    frame = pd.DataFrame(
        table, as_frame(X).index, [*(encoder.name for encoder in schema.encoders), last]
    )
    return frame.reindex(columns=[*schema.names, last], fill_value=0.0)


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
    walks, of_each = [], classes.repeat(mixed.shape[2])
    for order in np.argsort(ranks):
        sums = np.concatenate([odds[..., 0, :1], parts[..., order]], axis=-1).cumsum(axis=-1)
        walks.append(_against_rest(sums.reshape(*sums.shape[:2], -1), of_each))
    return np.reshape(walks, (len(ranks), len(raw), -1)).swapaxes(0, 1)


def _typical(spec: Spec) -> np.ndarray:
    """The row whose scaled numbers are 0."""
    scaled = {name for family in spec.families if family.scaled for name in family.names}
    scaled &= {encoder.name for encoder in spec.schema.encoders if isinstance(encoder, Number)}
    zero = np.zeros(1)
    return np.array(
        [
            c.scaler.backward(zero)[0] if c.scaler and c.name in scaled else c.reference
            for c in spec.schema.columns
        ]
    )


def _log_odds(posterior: Posterior, raw: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The posterior mean for each row's class against the rest. Of two, it is the second."""
    return posterior.average(lambda part: part.reduce(_against_rest, raw, along=classes))


def _against_rest(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if odds.shape[1] == 1:
        return odds[:, 0].mean(axis=0)
    logits, rows = with_first(odds), np.arange(len(classes))
    own = logits[:, classes, rows]
    logits[:, classes, rows] = -np.inf
    top = logits.max(axis=1)
    logits -= top[:, None]
    return (own - top - np.log(np.exp(logits, out=logits).sum(axis=1))).mean(axis=0)
