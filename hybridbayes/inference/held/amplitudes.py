"""Where to hold the amplitudes, and roughly where the weights then lie.

A variational Gaussian comes first, which is quick and is enough to pick rows by. Its amplitudes
are too small, so short runs of HMC then move them up the marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from .curvature import Curvature
from .regression import Regression

_N_ROUNDS = 30  # of the variational fit
_N_LOGIT_PAIRS = 4  # draws of a row's logits, over which its probabilities are averaged
_DAMPING = 0.6  # each class steps as if the others stood still, which can go twice too far
_MAX_LOGIT_STEP = 4.0
_MAX_LOG_AMPLITUDE_STEP = 0.35
_N_RUNS = 10  # of HMC
_N_AVERAGED = 4  # the last runs, whose results are averaged
_N_PATHS = 16  # in a run
_N_SETTLING = 3  # paths, after the amplitudes have moved
_N_LEAPFROGS = 5  # in a path, which with their length makes a quarter of an orbit
_LEAPFROG_SIZE = 0.3
_N_CORRECTIONS = 12  # damped steps in `closely_following`
_EVIDENCE_PER_WEIGHT = 0.5  # on its amplitude, of a weight that the labels determine


@dataclass(frozen=True)
class Estimate:
    """The pools' amplitudes, the factors, the mean weights, and rows' (class, row) means of `p`.

    `curvature` is the mean of p (1 − p).
    """

    amplitudes: np.ndarray
    factors: np.ndarray
    weights: np.ndarray
    p: np.ndarray
    curvature: np.ndarray

    @classmethod
    def at_first(cls, problem: Regression) -> "Estimate":
        """Before the labels have had any say."""
        n_classes, n_entries = len(problem.votes), len(problem.design)
        factors = np.array([factor.size for factor in problem.factors]) / 10
        p = np.full(problem.votes.shape, 1 / n_classes, np.float32)
        weights = np.zeros((n_classes, n_entries), np.float32)
        return cls(problem.first_amplitudes(), factors, weights, p, p * (1 - p))


class Local:
    """The posterior about an estimate. Weights are in units of their prior `sds`."""

    def __init__(self, problem: Regression, estimate: Estimate) -> None:
        self.problem = problem
        self.estimate = estimate
        self.sds = problem.sds(estimate.amplitudes)
        self.design = self.sds[:, None] * problem.design
        self.mean = estimate.weights / self.sds
        n_classes = len(estimate.p)
        # The weights sum to zero over the classes, so when one moves the others move too.
        curvature = problem.times * estimate.curvature * (n_classes / (n_classes - 1))
        self.curvature = Curvature(self.design, curvature)

    def following(self) -> np.ndarray:
        """As (factor, class, entry): how the mean weights make way as each factor grows."""
        pulls = self._times_curvature(self.problem.fixed) @ self.design.T
        return _centred(-self.curvature.solve(pulls))

    def newton(self, residuals: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step of the factors, and what it does to the weights, from the slopes of both."""
        problem = self.problem
        now = self.estimate.factors
        if not len(now):
            return now, np.zeros_like(self.mean)
        following = self.following()
        moves = problem.fixed + following @ self.design
        sizes = np.array([factor.size for factor in problem.factors])
        prior_precision = np.array([factor.sd for factor in problem.factors]) ** -2.0
        slope = np.tensordot(problem.fixed, residuals, 2) + np.tensordot(following, slopes, 2)
        slope = slope + prior_precision * (sizes - now)
        precision = _inner(self._times_curvature(moves), moves) + _inner(following, following)
        ridge = prior_precision + 1e-4 * np.diag(precision)
        root = np.linalg.cholesky(precision + np.diag(ridge))
        least, most = np.array([(factor.least, factor.most) for factor in problem.factors]).T
        bounds = least - now, most - now
        step = optimize.lsq_linear(root.T, np.linalg.solve(root, slope), bounds, method="bvls").x
        return step, np.tensordot(step.astype(np.float32), following, 1)

    def _times_curvature(self, moves: np.ndarray) -> np.ndarray:
        """The labels' curvature times these (..., class, row) changes of the logits."""
        p = self.estimate.p
        mean_move = (p * moves).sum(axis=-2, keepdims=True)
        return np.asarray(self.problem.times * p * (moves - mean_move))


def fit_gaussian(
    problem: Regression, estimate: Estimate, rng: np.random.Generator, rounds: int = _N_ROUNDS
) -> Estimate:
    """Take damped Newton steps on the expected log likelihood, and apply MacKay's rule."""
    noise = rng.standard_normal((_N_LOGIT_PAIRS, *problem.votes.shape), np.float32)
    noise = np.concatenate([noise, -noise])
    for _ in range(rounds):
        local = Local(problem, estimate)
        logits = local.mean @ local.design + problem.base(estimate.factors)
        logit_sds = np.sqrt(local.curvature.logit_variances())
        residuals, p = problem.residuals(logits + logit_sds * noise)
        residuals = residuals.mean(axis=0)
        slopes = residuals @ local.design.T - local.mean
        of_factors, making_way = local.newton(residuals, slopes)
        of_weights = _centred(local.curvature.solve(slopes)) + making_way
        moves = of_weights @ local.design + np.tensordot(of_factors, problem.fixed, 1)
        share = min(_DAMPING, _MAX_LOGIT_STEP / max(float(np.abs(moves).max()), 1e-9))
        mean = local.mean + np.float32(share) * of_weights
        squares = problem.by_pool((mean**2).sum(axis=0))
        n_determined = problem.by_pool(local.curvature.n_determined())
        # Weights that are still on their way would say that their amplitude is small.
        amplitudes = estimate.amplitudes
        if share == _DAMPING:
            amplitudes = _moved_amplitudes(problem, estimate, n_determined, squares)
        factors = estimate.factors + share * of_factors
        estimate = Estimate(
            amplitudes, factors, mean * local.sds, p.mean(axis=0), _mean_curvature(p)
        )
    return estimate


