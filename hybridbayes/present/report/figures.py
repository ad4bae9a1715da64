"""A report's accuracy, class shares and effects.

Each doubt about a figure stands next to it, since its reader sees no warning.
"""

from functools import partial
from typing import Any

import numpy as np

from ...labels.gathering import Gathering
from ...table.frames import count_rows
from ..fitted import FittedEstimator
from ..page import paragraph, picture, section, table
from ..plots.calibration import draw_calibration
from ..plots.effects import plot_effects
from .scoring import NoScores, Scores

_HEADINGS = {"mean": "estimate", "lower": "from", "upper": "to"}
_MEASURES = {
    "log_loss": "log loss: the error of the probabilities, lower is better",
    "brier": "Brier score: their squared error, lower is better",
    "accuracy": "accuracy: rows that get the right class",
    "roc_auc": "AUC: how often the class ranks above the rest",
    "sensitivity": "sensitivity: rows of the class that are found",
    "specificity": "specificity: other rows that are kept out of it",
    "precision": "precision: rows put in the class that belong there",
}
_MOST_EFFECTS = 20
_INCHES_FOR_EFFECTS = 7  # so that they fit on a sheet of paper
_INCHES_AROUND_EFFECTS = 1.4


def accuracy(scores: Scores | NoScores, gathering: Gathering, doubt: str) -> str:
    """The table of `evaluate`, and a plot of calibration."""
    if isinstance(scores, NoScores):
        return _refused(scores.refusal)
    measures = table(scores.table.rename(index=_MEASURES, columns=_HEADINGS))
    return (
        paragraph(doubt, caution=True)
        + paragraph(_how_scored(scores, gathering))
        + measures
        + section("Calibration", _calibration(scores, gathering), level=3)
    )


def _how_scored(scores: Scores, gathering: Gathering) -> str:
    said = [
        "Each labeled row is predicted as if its label were hidden. The baseline is the score of "
        "giving every row the class shares."
    ]
    if scores.positive is None:
        said.append("The last four measures are averages over the classes.")
    else:
        name = scores.classes.tolist()[scores.positive]
        said.append(f"The class of interest is “{name}”, from a probability of 0.5.")
    if scores.n_groups is not None:
        said.append(
            f"The labeled rows come in {scores.n_groups} groups of like rows, such as one "
            "patient's. A group's labels are hidden together, so scores are for new groups."
        )
    if scores.n_skipped:
        said.append(
            f"Labels that name no one class are left out, {scores.n_skipped} in all. If those rows "
            "are harder, the scores are too good."
        )
    if gathering.may_be_wrong:
        said.append("Labels count as right here, so wrong ones make the scores too poor.")
    return " ".join(said)


def _calibration(scores: Scores, gathering: Gathering) -> str:
    if not gathering.counts_show_shares:
        return paragraph("Labels gathered by class cannot show how often a probability comes true.")
    p, truth, classes = scores.probabilities, scores.truth, scores.classes
    if scores.positive == 0:  # the plot is of the second class
        p, truth, classes = np.flip(p, axis=1), 1 - truth, np.flip(classes)
    draw = partial(draw_calibration, p, truth, classes)
    how = paragraph("Where a probability comes true as often as it says, its mark is on the line.")
    return how + picture(draw, (5, 3.2), "Predicted probabilities against observed shares")


def shares(estimator: FittedEstimator, X: Any, doubt: str) -> str:
    """The table of `prevalence`. Of many classes, the commonest come first."""
    try:
        found = estimator.prevalence(X)
    except ValueError as refusal:
        return _refused(str(refusal))
    if estimator.posterior_.has_many_classes:
        found = found.sort_values("mean", ascending=False, kind="stable")
    among = paragraph(f"Each class's share of {count_rows(X):,} rows.")
    return paragraph(doubt, caution=True) + among + table(found.rename(columns=_HEADINGS))


def effects(estimator: FittedEstimator) -> str:
    """The plot of `summary`, with as many of the clearest effects as fit on a sheet."""
    n_effects = len(estimator.summary())
    if not n_effects:
        return paragraph("This fit has pooled levels alone.")
    many = estimator.posterior_.has_many_classes  # each line is then one class's, and names it
    marks_per_line = 1 if many else len(estimator.classes_) - 1
    line_inches = 0.25 + 0.1 * marks_per_line
    room = int(_INCHES_FOR_EFFECTS / line_inches)
    n_lines = min(n_effects // marks_per_line, _MOST_EFFECTS, room)
    size = 9 if many else 8, _INCHES_AROUND_EFFECTS + n_lines * line_inches
    caveat = paragraph("Associations with the other columns held fixed, and not causes.")
    return caveat + picture(
        lambda ax: plot_effects(estimator, max_effects=n_lines, ax=ax), size, "Each column's effect"
    )


def _refused(reason: str) -> str:
    return paragraph(f"No figure is given. {reason}", caution=True)
