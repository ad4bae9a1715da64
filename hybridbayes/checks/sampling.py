"""Whether the labeled rows can speak for the others, as scores, shares and sets assume."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..answers.held_out import quick_probabilities
from ..answers.prevalence.shift import ungrouped
from ..labels.rows import Rows
from ..model.joint import Joint
from ..posterior.posterior import Posterior
from ..shapes.geometry import Geometry
from ..table.schema import Schema
from ..warn import warn
from .chance import COLUMNS_LEVEL, HARDNESS_LEVEL, SHARES_LEVEL, Difference, largest_difference
from .related import units_to_leave_out

_MOST_UNLABELED_COMPARED = 3000
_MOST_LABELED_COMPARED = 500
_FEWEST_UNLABELED = 10  # to compare the labeled rows with
_FEWEST_STANDING_OUT = 3  # labeled rows that could, or else a column is no use as a test
_DRAWS_FOR_SHARES = 100  # which average over many rows too
_DRAWS_FOR_HIDING = 400  # reweighting takes more
_LEAST_GAP = 0.3  # in sd of a column or of hardness, from which a figure could be biased
_LEAST_SHARES_GAP = 0.1  # in sd of a probability, which a weak classifier moves little
_CONFIRMING_LEVEL = (
    0.05  # the chance from which predictions confirm that a column's difference matters
)


class Fault(IntEnum):
    """How the labeled rows differ from the others. Saved fits hold these numbers."""

    NONE = 0
    PICKED = 1
    SHARES = 2
    HARDNESS = 3
    COLUMN = 4
    IDLE_COLUMN = 5  # no prediction shows that it matters


class Finding(NamedTuple):
    """A fault, and the position among the schema's columns of one that shows it, or −1."""

    fault: Fault
    column: int = -1

    def text(self, schema: Schema) -> str:
        """In words, or empty if nothing was found."""
        if self.fault is Fault.NONE:
            return ""
        owners = [encoder.name for encoder in schema.encoders for _ in encoder.columns]
        in_column = f"they differ from the unlabeled rows in column {owners[self.column]!r}"
        how = {
            Fault.PICKED: "a campaign picked them",
            Fault.SHARES: "they hold another mix of classes than the other rows do",
            Fault.HARDNESS: "they are harder or easier than the unlabeled rows, as "
            "suggest_labels' picks are",
        }.get(self.fault, in_column)
        if self.fault is Fault.SHARES and self.column >= 0:
            how += f", and {in_column}"
        return f"The labeled rows are no random sample: {how}."

    def doubt(self, schema: Schema) -> str:
        """What to say beside an answer that is given all the same, or nothing."""
        if self.fault is not Fault.IDLE_COLUMN:
            return ""
        return (
            f"{self.text(schema)} The labels cannot show whether that matters. This result holds "
            "only if it does not, so label some of the other rows too."
        )

    def enforce(self, schema: Schema, spoiled: str, remedy: str) -> None:
        """Refuse an answer that this fault spoils, and warn of one that it may spoil."""
        if doubt := self.doubt(schema):
            warn(doubt)
        elif self.fault is not Fault.NONE:
            if self.fault is Fault.PICKED:
                remedy = "Ask the campaign after its audit, or fit to the audited rows' labels."
            if self.fault is Fault.SHARES:
                remedy += (
                    " If you chose how many rows of each class to label, and know the classes' "
                    "shares, fit with class_prior={class: share}."
                )
            raise ValueError(f"{self.text(schema)} So {spoiled}. {remedy}")


