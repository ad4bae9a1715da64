"""Whether a row is like those that the model learned from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..backend.blas import serial_blas
from ..blocks.family import Arrays
from ..data.table import Schema
from ..posterior.posterior import Posterior
from .digests import digest
from .ordinary import as_points, distances

_CELLS = 2**21  # of a table at a time


def novelty(posterior: Posterior, X: Any) -> pd.Series:
    """The share of held-out training rows that lie nearer to the clusters than each row does."""
    return against(posterior.spec.schema, digest(posterior, "novelty"), X)


@serial_blas()
def against(schema: Schema, ordinary: Arrays, X: Any) -> pd.Series:
    """The same, from what `learn_ordinary` found."""
    frame, step = schema.align(X), _CELLS // (len(ordinary["mean"]) + len(ordinary["centres"]))
    parts = [
        _shares(schema, ordinary, frame.iloc[start : start + step])
        for start in range(0, len(frame), step)
    ]
    return pd.Series(np.concatenate([np.zeros(0), *parts]), frame.index, name="novelty")


def _shares(schema: Schema, ordinary: Arrays, frame: pd.DataFrame) -> np.ndarray:
    """Wild cells and new levels are what it is for, so it neither hides them nor warns."""
    raw, least = np.full((len(frame), len(schema.columns)), np.nan), np.zeros(len(frame))
    for j, column in enumerate(schema.columns):
        if column.grouping:
            continue
        raw[:, j], unseen = column.read(frame[column.name])
        if column.scaler:
            least[column.wild(raw[:, j])] = 1
        elif unseen:
            # Read as a grouping, a cell is NaN only if it is empty.
            empty = np.isnan(replace(column, grouping=True).read(frame[column.name])[0])
            new = np.isnan(raw[:, j]) & ~empty
            least = np.maximum(least, new * (1 - ordinary["new_level"][j]))
    nearer = np.searchsorted(ordinary["distances"], distances(ordinary, as_points(schema, raw)))
    return np.maximum(nearer / len(ordinary["distances"]), least)
