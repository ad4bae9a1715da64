"""Each labeled row, predicted as if its label were hidden."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from ..core.joint import Joint
from ..data.options import check_count
from ..inference import infer
from ..inference.options import Options
from ..posterior.diagnosis import SamplingWarning
from ..posterior.posterior import Posterior
from .batches import within_budget
from .loo import leave_out

# Past this many labels, leaving out one more changes nothing that matters.
_MOST_PAIRED = 500
_N_PARTS, _SHORTEST_PART, _TINY = 10, 30, 1e-300


class _Draws(NamedTuple):
    """The (draw, class, labeled row) probabilities, and (draw, row) weights that hide each."""

    p: np.ndarray
    weights: np.ndarray

    def mean(self) -> np.ndarray:
        """As (row, class)."""
        return special.softmax(self._jackknifed(_log_mean), axis=1)

    def leads(self, k: int, rows: np.ndarray) -> np.ndarray:
        """The log odds of class k for these rows less those for each row, both labels hidden."""

        def estimate(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
            def log_ratio(of: np.ndarray) -> np.ndarray:
                weighted = weights * of
                ours, theirs = weighted[:, rows].T @ weights, weights[:, rows].T @ weighted
                return np.log(ours + _TINY) - np.log(theirs + _TINY)

            return log_ratio(p[:, k]) - log_ratio(np.delete(p, k, axis=1).sum(axis=1))

        return self._jackknifed(estimate)

    def _jackknifed(self, estimate: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Reweighted draws never quite forget a label, and fewer draws forget less.

        So go as far beyond the estimate from all draws as that is beyond those from a part.
        """
        count = int(np.clip(len(self.p) // _SHORTEST_PART, 1, _N_PARTS))
        parts = map(estimate, np.array_split(self.p, count), np.array_split(self.weights, count))
        return 2 * estimate(self.p, self.weights) - sum(parts) / count


def _log_mean(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.log(np.einsum("dkn,dn->nk", p, weights) + _TINY)


@dataclass(frozen=True)
class HeldOut:
    """The fit's draws, reweighted, and those of a refit for some rows by their position."""

    fitted: _Draws
    refitted: dict[int, _Draws]

    @classmethod
    def of(cls, posterior: Posterior, options: Options, max_refits: int) -> Self:
        """Refit the rows with the highest Pareto k, and warn about any that still need it."""
        rows, max_refits = posterior.rows, check_count("max_refits", max_refits, 0)
        posterior = within_budget(posterior, rows.n_labeled)
        weights, k, doubtful = leave_out(posterior)
        worst = [row for row in np.argsort(-k, kind="stable").tolist() if doubtful[row]]
        refitted = {row: _refit(posterior, options, row) for row in worst[:max_refits]}
        if flagged := worst[max_refits:]:
            names = ", ".join(map(repr, rows.index[flagged[:5]].tolist()))
            warnings.warn(
                f"{len(flagged)} of the {rows.n_labeled} labels sway the fit too much to be left "
                f"out by reweighting (a high Pareto k), so their predictions may be too good: "
                f"rows {names}{', ...' if len(flagged) > 5 else ''}. Pass max_refits={len(worst)} "
                "to fit again without each.",
                stacklevel=4,
            )
        return cls(_Draws(posterior.probabilities(rows.labeled().raw), weights), refitted)

    def probabilities(self) -> np.ndarray:
        """As (labeled row, class)."""
        p = self.fitted.mean()
        for row, draws in self.refitted.items():
            p[row] = draws.mean()[row]
        return p

    def placements(
        self, k: int, inside: np.ndarray, outside: np.ndarray, worth: np.ndarray
    ) -> list[np.ndarray]:
        """For the rows of class k and for the others, the share of their pairs that are in order.

        `worth` weights the others, and averages 1.

        Both labels of a pair are hidden. Hiding one at a time tilts each prediction away from its
        own label, which biases the AUC downwards, most of all where the signal is weak.
        """
        if len(inside) + len(outside) > _MOST_PAIRED:
            p = self.probabilities()[:, k]
            return [
                _above(p[inside], p[outside], worth),
                _above(-p[outside], -p[inside], np.ones(len(inside))),
            ]
        leads = self.fitted.leads(k, inside)[:, outside]
        for row, draws in reversed(self.refitted.items()):
            own = draws.leads(k, np.array([row]))[0]
            leads[inside == row] = own[outside]
            leads[:, outside == row] = -own[inside, None]
        # Equal rows tie, but for rounding.
        right = (np.sign(leads) * (np.abs(leads) > 1e-10) + 1) / 2
        return [(right * worth).mean(axis=1), right.mean(axis=0)]


def _above(these: np.ndarray, those: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """The share of `those` that each of `these` exceeds, with half for a tie."""
    order = np.argsort(those)
    below = np.r_[0, np.cumsum(worth[order])] / worth.sum()
    ends = np.searchsorted(those[order], these), np.searchsorted(those[order], these, "right")
    return (below[ends[0]] + below[ends[1]]) / 2


def _refit(posterior: Posterior, options: Options, row: int) -> _Draws:
    rows, joint = posterior.rows, Joint(posterior.spec, posterior.rows.hiding(row))
    seed = options.random_state if isinstance(options.random_state, int | np.integer) else 0
    refit, diagnosis = infer(joint, replace(options, random_state=seed, progressbar=False))
    if not diagnosis.ok:
        message = "A refit without one label failed a check of its chains. Try more draws."
        warnings.warn(SamplingWarning(message), stacklevel=5)
    refit = within_budget(refit, rows.n_labeled)
    weights = np.insert(leave_out(refit).weights, row, 1 / refit.n_draws, axis=1)
    return _Draws(refit.probabilities(rows.labeled().raw), weights)


def loo_proba(posterior: Posterior, options: Options, max_refits: int) -> pd.DataFrame:
    """On the labeled rows' index, with a column for each class."""
    p = HeldOut.of(posterior, options, max_refits).probabilities()
    return pd.DataFrame(p, posterior.rows.labeled().index, posterior.spec.classes)
