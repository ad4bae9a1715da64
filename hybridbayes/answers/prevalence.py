"""How common each class is among the rows of a table."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..backend.softmax import logsumexp_and_softmax
from ..core.evidence import log_evidence
from ..posterior.posterior import Posterior
from .batches import batches, within_budget
from .digests import digest
from .grouping import read_groups
from .known import read_known
from .shift import log_ratios
from .tables import INTERVAL, interval

_MOST_SHIFTED = 10_000  # groups × classes


def prevalence(
    posterior: Posterior, X: Any, y: Any, by: Any, shift: bool, prob: float, unlabeled_value: Any
) -> pd.DataFrame:
    """Draw every row's class under each draw of the model, and count."""
    spec, rng = posterior.spec, np.random.default_rng(0)
    raw = spec.schema.read(X)
    if not len(raw):
        raise ValueError("X has no rows, so its classes have no shares.")
    groups, names = read_groups(X, by)
    codes, answers = read_known(spec, X, y, len(raw), unlabeled_value)
    if shift:
        posterior, offsets = _shifted(posterior, raw, groups, rng)
    else:
        posterior, offsets = within_budget(posterior, len(raw)), None
    evidence, order = _evidence(posterior, answers), np.argsort(groups, kind="stable")

    def tallies() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for batch in batches(posterior, len(raw)):
            rows = order[batch]
            logits = posterior.logits(raw[rows]) + evidence[:, :, codes[rows]]
            logits += 0 if offsets is None else offsets[:, :, groups[rows]]
            yield groups[rows], _tally(logsumexp_and_softmax(logits)[1], rng)

    shares = (counts / counts[1].sum(axis=0).round() for counts in _sums(tallies()))
    values = np.concatenate([interval(s[0], s[1:], prob).swapaxes(0, 1) for s in shares])
    return pd.DataFrame(values.reshape(-1, 3), _index(names, spec.classes), INTERVAL)


def _evidence(posterior: Posterior, answers: np.ndarray) -> np.ndarray:
    """As (draw, class, code). One column of labels for a fit with raters holds settled classes."""
    if posterior.spec.raters and answers.shape[1] == 1:
        return log_evidence(None, answers.transpose(1, 2, 0))[None]
    return posterior.joint.predictor.evidence(posterior.draws, answers)


def _shifted(
    posterior: Posterior, raw: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Posterior, np.ndarray]:
    """Some of the draws, and what each group's own shares add to their logits."""
    sizes, n_classes = np.bincount(groups), len(posterior.spec.classes)
    if len(sizes) * n_classes > _MOST_SHIFTED:
        raise ValueError(
            f"With shift=True each group's shares come from its own rows alone, and by gives "
            f"{len(sizes)} groups where the limit is {_MOST_SHIFTED // n_classes}. Merge them."
        )
    mixing = digest(posterior, "shift")
    posterior = posterior.thin(len(mixing["confusion"]))
    sums = np.column_stack([np.bincount(groups, p) for p in posterior.mean(raw).T])
    return posterior, log_ratios(mixing, sums / sizes[:, None], sizes, rng)


def _tally(p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(1 + draw, class, row): the mean of the probabilities, then a class drawn from each."""
    tally = np.empty((1 + len(p), *p.shape[1:]))
    tally[0], left = p.mean(axis=0), rng.random(p[:, 0].shape)
    for k in range(p.shape[1] - 1):
        tally[1:, k] = (left >= 0) & (left < p[:, k])
        left -= p[:, k]
    tally[1:, -1] = left >= 0
    return tally


def _sums(tallies: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    """Sum the last axis within sorted groups, and hand each over when it ends: they may be many."""
    last, unfinished = -1, np.zeros(0)
    for groups, tally in tallies:
        sums = np.add.reduceat(tally, np.flatnonzero(np.diff(groups, prepend=-1)), axis=-1)
        if groups[0] == last:
            sums[..., :1] += unfinished
        elif last >= 0:
            yield unfinished
        if sums.shape[-1] > 1:
            yield sums[..., :-1]
        last, unfinished = groups[-1], sums[..., -1:]
    yield unfinished


def _index(groups: pd.Index | None, classes: np.ndarray) -> pd.Index:
    if groups is None:
        return pd.Index(classes, name="class")
    repeated = groups.repeat(len(classes))
    levels = [repeated.get_level_values(j) for j in range(groups.nlevels)]
    return pd.MultiIndex.from_arrays(
        [*levels, np.tile(classes, len(groups))], names=[*groups.names, "class"]
    )
