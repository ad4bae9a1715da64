"""An intercept for each site, patient or batch."""

import zlib
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ..families.categorical import Categorical
from ..families.contrasts import contrasts
from ..families.family import Arrays, Scope, Tensors
from ..priors import Prior
from .base import Params, Term

# Contrasts are orthonormal, so this makes an sd that of the log odds between any two classes.
_TO_LOG_ODDS = 0.5**0.5
_POPULATION = 2**20  # fixed normal numbers, from which new levels take their offsets
_SD_OF_GROUPS = 1.5  # the scale of its prior
_SD_OF_POOLED = 0.8  # levels that the user did not call groups are less likely to differ


class Groups(Term):
    """Only levels with a label have parameters. The labels say nothing about the others."""

    name = "groups"
    side = "free"

    @property
    def _columns(self) -> dict[str, int]:
        """Each grouping column's position, by the prefix of its variables."""
        positions: dict[str, int] = {}
        taken = [block.name for block in self.spec.blocks if isinstance(block, Categorical)]
        for j, column in enumerate(self.spec.schema.columns):
            if column.grouping:
                name = str(column.name).replace("/", "_")  # a DataTree reads a slash as a path
                if name in positions or name in taken:
                    raise ValueError(
                        f"Group({column.name!r}) and another group or block would both be called "
                        f"{name!r} in the draws. Rename one of them."
                    )
                positions[name] = j
        return positions

    @property
    def applies(self) -> bool:
        return bool(self._columns)

    @property
    def unwatched(self) -> tuple[str, ...]:
        return tuple(f"{name}_offsets" for name in self._columns)

    def default_priors(self) -> dict[str, Prior]:
        places = self.spec.schema.places
        pooled = {place.start for encoder, place in places.items() if encoder.is_pooled}
        return {
            f"{name}_sd": Prior("HalfNormal", sigma=_SD_OF_POOLED if j in pooled else _SD_OF_GROUPS)
            for name, j in self._columns.items()
        }

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        intercepts = {}
        for name, j in self._columns.items():
            scope = Scope(name, self.spec.priors)
            level = scope.dim("level", self.spec.schema.columns[j].levels)
            offsets = pm.Normal(scope.claim("offsets"), dims=("contrast", level))
            intercepts[name] = self.basis @ (_TO_LOG_ODDS * scope.variable("sd") * offsets)
        return {"intercepts": intercepts}

    def report(self, params: Params) -> None:
        for name, value in params["intercepts"].items():
            claimed = Scope(name, {}).claim("intercept")
            pm.Deterministic(claimed, value, dims=("class_", f"{name}_level"))

    def encode(self, raw: np.ndarray) -> Arrays:
        # Only labeled rows come this way, and each of those has a level.
        return {name: raw[:, j].astype(int) for name, j in self._columns.items()}

    def logits(self, params: Params, rows: Tensors) -> TensorVariable:
        return sum(value[:, rows[name]] for name, value in params["intercepts"].items())

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        return np.ones(len(raw), dtype=bool)

    def predict(
        self, draws: Arrays, raw: np.ndarray, by_graph: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        intercepts = []
        for name, j in self._columns.items():
            codes = np.nan_to_num(raw[:, j], nan=-1).astype(int)
            new = codes < 0
            offsets = draws[f"{name}_offsets"][:, :, codes.clip(0)]
            offsets[:, :, new] = _new_offsets(name, -codes[new], *offsets.shape[:2])
            intercepts.append(_TO_LOG_ODDS * draws[f"{name}_sd"][:, None, None] * offsets)
        return contrasts(len(self.spec.classes)) @ sum(intercepts)


def _new_offsets(column: str, hashes: np.ndarray, n_draws: int, n_contrasts: int) -> np.ndarray:
    """Standard normal (draw, contrast, row) offsets for levels that have no label.

    A level's hash picks where in the population they start, so that they do not depend on the other
    rows. It picks the stride too, since two levels may well pick the same start.
    """
    starts = zlib.crc32(column.encode()) + hashes
    strides = 2 * (hashes // _POPULATION) + 1
    steps = np.arange(n_draws * n_contrasts).reshape(n_draws, n_contrasts, 1)
    return _population()[(starts + steps * strides) % _POPULATION]


@cache
def _population() -> np.ndarray:
    # Unlike a Generator's, a RandomState's stream is the same in every release of NumPy.
    return np.random.RandomState(0).standard_normal(_POPULATION)
