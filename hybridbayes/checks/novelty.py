"""Whether a row is like those that the model learned from."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ..backend.blas import serial_blas
from ..model.families.family import Arrays
from ..model.joint import Joint
from ..posterior.posterior import Posterior
from ..shapes.geometry import Geometry
from ..table.schema import Schema
from .ordinary import distances, learn_ordinary

_NUMBERS_AT_ONCE = 2**21  # rows' coordinates and distances, which take 16 MB

_LEARNED: WeakKeyDictionary[Joint, Arrays] = WeakKeyDictionary()


def ordinary_of(posterior: Posterior) -> Arrays:
    """Learned once, since no draw enters it, and from the rows in an order that ignores labels."""
    joint = posterior.joint
    rows = posterior.rows
    if joint not in _LEARNED:
        schema = joint.spec.schema
        _LEARNED[joint] = learn_ordinary(schema, rows.distinct(schema).in_order())
    return _LEARNED[joint]


def novelty(posterior: Posterior, X: Any) -> pd.Series:
    """The share of held-out training rows that lie nearer to the clusters than each row does."""
    return novelty_against(posterior.spec.schema, posterior.digest("novelty", ordinary_of), X)


@serial_blas()
def novelty_against(schema: Schema, ordinary: Arrays, X: Any) -> pd.Series:
    """The same, from what `learn_ordinary` found."""
    frame = schema.align(X)
    step = _NUMBERS_AT_ONCE // (len(ordinary["mean"]) + len(ordinary["centres"]))
    starts = range(0, len(frame), step)
    parts = [_shares(schema, ordinary, frame.iloc[start : start + step]) for start in starts]
    return pd.Series(np.concatenate([np.zeros(0), *parts]), frame.index, name="novelty")


def _shares(schema: Schema, ordinary: Arrays, frame: pd.DataFrame) -> np.ndarray:
    """Each row's novelty. Wild cells and new levels are neither hidden nor warned of."""
    points = Geometry.plain(schema).points(schema, schema.read_uncleaned(frame), np.nan)
    least = np.zeros(len(frame))
    for encoder, place in schema.places.items():
        if not encoder.columns[0].grouping:
            surprise = 1 - ordinary["new_level"][place.start]
            least = np.maximum(least, encoder.is_novel(frame[encoder.name]) * surprise)
    nearer = np.searchsorted(ordinary["distances"], distances(ordinary, points))
    return np.maximum(nearer / len(ordinary["distances"]), least)
