"""NUTS for the weights and the feature models' factors, with the amplitudes held.

With many classes each amplitude scales thousands of weights. Given those it is pinned, so chains
would take hundreds of draws to cross its posterior. But so many weights also determine it well, so
little is lost by holding it. Many labels do the same.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from ...backend.graphs import building, constant
from ...backend.kernels.stretch import Stretch
from ...backend.target import Target
from ...model.coupling import Distance, is_learned
from ...model.evidence import evidence_of
from ...model.families.contrasts import contrasts
from ...model.families.family import Arrays
from ...model.joint import Declared, Joint, declare_labels
from ...model.parameters import Parameters, declare_parameters
from ...model.terms import terms_of
from ...model.terms.amplitudes import declare_amplitude
from ...model.terms.encoded import Rivals
from ...posterior.posterior import MANY_CLASSES, Posterior
from ...posterior.trace import from_draws
from ..linearised import DIRECTIONS, Linearisation
from ..modes import Modes
from ..options import Options, Problem
from ..starts import first_guess
from .amplitudes import Estimate, Local, closely_following, fit_gaussian, refine
from .regression import Regression

_MANY_LABELS = 400  # so many pin the logits, which leaves thin ridges among a smooth model's parts
_VERY_MANY = 5000  # weights
_WEIGHTS = "stretched"
_RIVALS = "rival_amplitude"
_WARM_ROUNDS = 10  # of a rough fit that starts from the last one
_AT_ONCE = 200  # draws, while their weights are worked out
_INSIDE = 1e-3  # how far from its bounds a factor starts


def obstacle(joint: Joint, options: Options) -> str | None:
    """What in a model rules the route out, if anything does."""
    spec = joint.spec
    obstacles = {
        "variables that you added": joint.added,
        "init='dispersed'": options.init == "dispersed",
        "beliefs": spec.beliefs,
        "ordered classes": spec.gathering.order_matters,
        "positives only": spec.gathering.positives_only,
        "a coupling by hb.Distance": isinstance(spec.coupling, Distance),
        "a model with no weights of its own": not any(term.pools() for term in terms_of(spec)),
    }
    return next((name for name, holds in obstacles.items() if holds), None)


def suits(joint: Joint, options: Options) -> bool:
    """Whether the options leave this route open, and there are classes or labels enough for it."""
    if options.inference not in ("auto", "held"):
        return False
    spec = joint.spec
    many = len(spec.classes) >= MANY_CLASSES or (spec.smooth and spec.n_labeled >= _MANY_LABELS)
    return many and obstacle(joint, options) is None


def pose(joint: Joint, options: Options, modes: Modes) -> Problem:
    """Find the amplitudes, and give NUTS the rest in coordinates that make it about round."""
    if cause := obstacle(joint, options):
        raise ValueError(f"inference='held' does not go with {cause}. Use 'auto' or 'nuts'.")
    spec, rng = joint.spec, np.random.default_rng(options.random_state)
    features = Linearisation(joint, modes) if spec.modelled else None
    generative = contrasts(len(spec.classes)) @ features.expansion.level if features else None
    problem = Regression(joint, generative)
    estimate = refine(problem, fit_gaussian(problem, Estimate.at_first(problem), rng), rng)
    coordinates = _Coordinates(Local(problem, estimate), rng)
    with building(), pm.Model(model=None, check_bounds=False) as model:
        _declare(joint, coordinates, features)
    target = Target(model, rough=True)

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        free = target.unflatten(points)
        factors = _factors_of(problem, free)
        weights = coordinates.weights(free.pop(_WEIGHTS), factors)
        restored = _restored(joint, problem, estimate.amplitudes, weights, free)
        free |= restored
        if features:
            rng = np.random.default_rng(options.random_state)
            z = free.pop(DIRECTIONS)
            free |= features.complete(free, z, stats, rng)
        return from_draws(joint, free, options.chains, stats)

    origin = target.flatten(_free_factors(problem, estimate.factors) | first_guess(spec))
    # The posterior is log-concave and has no funnel, so longer steps are safe. With very many
    # weights it is so nearly Gaussian that they can be longer still.
    accepted = options.target_accept ** (2 if len(origin) < _VERY_MANY else 4)
    return Problem(target.density, lambda _: origin, finish, target_accept=accepted)


def roughly(joint: Joint, options: Options) -> Posterior:
    """Draws of the variational Gaussian alone, with θ′ at its mode. They do to pick rows by.

    It starts from the last such fit to the same table.
    """
    spec, rng, count = joint.spec, np.random.default_rng(options.random_state), options.draws
    point = {name: np.zeros((1, *shape)) for name, shape in joint.predictor.shapes.items()}
    generative = None
    if spec.modelled:
        modes = Modes(spec, joint.rows)
        point |= modes.starts.target.unflatten(modes.chosen[0][None])
        generative = modes.logits(modes.chosen[0])
    problem = Regression(joint, generative)
    if (last := joint.rows.memo.get("rough fit")) and (
        start := _carried_over(joint, problem, *last)
    ):
        estimate = fit_gaussian(problem, start, rng, _WARM_ROUNDS)
    else:
        estimate = fit_gaussian(problem, Estimate.at_first(problem), rng)
    joint.rows.memo["rough fit"] = spec.classes.tolist(), estimate
    local = Local(problem, estimate)
    weights = contrasts(len(spec.classes)).T @ (local.mean + local.curvature.draw(rng, count))
    point |= {name: value[None] for name, value in _free_factors(problem, estimate.factors).items()}
    free = {name: np.repeat(value, count, axis=0) for name, value in point.items()}
    free |= _restored(joint, problem, estimate.amplitudes, weights * local.sds, free)
    return from_draws(joint, free, 1)


def _carried_over(
    joint: Joint, problem: Regression, classes: list[Any], last: Estimate
) -> Estimate | None:
    """The last fit's amplitudes and factors, and its weights if the design is as it was."""
    first = Estimate.at_first(problem)
    if (len(last.amplitudes), len(last.factors)) != (len(first.amplitudes), len(first.factors)):
        return None
    weights = first.weights
    if last.weights.shape[1] == weights.shape[1]:
        for k, name in enumerate(joint.spec.classes.tolist()):
            if name in classes:
                weights[k] = last.weights[classes.index(name)]
    p = problem.residuals(weights @ problem.design + problem.base(last.factors))[1]
    return Estimate(last.amplitudes, last.factors, weights, p, p * (1 - p))


