"""Where an earlier table's rows are today. A row in doubt counts as gone, never as another one."""

import numpy as np
import pandas as pd

from . import digests
from .names import find_rows
from .snapshot import Group, Snapshot, Today

GONE = -1
# A column that keeps a smaller share of its values was converted, or is another table's.
_LEAST_SHARE_KEPT = 0.1
_MOST_SWAPPED_ROWS = 2  # that may have swapped their cells in a table that was not renumbered
# Corrections by hand are few: this share of the rows, or this number of a short table's.
_MOST_SHARE_CORRECTED = 0.02
_FEW_CORRECTED_ROWS = 3
_LEAST_SHARE_NEAR = 0.8  # of the changed rows, if they were corrected rather than replaced
_MOST_SHARE_IN_DOUBT = 0.1  # of a renumbered table's rows, before it is refused
# The other columns tell rows apart if this share of the distinct rows stays distinct.
_LEAST_SHARE_DISTINCT = 0.999


class OtherTableError(ValueError):
    """The rows of a snapshot cannot be found in today's table."""


def comparable(old: Snapshot, today: Today) -> tuple[np.ndarray, np.ndarray, list[Group]]:
    """Both tables' (row, group) digests on the groups that both have, and today's names for those.

    If as many columns have come as have gone, and in the same places, they were renamed.
    """
    before, now = old.columns, today.snapshot.columns
    renamed = {}
    if len(before) == len(now):
        pairs = zip(before, now, strict=True)
        renamed = {was: name for was, name in pairs if was not in now and name not in before}
    groups = [tuple(renamed.get(name, name) for name in group) for group in old.groups]
    present = np.array([set(group) <= set(now) for group in groups])
    groups = [group for group, here in zip(groups, present, strict=True) if here]
    return old.digests[:, present], today.digests(groups), groups


def find_corrected(old: Snapshot, today: Today, places: np.ndarray) -> np.ndarray:
    """Which of the earlier rows are still there, and have other cells."""
    before, now, _ = comparable(old, today)
    return (places >= 0) & (before != now[places.clip(0)]).any(axis=1)


def match(old: Snapshot, today: Today) -> np.ndarray:
    """Each earlier row's position today, or `GONE`."""
    return _Matching(old, today).run()


