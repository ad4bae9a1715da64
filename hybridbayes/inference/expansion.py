"""The feature model as a Gaussian about its mode."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pymc as pm
from scipy import linalg

from ..backend.graphs import building, constant
from ..backend.softmax import logsumexp
from ..backend.target import Target
from ..blocks.contrasts import contrasts
from ..core.parameters import declare_terms
from ..core.spec import Spec
from ..core.terms import terms_of
from ..data.rows import Rows
from .starts import Starts

_NUDGE = 1e-6
MODE = "A"


def features_target(spec: Spec, rows: Rows, pull: float = 0.0) -> Target:
    """θ′ under its prior and equation 6. The labeled rows' logits, in contrasts, come with it."""
    with building(), pm.Model(model=None) as model:
        terms = [term for term in terms_of(spec) if term.of_features]
        declared, _ = declare_terms(spec, terms)
        logits = sum(t.observe(declared[t.name], rows) for t in terms if t.in_sample)
        pm.Potential(
            "pull",
            constant(pull) * ((constant(rows.votes.T) * logits).sum() - logsumexp(logits).sum()),
        )
        return Target(model, extras=[constant(contrasts(len(spec.classes)).T) @ logits])


@dataclass(frozen=True, eq=False)
class Expansion:
    """θ′ = center + root⁻ᵀ u with u ~ Normal(0, I), and labeled logits = level + slopes u."""

    target: Target
    center: np.ndarray
    root: np.ndarray
    level: np.ndarray
    slopes: np.ndarray
    ridge: float

    @classmethod
    def of(cls, spec: Spec, rows: Rows, target: Target) -> Self:
        """Climb from the labels' start, and measure the curvature there."""
        starts = Starts(spec, rows, target)
        point = starts.from_labels()
        if MODE in "AD":
            point = features_target(spec, rows, 1.0).climb(point, starts.held, 100)[0]
        if MODE in "BD":
            point = features_target(spec, rows.take(slice(rows.n_labeled, None))).climb(
                point, starts.held, 300
            )[0]
        point = target.climb(point, starts.held, 300)[0]
        point = target.climb(point, (), 1000, at_least=starts.held)[0]

        density, held = target.density, target.mask(starts.held)
        gradient = density(point)[1]
        level = density.extras()[0]
        curvature = np.empty((len(point), len(point)))
        slopes = np.empty((len(point), level.size))
        for i in range(len(point)):
            nudged = point.copy()
            nudged[i] += _NUDGE
            curvature[i] = (gradient - density(nudged)[1]) / _NUDGE
            slopes[i] = (density.extras()[0] - level).ravel() / _NUDGE
        for i in np.flatnonzero(held):
            own, curvature[i], curvature[:, i] = curvature[i, i], 0, 0
            curvature[i, i] = own
        root, ridge = _root(curvature)
        return cls(
            target, point, root, level, linalg.solve_triangular(root, slopes, lower=True).T, ridge
        )

    def points(self, u: np.ndarray) -> np.ndarray:
        """θ′ for each row of u."""
        return self.center + linalg.solve_triangular(self.root, u.T, lower=True, trans="T").T


def _root(curvature: np.ndarray) -> tuple[np.ndarray, float]:
    ridge = 0.0
    while True:
        try:
            return linalg.cholesky(curvature + ridge * np.eye(len(curvature)), lower=True), ridge
        except linalg.LinAlgError:
            ridge = max(4 * ridge, 0.25)
