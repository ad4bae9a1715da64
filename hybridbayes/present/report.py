"""One page about a fit, for someone who was not there."""

import base64
import html
import io
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..answers.held_out import HeldOut
from ..checks.notes import without_row_names
from ..checks.shares import verdict_of
from ..io.netcdf import write_whole
from ..posterior.posterior import Posterior
from ..printing import as_html
from ..table.frames import count_rows
from .description import describe, methods
from .fitted import FittedEstimator
from .plots.calibration import draw_calibration
from .plots.effects import plot_effects

# Gives the scores of a fit's own labels and the predictions behind them, or raises a ValueError.
type ScoreLabels = Callable[[], tuple[pd.DataFrame, HeldOut]]

_DATA_SECTIONS = ("Rows", "Columns")  # of a printed model
_MOST_EFFECTS = 20

_STYLE = """
.hybridbayes { font: 15px/1.5 system-ui, sans-serif; max-width: 56em; margin: auto; padding: 1em }
.hybridbayes table { border-collapse: collapse; border: 0 }
.hybridbayes th, .hybridbayes td { padding: .15em .8em; border-bottom: 1px solid #ccc }
.hybridbayes td { text-align: right; overflow-wrap: anywhere }
.hybridbayes td:first-child { white-space: nowrap }
.hybridbayes img { max-width: 100% }
.hybridbayes .caution { border-left: 4px solid #c33; padding-left: .8em }
"""


class Page:
    """A report. A notebook shows it, and `html` is the whole file."""

    def __init__(self, body: str) -> None:
        # The last two classes stop MathJax from reading dollar signs in names as formulas.
        classes = "hybridbayes tex2jax_ignore mathjax_ignore"
        self._body = f'<style>{_STYLE}</style><div class="{classes}">{body}</div>'

    @property
    def html(self) -> str:
        """The page as a document that needs no other file."""
        head = '<meta charset="utf-8"><title>Classification report</title>'
        return f'<!DOCTYPE html><html lang="en"><head>{head}</head><body>{self._body}</body></html>'

    def _repr_html_(self) -> str:
        return self._body

    def __repr__(self) -> str:
        return "A report. Show it in a notebook, or pass path= to write it as HTML."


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
    doubt = _paragraph(finding.doubt(posterior.spec.schema), caution=True)
    screened = estimator.model_.screening is not None
    method = methods(posterior.joint.recorded, diagnosis.inference, posterior.n_draws, screened)
    sections = {
        "Data": _data(estimator),
        "Method": _paragraph(method),
        "Diagnosis": diagnosis._repr_html_(),
        "Accuracy": _accuracy(posterior, score_labels, doubt),
        "How common each class is": _shares(estimator, X, doubt),
        "Effects": _effects(estimator),
    }
    verdict = _paragraph(diagnosis.headline, caution=not diagnosis.trusted)
    body = "".join(f"<h2>{title}</h2>{content}" for title, content in sections.items())
    page = Page(f"<h1>Classification report</h1>{verdict}{body}")
    if path is not None:
        write_whole(path, memoryview(page.html.encode(errors="replace")))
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
        return _paragraph(
            "This fit was saved without its rows. Save it with include_data=True to score it."
        )
    try:
        scores, held_out = score_labels()
    except ValueError as refusal:
        return _refused(refusal)
    classes = posterior.spec.classes
    for_class = f", for the class {classes[1]}" if len(classes) == 2 else ""
    how = _paragraph(
        f"Each labeled row is predicted as if its label were hidden{for_class}. Intervals are 89% "
        "ones. The baseline is the score of giving every row the class shares."
    )
    if held_out.groups is not None:
        how += _paragraph(
            f"The labeled rows come in {held_out.groups.max() + 1} groups of like rows, such as "
            "one patient's. A group's labels are hidden together, so scores are for new groups."
        )
    truth = posterior.rows.labeled().classes
    known = truth >= 0
    draw = partial(draw_calibration, held_out.probabilities()[known], truth[known], classes)
    calibration = _picture(draw, (5, 3.6), "Predicted probabilities against observed shares")
    return f"{doubt}{how}{_table(scores)}<h3>Calibration</h3>{calibration}"


def _shares(estimator: FittedEstimator, X: Any, doubt: str) -> str:
    try:
        shares = estimator.prevalence(X)
    except ValueError as refusal:
        return _refused(refusal)
    return doubt + _paragraph(f"Among {count_rows(X)} rows, with 89% intervals.") + _table(shares)


def _effects(estimator: FittedEstimator) -> str:
    n_effects = len(estimator.summary())
    if not n_effects:
        return _paragraph("This fit has pooled levels alone.")
    if estimator.posterior_.has_many_classes:  # each line is then one class's, and names it
        n_lines = min(n_effects, _MOST_EFFECTS)
        size = 10, 1.4 + n_lines * 0.25
    else:
        marks_per_line = len(estimator.classes_) - 1
        n_lines = min(n_effects // marks_per_line, _MOST_EFFECTS)
        size = 8, 1.4 + n_lines * (0.2 + 0.1 * marks_per_line)

    def draw(ax: Axes) -> None:
        plot_effects(estimator, max_effects=_MOST_EFFECTS, ax=ax)

    caveat = _paragraph("Associations with the other columns held fixed, and not causes.")
    return caveat + _picture(draw, size, "Each column's effect")


def _refused(reason: ValueError) -> str:
    return _paragraph(f"No figure is given. {reason}", caution=True)


def _paragraph(text: str, caution: bool = False) -> str:
    """Nothing, if there is no text."""
    if not text:
        return ""
    kind = "caution" if caution else ""
    return f'<p class="{kind}">{html.escape(text)}</p>'


def _table(frame: pd.DataFrame) -> str:
    return frame.rename_axis(index=None).to_html(float_format="{:.3f}".format, na_rep="", border=0)


def _picture(draw: Callable[[Axes], None], inches: tuple[float, float], alt_text: str) -> str:
    figure = Figure(inches, layout="constrained")
    draw(figure.subplots())
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    encoded = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{html.escape(alt_text)}" src="data:image/png;base64,{encoded}">'
