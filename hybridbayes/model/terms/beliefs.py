"""Priors on odds ratios, in place of the default ones."""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from ...backend.graphs import constant
from ...backend.kernels.softmax import logsumexp
from ...labels.rows import Rows
from ...shapes.geometry import Geometry, kmeans, neighbourhoods
from ...table.cells import find
from ...table.distinct import enough_rows, most_summaries
from ...table.subsets import some_rows
from ..families.family import Arrays
from .base import Params, Term, constants

_NU, _SURE = 3.0, 0.89  # heavy tails let the labels overrule a belief
_N_TYPICAL = 40


class Beliefs(Term):
    """Each adds whatever slope along its column brings that log odds ratio to its variable.

    The other terms' own priors on that direction thus cancel, and cannot pull the ratio to 1.
    """

    name = "beliefs"
    side = "free"
    in_weights = True

    @property
    def applies(self) -> bool:
        return bool(self.spec.beliefs)

    @cached_property
    def _stated(self) -> list[tuple[int, np.ndarray, int]]:
        """Each belief's column, its two raw values, and its class."""
        schema, classes, stated = self.spec.schema, self.spec.classes.tolist(), []
        for belief in self.spec.beliefs:
            encoder = schema.encoder(belief.column)
            k = 1 if belief.class_ is None else find(belief.class_, classes)
            stated.append(
                (schema.places[encoder].start, encoder.settings(list(belief.values))[:, 0], k)
            )
        return stated

    def calibrate(self, rows: Rows) -> Arrays:
        """Typical rows, each made of a cluster's means and commonest levels, and their shares."""
        schema = self.spec.schema
        raw = some_rows(rows.distinct(schema).in_order(), 3000)
        points = Geometry.learn(schema, raw, own=False).points(schema, raw)
        search = kmeans(points, most_summaries(len(raw), _N_TYPICAL))
        parts = [raw[members] for members in neighbourhoods(search, points)]
        sizes = np.bincount(search.labels_, minlength=len(parts))
        typical = np.tile([column.reference for column in schema.columns], (len(parts), 1))
        for (i, part), (j, column) in itertools.product(
            enumerate(parts), enumerate(schema.columns)
        ):
            x = part[~np.isnan(part[:, j]), j]
            if enough_rows(len(x)) and not (column.own or column.grouping):
                mean = x.mean().round() if column.whole else x.mean()
                typical[i, j] = stats.mode(x).mode if column.levels else mean
        return {"typical": typical, "shares": sizes / sizes.sum()}

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        names = [
            f"{b.column}: {b.values[1]} vs {b.values[0]}, {b.class_ or ''}".strip(", ")
            for b in self.spec.beliefs
        ]
        pm.modelcontext(None).add_coord("stated", names)
        low, high = np.log([belief.between for belief in self.spec.beliefs]).T
        scale = (high - low) / 2 / stats.t.ppf((1 + _SURE) / 2, _NU)
        return {
            "belief": pm.StudentT(
                "belief", _NU, mu=constant((low + high) / 2), sigma=constant(scale), dims="stated"
            )
        }

    def settle(self, params: Any) -> None:
        n_classes, shares, n = len(self.spec.classes), self.constants["shares"], len(self._stated)
        probes = np.tile(self.constants["typical"], (n, 2, 1, 1))
        for rows, (j, values, _) in zip(probes, self._stated, strict=True):
            rows[:, :, j] = values[:, None]
        probes = probes.reshape(-1, probes.shape[-1])
        change = np.kron(np.eye(n), np.r_[-shares, shares])  # from the probes to each ratio
        whose = np.eye(n_classes)[:, [k for _, _, k in self._stated]]
        mask = np.repeat(whose, 2 * len(shares), axis=1)
        effects = (
            change @ self.design(probes).T * ((n_classes * whose.T @ whose - 1) / (n_classes - 1))
        )
        if np.linalg.matrix_rank(effects) < n:
            raise ValueError(
                "Two beliefs are about the same effect. A number takes one for each class."
            )
        others = [term for term in params.terms if term.in_sample and term.side != "free"]
        rest = params.logits(lambda t, own: t.logits(own, constants(t.encode(probes))), others)
        own, slopes = params.declared[self.name], constant(np.zeros(n))
        # One step is exact, unless three or more classes have beliefs about different ones.
        for _ in range(1 if n_classes == 2 or whose.sum(axis=1).max() == n else 3):
            logits = rest + (constant(whose) * slopes) @ constant(self.design(probes))
            odds = (logits * constant(mask)).sum(axis=0) - logsumexp(logits - constant(1e30 * mask))
            slopes += constant(np.linalg.inv(effects)) @ (own["belief"] - constant(change) @ odds)
        own["weights"] = constant(whose) * slopes

    def design(self, raw: np.ndarray) -> np.ndarray:
        columns, lines = self.spec.schema.columns, []
        for j, (first, second), _ in self._stated:
            x = raw[:, j]
            lines.append(
                columns[j].scale(x)
                if columns[j].scaler
                else (1.0 * (x == second) - (x == first)) / 2
            )
        return np.nan_to_num(lines)
