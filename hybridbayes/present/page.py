"""A page of HTML that needs no other file, and the pieces that reports make one of.

Each piece escapes the text that it is given, so a user's text stays text.
"""

import base64
import html
import io
import os
from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..io.netcdf import write_whole

# Every rule names the page's class, since a notebook shares its styles among all outputs.
_STYLE = """
.hybridbayes { font: 15px/1.5 system-ui, sans-serif; max-width: 56em; margin: auto; padding: 1em;
  overflow-wrap: break-word }
.hybridbayes table { border-collapse: collapse; border: 0; table-layout: auto; max-width: 100% }
.hybridbayes th, .hybridbayes td { padding: .15em .8em; border-bottom: 1px solid #ccc }
.hybridbayes td { text-align: right; overflow-wrap: anywhere }
.hybridbayes td:first-child { min-width: 14em }
.hybridbayes .figures td { white-space: nowrap; font-variant-numeric: tabular-nums }
.hybridbayes .figures thead th { text-align: right; vertical-align: bottom }
.hybridbayes .figures tbody th { text-align: left; font-weight: normal; overflow-wrap: anywhere }
.hybridbayes img { display: block; max-width: 100% }
.hybridbayes .verdict { font-size: 1.15em; border-left: 4px solid #47a; padding-left: .8em }
.hybridbayes .caution { border-left: 4px solid #c33; padding-left: .8em }
@media print {
  .hybridbayes { font-size: 10pt; max-width: none; padding: 0 }
  .hybridbayes h1, .hybridbayes h2, .hybridbayes h3 { break-after: avoid }
  .hybridbayes p, .hybridbayes tr, .hybridbayes img { break-inside: avoid }
  .hybridbayes p:has(+ img, + table), .hybridbayes tr:has(> th[colspan]) { break-after: avoid }
  .hybridbayes img { max-height: 21cm; object-fit: contain; object-position: left }
}
"""
_PAPER = "@page { margin: 18mm }"
_PIXELS_PER_INCH = 80  # on the page, where a plot's text is then about as large as the rest


class Page:
    """A report. A notebook shows it, and `html` is the whole file.

    Parameters
    ----------
    title : str
        Plain text, which heads the page.
    body : str
        HTML.
    """

    def __init__(self, title: str, body: str) -> None:
        # The last two classes stop MathJax from reading dollar signs in names as formulas.
        classes = "hybridbayes tex2jax_ignore mathjax_ignore"
        self._title = html.escape(title)
        content = f"<h1>{self._title}</h1>{body}"
        self._body = f'<style>{_STYLE}</style><div class="{classes}">{content}</div>'

    @property
    def html(self) -> str:
        """The page as a document that needs no other file."""
        head = f'<meta charset="utf-8"><title>{self._title}</title><style>{_PAPER}</style>'
        return f'<!DOCTYPE html><html lang="en"><head>{head}</head><body>{self._body}</body></html>'

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write `html` to a file."""
        write_whole(path, memoryview(self.html.encode(errors="replace")))

    def _repr_html_(self) -> str:
        return self._body

    def __repr__(self) -> str:
        return "A report. Show it in a notebook, or pass path= to write it as HTML."


def section(title: str, content: str, level: int = 2) -> str:
    """A heading over some HTML. Nothing, if there is no content."""
    if not content:
        return ""
    return f"<h{level}>{html.escape(title)}</h{level}>{content}"


def verdict(text: str, caution: bool = False) -> str:
    """The paragraph that a report leads with."""
    kind = "verdict caution" if caution else "verdict"
    return f'<p class="{kind}">{html.escape(text)}</p>'


def paragraph(text: str, caution: bool = False) -> str:
    """Nothing, if there is no text."""
    if not text:
        return ""
    kind = "caution" if caution else ""
    return f'<p class="{kind}">{html.escape(text)}</p>'


def table(frame: pd.DataFrame) -> str:
    """The index's names wrap and the cells do not, so long text belongs in the index."""
    return frame.rename_axis(index=None).to_html(
        float_format="{:.3f}".format, na_rep="", border=0, classes="figures"
    )


def picture(draw: Callable[[Axes], object], inches: tuple[float, float], alt_text: str) -> str:
    """What `draw` puts on new axes, as an image inside the page."""
    figure = Figure(inches, layout="constrained")
    draw(figure.subplots())
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=1.5 * _PIXELS_PER_INCH, metadata={"Software": None})
    encoded = base64.b64encode(png.getvalue()).decode()
    width = round(inches[0] * _PIXELS_PER_INCH)
    source = f"data:image/png;base64,{encoded}"
    return f'<img alt="{html.escape(alt_text)}" width="{width}" src="{source}">'