class _Coordinates:
    """Weights, in their prior sds, are their mean given the factors plus a stretched variable."""

    def __init__(self, local: Local, rng: np.random.Generator) -> None:
        self.local = local
        self._following = closely_following(local, rng).reshape(-1, local.mean.size)
        self._directions, self._sds = local.curvature.stretches()
        self._level = local.mean.ravel() - local.estimate.factors @ self._following

    def declare(self, factors: Any) -> Any:
        """Add the variable and the weights' prior to the current model, and return the weights."""
        local, shape = self.local, self.local.mean.shape
        pm.modelcontext(None).add_coord("entry", range(shape[1]))
        free = pm.Flat(_WEIGHTS, dims=("class_", "entry"))
        mean = constant(self._level)
        if len(self._following):
            mean += factors @ constant(self._following)
        lines = constant(self._directions.reshape(-1, shape[1]))
        weights = mean.reshape(free.shape) + Stretch()(lines, constant(self._sds - 1), free)
        # The logits ignore the weights' sum over the classes. It is kept as narrow as the rest,
        # or it would be slow to cross, and is dropped from the draws.
        values, vectors = np.linalg.eigh(local.curvature.information.mean(axis=0, dtype=float))
        narrowing = local.curvature.axes @ vectors * np.sqrt(values.clip(0) / shape[0])
        total = weights.sum(axis=0) @ constant(narrowing)
        pm.Potential("weights' prior", -((weights**2).sum() + (total**2).sum()) / 2)
        return weights

    def weights(self, free: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The (draw, contrast, entry) weights, in logits."""
        basis, sds = contrasts(free.shape[1]), self.local.sds
        found = np.empty((len(free), basis.shape[1], len(sds)))
        for start in range(0, len(free), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            by_class = free[some].swapaxes(0, 1)
            along = by_class @ self._directions.mT * (self._sds - 1)[:, None]
            stretched = (by_class + along @ self._directions).swapaxes(0, 1)
            mean = (self._level + factors[some] @ self._following).reshape(stretched.shape)
            found[some] = basis.T @ (mean + stretched) * sds
        return found


def _declare(joint: Joint, coordinates: _Coordinates, features: Linearisation | None) -> None:
    """The model's own terms and labels, but for the pooled terms, which `coordinates` stand for."""
    spec, rows, problem = joint.spec, joint.rows.labeled(), coordinates.local.problem
    others = [term for term in terms_of(spec) if not (term.pools() or isinstance(term, Rivals))]
    if features:
        others = [*(term for term in others if not term.of_features), features.term]
    params = declare_parameters(spec, others)
    rivals, factors = _declare_factors(joint, problem, params)
    logits = coordinates.declare(factors) @ constant(coordinates.local.design)
    if rivals is not None:
        fixed = problem.fixed[: len(_rivals(problem))].reshape(len(_rivals(problem)), -1)
        logits += (rivals @ constant(fixed)).reshape(logits.shape)
    if in_sample := [term for term in others if term.in_sample]:
        level = params.logits(lambda term, own: term.observe(own, rows), in_sample)
        logits += in_sample[0].basis @ level
    declare_labels(spec, Declared(params, logits, evidence_of(spec, params.confusion, rows)), rows)


def _declare_factors(joint: Joint, problem: Regression, params: Parameters) -> tuple[Any, Any]:
    """Those of the texts' rival models, and all of the problem's."""
    sizes, rivals, factors = _rivals(problem), None, []
    if len(sizes):
        pm.modelcontext(None).add_coord("rival", range(len(sizes)))
        prior = joint.spec.priors["part_amplitude"]
        rivals = declare_amplitude(prior, _RIVALS, "rival") * constant(sizes)
        factors.append(rivals)
    if len(problem.factors) > len(sizes):
        factors.append(params.tie.generative[None])
    return rivals, pt.concatenate(factors) if factors else None


def _rivals(problem: Regression) -> np.ndarray:
    """Their usual sizes."""
    return np.array([factor.size for factor in problem.factors if factor.name != "rho"])


def _free_factors(problem: Regression, factors: np.ndarray) -> Arrays:
    """The variables that give these factors."""
    sizes = _rivals(problem)
    found = {_RIVALS: (factors[: len(sizes)] / sizes).clip(_INSIDE)} if len(sizes) else {}
    if len(factors) > len(sizes):
        found["rho"] = factors[-1:].clip(_INSIDE, 1 - _INSIDE).reshape(())
    return found


def _factors_of(problem: Regression, free: Arrays) -> np.ndarray:
    """The inverse, as (draw, factor)."""
    sizes, parts = _rivals(problem), [np.zeros((len(free[_WEIGHTS]), 0))]
    if len(sizes):
        parts.append(free[_RIVALS] * sizes)
    if len(problem.factors) > len(sizes):
        parts.append(free["rho"][:, None])
    return np.hstack(parts)


def _restored(
    joint: Joint, problem: Regression, amplitudes: np.ndarray, weights: np.ndarray, free: Arrays
) -> Arrays:
    """The pooled terms' own variables, from (draw, contrast, entry) weights, which are spent.

    What was held is an amplitude times the tie's factor, so the amplitude itself moves with ρ.
    """
    own = np.full(len(weights), problem.fixed_own)
    if is_learned(joint.spec.coupling):
        own = np.sqrt(np.maximum(1 - free["rho"] ** 2, 1e-30))
    found: Arrays = {}
    rivals = free.pop(_RIVALS, None)
    parts = np.split(weights, problem.ends[1:-1], axis=2)
    for term, held, part in zip(
        problem.terms, problem.split(amplitudes.tolist()), parts, strict=True
    ):
        sizes = np.tile(held, (len(weights), 1))
        if term.side == "own":
            sizes *= problem.fixed_own / own[:, None]
            part /= own[:, None, None]
        found |= term.from_pools(sizes, part, rivals)
    return {name: values for name, values in found.items() if name in joint.predictor.shapes}
