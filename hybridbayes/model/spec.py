"""Everything that defines a model except its rows: what a saved fit keeps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..labels.gathering import Gathering
from ..table.column import FEW_CELLS
from ..table.schema import Schema
from .beliefs import OddsRatio
from .coupling import Coupling
from .families.base import Block, columns_of
from .families.discriminative import Discriminative
from .families.family import Arrays, Family, Statistic
from .kernels import DEFAULT_KERNELS, Kernel
from .priors import Prior

MAX_STATISTICS = 5000
_ROWS_PER_PASS = 4096  # so that the statistics of a long table are never all in memory


@dataclass(frozen=True, eq=False)
class Spec:
    """The columns, classes, blocks, coupling and priors, and the constants fitted to the table.

    `label_counts` has one entry a class, and a vague or disputed label is shared out among its
    classes. `weight_nu` is the degrees of freedom of ε, which is normal without one. `waves` is
    how many each column's curve has. `constants` are the blocks' and `term_constants` the terms',
    each by name. `digests` stand in for the rows of a fit that was saved without them, and `added`
    names what the user had added to the PyMC model when a fit was saved. `kernels` are those of
    the smooth part, by the names of their constants and in the order of their weights.
    """

    schema: Schema
    classes: np.ndarray
    label_counts: np.ndarray
    n_unlabeled: int
    n_empty: int
    blocks: tuple[Block, ...]
    coupling: Coupling
    gathering: Gathering
    priors: Mapping[str, Prior] = field(default_factory=dict)
    constants: Mapping[str, Arrays] = field(default_factory=dict)
    weight_nu: float | None = None
    smooth: bool = False
    waves: int = 0
    added: tuple[str, ...] = ()
    beliefs: tuple[OddsRatio, ...] = ()
    term_constants: Mapping[str, Arrays] = field(default_factory=dict)
    digests: Mapping[str, Arrays] = field(default_factory=dict)
    kernels: Mapping[str, Kernel] = field(default_factory=DEFAULT_KERNELS.copy)

    @cached_property
    def families(self) -> list[Family]:
        """The mathematics of each block."""
        columns = {column.name: column for column in self.schema.columns}
        families = []
        for block in self.blocks:
            own = [columns[name] for name in columns_of(block)]
            constants = self.constants.get(str(block.name), {})
            kind = block.family_class()
            families.append(kind(block, own, len(self.classes), constants))
        return families

    @property
    def n_labeled(self) -> int:
        """How many rows have a label."""
        return round(float(self.label_counts.sum()))

    @property
    def display_order(self) -> list[int]:
        """The classes' positions, in the order in which summaries and plots show them."""
        order = self.gathering.order
        return list(order if order else range(len(self.classes)))

    @property
    def uses_features(self) -> bool:
        """Whether θ′ has any part in the logits."""
        return self.coupling != 0

    @property
    def has_own_weights(self) -> bool:
        """Whether θ may depart from θ′."""
        return self.coupling != 1

    @property
    def conditioned(self) -> list[Family]:
        """x_D's family, if there is one."""
        return [family for family in self.families if isinstance(family.block, Discriminative)]

    @property
    def modelled(self) -> list[Family]:
        """The families whose parameters are sampled."""
        generative = [family for family in self.families if family not in self.conditioned]
        return generative if self.uses_features else []

    @cached_property
    def statistics(self) -> list[tuple[Family, Statistic]]:
        """The entries of T after the intercept."""
        return [(family, entry) for family in self.families for entry in family.statistics()]

    @property
    def statistic_names(self) -> list[str]:
        """Their names, made distinct where a column is named like another's statistic."""
        seen: Counter[str] = Counter(["intercept"])
        names = []
        for _, entry in self.statistics:
            names.append(entry.name + "′" * seen[entry.name])
            seen[entry.name] += 1
        return names

    def view(self, family: Family, raw: np.ndarray) -> np.ndarray:
        """A family's columns of a raw matrix, in the units that it works in."""
        x = raw[:, self.positions(family)]
        if family.scaled:
            for j, column in enumerate(family.columns):
                x[:, j] = column.scale(x[:, j])
        return x

    def positions(self, family: Family) -> list[int]:
        """Where a family's columns are in a raw matrix."""
        order = {column.name: j for j, column in enumerate(self.schema.columns)}
        return [order[name] for name in family.names]

    def standardized(self, raw: np.ndarray, families: Sequence[Family] | None = None) -> np.ndarray:
        """T(x) as (statistic, row): the intercept, then these families', 0 where missing."""
        parts = [np.ones((len(raw), 1))]
        for family in self.families if families is None else families:
            t = family.sufficient(self.view(family, raw))
            t = (t - family.constants["t_mean"]) / family.constants["t_sd"]
            parts.append(np.nan_to_num(t))
        return np.hstack(parts).T

    def check(self, raw: np.ndarray) -> None:
        """Raise if a value is outside its family's support."""
        for family in self.families:
            if not family.scaled:
                family.check(self.view(family, raw))

    def calibrated(self, raw: np.ndarray) -> Self:
        """A copy with the constants fitted to these rows."""
        self._check_size()
        constants = {}
        for draft in self.families:
            x = self.view(draft, raw)
            family = type(draft)(draft.block, draft.columns, draft.n_classes, draft.calibrate(x))
            family.check(x)
            constants[family.name] = family.constants | _moments(family, x)
        return replace(self, constants=constants)

    def _check_size(self) -> None:
        for family in self.families:
            if family.max_columns is not None and family.d > family.max_columns:
                raise ValueError(
                    f"Block {family.name!r} has {family.d} columns and the limit for its kind is "
                    f"{family.max_columns}. Use covariance_type='low_rank' or 'diagonal'."
                )
        widths = {column.name: max(len(column.levels), 1) for column in self.schema.features}
        if sum(widths.values()) > MAX_STATISTICS:
            raise ValueError(
                f"X has {sum(widths.values())} numeric columns and category levels in all, and "
                f"the limit is {MAX_STATISTICS}. Column {max(widths, key=widths.__getitem__)!r} "
                "has the most levels."
            )


def _moments(family: Family, x: np.ndarray) -> Arrays:
    """Each statistic's mean and, with its factor folded in, its spread over the observed cells.

    Its size is its mean absolute value once standardised, and less if few cells are observed.
    """

    def parts() -> Iterator[np.ndarray]:
        for start in range(0, len(x), _ROWS_PER_PASS):
            yield family.sufficient(x[start : start + _ROWS_PER_PASS])

    count = np.maximum(sum((~np.isnan(t)).sum(axis=0) for t in parts()), 1)
    mean = np.asarray(sum(np.nansum(t, axis=0) for t in parts()) / count)
    sd = np.sqrt(sum(np.nansum((t - mean) ** 2, axis=0) for t in parts()) / count)
    factors = np.array([entry.factor for entry in family.statistics()])
    sd = np.where(sd > 1e-9 * np.abs(mean), sd, 1)  # a spread that is only rounding is none
    size = sum(np.nansum(np.abs(t - mean), axis=0) for t in parts()) / count / sd
    size *= np.minimum(1, count / min(len(x), FEW_CELLS))
    return {"t_mean": mean, "t_sd": sd / factors, "t_size": size}
