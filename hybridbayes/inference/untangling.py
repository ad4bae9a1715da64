"""Coordinates in which many labels leave the classifier's own weights about independent.

Straight lines, kernels and curves can draw the same boundary. Many labels pin their sum, which
leaves a thin ridge that turns as the amplitudes change. So each weight is measured from where the
labels want it, given the weights after it, and in units of what they then leave open. That is a
Cholesky factor of the weights' precision, whose diagonal follows their scales and whose other
entries are taken once, at the mode. The change is exact, so a poor mode only costs time.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from scipy import linalg, special

from ..backend.density import Change
from ..backend.graphs import building, constant
from ..backend.kernels.sweep import Sweep
from ..backend.target import Target
from ..core.joint import Declared, Joint
from ..core.parameters import Parameters
from ..core.spec import Spec
from ..core.terms.amplitudes import room
from ..core.terms.base import Term
from ..core.terms.features import Features
from ..posterior.posterior import Posterior
from .options import Problem

MANY_LABELS = 400  # so many pin the logits, which leaves thin ridges among their parts
_MOST_WEIGHTS = 1000  # of one contrast, since the work grows as their square
_TRUST = 0.7  # the share of the labels' curvature that holds away from the mode
_LEAST_SCALE = 0.05  # what is switched off at the mode is still on in some draws


class Shifts(NamedTuple):
    """The generative logits, as `amounts` of some fixed (shift, contrast, labeled row) `levels`."""

    levels: np.ndarray
    amounts: Any


class _Factor(NamedTuple):
    """In its `order`, each weight's precision, and its pull from later ones, shifts and labels."""

    order: np.ndarray
    information: np.ndarray
    upper: np.ndarray
    by_shift: np.ndarray
    wanted: np.ndarray


class _Weights:
    """The `scaled` terms' weights side by side, as graphs of a model's value variables."""

    def __init__(self, model: pm.Model, params: Parameters, terms: list[Term]) -> None:
        free, scales, units = zip(*(params.declared[t.name]["scaled"] for t in terms), strict=True)
        self.names, self.values = [v.name for v in free], [model.rvs_to_values[v] for v in free]
        twin = params.declared.get(Features.name, {}).get("twin")
        graphs = [*units, *(params.tie.own * scale for scale in scales)]
        graphs.append(params.tie.generative * (twin.scales if twin else 1))
        *graphs, other = model.replace_rvs_by_values(graphs)
        self._units, own = graphs[: len(terms)], graphs[len(terms) :]
        weights = list(map(pt.mul, own, self._units, self.values))
        self._spare = model.rvs_to_values[twin.variable] if twin else None
        if twin:  # β′ and ε act as one weight, and the labels say nothing of their difference
            both = pt.sqrt(own[0] ** 2 + other**2)
            self._turn = own[0] / both, other / both
            own[0], weights[0] = both, weights[0] + other * self._spare
        self.scales, self.weights = pt.concatenate(own), pt.concatenate(weights, axis=1)

    def change(self, parts: list[Any], log_jacobian: Any) -> Change:
        """The variables' values, from each term's weights over their scales."""
        moved = {}
        if self._spare is not None:
            (cos, sin), (first, *rest) = self._turn, parts
            moved[self._spare] = sin * first + cos * self._spare
            parts = [cos * first - sin * self._spare, *rest]
        moved |= zip(self.values, map(pt.true_div, parts, self._units), strict=True)
        log_units = pt.log(pt.concatenate(self._units)).sum()
        return Change(moved, self.weights.shape[0] * (log_jacobian - log_units))


def wants_low_rank(spec: Spec) -> bool:
    """In plain coordinates. Over a smooth part's weights it is slow, and pays only at a ridge."""
    return not spec.smooth or spec.n_labeled >= MANY_LABELS


