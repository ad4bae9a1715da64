"""Where to hold the amplitudes, and roughly where the weights then lie.

A variational Gaussian comes first, which is quick and is enough to pick rows by. Its amplitudes
are too small, so short runs of HMC then move them up the marginal likelihood.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from .curvature import Curvature
from .regression import Regression

ROUNDS = 30  # of the variational fit
_N_SAMPLES = 4  # pairs of each row's logits, over which its probabilities are averaged
_DAMPING = 0.6  # each class steps as if the others stood still, which can go twice too far
_LONGEST_STEP = 4.0  # in any logit
_MOST_CHANGE = 0.35  # in a log amplitude, at once
_N_RUNS = 10  # of HMC
_N_AVERAGED = 4  # the last runs, whose results are averaged
_N_PATHS = 16  # in a run
_N_SETTLING = 3  # paths, after the amplitudes have moved
_N_STEPS = 5  # in a path, which with their length makes a quarter of an orbit
_STEP = 0.3
_N_CORRECTIONS = 12
_SURENESS = 0.5  # of a determined weight, as evidence on its amplitude


@dataclass(frozen=True)
class Estimate:
    """The pools' amplitudes, the factors, the mean weights, and rows' (class, row) means of `p`.

    `spread` is the mean of p (1 − p), which is a row's curvature.
    """

    amplitudes: np.ndarray
    factors: np.ndarray
    weights: np.ndarray
    p: np.ndarray
    spread: np.ndarray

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
        self.problem, self.estimate = problem, estimate
        self.sds, n_classes = problem.sds(estimate.amplitudes), len(estimate.p)
        self.design, self.mean = self.sds[:, None] * problem.design, estimate.weights / self.sds
        # The weights sum to zero over the classes, so when one moves the others move too.
        curvature = problem.times * estimate.spread * (n_classes / (n_classes - 1))
        self.curvature = Curvature(self.design, curvature)

    def following(self) -> np.ndarray:
        """As (factor, class, entry): how the mean weights make way as each factor grows."""
        pulls = self._informing(self.problem.fixed) @ self.design.T
        return _centred(-self.curvature.solve(pulls))

    def newton(self, residuals: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step of the factors, and what it does to the weights, from the slopes of both."""
        problem, now = self.problem, self.estimate.factors
        if not len(now):
            return now, np.zeros_like(self.mean)
        following = self.following()
        moves = problem.fixed + following @ self.design
        sizes = np.array([factor.size for factor in problem.factors])
        vague = (2 * sizes) ** -2.0
        slope = np.tensordot(problem.fixed, residuals, 2) + np.tensordot(following, slopes, 2)
        slope = slope + vague * (sizes - now)
        precision = _inner(self._informing(moves), moves) + _inner(following, following)
        root = np.linalg.cholesky(precision + np.diag(vague + 1e-4 * np.diag(precision)))
        bounds = -now, np.array([factor.most for factor in problem.factors]) - now
        step = optimize.lsq_linear(root.T, np.linalg.solve(root, slope), bounds, "bvls").x
        return step, np.tensordot(step.astype(np.float32), following, 1)

    def _informing(self, moves: np.ndarray) -> np.ndarray:
        """The labels' curvature times these (..., class, row) changes of the logits."""
        p = self.estimate.p
        return np.asarray(
            self.problem.times * p * (moves - (p * moves).sum(axis=-2, keepdims=True))
        )


def fit_gaussian(
    problem: Regression, estimate: Estimate, rng: np.random.Generator, rounds: int = ROUNDS
) -> Estimate:
    """By damped Newton steps on the expected log likelihood, and MacKay's rule."""
    noise = rng.standard_normal((_N_SAMPLES, *problem.votes.shape), np.float32)
    noise = np.concatenate([noise, -noise])
    for _ in range(rounds):
        local = Local(problem, estimate)
        logits = local.mean @ local.design + problem.base(estimate.factors)
        residuals, p = problem.residuals(
            logits + np.sqrt(local.curvature.logit_variances()) * noise
        )
        residuals = residuals.mean(axis=0)
        slopes = residuals @ local.design.T - local.mean
        of_factors, making_way = local.newton(residuals, slopes)
        of_weights = _centred(local.curvature.solve(slopes)) + making_way
        moves = of_weights @ local.design + np.tensordot(of_factors, problem.fixed, 1)
        share = min(_DAMPING, _LONGEST_STEP / max(float(np.abs(moves).max()), 1e-9))
        mean = local.mean + np.float32(share) * of_weights
        squares = problem.by_pool((mean**2).sum(axis=0))
        n_determined = problem.by_pool(local.curvature.n_determined())
        # Weights that are still on their way would say that their amplitude is small.
        amplitudes = estimate.amplitudes
        if share == _DAMPING:
            amplitudes = _moved(problem, estimate, n_determined, squares)
        factors = estimate.factors + share * of_factors
        estimate = Estimate(amplitudes, factors, mean * local.sds, p.mean(axis=0), _spread(p))
    return estimate


