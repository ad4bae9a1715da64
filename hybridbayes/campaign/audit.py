"""A random audit of a frozen fit, and the bound on its errors that follows.

The pool is ordered by the fit's doubt. Below any cut in that order lies some number of wrong rows,
and the audit holds a hypergeometric share of them. That number only grows with the cut, so all cuts
can be scanned with no correction. The idea is that of PAC labels (arXiv 2506.10908).
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ..data.options import check_fraction
from ..data.warn import warn
from ..posterior.posterior import INTERVAL, interval_around

_N_DRAWS = 4000


def risk(prob: float, earlier: int) -> float:
    """The part of 1 − `prob` that an audit may spend after so many others. The parts sum to it."""
    return (1 - prob) * (0.97 if not earlier else 0.02 / 3 ** (earlier - 1))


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


class Audit(NamedTuple):
    """The `pool` of rows that had no label, surest first, and the frozen fit's (row, class) `p`.

    `drawn` are the audited rows' places in the pool, and `earlier` audits have spent their risk.
    """

    pool: np.ndarray
    classes: list[Any]
    p: np.ndarray
    drawn: np.ndarray
    earlier: int

    @property
    def rows(self) -> np.ndarray:
        """The audited rows' positions in the table."""
        return self.pool[self.drawn]

    @property
    def guesses(self) -> np.ndarray:
        """The fit's label for each row of the pool."""
        return np.array(self.classes, dtype=object)[self.p.argmax(axis=1)]

    def cut(self, labels: np.ndarray, error: float, prob: float) -> int:
        """How many of the pool's first rows may keep the fit's label. No answer counts as wrong."""
        wrong = np.sort(self.drawn[labels[self.rows] != self.guesses[self.drawn]])
        allowed = allowance(error, len(labels))
        most = int(tolerated(len(self.pool), len(self.drawn), allowed, risk(prob, self.earlier)))
        certified = 0 if most < 0 else wrong[most] if most < len(wrong) else len(self.pool)
        return max(int(certified), allowed)  # so few rows cannot hold too many errors

    def answered(self, labels: np.ndarray) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """All classes so far, the pool's probabilities of those, and the audit's codes, or −1."""
        classes = sorted({*self.classes, *labels[pd.notna(labels)]})
        p = self.p @ np.eye(len(classes))[[classes.index(k) for k in self.classes]]
        truth = pd.Index(classes, dtype=object).get_indexer(labels[self.rows])
        if (truth < 0).mean() > 0.1:
            warn(
                f"{(truth < 0).sum()} of the {len(truth)} audited rows have no label, and this "
                "result takes them to be like the others."
            )
        return classes, p, truth

    def prevalence(self, labels: np.ndarray, prob: float) -> pd.DataFrame:
        """Rows with the same guess are taken to be mixed as the audited ones among them are."""
        (classes, p, truth), rng = self.answered(labels), np.random.default_rng(0)
        k, guess, seen = len(classes), p.argmax(axis=1), self.drawn[truth >= 0]
        before = pd.Index(classes, dtype=object).get_indexer(np.delete(labels, self.pool))
        counts = np.tile(np.bincount(np.r_[before, truth[truth >= 0]], minlength=k), (_N_DRAWS, 1))
        for guessed in np.unique(guess):
            found = np.bincount(truth[truth >= 0][guess[seen] == guessed], minlength=k)
            shares = rng.dirichlet(found + (p[guess == guessed].mean(axis=0) + 1 / k) / 2, _N_DRAWS)
            counts += rng.multinomial((guess == guessed).sum() - found.sum(), shares)
        table = interval_around(counts.mean(axis=0), counts, prob) / len(labels)
        return pd.DataFrame(table, pd.Index(classes, name="class"), INTERVAL)


def allowance(error: float, n_rows: int) -> int:
    """How many labels of a table may be wrong."""
    return int(check_fraction("error", error) * n_rows + 1e-9)
