"""Labeled rows, predicted as if their labels were hidden. Every answer and check gets them here.

`HeldOut` is for figures that a user reads: it corrects the bias of reweighting, and fits again
where that fails. `quick_probabilities` only reweights. `log_scores` and `refit_log_scores` are for
the labels themselves, which may be vague or several raters'.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from ..arguments import check_count
from ..inference.leave_out import LeftOut, leave_out, refit, shared_folds
from ..inference.options import Options
from ..labels.rows import Rows
from ..model.joint import Joint
from ..posterior.convergence import check_chains
from ..posterior.diagnosis import SamplingWarning
from ..posterior.posterior import Posterior, View, softmax
from ..warn import warn

# Past this many labels, leaving out one more changes nothing that matters.
_MOST_LABELS_PAIRED = 500
_DRAWS_WITH_MANY_CLASSES = 1000
# A refit is weights its time if it may move a row's probability, or the mean log loss, this far.
_ROW_MOVE = 0.2
_LOSS_MOVE = 0.02
_OVERTURNED = 0.5  # the fall in a label's probability from which reweighting may have gone too far
_HOPELESS_K = 2.0  # above it one draw takes all the weight, so suppose twice the error
_JACKKNIFE_PARTS = 10
_FEWEST_DRAWS_IN_A_PART = 30
_ROWS_NAMED = 5  # in a warning
_TIE = 1e-10  # equal rows' log odds differ by less, through rounding
_TINY = 1e-300  # in place of 0, under a log or a division

# For a class, its rows, the other rows and all rows' weights: each side's shares of pairs in order.
type Placements = Callable[[int, np.ndarray, np.ndarray, np.ndarray], list[np.ndarray]]


class _Draws(NamedTuple):
    """The (draw, class, labeled row) probabilities, and (draw, row) weights that hide each."""

    p: np.ndarray
    weights: np.ndarray

    def mean(self) -> np.ndarray:
        """As (row, class).

        Only the change that reweighting makes is jackknifed. A small probability's own mean rests
        on a few draws, so its log would be carried far too high.
        """

        def change(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
            return _log_mean(p, weights / weights.sum(axis=0).clip(_TINY)) - _log_mean(p)

        return special.softmax(_log_mean(self.p) + self._jackknifed(change), axis=1)

    def leads(self, k: int, rows: np.ndarray) -> np.ndarray:
        """The log odds of class k for these rows less those for each row, both labels hidden."""

        def estimate(p: np.ndarray, weights: np.ndarray) -> np.ndarray:
            def log_ratio(of: np.ndarray) -> np.ndarray:
                weighted = weights * of
                ours = weighted[:, rows].T @ weights
                theirs = weights[:, rows].T @ weighted
                return np.log(ours + _TINY) - np.log(theirs + _TINY)

            return log_ratio(p[:, k]) - log_ratio(np.delete(p, k, axis=1).sum(axis=1))

        return self._jackknifed(estimate)

    def _jackknifed(self, estimate: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Reweighted draws never quite forget a label, and fewer draws forget less.

        So go as far beyond the estimate from all draws as that is beyond those from a part.
        """
        count = int(np.clip(len(self.p) // _FEWEST_DRAWS_IN_A_PART, 1, _JACKKNIFE_PARTS))
        parts = map(estimate, np.array_split(self.p, count), np.array_split(self.weights, count))
        return 2 * estimate(self.p, self.weights) - sum(parts) / count


def _log_mean(p: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    mean = p.mean(axis=0).T if weights is None else np.einsum("dkn,dn->nk", p, weights)
    return np.log(mean + _TINY)


class _Predicted(NamedTuple):
    """One fit's (labeled row, class) probabilities, with each row's label `seen` and `hidden`.

    Their `draws` are kept only if pairs of labels will be hidden too.
    """

    seen: np.ndarray
    hidden: np.ndarray
    draws: _Draws | None

    @classmethod
    def of(
        cls, posterior: Posterior, raw: np.ndarray, view: View, weights: np.ndarray, paired: bool
    ) -> Self:
        def means(odds: np.ndarray, weights: np.ndarray) -> np.ndarray:
            p = softmax(odds)
            return np.stack([p.mean(axis=0), _Draws(p, weights).mean().T])

        seen, hidden = posterior.reduce(means, raw, view, along=weights).mT
        draws = _Draws(posterior.probabilities(raw, view), weights) if paired else None
        return cls(seen, hidden, draws)


def _is_paired(posterior: Posterior) -> bool:
    """Whether the AUC hides both labels of each pair."""
    n_labels = int((posterior.rows.classes >= 0).sum())
    return n_labels <= _MOST_LABELS_PAIRED and not posterior.has_many_classes


def _affordable(posterior: Posterior, n_labeled: int) -> Posterior:
    """Each of many classes has few labels, which take more draws to hide."""
    if posterior.has_many_classes:
        return posterior.thin(_DRAWS_WITH_MANY_CLASSES)
    return posterior.within_budget(n_labeled)


@dataclass(frozen=True)
class HeldOut:
    """The fit's draws, reweighted, and those of a refit for some rows by their position."""

    fitted: _Predicted
    refitted: dict[int, _Predicted]
    groups: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        options: Options,
        max_refits: int | None,
        groups: np.ndarray | None = None,
        view: View = "population",
        each_row: bool = False,
    ) -> Self:
        """Refit the rows with the highest Pareto k, and the others too if they could matter.

        They matter if they could move the mean log loss or, with `each_row`, their own result.
        Where `max_refits` forbids refitting those, warn of them.
        """
        rows = posterior.rows.labeled()
        allowed = 0 if max_refits is None else check_count("max_refits", max_refits, 0)
        posterior = _affordable(posterior, rows.n_labeled)
        left_out = leave_out(posterior, groups)

        def refits(folds: list[np.ndarray]) -> dict[int, _Predicted]:
            found: dict[int, _Predicted] = {}
            for fold in folds:
                found |= dict.fromkeys(fold.tolist(), _refit(posterior, options, fold, view))
            return found

        fitted = _Predicted.of(
            posterior, rows.as_read(), view, left_out.weights, _is_paired(posterior)
        )
        held_out = cls(fitted, refits(left_out.folds(allowed, groups)), groups)
        k = left_out.pareto_k
        flagged = left_out.doubtful.copy()
        flagged[list(held_out.refitted)] = False
        each_row |= max_refits is None  # so that by default all answers rest on the same refits
        if not flagged.any() or not held_out.could_matter(flagged, rows.votes > 0, each_row, k):
            return held_out
        worst = np.flatnonzero(flagged)[np.argsort(-k[flagged])]
        if max_refits is None:
            return cls(fitted, refits(shared_folds(worst, np.arange(rows.n_labeled))))
        names = ", ".join(map(repr, rows.index[worst[:_ROWS_NAMED]].tolist()))
        if len(worst) > _ROWS_NAMED:
            names += ", ..."
        warn(
            f"{len(worst)} of the {rows.n_labeled} labels sway the fit too much to be left "
            f"out by reweighting (a high Pareto k), so their predictions may be wrong: "
            f"rows {names}. Pass max_refits={left_out.doubtful.sum()} to fit again without each."
        )
        return held_out

    def could_matter(
        self, flagged: np.ndarray, named: np.ndarray, each_row: bool, k: np.ndarray
    ) -> bool:
        """Whether a result would change if hiding their labels moved these rows as far again.

        `named` marks the classes of each row's label, and `k` is its Pareto k.
        """
        seen = (self.fitted.seen * named).sum(axis=1).clip(_TINY)
        hidden = (self.probabilities() * named).sum(axis=1).clip(_TINY)
        further = hidden * (hidden / seen) ** np.where(k > _HOPELESS_K, 2, 1)
        unsure = (np.abs(hidden - further) > _ROW_MOVE) | (seen - hidden > _OVERTURNED)
        if each_row and unsure[flagged].any():
            return True
        loss_move = np.abs(np.log(seen / hidden))[flagged].sum() / len(hidden)
        standard_error = np.log(hidden).std() / np.sqrt(len(hidden))
        return loss_move > max(2 * standard_error, _LOSS_MOVE)

    def probabilities(self) -> np.ndarray:
        """As (labeled row, class)."""
        p = self.fitted.hidden.copy()
        for row, again in self.refitted.items():
            p[row] = again.seen[row]
        return p

    def placements(
        self, k: int, inside: np.ndarray, outside: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        """For the rows of class k and for the others, the share of their pairs that are in order.

        The rows' `weights` average 1 on each side.

        Both labels of a pair are hidden. Hiding one at a time tilts each prediction away from its
        own label, which biases the AUC downwards, most of all where the signal is weak.
        """
        if self.fitted.draws is None or self.groups is not None:
            return placements(self.probabilities(), k, inside, outside, weights)
        leads = self.fitted.draws.leads(k, inside)[:, outside]
        for row, again in reversed(self.refitted.items()):
            assert again.draws is not None
            own = again.draws.leads(k, np.array([row]))[0]
            leads[inside == row] = own[outside]
            leads[:, outside == row] = -own[inside, None]
        right = np.where(np.abs(leads) <= _TIE, 0.5, leads > 0)
        return [right @ weights[outside] / len(outside), weights[inside] @ right / len(inside)]


def placements(
    p: np.ndarray, k: int, inside: np.ndarray, outside: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """`HeldOut.placements` for (row, class) probabilities that no label has moved."""
    these, those = p[inside, k], p[outside, k]
    return [_above(these, those, weights[outside]), _above(-those, -these, weights[inside])]


def _above(these: np.ndarray, those: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of `those` that each of `these` exceeds, with half for a tie."""
    order = np.argsort(those)
    below = np.r_[0, np.cumsum(weights[order])] / weights.sum()
    before_ties = np.searchsorted(those[order], these, "left")
    after_ties = np.searchsorted(those[order], these, "right")
    return (below[before_ties] + below[after_ties]) / 2


def _refit(posterior: Posterior, options: Options, hidden: np.ndarray, view: View) -> _Predicted:
    rows = posterior.rows.labeled()
    again, diagnosis = refit(posterior.joint, options, hidden)
    as_long = again.n_draws >= posterior.n_draws
    if as_long and not diagnosis.ok and check_chains(posterior).ok:  # or else the fit has warned
        message = "A refit without some labels failed a check of its chains. Try more draws."
        warn(SamplingWarning(message))
    again = _affordable(again, rows.n_labeled)
    weights = np.full((again.n_draws, rows.n_labeled), 1 / again.n_draws)
    weights[:, np.delete(np.arange(rows.n_labeled), hidden)] = leave_out(again).weights
    raw = again.rows.as_read()[_find(rows, again.rows)]
    return _Predicted.of(again, raw, view, weights, _is_paired(posterior))


def _find(rows: Rows, among: Rows) -> np.ndarray:
    """Where these rows are among a refit's, which has them in another order."""
    return pd.Index(among.positions).get_indexer(rows.positions)


def quick_probabilities(posterior: Posterior, raw: np.ndarray, view: View) -> np.ndarray:
    """As (row, class), for the fit's labeled rows and then any others, by plain reweighting.

    Hiding a label moves a weak classifier more than the columns do. So each of the other rows has
    some label hidden too, or it would differ from the labeled ones for that reason alone.
    """
    hidden = np.arange(len(raw)) % posterior.rows.n_labeled

    def weighted(odds: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("dn,dkn->kn", weights, softmax(odds))

    return posterior.reduce(weighted, raw, view, along=leave_out(posterior).weights[:, hidden]).T


def log_scores(posterior: Posterior, groups: np.ndarray | None) -> tuple[np.ndarray, LeftOut]:
    """Each label's log probability without it or its group's, and how well reweighting did that."""
    left_out = leave_out(posterior, groups)
    rows = posterior.rows.labeled()
    pointwise = posterior.log_likelihood(replace(rows, raw=rows.as_read()))
    return special.logsumexp(pointwise, b=left_out.weights, axis=0), left_out


def refit_log_scores(joint: Joint, options: Options, hidden: np.ndarray) -> tuple[np.ndarray, bool]:
    """The same for some labels, by a fit without them, and whether that passed its checks."""
    again, diagnosis = refit(joint, options, hidden)
    rows = joint.rows.take(hidden)
    raw = again.rows.as_read()[_find(rows, again.rows)]
    pointwise = again.log_likelihood(replace(rows, raw=raw))
    return special.logsumexp(pointwise, axis=0) - np.log(len(pointwise)), diagnosis.ok
