"""NUTS for the weights and the feature models' factors, with the amplitudes held.

With many classes each amplitude scales thousands of weights. Given those it is pinned, so chains
would take hundreds of draws to cross its posterior. But so many weights also determine it well, so
little is lost by holding it. Many labels do the same.
"""

from collections.abc import Hashable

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
_VERY_MANY_WEIGHTS = 5000  # their posterior is then nearly Gaussian
_WEIGHTS = "stretched"
_RIVALS = "rival_amplitude"
_LAST_ROUGH_FIT = "rough fit"  # its key in the rows' memo
_WARM_ROUNDS = 10  # of a rough fit that starts from the last one
_DRAWS_AT_ONCE = 200  # while their weights are worked out
_START_MARGIN = 1e-3  # how far from its bounds a factor starts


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
    cause = obstacle(joint, options)
    if cause:
        raise ValueError(f"inference='held' does not go with {cause}. Use 'auto' or 'nuts'.")
    spec = joint.spec
    rng = np.random.default_rng(options.random_state)
    features = Linearisation(joint, modes) if spec.modelled else None
    generative = contrasts(len(spec.classes)) @ features.expansion.level if features else None
    problem = Regression(joint, generative)
    variational = fit_gaussian(problem, Estimate.at_first(problem), rng)
    estimate = refine(problem, variational, rng)
    coordinates = _Coordinates(Local(problem, estimate), rng)
    with building(), pm.Model(model=None, check_bounds=False) as model:
        _declare(joint, coordinates, features)
    target = Target(model, rough=True)

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        free = target.unflatten(points)
        factors = _factors_of(problem, free)
        weights = coordinates.weights(free.pop(_WEIGHTS), factors)
        free |= _term_variables(joint, problem, estimate.amplitudes, weights, free)
        if features:
            rng = np.random.default_rng(options.random_state)
            z = free.pop(DIRECTIONS)
            free |= features.complete(free, z, stats, rng)
        return from_draws(joint, free, options.chains, stats)

    origin = target.flatten(_free_factors(problem, estimate.factors) | first_guess(spec))
    # The posterior is log-concave and has no funnel, so longer steps are safe. With very many
    # weights it is so nearly Gaussian that they can be longer still.
    accepted = options.target_accept ** (2 if len(origin) < _VERY_MANY_WEIGHTS else 4)
    return Problem(target.density, lambda _: origin, finish, target_accept=accepted)


def roughly(joint: Joint, options: Options) -> Posterior:
    """Draws of the variational Gaussian alone, with θ′ at its mode. They do to pick rows by.

    It starts from the last such fit to the same table.
    """
    spec = joint.spec
    rng = np.random.default_rng(options.random_state)
    point = {name: np.zeros((1, *shape)) for name, shape in joint.predictor.shapes.items()}
    generative = None
    if spec.modelled:
        modes = Modes(spec, joint.rows)
        point |= modes.starts.target.unflatten(modes.chosen.point[None])
        generative = modes.logits(modes.chosen.point)
    problem = Regression(joint, generative)
    last = joint.rows.memo.get(_LAST_ROUGH_FIT)
    start = _carried_over(joint, problem, *last) if last else None
    if start is None:
        estimate = fit_gaussian(problem, Estimate.at_first(problem), rng)
    else:
        estimate = fit_gaussian(problem, start, rng, _WARM_ROUNDS)
    joint.rows.memo[_LAST_ROUGH_FIT] = spec.classes.tolist(), estimate
    local = Local(problem, estimate)
    by_class = local.mean + local.curvature.draw(rng, options.draws)
    weights = contrasts(len(spec.classes)).T @ by_class
    point |= {name: value[None] for name, value in _free_factors(problem, estimate.factors).items()}
    free = {name: np.repeat(value, options.draws, axis=0) for name, value in point.items()}
    free |= _term_variables(joint, problem, estimate.amplitudes, weights * local.sds, free)
    return from_draws(joint, free, 1)


