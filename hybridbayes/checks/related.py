"""Labeled rows that give each other's class away, and so are left out together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..labels.groups import training_units
from ..model.joint import Joint
from ..shapes.copies import joined, near_copies

_LEAST_KAPPA = 0.6  # Cohen's kappa between rows of a group, from which it gives their class away
_FEWEST_PAIRS = 10  # of rows in one group, by which to judge that
_FEWEST_IDS = 10  # a column with fewer values may be the class under another name


def units_to_leave_out(joint: Joint, groups: Any = None) -> np.ndarray | None:
    """A code for each labeled row, from the user's groups or the rows; None if each is alone."""
    spec = joint.spec
    rows = joint.rows
    units = training_units(spec.schema, rows, spec.n_empty, groups)
    if units is None:
        units = np.arange(rows.n_labeled)
        for codes in _possible_groups(joint):
            if _share_their_class(codes, rows.classes[: rows.n_labeled]):
                units = _merged(units, codes)
        alike = near_copies(spec.schema, rows)
        if _n_pairs(alike, units) < _n_pairs(alike) / 2:  # or else a column names them, and exactly
            units = _merged(units, alike)
    return units if units.max() + 1 < len(units) else None


def _merged(units: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Both groupings in one, unless they cross so that nothing would be left to fit."""
    both = joined(units, codes)
    return both if both.any() else units


def _possible_groups(joint: Joint) -> Iterator[np.ndarray]:
    """The labeled rows' codes in each column of groups or of IDs, used or not."""
    rows = joint.rows.labeled()
    n = rows.n_labeled
    for column, cells in zip(joint.spec.schema.columns, joint.rows.raw.T, strict=True):
        if column.grouping or (column.levels and _names_cases(cells[:n], cells[n:])):
            yield _codes(cells[:n])
    for unused in rows.unencoded.values():
        cells = unused.iloc[rows.positions]
        names = cells.astype(str).mask(cells.isna())  # a cell may be a list, which has no hash
        if names.nunique() >= _FEWEST_IDS:
            yield _codes(names)


def _names_cases(labeled: np.ndarray, unlabeled: np.ndarray) -> bool:
    """Whether a category's levels are many, and most other rows have one that no label has."""
    unseen = ~np.isin(unlabeled, labeled) & ~np.isnan(unlabeled)
    return len(np.unique(labeled)) >= _FEWEST_IDS and int(unseen.sum()) > len(unlabeled) / 2


def _codes(cells: np.ndarray | pd.Series) -> np.ndarray:
    """A missing cell is a group of its own."""
    codes, _ = pd.factorize(cells)
    own_codes = -1 - np.arange(len(codes))
    codes, _ = pd.factorize(np.where(codes < 0, own_codes, codes))
    return codes


def _share_their_class(codes: np.ndarray, classes: np.ndarray) -> bool:
    codes, classes = codes[classes >= 0], classes[classes >= 0]
    within = _n_pairs(codes)
    if within < max(_FEWEST_PAIRS, len(codes) / 4):
        return False
    by_chance = _n_pairs(classes) / _n_pairs(np.zeros(len(classes)))
    return _n_pairs(codes, classes) / within - by_chance > _LEAST_KAPPA * (1 - by_chance)


def _n_pairs(*keys: np.ndarray) -> float:
    """How many pairs of rows agree in every key."""
    _, sizes = np.unique(keys, axis=1, return_counts=True)
    return float(sizes @ (sizes - 1) / 2)
