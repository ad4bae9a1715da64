"""One page about a fit, for someone who was not there."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ..answers.held_out import HeldOut
from ..checks.notes import without_row_names
from ..checks.shares import verdict_of
from ..posterior.posterior import Posterior
from ..printing import as_html
from ..table.frames import count_rows
from .description import describe, methods
from .fitted import FittedEstimator
from .page import Page, paragraph, picture, table
from .plots.calibration import draw_calibration
from .plots.effects import plot_effects

# Gives the scores of a fit's own labels and the predictions behind them, or raises a ValueError.
type ScoreLabels = Callable[[], tuple[pd.DataFrame, HeldOut]]

_DATA_SECTIONS = ("Rows", "Columns")  # of a printed model
_MOST_EFFECTS = 20


def report(
    estimator: FittedEstimator,
    X: Any,
    path: str | os.PathLike[str] | None,
    score_labels: ScoreLabels,
) -> Page:
    """Each doubt about a figure stands next to it, since its reader sees no warning."""
    posterior = estimator.posterior_
    diagnosis = without_row_names(estimator.diagnose())
    posterior.spec.schema.read(X)  # so that a table that cannot be read is an error, not a refusal
    finding, _ = verdict_of(posterior)
    doubt = paragraph(finding.doubt(posterior.spec.schema), caution=True)
    screened = estimator.model_.screening is not None
    method = methods(posterior.joint.recorded, diagnosis.inference, posterior.n_draws, screened)
    sections = {
        "Data": _data(estimator),
        "Method": paragraph(method),
        "Diagnosis": diagnosis._repr_html_(),
        "Accuracy": _accuracy(posterior, score_labels, doubt),
        "How common each class is": _shares(estimator, X, doubt),
        "Effects": _effects(estimator),
    }
    verdict = paragraph(diagnosis.headline, caution=not diagnosis.trusted)
    body = "".join(f"<h2>{title}</h2>{content}" for title, content in sections.items())
    page = Page("Classification report", verdict + body)
    if path is not None:
        page.write(path)
    return page


def _data(estimator: FittedEstimator) -> str:
    """How the table was read, without the advice that only the analyst can follow."""
    printed = dict(describe(estimator.posterior_.joint.recorded, estimator.model_.screening))
    return as_html(
        [
            (title, [(name, value) for name, value in printed[title] if name != "to overrule"])
            for title in _DATA_SECTIONS
        ]
    )


def _accuracy(posterior: Posterior, score_labels: ScoreLabels, doubt: str) -> str:
    if not posterior.joint.has_rows:
        return paragraph(
            "This fit was saved without its rows. Save it with include_data=True to score it."
        )
    try:
        scores, held_out = score_labels()
    except ValueError as refusal:
        return _refused(refusal)
    classes = posterior.spec.classes
    for_class = f", for the class {classes[1]}" if len(classes) == 2 else ""
    how = paragraph(
        f"Each labeled row is predicted as if its label were hidden{for_class}. Intervals are 89% "
        "ones. The baseline is the score of giving every row the class shares."
    )
    if held_out.groups is not None:
        how += paragraph(
            f"The labeled rows come in {held_out.groups.max() + 1} groups of like rows, such as "
            "one patient's. A group's labels are hidden together, so scores are for new groups."
        )
    truth = posterior.rows.labeled().classes
    known = truth >= 0
    draw = partial(draw_calibration, held_out.probabilities()[known], truth[known], classes)
    calibration = picture(draw, (5, 3.6), "Predicted probabilities against observed shares")
    return f"{doubt}{how}{table(scores)}<h3>Calibration</h3>{calibration}"


def _shares(estimator: FittedEstimator, X: Any, doubt: str) -> str:
    try:
        shares = estimator.prevalence(X)
    except ValueError as refusal:
        return _refused(refusal)
    return doubt + paragraph(f"Among {count_rows(X)} rows, with 89% intervals.") + table(shares)


def _effects(estimator: FittedEstimator) -> str:
    n_effects = len(estimator.summary())
    if not n_effects:
        return paragraph("This fit has pooled levels alone.")
    if estimator.posterior_.has_many_classes:  # each line is then one class's, and names it
        n_lines = min(n_effects, _MOST_EFFECTS)
        size = 10, 1.4 + n_lines * 0.25
    else:
        marks_per_line = len(estimator.classes_) - 1
        n_lines = min(n_effects // marks_per_line, _MOST_EFFECTS)
        size = 8, 1.4 + n_lines * (0.2 + 0.1 * marks_per_line)

    def draw(ax: Axes) -> None:
        plot_effects(estimator, max_effects=_MOST_EFFECTS, ax=ax)

    caveat = paragraph("Associations with the other columns held fixed, and not causes.")
    return caveat + picture(draw, size, "Each column's effect")


def _refused(reason: ValueError) -> str:
    return paragraph(f"No figure is given. {reason}", caution=True)
