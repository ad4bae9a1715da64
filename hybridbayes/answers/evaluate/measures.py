"""How well the classifier would do on other rows, judged from its own labels."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...posterior.posterior import Posterior
from ...table.cells import find
from ...warn import warn
from ..held_out import HeldOut, placements
from .bootstrap import Sample
from .scores import Scorer

# Each label also moves the other rows' predictions. That multiplies the variance of a leave-one-out
# score by a factor from 1, for a stable fit, to 2, for a fit to noise.
_DEPENDENCE = 1.5
# Where one label decides the likeliest class, as in a close vote, hiding it turns many rows wrong
# or right together. That error's sd is about this times the share of rows that hiding turns.
_SWING = 0.2
_MOST_SHARE_SKIPPED = 0.1  # of the labeled rows, without a warning


def evaluate(
    posterior: Posterior,
    held_out: Callable[[], HeldOut],
    positive: Any,
    threshold: float,
    prob: float,
    weights: np.ndarray | None,
) -> pd.DataFrame:
    """Score the held-out predictions of the fit's own labels."""
    classes = posterior.spec.classes.tolist()
    rows = posterior.rows.labeled()
    truth = rows.classes
    if not posterior.spec.gathering.covers_every_class:
        raise ValueError(
            "With positives only, no row is known to be negative, so there is nothing to score. "
            "Label a random sample, and pass it as evaluate(X=, y=)."
        )
    chosen = _read_positive(positive, threshold, classes)
    _check_labels(truth, chosen, classes, every=posterior.spec.gathering.by_class)
    n_scored = (truth >= 0).sum()
    n_labeled = rows.voted.sum()
    if n_scored < (1 - _MOST_SHARE_SKIPPED) * n_labeled:
        warn(
            f"Only {n_scored} of the {n_labeled} labeled rows are scored, since the others have "
            "a set of classes or no majority. If those are harder, or mostly of some classes, the "
            "scores and the baseline do not hold for all rows. Settle their labels."
        )
    found = held_out()
    p = found.probabilities()
    turned = (p.argmax(axis=1) != found.fitted.seen.argmax(axis=1))[truth >= 0]
    sample = Sample(
        truth,
        groups=found.groups,
        shares=_population_shares(posterior),
        dependence=_DEPENDENCE,
        weights=rows.times if weights is None else rows.times * weights,
        swing=_SWING * turned.mean(),
    )
    scorer = Scorer.of(p, truth, chosen, threshold, classes)
    return sample.measures(scorer, found.placements, prob)


def evaluate_on(
    p: np.ndarray,
    sample: Sample,
    classes: list[Hashable],
    positive: Any,
    threshold: float,
    prob: float,
) -> pd.DataFrame:
    """Score (row, class) probabilities against labels that they owe nothing to."""
    chosen = _read_positive(positive, threshold, classes)
    _check_labels(sample.truth, chosen, classes, every=False)
    scorer = Scorer.of(p, sample.truth, chosen, threshold, classes)
    return sample.measures(scorer, partial(placements, p), prob)


def _read_positive(positive: Any, threshold: float, classes: list[Hashable]) -> int | None:
    """The position of the class to judge, or None to average over all."""
    if positive is not None:
        position = find(positive, classes)
        if position < 0:
            raise ValueError(f"positive must be one of the classes {classes}, not {positive!r}.")
        return position
    if len(classes) > 2 and threshold != 0.5:
        raise ValueError(
            f"A threshold needs a class to apply to. Pass positive= with one of {classes}."
        )
    return 1 if len(classes) == 2 else None


def _check_labels(
    truth: np.ndarray, positive: int | None, classes: list[Hashable], every: bool
) -> None:
    """Two classes must have rows to score: `every` class, or at least the positive one."""
    settled = set(truth[truth >= 0].tolist())
    needed = set(range(len(classes))) if every else {positive} - {None}
    if len(settled) < 2 or not needed <= settled:
        lacking = [name for k, name in enumerate(classes) if k not in settled]
        raise ValueError(
            "evaluate scores the rows whose label is one class, or whose raters mostly agree, and "
            f"there are none of {', '.join(map(repr, lacking))}. Settle the labels of some rows."
        )


def _population_shares(posterior: Posterior) -> np.ndarray | None:
    """As (draw, class), if the labeled rows' own shares are not the population's."""
    if posterior.spec.gathering.counts_show_shares:
        return None
    drawn = posterior.dataset["class_proportions"].to_numpy()
    return drawn.reshape(-1, drawn.shape[-1])
