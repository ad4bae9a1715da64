"""How many rows an audit certifies, and how large it should be.

The pool is ordered by the fit's doubt. Below any cut in that order lies some number of wrong rows,
and the audit holds a hypergeometric share of them. That number only grows with the cut, so all cuts
can be scanned with no correction. The idea is that of PAC labels (arXiv 2506.10908).
"""

from typing import Any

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


def tolerated(n_pool: int, n: Any, allowed: int, risk: float) -> Any:
    """The most wrong rows among `n` audited that rule out over `allowed` in the pool, or −1."""
    if allowed >= n_pool:
        return n
    low, high = np.zeros_like(n) - 1, np.minimum(n, allowed + 1)
    while np.any(high - low > 1):
        middle = (low + high) // 2
        passes = stats.hypergeom.cdf(middle, n_pool, allowed + 1, n) <= risk
        low, high = np.where(passes, middle, low), np.where(passes, high, middle)
    return low


def plan(doubts: np.ndarray, allowed: int, risk: float) -> tuple[int, float]:
    """The audit's size that needs least labeling in all if the doubts are right, and that total."""
    n_pool = len(doubts)
    sizes = np.unique(np.geomspace(1, n_pool, 200).round().astype(int))
    passed = tolerated(n_pool, sizes, allowed, risk)
    # The cut comes at the first error too many, whose place is about gamma distributed.
    levels = stats.gamma.ppf(np.linspace(0.05, 0.95, 10)[:, None], passed.clip(0) + 1)
    cuts = np.searchsorted(np.cumsum(np.sort(doubts)), levels * n_pool / sizes).mean(axis=0)
    totals = sizes + (n_pool - np.maximum(cuts, min(allowed, n_pool))) * (1 - sizes / n_pool)
    best = int(np.where(passed >= 0, totals, np.inf).argmin())
    return int(sizes[best]), float(totals[best])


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

    A slip that agrees with a wrong guess hides a mistake. So the allowance shrinks by the share of
    audited rows whose first answer was overturned, plus that share's standard error.
    """
    hidden = min((n_slips + np.sqrt(n_slips)) / max(n_drawn, 1), 1)
    most = int(tolerated(n_pool, n_drawn, int(allowed * (1 - hidden)), risk))
    if most < 0:
        certified = 0
    elif most < len(mistakes):
        certified = np.sort(mistakes)[most]
    else:
        certified = n_pool
    return max(int(certified), min(allowed, n_pool))  # so few rows cannot hold too many errors


def allowance(error: float, n_rows: int) -> int:
    """How many labels of a table may be wrong."""
    return int(error * n_rows + 1e-9)
