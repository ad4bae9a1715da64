"""An audit that can grow, by stages whose sizes and risks are fixed before the draw.

Each stage claims that the first rows of one random order hold at most so many mistakes below a
cut. The stages' risks sum to the audit's, so the longest cut of any stage stands. To read more
rows than a stage has, and tolerate no more mistakes, can only make its claim harder to pass. So a
stage is topped up for slips at no further risk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import bound

# Most jobs end at the first stage. Three stages, or a smaller first one, save no more readings.
_FIRST_SHARE = 0.8  # of the risk
_GROWTH = 2.5  # of the second stage over the first
_N_SIMULATIONS = 200  # of the rows that growing would add
_TRUST_IN_DOUBTS = 2  # the model's doubts count for so many mistakes against those that are seen


class Stage(NamedTuple):
    """Its rows, counted from the start of the draw, and its share of the audit's risk."""

    size: int
    share: float


class Look(NamedTuple):
    """So many rows may hold so many mistakes below the cut."""

    size: int
    tolerated: int


def plan_stages(doubts: np.ndarray, allowed: int, risk: float) -> list[Stage]:
    """Two stages, or one where a second would take the whole pool."""
    n_pool = len(doubts)
    first = bound.plan(doubts, allowed, risk * _FIRST_SHARE).size
    if _GROWTH * first >= n_pool:
        sizes = {1.0: bound.plan(doubts, allowed, risk).size}
    else:
        sizes = {_FIRST_SHARE: first, 1 - _FIRST_SHARE: int(_GROWTH * first)}
    return [
        Stage(_trimmed(size, n_pool, allowed, risk * share), share) for share, size in sizes.items()
    ]


def _trimmed(size: int, n_pool: int, allowed: int, risk: float) -> int:
    """The smallest size that tolerates as many mistakes."""
    most = max(int(bound.tolerated(n_pool, size, allowed, risk, corrected=True)), 0)
    return bound.size_to_tolerate(most, n_pool, allowed, risk)


@dataclass(frozen=True, eq=False)
class GrowingAudit:
    """The `places` in the pool of the rows drawn so far, in their order, and which are `wrong`.

    A share `hidden` of the mistakes is taken to be hidden by slips, so each row counts for less.
    """

    stages: Sequence[Stage]
    n_pool: int
    allowed: int
    risk: float
    places: np.ndarray
    wrong: np.ndarray
    hidden: float

    @cached_property
    def cut(self) -> int:
        """How many of the pool's first rows may keep the fit's label."""
        cuts = [min(self.allowed, self.n_pool)]  # so few rows cannot hold too many mistakes
        for stage in self.stages:
            if stage.size <= len(self.places):
                look = self._so_far(stage)
                mistakes = self.places[: look.size][self.wrong[: look.size]]
                cuts.append(bound.first_too_many(mistakes, look.tolerated, self.n_pool))
        return max(cuts)

    def best_size(self, doubts: np.ndarray, unread: np.ndarray) -> int:
        """The size that is expected to leave fewest readings, which may be the present one.

        `doubts` are the model's for each row of the pool, and `unread` those that cost a reading.
        """
        n_drawn = len(self.places)
        unread_from = np.r_[np.cumsum(unread[::-1])[::-1], 0]
        readings = {n_drawn: float(unread_from[self.cut])}
        for look in map(self._in_full, self.stages):
            if n_drawn < look.size < self.n_pool:
                share = (look.size - n_drawn) / (self.n_pool - n_drawn)
                cuts = self._simulate_cuts(doubts, share, look.tolerated)
                readings[look.size] = (
                    share * unread_from[0] + (1 - share) * unread_from[cuts].mean()
                )
        return min(readings, key=readings.__getitem__)

    def _in_full(self, stage: Stage) -> Look:
        """The stage, with the rows that make up for slips."""
        risk = self.risk * stage.share
        most = int(bound.tolerated(self.n_pool, stage.size, self.allowed, risk, corrected=True))
        needed = bound.size_to_tolerate(max(most, 0), self.n_pool, self.allowed, risk)
        with_slips = math.ceil(needed / (1 - self.hidden)) if self.hidden < 1 else self.n_pool + 1
        return Look(max(stage.size, with_slips), max(most, 0))

    def _so_far(self, stage: Stage) -> Look:
        """A stage that lacks those rows tolerates fewer mistakes."""
        full = self._in_full(stage)
        n_drawn = len(self.places)
        if full.size <= n_drawn:
            return full
        n_effective = int(n_drawn * (1 - self.hidden))
        risk = self.risk * stage.share
        most = bound.tolerated(self.n_pool, n_effective, self.allowed, risk, corrected=True)
        return Look(n_drawn, min(int(most), full.tolerated))

    def _simulate_cuts(self, doubts: np.ndarray, share: float, tolerated: int) -> np.ndarray:
        """Where the cut may fall once this share of the other rows has been read too."""
        seen = self.places[self.wrong]
        expected = doubts[self.places].sum()
        scale = (_TRUST_IN_DOUBTS + len(seen)) / (_TRUST_IN_DOUBTS + expected)
        rates = share * scale * doubts
        rates[self.places] = 0
        waits = np.random.default_rng(0).exponential(size=(_N_SIMULATIONS, tolerated + 1))
        new = np.searchsorted(np.cumsum(rates), np.cumsum(waits, axis=1))
        mistakes = np.hstack([new, np.tile(seen, (_N_SIMULATIONS, 1))])
        return np.asarray(np.sort(mistakes, axis=1)[:, tolerated].clip(min=self.cut))
