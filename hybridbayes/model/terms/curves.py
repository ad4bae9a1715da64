"""A curve along each numeric column, which lets the logits bend sharply along a few."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from ...backend.graphs import constant
from ...labels.rows import Rows
from ...table.distinct import in_runs
from ...table.schema import Schema
from ...table.subsets import some_rows
from ..families.family import Arrays
from ..priors import Prior
from .amplitudes import as_variable, declare_amplitude, declare_weights, information
from .base import Params, Pool, Term
from .linear import Linear

_MOST_WAVES, _FEWEST_WAVES, _MOST_WEIGHTS = 5, 3, 600
_MOST_KNOTS = 32
_RELEVANCE = Prior("Gamma", alpha=0.5, beta=0.5)


def n_waves(schema: Schema, n_classes: int) -> int:
    """How many each curve can afford. A very wide table, as of embeddings, gets no curves."""
    n_curves = sum(column.continuous for column in schema.features) * (n_classes - 1)
    count = min(_MOST_WEIGHTS // n_curves, _MOST_WAVES) if n_curves else 0
    return count if count >= _FEWEST_WAVES else 0


class Curves(Term):
    """Each is a random walk along the column's ranks, as cosine waves of falling size.

    Its size is a shared amplitude times the column's own relevance. Both may be next to 0.
    """

    name = "curves"

    @property
    def applies(self) -> bool:
        return self.spec.waves > 0

    @property
    def unwatched(self) -> tuple[str, ...]:
        return ("waves",)

    @cached_property
    def _positions(self) -> list[int]:
        return [j for j, c in enumerate(self.spec.schema.columns) if c.continuous and not c.own]

    def default_priors(self) -> dict[str, Prior]:
        # At one mean square, the median size of a sum of d such curves is about d / (d + 2).
        d = max(len(self._positions), 8)
        amplitude = Prior("Gamma", alpha=0.5, beta=round(0.5 * d / (d + 2), 3))
        return {"curve_amplitude": amplitude, "curve_relevance": _RELEVANCE}

    def calibrate(self, rows: Rows) -> Arrays:
        distinct = rows.distinct(self.spec.schema).in_order()
        raw, found = some_rows(distinct, 20_000), {}
        for j in self._positions:
            x = np.sort(self.spec.schema.columns[j].scale(distinct[~np.isnan(distinct[:, j]), j]))
            runs = in_runs(x, _MOST_KNOTS)
            knots, places = np.unique([run.mean().round(9) for run in runs], return_inverse=True)
            middles = np.bincount(places, np.arange(len(runs)) + 0.5) / np.bincount(places)
            ranks = middles / len(runs)
            found[f"knots {j}"] = np.array([knots, ranks])
        waves = self._waves(raw, found)
        variances = waves.var(axis=2)
        spreads = np.sqrt(variances.sum(axis=1, keepdims=True)).clip(0.3)
        moments = {"means": waves.mean(axis=2), "spreads": spreads}
        shares = (variances / spreads**2).ravel()
        return found | moments | {"information": information(self.spec, rows) * shares}

    def _waves(self, raw: np.ndarray, known: Arrays) -> np.ndarray:
        """As (column, wave, row), and 0 for a missing cell."""
        columns, orders = self.spec.schema.columns, np.arange(1, self.spec.waves + 1)[:, None]
        ranks = [
            np.interp(columns[j].scale(raw[:, j]), *known[f"knots {j}"]) for j in self._positions
        ]
        # By the recurrence of Chebyshev's polynomials, since cosines are slow.
        waves = np.polynomial.chebyshev.chebvander(np.cos(np.pi * np.array(ranks)), len(orders))
        return np.nan_to_num(waves[..., 1:].swapaxes(1, 2) / orders)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        names = [str(self.spec.schema.columns[j].name) for j in self._positions]
        owners = np.repeat(np.arange(len(names)), self.spec.waves)
        pm.modelcontext(None).add_coords({"curve": names, "wave": range(len(owners))})
        shared = declare_amplitude(self.spec.priors["curve_amplitude"], "curve_amplitude")
        shared *= earlier[Linear.name]["signal"]
        own = declare_amplitude(self.spec.priors["curve_relevance"], "curve_relevance", "curve")
        sizes = (shared * constant((3 * len(names)) ** -0.5) * own)[constant(owners)]
        return declare_weights(self, "waves", "wave", sizes)

    def pools(self) -> list[Pool]:
        count, prior = len(self._positions), self.spec.priors["curve_relevance"]
        return Pool.evenly(
            [prior] * count, [self.spec.waves] * count, [(3 * count) ** -0.5] * count
        )

    def from_pools(self, amplitudes: np.ndarray, weights: np.ndarray, rivals: Any) -> Arrays:
        scales = np.repeat(amplitudes, self.spec.waves, axis=1) * (3 * len(self._positions)) ** -0.5
        waves = as_variable(self, weights, scales)
        return {
            "curve_amplitude": np.ones(len(waves)),
            "curve_relevance": amplitudes,
            "waves": waves,
        }

    def design(self, raw: np.ndarray) -> np.ndarray:
        known = self.constants
        means, spreads = known["means"][:, :, None], known["spreads"][:, :, None]
        waves = (self._waves(raw, known) - means) / spreads
        return waves.reshape(known["means"].size, len(raw))
