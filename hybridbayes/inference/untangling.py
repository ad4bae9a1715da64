"""Coordinates in which many labels leave the classifier's own weights about independent.

Straight lines, kernels and curves can draw the same boundary. Many labels pin their sum, which
leaves a thin ridge that turns as the amplitudes change. So each weight is measured from where the
labels want it, given the weights after it, and in units of what they then leave open. That is a
Cholesky factor of the weights' precision, whose diagonal follows their scales and whose other
entries are taken once, at the mode. The change is exact, so a poor mode only costs time.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from scipy import linalg, special

from ..backend.density import Change
from ..backend.graphs import building, constant
from ..backend.kernels.sweep import Sweep
from ..backend.target import Target
from ..core.joint import Declared, Joint
from ..core.terms.amplitudes import room
from ..posterior.posterior import Posterior
from .options import Problem

_MANY_LABELS = 400  # with fewer, the ridge is too wide to repay the work
_MOST_WEIGHTS = 1000  # of one contrast, since the work grows as their square
_TRUST = 0.7  # the share of the labels' curvature that holds away from the mode
_LEAST_SCALE = 0.05  # what is switched off at the mode is still on in some draws


class _Factor(NamedTuple):
    """In its `order`, each weight's own precision, and what pulls it: later ones, ρ and labels."""

    order: np.ndarray
    information: np.ndarray
    upper: np.ndarray
    by_rho: np.ndarray
    wanted: np.ndarray


def untangled(
    problem: Problem, joint: Joint, target: Target, declared: Declared, generative: Any = None
) -> Problem:
    """The same problem in those coordinates, if they pay. ρ multiplies the `generative` level."""
    spec, labeled, params = joint.spec, joint.rows.labeled(), declared.params
    if not spec.smooth or spec.positives or spec.n_labeled < _MANY_LABELS:
        return problem
    terms = [term for term in params.terms if "scaled" in params.declared[term.name]]
    designs = [term.design(labeled.raw) for term in terms]
    ends = np.cumsum([*map(len, designs)])
    if ends[-1] > _MOST_WEIGHTS:
        return problem

    scaled = [params.declared[term.name]["scaled"] for term in terms]
    variables, scales, units = zip(*scaled, strict=True)
    values = [target.model.rvs_to_values[variable] for variable in variables]
    with building():
        level = 0 * declared.logits[1:] if generative is None else generative
        graphs = [params.tie.own * pt.concatenate(scales), pt.concatenate(units)]
        graphs += [params.tie.generative, declared.logits, level]
        scale, unit, rho, *rest = target.model.replace_rvs_by_values(graphs)
        free, rng = pt.concatenate(values, axis=1), np.random.default_rng(0)
        graphs = [scale, scale * unit * free, rho, *rest]
    mode = target.climb(rng.normal(problem.start(rng), 0.1), max_steps=150)[0]
    factor = _factorise(np.vstack(designs), labeled.times, *target.evaluate(graphs, mode))

    with building():
        standard, log_jacobian = _standard_weights(factor, free, scale, rho)
        parts = [
            (standard / unit)[:, constant(part)]
            for part in np.split(np.arange(ends[-1]), ends[:-1])
        ]
        log_jacobian = (log_jacobian - pt.log(unit).sum()) * constant(len(spec.classes) - 1.0)
        density = target.changed(Change(dict(zip(values, parts, strict=True)), log_jacobian))

    def finish(points: np.ndarray, stats: xr.Dataset) -> Posterior:
        return problem.finish(density.extras_at(points)[0], stats)

    start = mode * ~target.mask([variable.name for variable in variables])
    return Problem(density, lambda _: start, finish)


def _factorise(design: np.ndarray, times: np.ndarray, *at_mode: np.ndarray) -> _Factor:
    """From the weights' scales and values, ρ, the logits and the generative level, at the mode."""
    usual, weights, rho, logits, level = at_mode
    p, usual = special.softmax(logits, axis=0), np.hypot(usual, _LEAST_SCALE)
    curvature = _TRUST * times * (p * (1 - p)).sum(axis=0) / (len(p) - 1)
    # What can explain the most comes first, and makes way for all the rest.
    order = np.argsort(-(usual**2) * (design**2 @ curvature), kind="stable")
    usual, weights, design = usual[order], weights[:, order], usual[order, None] * design[order]
    root = linalg.cholesky(curvature * design @ design.T + np.eye(len(design)), lower=True)
    pivots = np.diag(root) / usual
    lower = np.tril(root, -1) * pivots / usual[:, None]
    by_rho = linalg.solve_triangular(root, curvature * design @ level.T, lower=True).T * pivots
    wanted = weights * pivots**2 + weights @ lower + rho * by_rho
    return _Factor(order, (pivots**2 - usual**-2).clip(0), lower.T, by_rho, wanted)


def _standard_weights(factor: _Factor, free: Any, scale: Any, rho: Any) -> tuple[Any, Any]:
    """The weights over their scales, from the new coordinates; and one contrast's log Jacobian."""
    there, back = constant(factor.order), constant(np.argsort(factor.order))
    scale, pull = scale[there], constant(factor.wanted) - rho * constant(factor.by_rho)
    left = room(scale, factor.information)
    alone = left * (free[:, there] + left * scale * pull)
    pushes = Sweep()(constant(factor.upper), (left * scale)[None] ** 2, scale * alone)
    return (alone + left**2 * scale * pushes)[:, back], pt.log(left).sum()