def refine(problem: Regression, estimate: Estimate, rng: np.random.Generator) -> Estimate:
    """Move the amplitudes to where the marginal likelihood favours them."""
    runs = []
    weights = None
    for _ in range(_N_RUNS):
        local = Local(problem, estimate)
        if weights is None:
            start = local.mean + local.curvature.draw(rng, 1)[0]
        else:
            start = weights / local.sds
        drawn, residuals, p = _run_hmc(local, _centred(start), rng)
        pulls = residuals @ local.design.T
        # The slope in a log amplitude is E[‖w‖² − their number]. By Stein's lemma that is
        # E[w · the labels' pull on w], which is far less noisy.
        slopes = problem.by_pool((drawn * pulls).sum(axis=1).mean(axis=0))
        n_determined = _EVIDENCE_PER_WEIGHT * problem.by_pool(local.curvature.n_determined())
        squares = np.maximum(n_determined + slopes, n_determined / 4)
        of_factors, making_way = local.newton(residuals.mean(axis=0), np.zeros_like(local.mean))
        weights = (drawn[-1] + _DAMPING * making_way) * local.sds
        mean = (drawn.mean(axis=0) + _DAMPING * making_way) * local.sds
        amplitudes = _moved_amplitudes(problem, estimate, n_determined, squares)
        factors = estimate.factors + _DAMPING * of_factors
        estimate = Estimate(amplitudes, factors, mean, p.mean(axis=0), _mean_curvature(p))
        runs.append(estimate)
    return _average(runs[-_N_AVERAGED:])


def _average(estimates: list[Estimate]) -> Estimate:
    """Their mean, which for the amplitudes is geometric."""
    return Estimate(
        amplitudes=np.exp(np.mean([np.log(each.amplitudes) for each in estimates], axis=0)),
        factors=np.mean([each.factors for each in estimates], axis=0),
        weights=np.mean([each.weights for each in estimates], axis=0),
        p=np.mean([each.p for each in estimates], axis=0),
        curvature=np.mean([each.curvature for each in estimates], axis=0),
    )


def closely_following(local: Local, rng: np.random.Generator) -> np.ndarray:
    """`Local.following`, under the curvature of real draws, which ties the classes together."""
    problem = local.problem
    _, _, p = _run_hmc(local, local.mean, rng)
    following = np.zeros((len(problem.fixed), *local.mean.shape), np.float32)
    for of_factor, fixed in zip(following, problem.fixed, strict=True):
        for _ in range(_N_CORRECTIONS):
            moves = fixed + of_factor @ local.design
            mean_move = (p * moves).sum(axis=1, keepdims=True)
            pulls = problem.times * (p * (moves - mean_move)).mean(axis=0)
            slopes = pulls @ local.design.T + of_factor
            of_factor -= _DAMPING * _centred(local.curvature.solve(slopes))
    return following


def _run_hmc(local: Local, weights: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Draws of the weights, with their residuals and probabilities.

    No path is rejected: the little bias that this leaves only shifts where amplitudes are held.
    """
    base = local.problem.base(local.estimate.factors)

    def push(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        residuals, p = local.problem.residuals(weights @ local.design + base)
        slopes = residuals @ local.design.T - weights
        return _centred(local.curvature.solve(slopes)), residuals, p

    found = []
    force, residuals, p = push(weights)
    for velocity in _centred(local.curvature.draw(rng, _N_SETTLING + _N_PATHS)):
        for _ in range(_N_LEAPFROGS):
            velocity += _LEAPFROG_SIZE / 2 * force
            weights = weights + _LEAPFROG_SIZE * velocity
            force, residuals, p = push(weights)
            velocity += _LEAPFROG_SIZE / 2 * force
        found.append((weights, residuals, p))
    return [np.array(part) for part in zip(*found[_N_SETTLING:], strict=True)]


def _moved_amplitudes(
    problem: Regression, estimate: Estimate, n_determined: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """The amplitudes after a limited step towards those of MacKay's rule."""
    amplitudes = estimate.amplitudes
    wanted = problem.best_amplitudes(amplitudes, n_determined, squares, estimate.factors)
    step = np.log(wanted / amplitudes).clip(-_MAX_LOG_AMPLITUDE_STEP, _MAX_LOG_AMPLITUDE_STEP)
    return np.asarray(amplitudes * np.exp(step))


def _mean_curvature(p: np.ndarray) -> np.ndarray:
    return np.asarray((p * (1 - p)).mean(axis=0))


def _centred(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights - weights.mean(axis=-2, keepdims=True))


def _inner(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The inner product of each of these with each of those, made symmetric."""
    found = these.reshape(len(these), -1).astype(float) @ those.reshape(len(those), -1).T
    return np.asarray((found + found.T) / 2)
