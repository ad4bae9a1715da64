"""How a campaign uses guesses before it has a fit: to find each class."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..table.encoders.base import Guessed
from ..table.encoders.wording import Names
from ..table.table import Table

_MOST_TRIES = 3  # labeled rows that were guessed as a class and are not, after which it is let go


def pick_guessed(
    table: Table,
    classes: Sequence[Any],
    labels: np.ndarray,
    free: np.ndarray,
    n: int,
    only: Any = None,
) -> list[int]:
    """Up to n of the `free` rows: the surest of each guessed value that no label covers yet.

    The commonest values come first. `classes` are those that are known, and `labels` has None for
    an unlabeled row. With `only`, they are the surest rows that are guessed as that class.
    """
    labeled = pd.notna(labels)
    found = list(dict.fromkeys(labels[labeled].tolist()))
    known = list(dict.fromkeys([*classes, *found]))
    if only is not None and Names(known).find(only) < 0:
        known.append(only)
    free = np.sort(np.asarray(free, dtype=int))
    picks: list[int] = []
    covered = list(found)
    for guessed in table.guesses(known):
        ranked = _surest_first(guessed, free[~np.isin(free, picks)])
        if only is not None:
            picks += ranked[guessed.codes[ranked] == Names(known).find(only)].tolist()
            continue
        for code in _uncovered(guessed, len(known), labeled, covered):
            if len(rows := ranked[guessed.codes[ranked] == code]):
                picks.append(int(rows[0]))
                covered.append(guessed.values[code])
    return picks[:n]


def _surest_first(guessed: Guessed, rows: np.ndarray) -> np.ndarray:
    if guessed.sureness is None:
        return rows
    return rows[np.argsort(-guessed.sureness[rows], kind="stable")]  # NaN goes last


def _uncovered(
    guessed: Guessed, n_known: int, labeled: np.ndarray, covered: list[Any]
) -> Iterator[int]:
    """The codes that are worth a reading, the commonest first.

    A value that is no known class may be another name for one, so one label covers it.
    """
    has_guess = guessed.codes >= 0
    counts = np.bincount(guessed.codes[has_guess], minlength=len(guessed.values))
    n_tried = np.bincount(guessed.codes[has_guess & labeled], minlength=len(guessed.values))
    for code in np.argsort(-counts, kind="stable").tolist():
        most = _MOST_TRIES if code < n_known else 1
        if n_tried[code] < most and guessed.values[code] not in covered:
            yield code
