"""The scores that a report rests on, or why there are none."""

import warnings
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ...answers.held_out import HeldOut
from ...checks.sampling import Fault
from ...checks.shares import verdict_of
from ...posterior.posterior import Posterior
from ...table.cells import find

_SCORE_A_SAMPLE = "label a random sample of the rows, and pass it to evaluate(X=, y=)"


class ScoreLabels(Protocol):
    """Gives the scores of a fit's own labels and the predictions behind them, or a ValueError."""

    def __call__(self, *, positive: Any) -> tuple[pd.DataFrame, HeldOut]: ...


@dataclass(frozen=True)
class Scores:
    """What `evaluate` gives, with each scored row's held-out probabilities and its class.

    `positive` is the position of the class of interest, if there are two. `n_groups` counts the
    groups whose labels were hidden together, and `n_skipped` the labels that name no one class.
    """

    table: pd.DataFrame
    probabilities: np.ndarray
    truth: np.ndarray
    classes: np.ndarray
    positive: int | None
    n_groups: int | None = None
    n_skipped: int = 0


@dataclass(frozen=True)
class NoScores:
    """The `cause` and the `remedy` are clauses of the verdict. The `refusal` is the full reason."""

    cause: str
    remedy: str
    refusal: str


def read_positive(positive: Any, classes: np.ndarray) -> int | None:
    """The position of the class that the user named, if any."""
    if positive is None:
        return None
    if len(classes) != 2:
        raise ValueError(
            f"positive= is for a fit with two classes, and this one has {len(classes)}. Leave it "
            "out, or set one class against the rest with evaluate(positive=)."
        )
    position = find(positive, classes.tolist())
    if position < 0:
        raise ValueError(
            f"positive must be one of the classes {classes.tolist()}, not {positive!r}."
        )
    return position


def score(
    posterior: Posterior, score_labels: ScoreLabels, positive: int | None
) -> Scores | NoScores:
    """Of two classes, the rarer is `positive` by default."""
    if not posterior.joint.has_rows:
        return _no_scores(posterior, "This fit was saved without its rows.")
    classes = posterior.spec.classes
    if positive is None and len(classes) == 2:
        positive = _rarer_class(posterior)
    try:
        with warnings.catch_warnings():
            # Its advice is for `evaluate`. The verdict says that no row of the class is found.
            warnings.filterwarnings("ignore", "No row reaches threshold")
            name = None if positive is None else classes.tolist()[positive]
            table, held_out = score_labels(positive=name)
    except ValueError as refusal:
        return _no_scores(posterior, str(refusal))
    rows = posterior.rows.labeled()
    scored = rows.classes >= 0
    return Scores(
        table,
        held_out.probabilities()[scored],
        rows.classes[scored],
        classes,
        positive,
        n_groups=None if held_out.groups is None else len(np.unique(held_out.groups)),
        n_skipped=int(rows.voted.sum() - scored.sum()),
    )


def _rarer_class(posterior: Posterior) -> int:
    """Among all rows, whatever their numbers of labels. In a tie, the second."""
    spec = posterior.spec
    if spec.gathering.by_class:
        first, second = posterior.dataset["class_proportions"].mean(("chain", "draw")).to_numpy()
    else:
        first, second = spec.label_counts
    return 0 if first < second else 1


def _no_scores(posterior: Posterior, refusal: str) -> NoScores:
    """A fault of the labels comes first, since saving the rows would not mend it."""
    gathering = posterior.spec.gathering
    finding, _ = verdict_of(posterior)
    if not gathering.covers_every_class:
        cause = "only positive rows have labels"
        remedy = _SCORE_A_SAMPLE
    elif finding.fault is Fault.PICKED:
        cause = "a campaign picked its labeled rows, which are no random sample"
        remedy = f"finish the campaign's audit and read its report, or {_SCORE_A_SAMPLE}"
    elif finding.fault not in (Fault.NONE, Fault.IDLE_COLUMN):
        cause = "its labeled rows are no random sample"
        remedy = _SCORE_A_SAMPLE
    elif not posterior.joint.has_rows:
        cause = "it was saved without its rows"
        remedy = f"save the original fit with include_data=True, or {_SCORE_A_SAMPLE}"
    else:
        cause = "its labels cannot be scored"
        remedy = "follow the advice under Accuracy"
    return NoScores(cause, remedy, refusal)