def _carried_over(
    joint: Joint, problem: Regression, classes: list[Hashable], last: Estimate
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
    _, p = problem.residuals(weights @ problem.design + problem.base(last.factors))
    return Estimate(last.amplitudes, last.factors, weights, p, p * (1 - p))


class _Coordinates:
    """Weights, in their prior sds, are their mean given the factors plus a stretched variable."""

    def __init__(self, local: Local, rng: np.random.Generator) -> None:
        self.local = local
        self._following = closely_following(local, rng).reshape(-1, local.mean.size)
        self._directions, self._sds = local.curvature.stretches()
        self._level = local.mean.ravel() - local.estimate.factors @ self._following

    def declare(self, factors: pt.TensorVariable | None) -> pt.TensorVariable:
        """Add the variable and the weights' prior to the current model, and return the weights."""
        local = self.local
        n_classes, n_entries = local.mean.shape
        pm.modelcontext(None).add_coord("entry", range(n_entries))
        free = pm.Flat(_WEIGHTS, dims=("class_", "entry"))
        mean = constant(self._level)
        if factors is not None:
            mean += factors @ constant(self._following)
        lines = constant(self._directions.reshape(-1, n_entries))
        weights = mean.reshape(free.shape) + Stretch()(lines, constant(self._sds - 1), free)
        # The logits ignore the weights' sum over the classes. It is kept as narrow as the rest,
        # or it would be slow to cross, and is dropped from the draws.
        values, vectors = np.linalg.eigh(local.curvature.information.mean(axis=0, dtype=float))
        narrowing = local.curvature.axes @ vectors * np.sqrt(values.clip(0) / n_classes)
        total = weights.sum(axis=0) @ constant(narrowing)
        pm.Potential("weights' prior", -((weights**2).sum() + (total**2).sum()) / 2)
        return weights

    def weights(self, free: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The (draw, contrast, entry) weights, in logits."""
        basis = contrasts(free.shape[1])
        sds = self.local.sds
        found = np.empty((len(free), basis.shape[1], len(sds)))
        for start in range(0, len(free), _DRAWS_AT_ONCE):
            some = slice(start, start + _DRAWS_AT_ONCE)
            by_class = free[some].swapaxes(0, 1)
            along = by_class @ self._directions.mT * (self._sds - 1)[:, None]
            stretched = (by_class + along @ self._directions).swapaxes(0, 1)
            mean = (self._level + factors[some] @ self._following).reshape(stretched.shape)
            found[some] = basis.T @ (mean + stretched) * sds
        return found


def _declare(joint: Joint, coordinates: _Coordinates, features: Linearisation | None) -> None:
    """The model's own terms and labels, but for the pooled terms, which `coordinates` stand for."""
    spec = joint.spec
    rows = joint.rows.labeled()
    problem = coordinates.local.problem
    others = [term for term in terms_of(spec) if not (term.pools() or isinstance(term, Rivals))]
    if features:
        others = [*(term for term in others if not term.of_features), features.term]
    params = declare_parameters(spec, others)
    rivals, factors = _declare_factors(joint, problem, params)
    logits = coordinates.declare(factors) @ constant(coordinates.local.design)
    if rivals is not None:
        n_rivals = len(_rival_sizes(problem))
        fixed = problem.fixed[:n_rivals].reshape(n_rivals, -1)
        logits += (rivals @ constant(fixed)).reshape(logits.shape)
    in_sample = [term for term in others if term.in_sample]
    if in_sample:
        level = params.logits(lambda term, own: term.observe(own, rows), in_sample)
        logits += in_sample[0].basis @ level
    declare_labels(spec, Declared(params, logits, evidence_of(spec, params.confusion, rows)), rows)


def _declare_factors(
    joint: Joint, problem: Regression, params: Parameters
) -> tuple[pt.TensorVariable | None, pt.TensorVariable | None]:
    """The factors of the texts' rival models, and all factors, with ρ last. None if none."""
    sizes = _rival_sizes(problem)
    rivals = None
    factors = []
    if len(sizes):
        pm.modelcontext(None).add_coord("rival", range(len(sizes)))
        prior = joint.spec.priors["part_amplitude"]
        rivals = declare_amplitude(prior, _RIVALS, "rival") * constant(sizes)
        factors.append(rivals)
    if problem.guesses.applies:
        factors.append(params.declared[problem.guesses.name]["sizes"])
    if len(problem.factors) > problem.of_clues.stop:
        factors.append(params.tie.generative[None])
    return rivals, pt.concatenate(factors) if factors else None


def _rival_sizes(problem: Regression) -> np.ndarray:
    """The usual size of each rival model's factor."""
    return np.array([factor.size for factor in problem.factors[problem.of_rivals]])


def _free_factors(problem: Regression, factors: np.ndarray) -> Arrays:
    """The variables that give these factors."""
    sizes = _rival_sizes(problem)
    found = {_RIVALS: (factors[: len(sizes)] / sizes).clip(_START_MARGIN)} if len(sizes) else {}
    if problem.guesses.applies:
        found |= problem.guesses.variables(factors[problem.of_clues])
    if len(factors) > problem.of_clues.stop:
        found["rho"] = factors[-1:].clip(_START_MARGIN, 1 - _START_MARGIN).reshape(())
    return found


def _factors_of(problem: Regression, free: Arrays) -> np.ndarray:
    """The (draw, factor) factors that these variables give."""
    sizes = _rival_sizes(problem)
    parts = [np.zeros((len(free[_WEIGHTS]), 0))]
    if len(sizes):
        parts.append(free[_RIVALS] * sizes)
    if problem.guesses.applies:
        parts.append(problem.guesses.sizes(free))
    if len(problem.factors) > problem.of_clues.stop:
        parts.append(free["rho"][:, None])
    return np.hstack(parts)


def _term_variables(
    joint: Joint, problem: Regression, amplitudes: np.ndarray, weights: np.ndarray, free: Arrays
) -> Arrays:
    """The pooled terms' own variables, from (draw, contrast, entry) weights.

    It overwrites the weights, and takes the rivals' factors out of `free`.

    What was held is an amplitude times the tie's factor, so the amplitude itself moves with ρ.
    """
    own = np.full(len(weights), problem.fixed_own)
    if is_learned(joint.spec.coupling):
        own = np.sqrt(np.maximum(1 - free["rho"] ** 2, 1e-30))
    found: Arrays = {}
    rivals = free.pop(_RIVALS, None)
    parts = np.split(weights, problem.ends[1:-1], axis=2)
    by_term = problem.split(amplitudes.tolist())
    for term, held, part in zip(problem.terms, by_term, parts, strict=True):
        sizes = np.tile(held, (len(weights), 1))
        if term.side == "own":
            sizes *= problem.fixed_own / own[:, None]
            part /= own[:, None, None]
        found |= term.from_pools(sizes, part, rivals)
    return {name: values for name, values in found.items() if name in joint.predictor.shapes}
