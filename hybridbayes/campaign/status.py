"""How far a campaign has come, and whether more labels still pay."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.display import Printable, Section
from ..data.subsets import some_rows
from ..posterior.posterior import Posterior
from .audit import allowance, plan, risk

_ERROR, _PROB = 0.05, 0.95  # the guarantee that the advice has in mind
_FEWEST, _MOST_ROWS = 20, 3000


@dataclass(frozen=True, repr=False)
class Status(Printable):
    """Where a campaign stands. Print it to read it in words.

    Attributes
    ----------
    counts : dict of class to int
        The labels so far.
    n_rows : int
        The rows of the table.
    expected_error : float
        The share of the unlabeled rows that the model expects to get wrong. That is its own
        opinion, and NaN until two classes have labels.
    advice : {"label more", "audit"}
        Whether as many labels again are expected to save more labeling than they cost.
    effort : float
        The labels that it expects an audit and the "todo" rows to take, for 5% at 95%.
    """

    counts: dict[Any, int]
    n_rows: int
    expected_error: float = np.nan
    advice: str = "label more"
    effort: float = np.nan

    def _headline(self) -> str:
        n_labels = sum(self.counts.values())
        return f"{n_labels} of {self.n_rows} rows have a label. Advice: {self.advice}."

    def _sections(self) -> list[Section]:
        opinion = [("no model yet", "It takes labels of two classes.")]
        if not np.isnan(self.expected_error):
            opinion = [
                ("error on the rest", f"{self.expected_error:.1%}"),
                ("to finish now", f"about {self.effort:.0f} more labels, for at most 5% wrong"),
            ]
        labels = [(str(label), str(count)) for label, count in self.counts.items()]
        return [
            ("Labels", labels),
            ("The model's own opinion, which only an audit can check", opinion),
        ]


def expected_error(posterior: Posterior) -> float:
    """The share of the unlabeled rows that the model expects to get wrong."""
    raw = some_rows(posterior.rows.raw[posterior.rows.n_labeled :], _MOST_ROWS)
    return float(1 - posterior.thin(200).mean(raw).max(axis=1).mean()) if len(raw) else 0.0


def appraise(bare: Status, posterior: Posterior) -> Status:
    """Add the model's opinion."""
    rows, n_labels = posterior.rows, sum(bare.counts.values())
    if not (n_pool := bare.n_rows - n_labels) or rows.n_labeled == len(rows.raw):
        return replace(bare, expected_error=0.0, advice="audit", effort=0.0)
    p = posterior.thin(200).probabilities(some_rows(rows.raw[rows.n_labeled :], _MOST_ROWS))
    now = np.sort(1 - p.mean(axis=0).max(axis=0))
    # Each draw is a model that has nothing left to learn. Twice the labels go half of the way.
    later = (now + np.sort(1 - p.max(axis=1), axis=1).mean(axis=0)) / 2
    spread = np.arange(n_pool) * len(now) // n_pool
    effort, then = (
        plan(doubts[spread], allowance(_ERROR, bare.n_rows), risk(_PROB, 0))[1]
        for doubts in (now, later)
    )
    pays = n_labels < min(_FEWEST, n_pool) or effort - then > n_labels
    return replace(
        bare,
        expected_error=float(now.mean()),
        advice="label more" if pays else "audit",
        effort=effort,
    )
