"""Which labels may be wrong."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import special

from ..answers.held_out import HeldOut, quick_probabilities
from ..inference.options import Options
from ..posterior.posterior import MANY_CLASSES, Posterior
from .related import units_to_leave_out

_IMPLAUSIBLE = 0.15  # a label's probability
# Overlapping classes give a few such labels, but seldom this share and number of them.
_USUAL_SHARE = 0.06
_USUAL_NUMBER = 3
# Or else one of the few unlikeliest labels must have less than this chance.
_N_UNLIKELIEST = 5
_BY_CHANCE = 0.005
_FEWEST_EXPECTED_WRONG = 0.9  # so one label counts only if it is overruled clearly
_TIE = 1e-9  # votes that differ by less do so through rounding


def true_classes(posterior: Posterior) -> np.ndarray:
    """(labeled row, class) probabilities of the true class, with no refit.

    A model of the labels' errors weighs each label against its row's features. A model without
    one believes every label, so there each row is judged by the other labels alone.
    """
    rows = posterior.rows.labeled()
    if posterior.spec.gathering.may_be_wrong:
        return posterior.given_labels(rows)
    return quick_probabilities(posterior, rows.raw, "sample")


def n_implausible(p: np.ndarray, labels: np.ndarray) -> int:
    """How many labels the others speak against, or 0 if hard rows would explain those."""
    given = np.sort(p[np.arange(len(p)), labels])
    limit = _IMPLAUSIBLE
    expected = 0.0
    if p.shape[1] >= MANY_CLASSES:  # then even right labels are often unlikely
        limit *= MANY_CLASSES / p.shape[1]
        expected = p[p < limit].sum()
    given = given[given < limit]
    # If the probabilities are right, the number of labels as unlikely as any one is about Poisson.
    unlikeliest = given[:_N_UNLIKELIEST]
    chances = [special.pdtrc(rank, p[p <= least].sum()) for rank, least in enumerate(unlikeliest)]
    many = len(given) - expected >= max(_USUAL_NUMBER, _USUAL_SHARE * len(p))
    return len(given) if many or min(chances, default=1) < _BY_CHANCE else 0


def n_probably_wrong(p: np.ndarray, labels: np.ndarray) -> int:
    """How many labels a model of noise overrules, or 0 if that is one, and narrowly."""
    doubts = 1 - p[np.arange(len(p)), labels]
    doubts = doubts[doubts > 0.5]
    return len(doubts) if doubts.sum() > _FEWEST_EXPECTED_WRONG else 0


def review(posterior: Posterior, options: Options, max_refits: int | None) -> pd.DataFrame:
    """The labeled rows, the most doubtful first."""
    if posterior.spec.gathering.may_be_wrong:
        p = true_classes(posterior)
    else:  # with more care than `true_classes` takes
        units = units_to_leave_out(posterior.joint)
        held_out = HeldOut.of(posterior, options, max_refits, units, "sample", each_row=True)
        p = held_out.probabilities()
    voted = np.flatnonzero(posterior.rows.voted)
    rows = posterior.rows.take(voted)
    p = p[voted]
    classes = posterior.spec.classes
    leading = rows.votes >= rows.votes.max(axis=1, keepdims=True) - _TIE
    # Classes that tie are one vague label if every rater allows them, and otherwise a dispute.
    allowed_by_all = np.all(rows.answers[rows.labels], axis=1)
    disputed = (leading & ~allowed_by_all).any(axis=1)
    settled = np.where(leading, p, -1).argmax(axis=1)[:, None] == np.arange(len(classes))
    claimed = np.where(disputed[:, None], settled, leading)
    p_wrong = (p * ~claimed).sum(axis=1).clip(max=1)
    columns = {
        "label": [_label(classes[row].tolist()) for row in claimed],
        "likeliest": classes[p.argmax(axis=1)],
        "p_wrong": p_wrong,
    }
    return pd.DataFrame(columns, rows.index).iloc[np.argsort(-p_wrong, kind="stable")]


def _label(classes: list[Hashable]) -> Hashable:
    return classes[0] if len(classes) == 1 else frozenset(classes)
