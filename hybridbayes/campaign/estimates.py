"""What the audits say of the rows that nobody has labeled: shares, precision and recall."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..answers.evaluate.bootstrap import Sample
from ..answers.evaluate.measures import evaluate_on
from ..posterior.posterior import INTERVAL, interval_around
from ..warn import warn
from .progress import MODEL, Progress

_N_DRAWS = 4000  # of the true counts, for the intervals
_MOST_UNANSWERED = 0.1  # of an audit, without a warning


def evaluate(progress: Progress, positive: Any, threshold: float, prob: float) -> pd.DataFrame:
    """The scores of the largest audit that stands."""
    classes = _all_classes(progress)
    finding = max(progress.findings, key=lambda finding: finding.n_rows)
    p = finding.audit.probabilities(classes)[finding.drawn]
    return evaluate_on(
        p, Sample(_codes(finding.answers, classes)), classes, positive, threshold, prob
    )


def prevalence(progress: Progress, prob: float) -> pd.DataFrame:
    """Each class's share of today's table."""
    classes = _all_classes(progress)
    counts = _count(progress.labels.known, classes) + np.zeros((_N_DRAWS, 1))
    for _, truths in _unlabeled(progress, classes):
        counts += truths
    table = interval_around(counts.mean(axis=0), counts, prob) / progress.n_rows
    return pd.DataFrame(table, pd.Index(classes, name="class"), INTERVAL)


def quality(progress: Progress, prob: float) -> pd.DataFrame:
    """Each class's precision and recall, once people have labeled what the model may not."""
    classes = _all_classes(progress)
    right = _count(progress.labels.known, classes) + np.zeros((_N_DRAWS, 1))
    labeled, actual = right.copy(), right.copy()
    for label, truths in _unlabeled(progress, classes):
        actual += truths
        if label is None:
            right += truths
            labeled += truths
        else:
            right[:, label] += truths[:, label]
            labeled[:, label] += truths.sum(axis=1)
    parts = {}
    for name, total in {"precision": labeled, "recall": actual}.items():
        shares = np.divide(right, total, out=np.ones_like(right), where=total > 0)
        table = interval_around(shares.mean(axis=0), shares, prob)
        table[~total.any(axis=0)] = np.nan
        parts[name] = pd.DataFrame(table, pd.Index(classes, name="class"), INTERVAL)
    figures = pd.concat(parts, axis="columns")
    rows, expectation = progress.frozen
    by_model = progress.table(progress.record.goal)["source"].to_numpy()[rows] == MODEL
    figures["model's opinion", "recall"] = expectation.recall(by_model)
    return figures


def _unlabeled(progress: Progress, classes: list[Any]) -> Iterator[tuple[int | None, np.ndarray]]:
    """Sets of rows without a label: the class that the model gives them, and their true counts.

    The counts are (draw, class). Rows with the same guess, on the same side of the cut, are taken
    to be mixed as the audited ones among them are. Nothing is assumed of rows that no audit covers.
    """
    rng = np.random.default_rng(0)
    n_classes = len(classes)
    goal = progress.record.goal
    waiting = pd.isna(progress.labels.known)
    by_model = progress.table(goal)["source"].to_numpy() == MODEL
    for finding in progress.findings:
        p = finding.audit.probabilities(classes)
        truth = _codes(finding.answers, classes)
        guess = _codes(finding.audit.guesses, classes)
        certified = finding.certified(goal)
        for label, side in sorted(
            {*zip(guess[finding.covers], certified[finding.covers], strict=True)}
        ):
            alike = (guess == label) & (certified == side)
            inside = finding.covers & alike
            found = np.bincount(truth[(truth >= 0) & alike[finding.drawn]], minlength=n_classes)
            on_this_side = (truth >= 0) & (certified[finding.drawn] == side)
            wrong = (truth != guess[finding.drawn])[on_this_side]
            prior = _prior_shares(p[inside].mean(axis=0), wrong)
            shares = rng.dirichlet(found + prior, _N_DRAWS)
            rows = finding.rows[inside]
            yield int(label), rng.multinomial(by_model[rows].sum(), shares)
            yield None, rng.multinomial((waiting & ~by_model)[rows].sum(), shares)
            waiting[rows] = False
    any_shares = rng.dirichlet(np.full(n_classes, 0.5), _N_DRAWS)  # Jeffreys' prior
    yield None, rng.multinomial(waiting.sum(), any_shares)


def _prior_shares(expected: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """What the model expects, mixed with even shares. It is worth one audited row.

    With many classes each has few audited rows, and the prior decides. So the even shares count
    for about as much as the audit found `wrong` over all classes, and for a half at most.
    """
    n_classes = len(expected)
    error = (wrong.sum() + 0.5) / (len(wrong) + 1)
    distrust = min(max(error, 1 / n_classes), 0.5)
    return np.asarray((1 - distrust) * expected + distrust / n_classes)


def _all_classes(progress: Progress) -> list[Any]:
    """Those of the labels and of the audits. Warn if the audits lack many answers."""
    answers = np.concatenate([np.zeros(0, object), *(f.answers for f in progress.findings)])
    n_lacking = pd.isna(answers).sum()
    if pd.isna(progress.labels.known).any() and n_lacking > _MOST_UNANSWERED * len(answers):
        warn(
            f"{n_lacking} of the {len(answers)} audited rows have no label, and this "
            "result takes them to be like the others."
        )
    guessed = {name for finding in progress.findings for name in finding.audit.classes}
    classes = sorted((guessed | set(progress.labels.known) | set(answers)) - {None})
    if not classes:
        raise ValueError("No row has a label, so there are no classes to give figures for.")
    return classes


def _codes(labels: np.ndarray, classes: list[Any]) -> np.ndarray:
    return np.asarray(pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object)))


def _count(labels: np.ndarray, classes: list[Any]) -> np.ndarray:
    return np.bincount(_codes(labels[pd.notna(labels)], classes), minlength=len(classes))
