"""Labels left out in turn: by reweighting the draws or, where that fails, by fitting again."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..backend.mixing import array_stats
from ..model.joint import Joint
from ..posterior.convergence import relative_efficiency
from ..posterior.posterior import Posterior
from .held import route as held
from .options import Fit, Options
from .policy import infer

N_FOLDS = 5
# A refit by the held route, which many classes or many labels take, runs fewer and shorter chains,
# since its draws are costly and mix well.
_HELD_DRAWS = 250
_HELD_CHAINS = 2
_MAX_PARETO_K = 0.7  # the usual limit for trusting smoothed weights, which few draws lower


class LeftOut(NamedTuple):
    """(draw, labeled row) weights that sum to 1, each row's Pareto k, and whether it is high."""

    weights: np.ndarray
    pareto_k: np.ndarray
    doubtful: np.ndarray

    def folds(self, max_refits: int, groups: np.ndarray | None) -> list[np.ndarray]:
        """The rows that each refit should hide, the worst first.

        Reweighting seldom forgets a whole group, so all such groups share out a few refits.
        """
        worst = [row for row in np.argsort(-self.pareto_k, kind="stable") if self.doubtful[row]]
        if groups is None:
            return [np.array([row]) for row in worst[:max_refits]]
        return shared_folds(groups[worst], groups, max(max_refits, N_FOLDS))


def shared_folds(needy: np.ndarray, groups: np.ndarray, most: int = N_FOLDS) -> list[np.ndarray]:
    """The rows of the groups that need a refit, dealt by group into at most so many folds."""
    distinct = list(dict.fromkeys(needy))
    count = min(len(distinct), most)
    return [np.flatnonzero(np.isin(groups, distinct[fold::count])) for fold in range(count)]


def leave_out(posterior: Posterior, groups: np.ndarray | None = None) -> LeftOut:
    """Pareto-smoothed importance weights for the posterior without each label, or its group's."""
    labeled = posterior.rows.labeled()
    log_likelihood = (posterior.log_likelihood(labeled) * labeled.times).T
    if groups is not None:
        return _leave_groups_out(posterior, log_likelihood, groups)
    weights, k = _smoothed_weights(posterior, log_likelihood)
    return LeftOut(weights.T, k, _is_doubtful(k, posterior.n_draws))


def _leave_groups_out(
    posterior: Posterior, log_likelihood: np.ndarray, groups: np.ndarray
) -> LeftOut:
    by_group = np.zeros((groups.max() + 1, posterior.n_draws))
    np.add.at(by_group, groups, log_likelihood)
    weights, k = _smoothed_weights(posterior, by_group)
    if posterior.spec.schema.has_rivals:
        if posterior.rows.table is None:
            raise ValueError(
                "Leaving groups out needs the texts, which no saved fit holds. Fit again."
            )
        k[:] = np.inf  # a group's other labels are in its rows' logits, whatever the draw
    doubtful = _is_doubtful(k, posterior.n_draws)
    if doubtful.mean() > 0.5:
        doubtful[:] = True  # the others passed by chance, and can share the same few refits
    return LeftOut(weights[groups].T, k[groups], doubtful[groups])


def _smoothed_weights(
    posterior: Posterior, log_likelihood: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of a (row, draw) log likelihood, the weights that undo it, and their k."""
    log_weights = -log_likelihood
    k = np.zeros(len(log_likelihood))
    # Weights within a factor of e have no tail to fit, and plain importance sampling is safe.
    tailed = np.flatnonzero(np.ptp(log_likelihood, axis=1) > 1)
    r_eff = relative_efficiency(posterior) if len(tailed) else 1.0
    for row in tailed:
        try:
            with np.errstate(all="ignore"):
                log_weights[row], k[row] = array_stats.psislw(log_likelihood[row], r_eff=r_eff)
        except ValueError:  # too few draws to fit a tail
            k[row] = np.inf
    return special.softmax(log_weights, axis=1), k


def _is_doubtful(k: np.ndarray, n_draws: int) -> np.ndarray:
    """Which Pareto k are too high for so many draws, or NaN."""
    limit = min(_MAX_PARETO_K, 1 - 1 / np.log10(max(n_draws, 11)))  # above 0 from 11 draws on
    return ~(k <= limit)


def refuse_additions(joint: Joint) -> None:
    """Raise if a refit would be of another model than the user's."""
    if added := joint.recorded.added:
        raise ValueError(
            f"This needs to fit again, and a refit would drop {', '.join(map(repr, added))}, which "
            "you added to the model. Build and sample a model for each fold yourself."
        )


def refit(joint: Joint, options: Options, hidden: np.ndarray) -> Fit:
    """The same model, with these labeled rows unlabeled."""
    refuse_additions(joint)
    seed = options.random_state if isinstance(options.random_state, int | np.integer) else 0
    options = replace(options, random_state=seed, progressbar=False)
    if held.suits(joint, options):
        options = replace(options, draws=min(options.draws, _HELD_DRAWS), chains=_HELD_CHAINS)
    rows = joint.rows.hiding(hidden).with_refitted_rivals(joint.spec.schema)
    return infer(Joint(joint.spec, rows), options)