def compare_with_unlabeled(posterior: Posterior, units: np.ndarray | None = None) -> Finding:
    """How the labeled rows clearly differ from the others. Each of the `units` is one choice."""
    spec = posterior.spec
    rows = posterior.rows
    if not spec.gathering.may_speak_for_other_rows:
        return Finding(Fault.PICKED)
    if not spec.gathering.covers_every_class or len(rows.raw) - rows.n_labeled < _FEWEST_UNLABELED:
        return Finding(Fault.NONE)
    units = units_to_leave_out(posterior.joint) if units is None else units
    clump = 1.0
    if units is not None:
        drawn = _one_of_each(units)
        unlabeled = np.arange(rows.n_labeled, len(rows.raw))
        rows = rows.take(np.r_[drawn, unlabeled])
        clump = len(units) / len(drawn)
    rows = rows.shortened(_MOST_UNLABELED_COMPARED, _MOST_LABELED_COMPARED)
    n = rows.n_labeled
    weights = _weights(posterior, rows)

    sources, scores = column_scores(spec.schema, rows.raw, n)
    columns = largest_difference(scores, n, weights, _LEAST_GAP, clump)
    column = int(sources[columns.position]) if columns.chance < COLUMNS_LEVEL else -1
    if spec.gathering.by_class:  # their classes are not meant to be typical
        # Without known shares, a difference may as well be the clusters' error.
        fault = Fault.IDLE_COLUMN if spec.gathering.shares_from_clusters else Fault.COLUMN
        return Finding(fault if column >= 0 else Fault.NONE, column)

    p = _predictions(posterior, rows)
    shares, hardness = compare_predictions(p, n, weights, clump)
    grouped = units is not None or spec.schema.grouped
    if grouped or spec.gathering.has_raters or spec.schema.has_rivals:
        hardness = Difference(0, 1.0)  # labeled rows' predictions are then not made as the others'
    if shares.chance < SHARES_LEVEL:
        return Finding(Fault.SHARES, column)
    if hardness.chance < HARDNESS_LEVEL:
        return Finding(Fault.HARDNESS)
    if column < 0:
        return Finding(Fault.NONE)
    matters = min(shares.chance, hardness.chance) < _CONFIRMING_LEVEL
    return Finding(Fault.COLUMN if matters else Fault.IDLE_COLUMN, column)


def _one_of_each(units: np.ndarray) -> np.ndarray:
    """A random row of each unit, since the first would often be a patient's earliest visit."""
    order = np.random.RandomState(0).permutation(len(units))
    _, firsts = np.unique(units[order], return_index=True)
    return np.sort(order[firsts])


def column_scores(schema: Schema, raw: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each score's column, and the (row, score) scores: how high a row is, and how far out."""
    geometry = Geometry.plain(schema)
    points = geometry.points(schema, raw)
    share_off_median = (points != np.median(points, axis=0)).mean(axis=0)
    varied = share_off_median * n >= _FEWEST_STANDING_OUT
    ranks = (stats.rankdata(points, axis=0) / len(points) - 0.5)[:, varied]
    return np.tile(geometry.source[varied], 2), np.c_[ranks, np.abs(ranks)]


def compare_predictions(
    p: np.ndarray, n: int, weights: np.ndarray, clump: float = 1.0
) -> tuple[Difference, Difference]:
    """How the first n of these (row, class) probabilities differ: in their mean, and sureness."""
    by_class = p[:, 1:] if p.shape[1] == 2 else p
    sureness = stats.rankdata(p.max(axis=1))[:, None]
    return (
        largest_difference(by_class, n, weights, _LEAST_SHARES_GAP, clump),
        largest_difference(sureness, n, weights, _LEAST_GAP, clump),
    )


def _weights(posterior: Posterior, rows: Rows) -> np.ndarray:
    """What each row counts for, with labels gathered by class brought to the others' shares."""
    n = rows.n_labeled
    weights = rows.times.astype(float)
    if posterior.spec.gathering.by_class:
        shares = posterior.thin(_DRAWS_FOR_SHARES).mean(rows.raw[n:]).mean(axis=0)
        counts = np.maximum(weights[:n] @ rows.votes, 1e-9)  # a class may have no label
        weights[:n] *= rows.votes @ (shares / counts)
    return weights


def _predictions(posterior: Posterior, rows: Rows) -> np.ndarray:
    """As (row, class), with each row's own label hidden and its group's intercept left out."""
    few = Posterior(Joint(posterior.spec, rows), posterior.idata, _DRAWS_FOR_HIDING)
    return quick_probabilities(few, rows.raw, ungrouped(few))
