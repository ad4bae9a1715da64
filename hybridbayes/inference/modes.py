"""The mode of θ′ that a fit describes.

The features' density is a mixture and has many modes. If the labels alone chose among them, they
would choose one that agrees with them by chance, and then count for it a second time when the
coupling is learned. So the labels only propose a mode, and the features may overrule them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import pymc as pm
from scipy import optimize, special

from ..backend.graphs import building, constant
from ..backend.resources import n_threads
from ..backend.target import Target
from ..labels.rows import Rows
from ..model.coupling import is_learned
from ..model.equations import log_label_probability
from ..model.evidence import label_weights, log_evidence
from ..model.families.contrasts import contrasts
from ..model.families.family import Arrays
from ..model.parameters import declare_terms
from ..model.spec import Spec
from ..model.terms import terms_of
from ..model.terms.features import Features
from .starts import Mode, Starts

N_RIVALS = 5  # climbs from random starts
STEPS = 150  # the most in one climb of the search
_MAX_FINAL_STEPS = 1000  # from the chosen mode to the mode on all rows
# About the most log probability that labels gain from a feature model which agrees with them,
# since θ's own weights can take its place.
MARGIN = 10.0
SEARCHED_ROWS = 3000  # enough to choose a mode
_SEARCH_LABEL_ERROR = 0.2  # supposed during the search, where labels may be wrong


def features_target(spec: Spec, rows: Rows, tie: float = 0.0) -> Target:
    """θ′ under its prior and equation 6, and under the labels too with a `tie` above 0.

    Its extra is the labeled rows' generative logits, in contrasts.
    """
    k = len(spec.classes)
    with building(), pm.Model(model=None) as model:
        terms = [term for term in terms_of(spec) if term.of_features]
        declared, _ = declare_terms(spec, terms)
        level = sum(term.observe(declared[term.name], rows) for term in terms if term.in_sample)
        if tie:
            confusion = np.eye(k) + _SEARCH_LABEL_ERROR / k if spec.gathering.may_be_wrong else None
            allowed = constant(rows.answers[rows.labeled().labels].transpose(1, 2, 0))
            evidence = log_evidence(None if confusion is None else constant(confusion), allowed)
            each = log_label_probability(constant(tie * contrasts(k)) @ level, evidence)
            pm.Potential("labels", (constant(label_weights(spec, rows)) * each).sum())
        return Target(model, extras=[level])


def fixed_tie(spec: Spec) -> float:
    """How tightly the labels hold θ′ to themselves: 0 where they can let go of it."""
    if is_learned(spec.coupling):
        return 0.0
    return spec.coupling if isinstance(spec.coupling, float) else 1.0


def naming(logits: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Each class's cluster, such that most labels agree, from (cluster, labeled row) logits."""
    agreement = special.softmax(logits, axis=0) @ votes
    return optimize.linear_sum_assignment(agreement.T, maximize=True)[1]


class Modes:
    """The search for θ′'s mode, at which it is expanded or chains start, and for rival modes."""

    def __init__(self, spec: Spec, rows: Rows) -> None:
        self.spec = spec
        self.rows = rows
        self.tie = fixed_tie(spec)
        self.scales = Features(spec).separations  # the variables that have a spurious mode at 0

    @cached_property
    def target(self) -> Target:
        """θ′ under its prior and equation 6, on all rows."""
        return features_target(self.spec, self.rows)

    @cached_property
    def starts(self) -> Starts:
        """For the search, which takes some of the rows, and the labels too under a fixed tie."""
        rows = self.rows.shortened(SEARCHED_ROWS)
        whole = len(rows.raw) == len(self.rows.raw) and not self.tie
        target = self.target if whole else features_target(self.spec, rows, self.tie)
        return Starts(self.spec, rows, target)

    @cached_property
    def rivals(self) -> list[Mode]:
        """The modes above random splits of the rows."""
        spec, memo = self.spec, self.rows.memo
        if self.tie or spec.gathering.by_class or not spec.gathering.picked_by_campaign:
            return _search(self.starts)
        # A campaign fits again and again, so it searches once, in a way that no label enters.
        key = "rivals", spec.schema.features, spec.blocks, len(spec.classes)
        if key not in memo:
            rows = self.rows.hiding(slice(None))
            rows = rows.take(np.argsort(rows.positions)).shortened(SEARCHED_ROWS)
            memo[key] = _search(Starts(spec, rows, features_target(spec, rows)))
        return [self.starts.climb(point, STEPS // 10) for point, _ in memo[key]]

    @cached_property
    def chosen(self) -> Mode:
        """The mode that the labels propose, or a far higher one."""
        starts = self.starts
        rows = self.rows.shortened(SEARCHED_ROWS)
        n_labeled = self.rows.n_labeled
        # With few rows for the columns, a cluster bends towards its own members. Climbing without
        # the labeled rows first keeps them from holding their places for that reason alone.
        point = starts.from_labels()
        if len(rows.raw) > 2 * n_labeled and not self.tie:
            unlabeled = features_target(self.spec, rows.take(slice(n_labeled, None)))
            point, _ = unlabeled.climb(point, starts.held, STEPS)
        proposed = starts.climb(point, STEPS)
        if self.tie:
            return proposed
        to_beat = proposed.height + MARGIN
        best = max(self.rivals, key=lambda rival: rival.height)
        if not best.height > to_beat:
            return proposed
        order = naming(self.logits(best.point), rows.votes)
        named = starts.climb(self._renamed(best.point, order), STEPS)
        return named if named.height > to_beat else proposed

    @cached_property
    def point(self) -> np.ndarray:
        """The mode on all rows. Hierarchical scales may rise from their start, but not collapse."""
        target = features_target(self.spec, self.rows, self.tie) if self.tie else self.target
        return target.climb(self.chosen.point, max_steps=_MAX_FINAL_STEPS, at_least=self.scales)[0]

    @property
    def symmetric(self) -> bool:
        """Whether `renamed` gives the same clusters under other names."""
        point, height = self.chosen
        order = np.roll(np.arange(len(self.spec.classes)), 1)
        other = self._renamed(point, order)
        same = np.allclose(self.logits(other), self.logits(point)[order], atol=1e-6)
        return same and abs(self.starts.target.density(other)[0] - height) < 1e-3

    def logits(self, point: np.ndarray) -> np.ndarray:
        """The labeled rows' generative logits at a point, as (cluster, row)."""
        self.starts.target.density(point)
        return contrasts(len(self.spec.classes)) @ self.starts.target.density.extras()[0]

    def renamed(self, draws: Arrays, order: np.ndarray) -> Arrays:
        """Draws of θ′ in which class k has the cluster that class `order[k]` had."""
        basis = contrasts(len(order))
        maps = {"class_": np.eye(len(order))[order], "contrast": basis.T @ basis[order]}
        result = {}
        for name, values in draws.items():
            for axis, dim in enumerate(self.starts.target.dims(name), 1):
                if dim in maps:
                    values = np.moveaxis(np.tensordot(maps[dim], values, (1, axis)), 0, axis)
            result[name] = values
        return result

    def _renamed(self, point: np.ndarray, order: np.ndarray) -> np.ndarray:
        draws = self.renamed(self.starts.target.unflatten(point[None]), order)
        return self.starts.target.flatten({name: values[0] for name, values in draws.items()})


def _search(starts: Starts) -> list[Mode]:
    rng = np.random.default_rng(0)
    points = [starts.at_random(rng) for _ in range(N_RIVALS)]
    with ThreadPoolExecutor(n_threads(N_RIVALS)) as pool:
        return list(pool.map(starts.climb, points, [STEPS] * N_RIVALS))
