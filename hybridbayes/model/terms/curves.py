"""A curve along each numeric column, which lets the logits bend sharply along a few."""

from collections.abc import Mapping
from functools import cached_property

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

_MOST_WAVES = 5
_FEWEST_WAVES = 3
_MOST_CURVE_WEIGHTS = 600  # of all curves and contrasts together, which the chains can afford
_MOST_KNOTS = 32  # of the broken line from a column's values to its ranks
_MOST_ROWS_FOR_MOMENTS = 20_000
_SMALLEST_SPREAD = 0.3  # so that the waves of a nearly constant column are not blown up
_FEW_CURVES = 8  # fewer get the same prior on their shared amplitude as so many
_RELEVANCE = Prior("Gamma", alpha=0.5, beta=0.5)


def n_waves(schema: Schema, n_classes: int) -> int:
    """How many each curve can afford. A very wide table, as of embeddings, gets no curves."""
    n_curves = sum(column.continuous for column in schema.features) * (n_classes - 1)
    count = min(_MOST_CURVE_WEIGHTS // n_curves, _MOST_WAVES) if n_curves else 0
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

    @property
    def _unit_sd(self) -> float:
        """A weight's sd at an amplitude and relevance of 1, whose prior mean square is 3."""
        return (3 * len(self._positions)) ** -0.5

    def default_priors(self) -> dict[str, Prior]:
        # At one mean square, the median size of a sum of d such curves is about d / (d + 2).
        d = max(len(self._positions), _FEW_CURVES)
        amplitude = Prior("Gamma", alpha=0.5, beta=round(0.5 * d / (d + 2), 3))
        return {"curve_amplitude": amplitude, "curve_relevance": _RELEVANCE}

    def calibrate(self, rows: Rows) -> Arrays:
        distinct = rows.distinct(self.spec.schema).in_order()
        knots = {f"knots {j}": self._knots(j, distinct[:, j]) for j in self._positions}
        waves = self._waves(some_rows(distinct, _MOST_ROWS_FOR_MOMENTS), knots)
        variances = waves.var(axis=2)
        spreads = np.sqrt(variances.sum(axis=1, keepdims=True)).clip(_SMALLEST_SPREAD)
        shares = (variances / spreads**2).ravel()
        return knots | {
            "means": waves.mean(axis=2),
            "spreads": spreads,
            "information": information(self.spec, rows) * shares,
        }

    def _knots(self, j: int, cells: np.ndarray) -> np.ndarray:
        """Two lines: the means of runs of column j's sorted values, and their ranks from 0 to 1."""
        x = np.sort(self.spec.schema.columns[j].scale(cells[~np.isnan(cells)]))
        runs = in_runs(x, _MOST_KNOTS)
        # Runs of one tied value share a knot, at their mean rank.
        knots, places = np.unique([run.mean().round(9) for run in runs], return_inverse=True)
        middles = np.bincount(places, np.arange(len(runs)) + 0.5) / np.bincount(places)
        return np.array([knots, middles / len(runs)])

    def _waves(self, raw: np.ndarray, knots: Arrays) -> np.ndarray:
        """As (column, wave, row), and 0 for a missing cell."""
        columns = self.spec.schema.columns
        ranks = [
            np.interp(columns[j].scale(raw[:, j]), *knots[f"knots {j}"]) for j in self._positions
        ]
        # By the recurrence of Chebyshev's polynomials, since cosines are slow.
        slowest = np.cos(np.pi * np.array(ranks))
        waves = np.polynomial.chebyshev.chebvander(slowest, self.spec.waves)[..., 1:]
        orders = np.arange(1, self.spec.waves + 1)[:, None]
        return np.nan_to_num(waves.swapaxes(1, 2) / orders)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        names = [str(self.spec.schema.columns[j].name) for j in self._positions]
        owners = np.repeat(np.arange(len(names)), self.spec.waves)
        pm.modelcontext(None).add_coords({"curve": names, "wave": range(len(owners))})
        shared = declare_amplitude(self.spec.priors["curve_amplitude"], "curve_amplitude")
        shared *= earlier[Linear.name]["signal"]
        own = declare_amplitude(self.spec.priors["curve_relevance"], "curve_relevance", "curve")
        sizes = shared * constant(self._unit_sd) * own
        return declare_weights(self, "waves", "wave", sizes[constant(owners)])

    def pools(self) -> list[Pool]:
        count = len(self._positions)
        prior = self.spec.priors["curve_relevance"]
        return Pool.evenly([prior] * count, [self.spec.waves] * count, [self._unit_sd] * count)

    def from_pools(
        self, amplitudes: np.ndarray, weights: np.ndarray, rivals: np.ndarray | None
    ) -> Arrays:
        scales = np.repeat(amplitudes, self.spec.waves, axis=1) * self._unit_sd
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