def refine(problem: Regression, estimate: Estimate, rng: np.random.Generator) -> Estimate:
    """With the amplitudes that the marginal likelihood favours."""
    runs, weights = [], None
    for _ in range(_N_RUNS):
        local = Local(problem, estimate)
        start = (
            local.mean + local.curvature.draw(rng, 1)[0] if weights is None else weights / local.sds
        )
        drawn, residuals, p = _run(local, _centred(start), rng)
        pulls = residuals @ local.design.T
        # The slope in a log amplitude is E[‖w‖² − their number]. By Stein's lemma that is
        # E[w · the labels' pull on w], which is far less noisy.
        slopes = problem.by_pool((drawn * pulls).sum(axis=1).mean(axis=0))
        n_determined = _SURENESS * problem.by_pool(local.curvature.n_determined())
        squares = np.maximum(n_determined + slopes, n_determined / 4)
        of_factors, making_way = local.newton(residuals.mean(axis=0), np.zeros_like(local.mean))
        weights = (drawn[-1] + _DAMPING * making_way) * local.sds
        mean = (drawn.mean(axis=0) + _DAMPING * making_way) * local.sds
        amplitudes = _moved(problem, estimate, n_determined, squares)
        factors = estimate.factors + _DAMPING * of_factors
        estimate = Estimate(amplitudes, factors, mean, p.mean(axis=0), _spread(p))
        runs.append(replace(estimate, amplitudes=np.log(amplitudes)))
    last = [vars(run) for run in runs[-_N_AVERAGED:]]
    means = {name: np.mean([run[name] for run in last], axis=0) for name in last[0]}
    return Estimate(**means | {"amplitudes": np.exp(means["amplitudes"])})


def closely_following(local: Local, rng: np.random.Generator) -> np.ndarray:
    """`Local.following`, under the curvature of real draws, which ties the classes together."""
    problem, p = local.problem, _run(local, local.mean, rng)[2]
    following = np.zeros((len(problem.fixed), *local.mean.shape), np.float32)
    for of_factor, fixed in zip(following, problem.fixed, strict=True):
        for _ in range(_N_CORRECTIONS):
            moves = fixed + of_factor @ local.design
            pulls = problem.times * (p * (moves - (p * moves).sum(axis=1, keepdims=True))).mean(0)
            slopes = pulls @ local.design.T + of_factor
            of_factor -= _DAMPING * _centred(local.curvature.solve(slopes))
    return following


def _run(local: Local, weights: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Draws of the weights, with their residuals and probabilities.

    No path is rejected: the little bias that this leaves only shifts where amplitudes are held.
    """
    base, found = local.problem.base(local.estimate.factors), []

    def push(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        residuals, p = local.problem.residuals(weights @ local.design + base)
        return _centred(local.curvature.solve(residuals @ local.design.T - weights)), residuals, p

    force, residuals, p = push(weights)
    for velocity in _centred(local.curvature.draw(rng, _N_SETTLING + _N_PATHS)):
        for _ in range(_N_STEPS):
            velocity += _STEP / 2 * force
            weights = weights + _STEP * velocity
            force, residuals, p = push(weights)
            velocity += _STEP / 2 * force
        found.append((weights, residuals, p))
    return [np.array(part) for part in zip(*found[_N_SETTLING:], strict=True)]


def _moved(
    problem: Regression, estimate: Estimate, n_determined: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    amplitudes = estimate.amplitudes
    wanted = problem.best_amplitudes(amplitudes, n_determined, squares, estimate.factors)
    return np.asarray(
        amplitudes * np.exp(np.log(wanted / amplitudes).clip(-_MOST_CHANGE, _MOST_CHANGE))
    )


def _spread(p: np.ndarray) -> np.ndarray:
    return np.asarray((p * (1 - p)).mean(axis=0))


def _centred(weights: np.ndarray) -> np.ndarray:
    return np.asarray(weights - weights.mean(axis=-2, keepdims=True))


def _inner(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Of each pair along the first axes."""
    found = these.reshape(len(these), -1).astype(float) @ those.reshape(len(those), -1).T
    return np.asarray((found + found.T) / 2)
