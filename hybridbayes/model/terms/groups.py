"""An intercept for each site, patient or batch."""

import zlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pymc as pm

from ...table.encoders.category import Pooled
from ..families.categorical import Categorical
from ..families.contrasts import contrasts
from ..families.family import Arrays, Scope, Tensors
from ..priors import Prior
from .base import Params, Term

# Contrasts are orthonormal, so this makes an sd that of the log odds between any two classes.
_TO_LOG_ODDS = 0.5**0.5
_POOL = 2**20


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
                if positions.setdefault(name, j) != j or name in taken:
                    raise ValueError(
                        f"Group({column.name!r}) and another group or block would both be called "
                        f"{name!r} in the draws. Rename one of them."
                    )
        return positions

    @property
    def applies(self) -> bool:
        return bool(self._columns)

    @property
    def unwatched(self) -> tuple[str, ...]:
        return tuple(f"{name}_offsets" for name in self._columns)

    def default_priors(self) -> dict[str, Prior]:
        # Levels that the user did not call groups are less likely to differ.
        pooled = {
            self.spec.schema.places[e].start
            for e in self.spec.schema.encoders
            if isinstance(e, Pooled)
        }
        return {
            f"{name}_sd": Prior("HalfNormal", sigma=0.8 if j in pooled else 1.5)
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

    def logits(self, params: Params, rows: Tensors) -> Any:
        return sum(value[:, rows[name]] for name, value in params["intercepts"].items())

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        return np.ones(len(raw), dtype=bool)

    def predict(
        self, draws: Arrays, raw: np.ndarray, by_graph: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        total: Any = 0.0
        for name, j in self._columns.items():
            drawn, codes = draws[f"{name}_offsets"], np.nan_to_num(raw[:, j], nan=-1).astype(int)
            offsets = drawn[:, :, codes.clip(0)]
            # A new level's name picks its draws, so they do not depend on the other rows.
            steps = np.arange(drawn[..., 0].size).reshape(*drawn.shape[:2], 1)
            # It picks the stride too, since two names may well pick the same start.
            new = -codes[codes < 0]
            picks = zlib.crc32(name.encode()) + new + steps * (2 * (new // _POOL) + 1)
            offsets[:, :, codes < 0] = _population()[picks % _POOL]
            total = total + _TO_LOG_ODDS * draws[f"{name}_sd"][:, None, None] * offsets
        return contrasts(len(self.spec.classes)) @ total


@cache
def _population() -> np.ndarray:
    # Unlike a Generator's, a RandomState's stream is the same in every release of NumPy.
    return np.random.RandomState(0).standard_normal(_POOL)
