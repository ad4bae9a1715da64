"""Why a row got its probability, by the user's columns."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ..core.spec import Spec
from ..data.encoders.number import Number
from ..data.frames import as_frame
from ..posterior.posterior import Posterior, with_first

_N_DRAWS, _N_ORDERS, _CELLS = 40, 4, 2**22


def explain(posterior: Posterior, X: Any) -> pd.DataFrame:
    """Shapley values, from a few orders in which a typical row takes on the row's columns.

    Each order is also taken backwards, which is exact up to interactions of three columns.
    """
    schema = posterior.spec.schema
    raw, few = schema.read(X), posterior.condensed(_N_DRAWS)
    n, rng = len(schema.encoders), np.random.default_rng(0)
    owners = np.repeat(np.arange(n), [len(encoder.columns) for encoder in schema.encoders])
    ranks = np.array([rng.permutation(n) for _ in range(_N_ORDERS)])
    ranks = np.r_[ranks, n - 1 - ranks]
    taken = ranks[:, None, owners] < np.arange(n + 1)[:, None]  # (order, step, column)
    binary = len(posterior.spec.classes) == 2
    classes = np.ones(len(raw), int) if binary else posterior.mean(raw).argmax(axis=1)
    shares, base, typical = np.empty((len(raw), n)), np.empty(len(raw)), _typical(posterior.spec)
    step = max(1, _CELLS // taken.size)
    for rows in (slice(start, start + step) for start in range(0, len(raw), step)):
        mixed = np.where(taken, raw[rows, None, None], typical)
        odds = _log_odds(
            few, mixed.reshape(-1, raw.shape[1]), np.repeat(classes[rows], taken[..., 0].size)
        )
        odds = odds.reshape(mixed.shape[:3])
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
