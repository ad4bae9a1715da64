"""How common each class is among the rows of a table."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ...model.evidence import log_evidence
from ...posterior.posterior import INTERVAL, Posterior, View, interval_around
from .shift import learn_mixing, log_ratios, ungrouped

_MOST_SHIFTED_SHARES = 10_000  # groups × classes, each of which is sampled under every draw
_LEAST_WEIGHT = 1e-12  # of the mean one, so that a group whose weights are 0 still has shares
# No model is quite right, and its errors do not cancel over rows. So each draw's log odds get an
# offset that all rows share, with this sd over the root of the number of labels.
_ALLOWANCE = 1.5


class Batch(NamedTuple):
    """The rows to count: their cells, groups as from `read_groups`, labels as from `read_known`."""

    raw: np.ndarray
    groups: np.ndarray
    names: pd.Index | None
    codes: np.ndarray
    answers: np.ndarray
    has_labels: bool
    weights: np.ndarray | None

    @property
    def is_settled(self) -> bool:
        """Whether every row has one class from one source."""
        return self.answers.shape[1] == 1 and (self.answers.sum(axis=2)[self.codes] == 1).all()


def prevalence(posterior: Posterior, counted: Batch, shift: bool, prob: float) -> pd.DataFrame:
    """Draw every row's class under each draw of the model, and count.

    With weights the rows are a sample, so each draw also resamples them.
    """
    spec = posterior.spec
    rng = np.random.default_rng(0)
    raw, groups, names, codes, answers, has_labels, weights = counted
    view: View = "population"
    offsets = None
    if shift:
        view = ungrouped(posterior)
        posterior, offsets = _shifted(posterior, raw, view, groups, rng)
    else:
        posterior = posterior.within_budget(len(raw))
    evidence = _evidence(posterior, answers, has_labels)
    order = np.argsort(groups, kind="stable")
    sd = _ALLOWANCE / np.sqrt(2 * spec.n_labeled)
    tilt = rng.lognormal(0, sd, (posterior.n_draws, len(spec.classes), 1))

    def tallies() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for batch in posterior.batches(len(raw)):
            rows = order[batch]
            logits = posterior.logits(raw[rows], view) + evidence[:, :, codes[rows]]
            if offsets is not None:
                logits += offsets[:, :, groups[rows]]
            tally = _tally(special.softmax(logits, axis=1), tilt, rng)
            if weights is not None:
                tally *= weights[rows] + _LEAST_WEIGHT * weights.mean()
                tally[1:] *= rng.exponential(size=(posterior.n_draws, 1, len(rows)))
            yield groups[rows], tally

    values = np.concatenate([_intervals(counts, prob) for counts in _sums(tallies())])
    values = values[:, spec.display_order].reshape(-1, len(INTERVAL))
    return pd.DataFrame(values, _index(names, spec.classes[spec.display_order]), INTERVAL)


def _intervals(counts: np.ndarray, prob: float) -> np.ndarray:
    """The shares as (group, class, mean | lower | upper), from `_tally`'s sums by group."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected, drawn = shares[0], shares[1:]
    return interval_around(expected, drawn, prob).swapaxes(0, 1)


def _evidence(posterior: Posterior, answers: np.ndarray, given: bool) -> np.ndarray:
    """As (draw, class, code). One column of labels for a fit with raters holds settled classes."""
    spec = posterior.spec
    settled = log_evidence(None, answers.transpose(1, 2, 0))[None]
    if not given or (spec.gathering.has_raters and answers.shape[1] == 1):
        return settled
    evidence = posterior.joint.predictor.evidence(posterior.draws, answers)
    if spec.gathering.positives_only:  # a label is sure, and only the lack of one needs weighing
        return np.where(answers.all(axis=(1, 2)), evidence, settled)
    return evidence


def _shifted(
    posterior: Posterior, raw: np.ndarray, view: View, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Posterior, np.ndarray]:
    """Some of the draws, and what each group's own shares add to their logits."""
    sizes = np.bincount(groups)
    n_classes = len(posterior.spec.classes)
    if len(sizes) * n_classes > _MOST_SHIFTED_SHARES:
        raise ValueError(
            f"With shift=True each group's shares come from its own rows alone, and by gives "
            f"{len(sizes)} groups where the limit is {_MOST_SHIFTED_SHARES // n_classes}. "
            "Merge them."
        )
    mixing = posterior.digest("shift", learn_mixing)
    posterior = posterior.thin(len(mixing["confusion"]))
    sums = np.column_stack([np.bincount(groups, p) for p in posterior.mean(raw, view).T])
    return posterior, log_ratios(mixing, sums / sizes[:, None], sizes, rng)


def _tally(p: np.ndarray, tilt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(1 + draw, class, row): the mean of the probabilities, then a class drawn from each."""
    tally = np.empty((1 + len(p), *p.shape[1:]))
    tally[0] = p.mean(axis=0)
    p *= tilt
    left = rng.random(p[:, 0].shape) * p.sum(axis=1)
    for k in range(p.shape[1] - 1):
        tally[1:, k] = (left >= 0) & (left < p[:, k])
        left -= p[:, k]
    tally[1:, -1] = left >= 0
    return tally


def _sums(tallies: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    """Sum the last axis within sorted groups, and hand each over when it ends: they may be many."""
    last = -1  # the group that the tallies so far end in
    unfinished = np.zeros(0)
    for groups, tally in tallies:
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        sums = np.add.reduceat(tally, starts, axis=-1)
        if groups[0] == last:
            sums[..., :1] += unfinished
        elif last >= 0:
            yield unfinished
        if sums.shape[-1] > 1:
            yield sums[..., :-1]
        last = groups[-1]
        unfinished = sums[..., -1:]
    yield unfinished


def _index(groups: pd.Index | None, classes: np.ndarray) -> pd.Index:
    if groups is None:
        return pd.Index(classes, name="class")
    repeated = groups.repeat(len(classes))
    levels = [repeated.get_level_values(j) for j in range(groups.nlevels)]
    names = [*groups.names, "class_" if "class" in groups.names else "class"]
    return pd.MultiIndex.from_arrays([*levels, np.tile(classes, len(groups))], names=names)
