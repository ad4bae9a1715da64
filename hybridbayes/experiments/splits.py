"""Which rows each fit of a curve sees, and which score it."""

import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv


class Split(NamedTuple):
    """Positions of the rows shown with a label, shown without one, and scored."""

    split: int
    labeled: np.ndarray
    unlabeled: np.ndarray
    test: np.ndarray


def plan(
    codes: np.ndarray,
    n_labeled: list[int | None],
    n_unlabeled: list[int | None],
    cv: Any,
    groups: Any,
    rng: np.random.Generator,
) -> Iterator[Split]:
    """Every split at every size. Within a split, smaller sets lie inside larger ones."""
    for split, (train, test) in enumerate(_folds(codes, cv, groups, rng)):
        train = rng.permutation(train)
        queue = _interleave(train[codes[train] >= 0], codes)
        scored = test[codes[test] >= 0]
        for n in n_labeled:
            _check_enough("n_labeled", n, len(queue))
            shown = queue[:n]
            pool = train[~np.isin(train, shown)]
            for m in n_unlabeled:
                _check_enough("n_unlabeled", m, len(pool))
                yield Split(split, np.sort(shown), np.sort(pool[:m]), scored)


def _check_enough(name: str, wanted: int | None, available: int) -> None:
    if wanted is not None and wanted > available:
        raise ValueError(f"{name} asks for {wanted} rows, but a training split has {available}.")


def _folds(
    codes: np.ndarray, cv: Any, groups: Any, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions of each split's training and test rows, which share no group."""
    everything = np.arange(len(codes))
    units = everything if groups is None else np.asarray(groups)
    if units.ndim != 1:
        raise ValueError("groups needs a value for each row, such as X['site'], and not a name.")
    if len(units) != len(codes):
        raise ValueError(f"groups has {len(units)} entries for {len(codes)} rows.")
    if not isinstance(cv, numbers.Integral):
        for train, test in check_cv(cv).split(everything, codes, groups):
            if np.isin(units[train], units[test]).any():
                raise ValueError("cv puts a group on both sides of a split. Use a group splitter.")
            yield np.asarray(train), np.asarray(test)
        return
    # Only labeled rows can be scored, so only they are dealt out.
    labeled = np.flatnonzero(codes >= 0)
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = kind(int(cv), shuffle=True, random_state=int(rng.integers(2**31)))
    labeled_groups = None if groups is None else units[labeled]
    for _, fold in splitter.split(labeled, codes[labeled], labeled_groups):
        test = labeled[fold]
        train = everything[~np.isin(units, units[test])]
        yield train, test


def _interleave(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Order rows so that any first few hold every class, in about the overall proportions."""
    progress = np.empty(len(rows))
    for k in np.unique(codes[rows]):
        members = codes[rows] == k
        progress[members] = np.arange(members.sum()) / members.sum()
    return rows[np.argsort(progress, kind="stable")]