class _Matching:
    """Rows are placed by their names and cells, then by cells alone, then as corrected ones.

    `before` and `now` are (row, group) digests, and the keys are those of whole rows. For each
    earlier row, `named` is the position of today's row of that name, whose cells are the `same`
    or have `changed`. `by_chance` marks today's rows whose cells an unrelated row may well have.
    """

    def __init__(self, old: Snapshot, today: Today) -> None:
        self.old = old
        self.today = today
        before, now, groups = comparable(old, today)
        kept = _unconverted_groups(before, now)
        self.before, self.now = before[:, kept], now[:, kept]
        self.groups = [group for group, keep in zip(groups, kept, strict=True) if keep]
        self.old_keys = digests.combined(self.before.T)
        self.keys = digests.combined(self.now.T)
        self.named = find_rows(today.frame.index, old.index)
        self.same = (self.named >= 0) & (self.old_keys == self.keys[self.named])
        self.changed = (self.named >= 0) & ~self.same
        self.places = np.full(len(before), GONE)
        # Only the columns that both tables have can tell their rows apart.
        shared = [name for group in self.groups for name in group]
        if len(shared) == today.frame.shape[1]:
            self.by_chance = today.by_chance
        else:
            self.by_chance = Today(today.frame[shared]).by_chance

    def run(self) -> np.ndarray:
        moved = _unique_partners(self.old_keys, self.keys)
        renumbered = self._was_renumbered(moved)
        may_be_coincidence = renumbered & self.by_chance[self.named]
        self._place(self.same & ~may_be_coincidence, self.named)
        known_by_cells = self._no_rows_were_replaced() | ~self.by_chance[moved]
        self._place(known_by_cells, moved)
        self._place_copies()
        self._place_by_all_but_one_column(renumbered)
        if not renumbered:
            self._place_corrected()
        self._check(renumbered)
        return self.places

    def _no_rows_were_replaced(self) -> bool:
        """Whether no row can have come in place of one that went, and have its cells by chance."""
        if np.array_equal(np.sort(self.old_keys), np.sort(self.keys)):
            return True
        if self.by_chance.mean() > 0.5:  # then the cells do not show which rows came or went
            return False
        came = ~np.isin(self.keys, self.old_keys)
        went = ~np.isin(self.old_keys, self.keys)
        return bool(min(came.mean(), went.mean()) <= _MOST_SHARE_CORRECTED)

    def _was_renumbered(self, moved: np.ndarray) -> bool:
        """Whether the index has lost its meaning."""
        elsewhere = (moved >= 0) & (moved != self.named) & ~self.by_chance[moved]
        name_reused = self.changed | np.isin(moved, self.named[self.named >= 0])
        if (elsewhere & name_reused).sum() > _MOST_SWAPPED_ROWS:
            return True
        # Rows of a few categories do not show that they have moved, so their changes must.
        rows = np.flatnonzero(self.changed & self.by_chance[self.named])
        if not len(rows):
            return False
        if len(self.keys) != len(self.old_keys) and self._shifted_by_a_gap(rows):
            return True
        before, now = self.before[rows], self.now[self.named[rows]]
        few = len(rows) <= max(_FEW_CORRECTED_ROWS, _MOST_SHARE_CORRECTED * len(self.old_keys))
        return not (few or _is_recoding(before, now))

    def _shifted_by_a_gap(self, rows: np.ndarray) -> bool:
        """Whether these rows stand just as many places off as the table has grown or shrunk."""
        shifted = self.named[rows] + len(self.keys) - len(self.old_keys)
        inside = (shifted >= 0) & (shifted < len(self.keys))
        found_there = inside & (self.keys[np.where(inside, shifted, 0)] == self.old_keys[rows])
        return bool(found_there.mean() > 0.5)

    def _place(self, rows: np.ndarray, places: np.ndarray) -> None:
        """Give these rows these places, unless a row has one already or its place is taken."""
        rows = rows & (self.places == GONE) & ~np.isin(places, self.places) & (places >= 0)
        self.places[rows] = places[rows]

    def _place_copies(self) -> None:
        """True copies are interchangeable, so they pair up in their order."""
        waiting = np.flatnonzero(self.places == GONE)
        free = np.setdiff1d(np.flatnonzero(~self.by_chance), self.places)
        if len(waiting) and len(free):
            found = _unique_partners(_numbered(self.old_keys[waiting]), _numbered(self.keys[free]))
            paired = found >= 0
            self.places[waiting[paired]] = free[found[paired]]

    def _place_by_all_but_one_column(self, renumbered: bool) -> None:
        """A corrected row is known by its other cells, if those alone tell the rows apart."""
        width = self.before.shape[1]
        all_placed = (self.places >= 0).sum() == min(len(self.places), len(self.keys))
        if width < 2 or all_placed:
            return
        # Sums, so that leaving a group out is one subtraction.
        before, now = _salted(self.before), _salted(self.now)
        old_sums, sums = before.sum(axis=1), now.sum(axis=1)
        n_distinct = len(pd.unique(self.keys))
        for j in range(width):
            others = sums - now[:, j]
            if len(pd.unique(others)) >= _LEAST_SHARE_DISTINCT * n_distinct:
                found = _unique_partners(old_sums - before[:, j], others)
                name_allows = renumbered | (found == self.named)
                self._place(name_allows & ~self.by_chance[found], found)

    def _place_corrected(self) -> None:
        """A row that keeps its name and most of its cells is the same row."""
        waiting = self.changed & (self.places == GONE) & ~np.isin(self.named, self.places)
        if not waiting.any():
            return
        differs = self.before != self.now[self.named]
        width = differs.shape[1]
        most_cells = min(max(1, width // 3), width - 1)  # a third of them, and never all
        near = differs.sum(axis=1) <= most_cells
        if self.old.text and (self.old.text,) in self.groups:
            j = self.groups.index((self.old.text,))
            now = digests.signatures(self.today.frame[self.old.text].iloc[self.named[waiting]])
            near[waiting] = digests.alike(self.old.signatures[waiting], now)
            n_others = np.delete(differs, j, axis=1).sum(axis=1)
            near &= n_others <= np.where(differs[:, j], 0, 1)  # the text or one other cell
        # If most changed rows were replaced, the others may be near by chance.
        if (near & waiting).sum() >= _LEAST_SHARE_NEAR * waiting.sum() - 1 or self.old.text:
            self._place(near & waiting, self.named)

    def _check(self, renumbered: bool) -> None:
        lost = self.places == GONE
        n_placed = (~lost).sum()
        n_smaller = min(len(self.old_keys), len(self.keys))
        in_doubt = lost & np.isin(self.old_keys, self.keys[self.by_chance])
        if renumbered and in_doubt.sum() > _MOST_SHARE_IN_DOUBT * n_smaller:
            raise OtherTableError(
                "its index was renumbered, and its rows are too alike to be told by their cells"
            )
        replaced = (lost & self.changed).sum() > (self.named >= 0).sum() / 2
        if not n_placed or (replaced and n_placed < n_smaller / 2):
            raise OtherTableError("most of its rows have other cells")


def _unconverted_groups(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Which groups still hold their values, unlike a column whose unit was changed."""
    pairs = list(zip(before.T, now.T, strict=True))
    shared = [max(np.isin(a, b).mean(), np.isin(b, a).mean()) for a, b in pairs]
    kept = np.array(shared) >= _LEAST_SHARE_KEPT
    varied = np.array([np.ptp(a) > 0 for a, _ in pairs], dtype=bool)
    if not (kept & varied).any() or (kept & varied).sum() < (~kept & varied).sum():
        raise OtherTableError("most of its columns are gone, or have other cells")
    return kept


def _salted(cells: np.ndarray) -> np.ndarray:
    """(row, group) digests, hashed again so that one value has another digest in each group."""
    salts = np.arange(cells.shape[1], dtype=np.uint64) << np.uint64(32)
    return pd.util.hash_array((cells + salts).ravel()).reshape(cells.shape)


def _unique_partners(old_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The position of each old key among today's, if each table has it just once."""
    once = np.flatnonzero(~pd.Index(keys).duplicated(keep=False))
    found = np.r_[once, GONE][pd.Index(keys[once]).get_indexer(old_keys)]
    return np.where(pd.Index(old_keys).duplicated(keep=False), GONE, found)


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Keys that differ between a value's first row, its second, and so on."""
    n_earlier = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    return digests.combined([keys, n_earlier])


def _is_recoding(before: np.ndarray, now: np.ndarray) -> bool:
    """Whether changed rows differ in one column alone, whose levels were merged or renamed."""
    (groups,) = np.nonzero((before != now).any(axis=0))
    if len(groups) > 1:
        return False
    was, became = before[:, groups[0]], now[:, groups[0]]
    one_way = not np.isin(became, was).any()
    return one_way and len(set(zip(was, became, strict=True))) == len(set(was))
