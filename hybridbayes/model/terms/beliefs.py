"""Priors on odds ratios, in place of the default ones."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pymc as pm
from scipy import stats

from ...backend.graphs import constant
from ...backend.kernels.softmax import logsumexp
from ...labels.rows import Rows
from ...shapes.geometry import Geometry, kmeans, neighbourhoods
from ...table.cells import find
from ...table.column import Column
from ...table.distinct import enough_rows, most_summaries
from ...table.subsets import some_rows
from ..beliefs import OddsRatio
from ..families.family import Arrays
from .base import Params, Term, constants

if TYPE_CHECKING:
    from ..parameters import Parameters

_NU = 3.0  # heavy tails let the labels overrule a belief
_MASS_BETWEEN = 0.89  # how sure a belief is of its range, as `OddsRatio` tells users
_N_TYPICAL = 40  # rows, over which an odds ratio is averaged
_MOST_ROWS_CLUSTERED = 3000  # enough to place so few
_NEWTON_STEPS = 3
_LEFT_OUT = 1e30  # taken from a logit to leave its class out of a sum; inf would give NaN


class _Stated(NamedTuple):
    """A belief's column in a raw matrix, its two raw values, and its class's position."""

    column: int
    values: np.ndarray
    class_: int


class Beliefs(Term):
    """Each belief is a variable for a log odds ratio, with the user's prior.

    The term adds a slope along the belief's column, such that the whole model's ratio equals that
    variable. So the other terms' priors on that direction cancel, and cannot pull the ratio to 1.
    """

    name = "beliefs"
    side = "free"
    in_weights = True

    @property
    def applies(self) -> bool:
        return bool(self.spec.beliefs)

    @cached_property
    def _stated(self) -> list[_Stated]:
        schema = self.spec.schema
        classes = self.spec.classes.tolist()
        stated = []
        for belief in self.spec.beliefs:
            encoder = schema.encoder(belief.column)
            values = encoder.settings(list(belief.values))[:, 0]
            k = 1 if belief.class_ is None else find(belief.class_, classes)
            stated.append(_Stated(schema.places[encoder].start, values, k))
        return stated

    def calibrate(self, rows: Rows) -> Arrays:
        """Typical rows, each made of a cluster's means and commonest levels, and their shares."""
        schema = self.spec.schema
        raw = some_rows(rows.distinct(schema).in_order(), _MOST_ROWS_CLUSTERED)
        points = Geometry.learn(schema, raw, own=False).points(schema, raw)
        search = kmeans(points, most_summaries(len(raw), _N_TYPICAL))
        parts = [raw[members] for members in neighbourhoods(search, points)]
        sizes = np.bincount(search.labels_, minlength=len(parts))
        typical = [list(map(_typical_cell, schema.columns, part.T)) for part in parts]
        return {"typical": np.array(typical, dtype=float), "shares": sizes / sizes.sum()}

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        pm.modelcontext(None).add_coord("stated", list(map(_title, self.spec.beliefs)))
        low, high = np.log([belief.between for belief in self.spec.beliefs]).T
        middle = constant((low + high) / 2)
        scale = constant((high - low) / 2 / stats.t.ppf((1 + _MASS_BETWEEN) / 2, _NU))
        return {"belief": pm.StudentT("belief", _NU, mu=middle, sigma=scale, dims="stated")}

    def _probes(self) -> np.ndarray:
        """For each belief, the typical rows with its first value, and then with its second."""
        probes = np.tile(self.constants["typical"], (len(self._stated), 2, 1, 1))
        for rows, stated in zip(probes, self._stated, strict=True):
            rows[:, :, stated.column] = stated.values[:, None]
        return probes.reshape(-1, probes.shape[-1])

    def settle(self, params: "Parameters") -> None:
        """Solve for the slopes, by Newton's method with a fixed derivative."""
        n_classes = len(self.spec.classes)
        n_beliefs = len(self._stated)
        shares = self.constants["shares"]
        probes = self._probes()
        design = self.design(probes)
        # (belief, probe): from the probes' log odds to each belief's log odds ratio.
        to_ratios = np.kron(np.eye(n_beliefs), np.r_[-shares, shares])
        # (class, belief) and (class, probe): whose odds against the rest are meant.
        whose = np.eye(n_classes)[:, [stated.class_ for stated in self._stated]]
        meant = np.repeat(whose, 2 * len(shares), axis=1)
        # A slope raises its own class's log odds, and lowers each other's by a share of that.
        overlap = (n_classes * whose.T @ whose - 1) / (n_classes - 1)
        effects = to_ratios @ design.T * overlap
        if np.linalg.matrix_rank(effects) < n_beliefs:
            raise ValueError(
                "Two beliefs are about the same effect. A number takes one for each class."
            )

        others = [term for term in params.terms if term.in_sample and term.side != "free"]
        rest = params.logits(lambda t, own: t.logits(own, constants(t.encode(probes))), others)
        own = params.declared[self.name]
        slopes = constant(np.zeros(n_beliefs))
        all_of_one_class = whose.sum(axis=1).max() == n_beliefs
        one_step_is_exact = n_classes == 2 or all_of_one_class
        for _ in range(1 if one_step_is_exact else _NEWTON_STEPS):
            logits = rest + (constant(whose) * slopes) @ constant(design)
            of_class = (logits * constant(meant)).sum(axis=0)
            of_rest = logsumexp(logits - constant(_LEFT_OUT * meant))
            shortfall = own["belief"] - constant(to_ratios) @ (of_class - of_rest)
            slopes += constant(np.linalg.inv(effects)) @ shortfall
        own["weights"] = constant(whose) * slopes

    def design(self, raw: np.ndarray) -> np.ndarray:
        lines = []
        for stated in self._stated:
            column = self.spec.schema.columns[stated.column]
            x = raw[:, stated.column]
            if column.scaler:
                lines.append(column.scale(x))
            else:
                first, second = stated.values
                lines.append(0.5 * (x == second) - 0.5 * (x == first))
        return np.nan_to_num(lines)


def _typical_cell(column: Column, cells: np.ndarray) -> float:
    """Their mean or commonest level, or the column's reference value if they are too few."""
    x = cells[~np.isnan(cells)]
    if not enough_rows(len(x)) or column.own or column.grouping:
        return column.reference
    if column.levels:
        return stats.mode(x).mode
    return x.mean().round() if column.whole else x.mean()


def _title(belief: OddsRatio) -> str:
    """Its coordinate in the draws. Saved fits have these, so they must not change."""
    first, second = belief.values
    whose = belief.class_ if belief.class_ else ""
    return f"{belief.column}: {second} vs {first}, {whose}".strip(", ")
