"""How well the classifier would do on other rows, judged from its own labels."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..inference.options import Options
from ..posterior.posterior import Posterior
from .held_out import HeldOut
from .naming import find
from .scores import Scorer
from .tables import INTERVAL, interval

MEASURES = ["log_loss", "brier", "accuracy", "roc_auc", "sensitivity", "specificity", "precision"]
_N_RESAMPLES, _NUMBERS = 2000, 2**21
# Each label also moves the other rows' predictions. That multiplies the variance of a leave-one-out
# score by a factor from 1, for a stable fit, to 2, for a fit to noise.
_DEPENDENCE = 1.5
_MOST_SKIPPED = 0.1  # of the labeled rows, without a warning


def evaluate(
    posterior: Posterior,
    options: Options,
    positive: Any,
    threshold: float,
    prob: float,
    max_refits: int,
) -> pd.DataFrame:
    """Score the held-out predictions, with intervals from the Bayesian bootstrap."""
    chosen = _read_positive(positive, threshold, posterior.spec.classes.tolist())
    truth = posterior.rows.labeled().classes
    _check_labels(truth, chosen, posterior.spec.classes.tolist(), posterior.spec.by_class)
    held_out, rows = HeldOut.of(posterior, options, max_refits), np.flatnonzero(truth >= 0)
    shares = _population_shares(posterior)
    if len(rows) < (1 - _MOST_SKIPPED) * len(truth):
        warnings.warn(
            f"Only {len(rows)} of the {len(truth)} labeled rows are scored, since the others have "
            "a set of classes or no majority. If those are harder, or mostly of some classes, the "
            "scores and the baseline do not hold for all rows. Settle their labels.",
            stacklevel=3,
        )

    # Weights are on (row, class), so that a resample can give a row a class that it does not have.
    seen = np.eye(len(posterior.spec.classes))[truth[rows]]
    weights = _reweighted(seen[None], None if shares is None else shares.mean(axis=0)[None])
    judged = np.unique(truth[rows]) if chosen is None else np.array([chosen])
    scorer = Scorer(held_out.probabilities()[rows], chosen, threshold, judged)
    baseline = _baseline(scorer, weights)

    rng = np.random.default_rng(0)
    estimate, draws = scorer.scores(weights), _resampled(scorer, seen, shares, rng)
    areas = [_auc(held_out, k, truth, shares, rng) for k in judged]
    estimate["roc_auc"], draws["roc_auc"] = np.split(np.mean(areas, axis=0), [1])
    lines = [[*interval(estimate[m][0], draws[m], prob), baseline[m][0]] for m in MEASURES]
    return pd.DataFrame(lines, pd.Index(MEASURES, name="measure"), [*INTERVAL, "baseline"])


def _read_positive(positive: Any, threshold: float, classes: list[Any]) -> int | None:
    if positive is not None:
        if find(positive, classes) < 0:
            raise ValueError(f"positive must be one of the classes {classes}, not {positive!r}.")
        return find(positive, classes)
    if len(classes) > 2 and threshold != 0.5:
        raise ValueError(
            f"A threshold needs a class to apply to. Pass positive= with one of {classes}."
        )
    return 1 if len(classes) == 2 else None


def _check_labels(truth: np.ndarray, positive: int | None, classes: list[Any], every: bool) -> None:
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
    if not posterior.spec.by_class:
        return None
    drawn = posterior.dataset["class_proportions"].to_numpy()
    return drawn.reshape(-1, drawn.shape[-1])


def _baseline(scorer: Scorer, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of giving every row the class shares."""
    shares = weights.sum(axis=1)
    scores = replace(scorer, p=np.tile(shares, (len(scorer.p), 1))).scores(weights)
    # That may never pick the class. Any rule that ignores the columns has its share as precision.
    return scores | {"roc_auc": np.array([0.5]), "precision": shares[:, scorer.judged].mean(axis=1)}


def _reweighted(weights: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    """(resample, row, class) weights that sum to 1, and to these shares if there are any."""
    if shares is None:
        return weights / weights.sum(axis=(1, 2), keepdims=True)
    return weights * (shares / weights.sum(axis=1))[:, None]


def _resampled(
    scorer: Scorer, seen: np.ndarray, shares: np.ndarray | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """One more row, of any class, joins each resample: 60 right of 60 is not proof of no errors.

    Every prediction is as likely for it, since the precision of a rare one is the least known.
    """
    parts, chances = [], 1 / np.bincount(scorer.picked)[scorer.picked]
    for size in _batch_sizes(seen.size):
        weights = seen * _masses(1, (size, len(seen), 1), rng)
        for k in range(seen.shape[1]):
            row = rng.choice(len(seen), size, p=chances / chances.sum())
            weights[np.arange(size), row, k] += _masses(1 / seen.shape[1], size, rng)
        weights = _reweighted(weights, None if shares is None else rng.choice(shares, size))
        parts.append(scorer.scores(weights))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _auc(
    held_out: HeldOut,
    k: int,
    truth: np.ndarray,
    shares: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Class k's against the rest, then that of each resample."""
    inside = np.flatnonzero(truth == k)
    outside = np.flatnonzero((truth != k) & (truth >= 0))
    counts = np.bincount(truth[truth >= 0])
    worth = np.ones(len(counts)) if shares is None else shares.mean(axis=0) / counts
    weights = worth[truth[outside]] / worth[truth[outside]].mean()
    ours, theirs = held_out.placements(k, inside, outside, weights)
    area = ours.mean()
    resampled = _resampled_mean(ours, 1.0, rng) + _resampled_mean(theirs, weights, rng) - area
    return np.r_[area, resampled.clip(0, 1)]


def _resampled_mean(values: np.ndarray, worth: Any, rng: np.random.Generator) -> np.ndarray:
    """With half a row more, which may fall anywhere among those of the other side."""
    means = []
    for size in _batch_sizes(len(values)):
        weights, extra = worth * _masses(1, (size, len(values)), rng), _masses(0.5, size, rng)
        means.append((weights @ values + extra * rng.random(size)) / (weights.sum(axis=1) + extra))
    return np.concatenate(means)


def _masses(rows: float, shape: Any, rng: np.random.Generator) -> np.ndarray:
    """The Bayesian bootstrap's weights for so many rows, before they are scaled to sum to 1."""
    return np.maximum(rng.gamma(rows / _DEPENDENCE, size=shape), 1e-100)


def _batch_sizes(numbers_each: int) -> list[int]:
    step = max(_NUMBERS // numbers_each, 1)
    return [min(step, _N_RESAMPLES - start) for start in range(0, _N_RESAMPLES, step)]