def tangled_terms(joint: Joint, params: Parameters) -> list[Term]:
    """Those whose weights get the new coordinates, or none if that would not pay."""
    spec = joint.spec
    if not spec.smooth or spec.positives or spec.n_labeled < MANY_LABELS:
        return []
    terms = [term for term in params.terms if "scaled" in params.declared[term.name]]
    n_weights = sum(len(term.design(joint.rows.raw[:1])) for term in terms)
    return terms if n_weights <= _MOST_WEIGHTS else []


def untangled(
    problem: Problem, joint: Joint, target: Target, declared: Declared, shifts: Shifts | None = None
) -> Problem:
    """The same problem in those coordinates, if they pay."""
    spec, labeled, params = joint.spec, joint.rows.labeled(), declared.params
    if not (terms := tangled_terms(joint, params)):
        return problem
    designs = [term.design(labeled.raw) for term in terms]
    *ends, total = np.cumsum([*map(len, designs)])
    with building():
        none = Shifts(np.zeros((1, len(spec.classes) - 1, labeled.n_labeled)), constant([0.0]))
        (levels, amounts), own = shifts or none, _Weights(target.model, params, terms)
        graphs = [params.tie.generative * amounts, declared.logits]
        amounts, logits = target.model.replace_rvs_by_values(graphs)
    rng = np.random.default_rng(0)
    mode = target.climb(rng.normal(problem.start(rng), 0.1), max_steps=150)[0]
    at_mode = target.evaluate([own.scales, own.weights, amounts, logits], mode)
    factor = _factorise(np.vstack(designs), labeled.times, levels, *at_mode)
    with building():
        free = pt.concatenate(own.values, axis=1)
        standard, log_jacobian = _standardise(factor, free, own.scales, amounts)
        parts = [standard[:, constant(part)] for part in np.split(np.arange(total), ends)]
        density = target.changed(own.change(parts, log_jacobian))

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        return problem.finish(density.extras_at(points)[0], stats)

    start = mode * ~target.mask(own.names)
    return Problem(density, lambda _: start, finish)


def _factorise(design: np.ndarray, times: np.ndarray, levels: np.ndarray, *at_mode: Any) -> _Factor:
    """From the weights' scales and values, the shifts' amounts and the logits, at the mode."""
    usual, weights, amounts, logits = at_mode
    p, usual = special.softmax(logits, axis=0), np.hypot(usual, _LEAST_SCALE)
    curvature = _TRUST * times * (p * (1 - p)).sum(axis=0) / (len(p) - 1)
    # What can explain the most comes first, and makes way for all the rest.
    order = np.argsort(-(usual**2) * (design**2 @ curvature), kind="stable")
    usual, weights, design = usual[order], weights[:, order], usual[order, None] * design[order]
    root = linalg.cholesky(curvature * design @ design.T + np.eye(len(design)), lower=True)
    pivots = np.diag(root) / usual
    lower = np.tril(root, -1) * pivots / usual[:, None]
    by_shift = levels @ linalg.solve_triangular(root, curvature * design, lower=True).T * pivots
    wanted = weights * pivots**2 + weights @ lower + np.tensordot(amounts, by_shift, 1)
    information = (pivots**2 - usual**-2).clip(0)
    return _Factor(order, information, lower.T, by_shift.reshape(len(levels), -1), wanted)


def _standardise(factor: _Factor, free: Any, scale: Any, amounts: Any) -> tuple[Any, Any]:
    """The weights over their scales, from the new coordinates; and one contrast's log Jacobian."""
    there, back = constant(factor.order), constant(np.argsort(factor.order))
    scale, wanted = scale[there], constant(factor.wanted)
    pull = wanted - (amounts @ constant(factor.by_shift)).reshape(wanted.shape)
    left = room(scale, factor.information)
    alone = left * (free[:, there] + left * scale * pull)
    pushes = Sweep()(constant(factor.upper), (left * scale)[None] ** 2, scale * alone)
    return (alone + left**2 * scale * pushes)[:, back], pt.log(left).sum()
