"""One page about a fit, for someone who was not there."""

import base64
import html
import io
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..checks.notes import without_row_names
from ..checks.shares import verdict_of
from ..io.netcdf import write_whole
from ..posterior.posterior import MANY_CLASSES
from ..printing import as_html
from ..table.frames import count_rows
from .description import methods
from .plots.calibration import draw_calibration
from .plots.effects import plot_effects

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


def report(estimator: Any, X: Any, path: str | os.PathLike[str] | None) -> Page:
    """Each doubt about a figure stands next to it, since its reader sees no warning."""
    posterior, diagnosis = estimator._posterior(), without_row_names(estimator.diagnose())
    posterior.spec.schema.read(X)  # a table that cannot be read is an error, and no refusal
    doubt = _text(verdict_of(posterior)[0].doubt(posterior.spec.schema), "caution")
    sections = {
        "Data": as_html(
            [
                (title, [line for line in lines if line[0] != "to overrule"])
                for title, lines in estimator.model_._sections()[:2]
            ]
        ),
        "Method": _text(
            methods(
                posterior.joint.recorded,
                diagnosis.inference,
                posterior.n_draws,
                hasattr(estimator, "partition_"),
            )
        ),
        "Diagnosis": diagnosis._repr_html_(),
        "Accuracy": _accuracy(estimator, doubt),
        "How common each class is": _shares(estimator, X, doubt),
        "Effects": _effects(estimator),
    }
    body = "<h1>Classification report</h1>" + _text(
        diagnosis._headline(), "" if diagnosis.trusted else "caution"
    )
    page = Page(body + "".join(f"<h2>{title}</h2>{content}" for title, content in sections.items()))
    if path is not None:
        write_whole(path, memoryview(page.html.encode(errors="replace")))
    return page


def _shares(estimator: Any, X: Any, doubt: str) -> str:
    try:
        shares = estimator.prevalence(X)
    except ValueError as refusal:
        return _refused(refusal)
    return doubt + _text(f"Among {count_rows(X)} rows, with 89% intervals.") + _table(shares)


def _refused(reason: ValueError) -> str:
    return _text(f"No figure is given. {reason}", "caution")


def _accuracy(estimator: Any, doubt: str) -> str:
    joint = estimator.model_._joint
    if not joint.has_rows:
        return _text(
            "This fit was saved without its rows. Save it with include_data=True to score it."
        )
    try:
        scores, held_out = estimator._own_scores()
    except ValueError as refusal:
        return _refused(refusal)
    p, settled = held_out.probabilities(), joint.rows.labeled().classes
    together = ""
    if held_out.groups is not None:
        together = (
            f"The labeled rows come in {held_out.groups.max() + 1} groups of like rows, such as "
            "one patient's. A group's labels are hidden together, so scores are for new groups."
        )
    draw = partial(draw_calibration, p[settled >= 0], settled[settled >= 0], estimator.classes_)
    of = f", for the class {estimator.classes_[1]}" if len(estimator.classes_) == 2 else ""
    return (
        doubt
        + _text(
            f"Each labeled row is predicted as if its label were hidden{of}. Intervals are 89% "
            "ones. The baseline is the score of giving every row the class shares."
        )
        + _text(together)
        + _table(scores)
        + "<h3>Calibration</h3>"
        + _picture(draw, (5, 3.6), "Predicted probabilities against observed shares")
    )


def _effects(estimator: Any) -> str:
    if not (n := len(estimator.summary())):
        return _text("This fit has pooled levels alone.")
    others = len(estimator.classes_) - 1
    size = 8, 1.4 + min(n // others, 20) * (0.2 + 0.1 * others)
    if len(estimator.classes_) >= MANY_CLASSES:  # each line is then one class's, and names it
        size = 10, 1.4 + min(n, 20) * 0.25
    said = "Associations with the other columns held fixed, and not causes."
    return _text(said) + _picture(
        lambda ax: plot_effects(estimator, ax=ax), size, "Each column's effect"
    )


def _text(text: str, kind: str = "") -> str:
    return text and f'<p class="{kind}">{html.escape(text)}</p>'


def _table(frame: pd.DataFrame) -> str:
    return frame.rename_axis(index=None).to_html(float_format="{:.3f}".format, na_rep="", border=0)


def _picture(draw: Callable[[Any], Any], size: tuple[float, float], says: str) -> str:
    figure, content = Figure(size, layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(content, format="png", dpi=110, metadata={"Software": None})
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{html.escape(says)}" src="data:image/png;base64,{encoded}">'
