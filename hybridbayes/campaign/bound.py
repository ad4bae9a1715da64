"""How many rows an audit certifies, and how large it should be.

The pool is ordered by the fit's doubt. Below any cut in that order lies some number of wrong rows,
and the audit holds a hypergeometric share of them. That number only grows with the cut, so all cuts
can be scanned with no correction. The idea is that of PAC labels (arXiv 2506.10908).
"""

import bisect
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

# The first audit gets nearly all of the risk, since most jobs need no other. Each later one gets
# a third of the one before, so that all the shares sum to 1.
_FIRST_SHARE = 0.97
_SECOND_SHARE = 0.02


def risk(prob: float, earlier: int) -> float:
    """The part of 1 − `prob` that an audit may spend after so many others. The parts sum to it."""
    share = _SECOND_SHARE / 3 ** (earlier - 1) if earlier else _FIRST_SHARE
    return (1 - prob) * share


def tolerated(n_pool: int, n: Any, allowed: int, risk: float, corrected: bool = False) -> Any:
    """The most wrong rows among `n` audited that rule out over `allowed` in the pool, or −1.

    If the audited rows are `corrected`, only the other rows' mistakes count against `allowed`.
    """
    if allowed >= n_pool:
        return n
    low = np.zeros_like(n) - 1
    high = np.asarray(n) if corrected else np.minimum(n, allowed + 1)
    while np.any(high - low > 1):
        middle = (low + high) // 2
        n_wrong = np.minimum(allowed + 1 + corrected * middle, n_pool)
        passes = stats.hypergeom.cdf(middle, n_pool, n_wrong, n) <= risk
        low = np.where(passes, middle, low)
        high = np.where(passes, high, middle)
    return low


def size_to_tolerate(n_mistakes: int, n_pool: int, allowed: int, risk: float) -> int:
    """The smallest audit that passes with so many mistakes, which are then corrected."""
    if allowed >= n_pool:
        return max(n_mistakes, 1)
    n_wrong = min(allowed + 1 + n_mistakes, n_pool)

    def passes(n: int) -> bool:
        return bool(stats.hypergeom.cdf(n_mistakes, n_pool, n_wrong, n) <= risk)

    return bisect.bisect_left(range(n_pool), True, lo=1, key=passes)


class Sizing(NamedTuple):
    """An audit's rows, the cut that it is expected to reach, and the readings of both."""

    size: int
    cut: int
    readings: float


def plan(doubts: np.ndarray, allowed: int, risk: float) -> Sizing:
    """The audit that needs least reading in all, if the doubts are right."""
    n_pool = len(doubts)
    sizes = np.unique(np.geomspace(1, n_pool, 200).round().astype(int))
    passed = tolerated(n_pool, sizes, allowed, risk, corrected=True)
    # The cut comes at the first mistake too many, whose place is about gamma distributed.
    levels = stats.gamma.ppf(np.linspace(0.05, 0.95, 10)[:, None], passed.clip(0) + 1)
    cuts = np.searchsorted(np.cumsum(np.sort(doubts)), levels * n_pool / sizes).mean(axis=0)
    cuts = np.maximum(cuts, min(allowed, n_pool))
    totals = sizes + (n_pool - cuts) * (1 - sizes / n_pool)
    best = int(np.where(passed >= 0, totals, np.inf).argmin())
    return Sizing(int(sizes[best]), round(cuts[best]), float(totals[best]))


def smallest_audit(n_pool: int, allowed: int, risk: float) -> int:
    """The size that certifies the pool if it finds no mistake."""
    if allowed >= n_pool:
        return 0
    sizes = np.arange(1, n_pool + 1)
    return 1 + int((stats.hypergeom.pmf(0, n_pool, allowed + 1, sizes) > risk).sum())


def cut(
    n_pool: int, n_drawn: int, mistakes: np.ndarray, allowed: int, risk: float, n_slips: int = 0
) -> int:
    """How many of the pool's first rows may keep the fit's label, from the `mistakes`' places.

    A slip that agrees with a wrong guess hides a mistake. So the allowance shrinks with the slips.
    """
    shrunk = int(allowed * (1 - hidden_share(n_slips, n_drawn)))
    certified = first_too_many(mistakes, int(tolerated(n_pool, n_drawn, shrunk, risk)), n_pool)
    return max(certified, min(allowed, n_pool))  # so few rows cannot hold too many errors


def hidden_share(n_slips: int, n_drawn: int) -> float:
    """The share of audited rows whose first answer was overturned, plus its standard error."""
    return float(min((n_slips + np.sqrt(n_slips)) / max(n_drawn, 1), 1))


def first_too_many(mistakes: np.ndarray, most: int, n_pool: int) -> int:
    """The place of the first mistake past the `most` that are tolerated, or else the pool's end."""
    if most < 0:
        return 0
    return int(np.sort(mistakes)[most]) if most < len(mistakes) else n_pool
