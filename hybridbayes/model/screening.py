"""JoDiG's partition: test each column's assumption, and move those that fail to x_D."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

from ..labels.rows import Rows
from ..table.quality.rounding import undo_rounding
from .families.discriminative import Discriminative
from .families.family import Family, Outcome
from .spec import Spec

# A correlation is "clearly high" when even its lower confidence bound is above this.
_HIGH_CORRELATION = 0.3
_ONE_TAIL = 0.025  # of that bound, before it is shared out over all pairs of columns
_FEW_COLUMNS = 5  # for so few, the prior can stand in for a covariance


@dataclass(frozen=True)
class Verdict:
    """Where one column went, and why."""

    column: Hashable
    block: str
    test: str
    p_value: float
    reason: str


@dataclass(frozen=True)
class Correlation:
    """The largest within-class correlation between x_D and x_G, among the labeled rows."""

    value: float
    discriminative: str
    generative: str
    high: bool

    def __str__(self) -> str:
        return f"{self.value:.2f}, between {self.discriminative!r} and {self.generative!r}"


@dataclass(frozen=True)
class Screening:
    """All that screening found."""

    verdicts: tuple[Verdict, ...]
    correlation: Correlation | None


def to_frame(spec: Spec, screening: Screening | None) -> pd.DataFrame:
    """The partition as a table. Without screening, it just says where each column is."""
    if screening is None:
        screening = Screening(screen(spec, training=None, alpha=0, named=()), correlation=None)
    own = [
        Verdict(e.name, "discriminative", "not tested", np.nan, f"read as {e.kind}")
        for e in spec.schema.encoders
        if e.columns[0].own or e.is_pooled
    ]
    frame = pd.DataFrame(map(vars, [*screening.verdicts, *own])).set_index("column")
    if screening.correlation is not None:
        frame.attrs["max_correlation"] = screening.correlation.value
    return frame


def screen(
    spec: Spec, training: Rows | None, alpha: float, named: Collection[Hashable]
) -> tuple[Verdict, ...]:
    """A verdict for each column in use, in the table's order. `named` are the user's choices."""
    verdicts = {}
    for family in spec.families:
        pinned = isinstance(family.block, Discriminative)
        side = "discriminative" if pinned else "generative"
        for j, column in enumerate(family.columns):
            if training is None:
                reason = "the hybrid model does not screen"
            elif pinned:
                reason = "pinned by the user" if column.name in named else "not continuous"
            elif not family.block.screen:
                reason = "pinned by the user (screen=False)"
            else:
                outcomes = family.test(class_samples(spec, family, j, training))
                verdicts[column.name] = _judge(column.name, outcomes, alpha)
                continue
            verdicts[column.name] = Verdict(column.name, side, "not tested", np.nan, reason)
    return tuple(verdicts[column.name] for column in spec.schema.features)


def within_reach(
    spec: Spec, verdicts: tuple[Verdict, ...], named: Collection[Hashable]
) -> tuple[Verdict, ...]:
    """Move the default block to x_D if the rows are too few to show its covariance.

    Tests then have no power, and at θ = θ′ nothing would temper a covariance that is guessed.
    """
    passed = {v.column for v in verdicts if v.block == "generative" and v.column not in named}
    if len(passed) <= max(spec.n_labeled - len(spec.classes), _FEW_COLUMNS):
        return verdicts
    reason = f"too few rows for a covariance of {len(passed)} columns; coupling=1 would keep it"
    return tuple(
        replace(v, block="discriminative", reason=reason) if v.column in passed else v
        for v in verdicts
    )


def class_samples(spec: Spec, family: Family, j: int, training: Rows) -> dict[str, np.ndarray]:
    """Each class's sorted observed values of a family's j-th column.

    Tests of continuous families assume that there are no ties, so rounding is undone for them.
    """
    x = training.raw[:, spec.positions(family)[j]]
    groups = [np.sort(x[(training.classes == k) & ~np.isnan(x)]) for k in range(len(spec.classes))]
    if family.scaled:
        groups = [family.columns[j].scale(group) for group in undo_rounding(groups, x)]
    return dict(zip(spec.classes.tolist(), groups, strict=True))


def _judge(column: Hashable, outcomes: list[Outcome], alpha: float) -> Verdict:
    """Share `alpha` out over the tests that ran, by Bonferroni's rule."""
    ran = [outcome for outcome in outcomes if not np.isnan(outcome.p_value)]
    skipped = "; ".join(outcome.note for outcome in outcomes if np.isnan(outcome.p_value))
    if not ran:
        reason = (
            f"could not be tested: {skipped}" if skipped else "not tested: its family has no test"
        )
        return Verdict(column, "generative", "not tested", np.nan, reason)
    worst = min(ran, key=lambda outcome: outcome.p_value)
    p_value = min(1.0, worst.p_value * len(ran))
    if p_value < alpha:
        side = "discriminative"
        reason = f"fails {worst.test} {worst.note}"
    else:
        side = "generative"
        reason = "no test clearly fails"
    if skipped:
        reason += f"; could not be tested in full: {skipped}"
    return Verdict(column, side, worst.test, p_value, reason)


def largest_correlation(spec: Spec, training: Rows) -> Correlation | None:
    """How far x_D and x_G are from independent given the class; None if it cannot be told."""
    labeled = training.take(np.flatnonzero(training.classes >= 0))
    names = np.array([entry.name for _, entry in spec.statistics], dtype=object)
    linear = np.array([entry.order == 1 for _, entry in spec.statistics], dtype=bool)
    in_d = np.array([isinstance(family.block, Discriminative) for family, _ in spec.statistics])
    freedom = labeled.n_labeled - len(spec.classes) - 2
    if in_d.all() or not in_d.any() or freedom < 1:
        return None
    t = spec.standardized(labeled.raw)[1:].T
    for k in range(len(spec.classes)):
        members = labeled.classes == k
        t[members] -= t[members].sum(axis=0) / max(members.sum(), 1)
    t /= np.maximum(np.linalg.norm(t, axis=0), 1e-9)
    in_g = linear & ~in_d
    r = np.abs(t[:, in_d].T @ t[:, in_g]).clip(max=1 - 1e-12)
    a, b = np.unravel_index(r.argmax(), r.shape)
    margin = stats.norm.isf(_ONE_TAIL / r.size) / np.sqrt(freedom)  # in Fisher's z
    lower = np.tanh(np.arctanh(r[a, b]) - margin)
    high = bool(lower > _HIGH_CORRELATION)
    return Correlation(float(r[a, b]), names[in_d][a], names[in_g][b], high)
