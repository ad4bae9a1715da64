"""Everything that defines a model except its rows: what a saved fit keeps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .blocks.base import Block
from .blocks.discriminative import Discriminative
from .blocks.family import Arrays, Family, Statistic
from .coupling import Coupling, Distance
from .data.table import Schema
from .priors import Prior, check_prior

MAX_STATISTICS = 5000

_WEIGHT_SCALE = Prior("LogNormal", mu=-0.7, sigma=0.55)
# Often a few columns decide the class, and heavy tails let their weights alone be large.
_WEIGHT_NU = 1.5
_BETA = Prior("Normal", mu=0, sigma=1)


@dataclass(frozen=True, eq=False)
class Spec:
    """The columns, classes, blocks, coupling and priors, and the constants fitted to the table.

    x_D, if there is one, is the first block. `label_counts` has one entry a class. `by_class`
    says that the labelled rows are taken to say nothing about the class proportions.
    `weight_nu` is the degrees of freedom of ε, which is normal without one, as in saved format 1.
    """

    schema: Schema
    classes: np.ndarray
    label_counts: np.ndarray
    n_unlabeled: int
    n_empty: int
    blocks: tuple[Block, ...]
    coupling: Coupling
    by_class: bool = False
    class_prior: np.ndarray | None = None
    priors: Mapping[str, Prior] = field(default_factory=dict)
    constants: Mapping[str, Arrays] = field(default_factory=dict)
    weight_nu: float | None = None

    @cached_property
    def families(self) -> list[Family]:
        """The mathematics of each block."""
        columns = {column.name: column for column in self.schema.columns}
        return [
            block._family()(
                block,
                [columns[name] for name in block.columns or ()],
                len(self.classes),
                self.constants.get(str(block.name), {}),
            )
            for block in self.blocks
        ]

    @property
    def has_predictors(self) -> bool:
        """Whether there is an x_D."""
        return isinstance(self.blocks[0], Discriminative)

    @property
    def modelled(self) -> list[Family]:
        """The families whose parameters are sampled."""
        return [] if self.coupling == 0 else self.families[int(self.has_predictors) :]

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
            parts.append(np.nan_to_num((t - family.constants["t_mean"]) / family.constants["t_sd"]))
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
        for bare in self.families:
            x = self.view(bare, raw)
            family = type(bare)(bare.block, bare.columns, bare.n_classes, bare.calibrate(x))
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
        widths = {column.name: len(column.levels) or 1 for column in self.schema.columns}
        if sum(widths.values()) > MAX_STATISTICS:
            raise ValueError(
                f"X has {sum(widths.values())} numeric columns and category levels in all, and "
                f"the limit is {MAX_STATISTICS}. Column {max(widths, key=widths.__getitem__)!r} "
                "has the most levels."
            )

    def with_priors(self, overrides: Any, screened: Sequence[Family] = ()) -> Self:
        """A copy with the default priors, except those in `overrides`."""
        n_rows = int(self.label_counts.sum()) + self.n_unlabeled
        priors: dict[str, Prior] = {}
        owners: dict[str, tuple[Family, str]] = {}
        if self.coupling != 1 and not isinstance(self.coupling, Distance):
            priors["weight_scale"] = _WEIGHT_SCALE
        if self.coupling != 0 and (self.has_predictors or self.class_prior is None):
            priors["beta"] = _BETA
        for family in self.modelled:
            for key, prior in family.default_priors(n_rows).items():
                priors[f"{family.name}_{key}"], owners[f"{family.name}_{key}"] = (
                    prior,
                    (family, key),
                )
        if not isinstance(overrides, Mapping | None):
            raise ValueError(f"priors must be a dict of names and hb.Prior, not {overrides!r}.")
        # A prior that the coupling or the screening leaves out is no mistake: searches vary both.
        known = {"weight_scale", "beta"}
        for family in [*self.families, *screened]:
            known |= {f"{family.name}_{key}" for key in family.default_priors(n_rows)}
        for name, prior in (overrides or {}).items():
            if name not in known:
                raise ValueError(f"priors names {name!r}, but this model's are {sorted(priors)}.")
            if name in owners:
                owners[name][0].check_prior(owners[name][1], prior)
            elif name in priors:
                check_prior(prior, name, lower=0 if name == "weight_scale" else -np.inf)
            if name in priors:
                priors[name] = prior
        nu = _WEIGHT_NU if "weight_scale" in priors else None
        return replace(self, priors=priors, weight_nu=nu)


def _moments(family: Family, x: np.ndarray) -> Arrays:
    """Each statistic's mean and, with its factor folded in, its spread over the observed cells."""

    def parts() -> Iterator[np.ndarray]:
        return (family.sufficient(x[start : start + 4096]) for start in range(0, len(x), 4096))

    count = np.maximum(sum((~np.isnan(t)).sum(axis=0) for t in parts()), 1)
    mean = np.asarray(sum(np.nansum(t, axis=0) for t in parts()) / count)
    sd = np.sqrt(sum(np.nansum((t - mean) ** 2, axis=0) for t in parts()) / count)
    factors = np.array([entry.factor for entry in family.statistics()])
    return {"t_mean": mean, "t_sd": np.where(sd > 1e-9 * np.abs(mean), sd, 1) / factors}
