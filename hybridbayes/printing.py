"""One layout for what is printed, as plain text and as HTML."""

import html
import textwrap
from collections.abc import Sequence

type Section = tuple[str, Sequence[tuple[str, str]]]  # a title, and names with their values

_LINE_WIDTH = 100
_NARROWEST_VALUE = 40  # characters; beside a very long name, the line grows instead
_CELL_STYLE = 'style="text-align:left;vertical-align:top"'


class Printable:
    """Shows itself as a headline, then titled tables of names and values."""

    def _headline(self) -> str:
        raise NotImplementedError

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    @property
    def headline(self) -> str:
        """The sentence that is printed first."""
        return self._headline()

    def __repr__(self) -> str:
        lines = textwrap.wrap(self.headline, _LINE_WIDTH)
        for title, rows in self._sections():
            if rows:
                lines += ["", title, *_as_lines(rows)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        # The classes stop MathJax from reading dollar signs in column names as formulas.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{html.escape(self.headline)}</p>{as_html(self._sections())}</div>"
        )


def _as_lines(rows: Sequence[tuple[str, str]]) -> list[str]:
    """Names on the left, and their values wrapped in a column on the right."""
    name_width = max(len(name) for name, _ in rows)
    lines = []
    for name, value in rows:
        lead = f"  {name:<{name_width}}  "
        room = max(_LINE_WIDTH - len(lead), _NARROWEST_VALUE)
        parts = textwrap.wrap(value, room, break_long_words=False, break_on_hyphens=False)
        line_break = "\n" + " " * len(lead)
        lines.append(lead + line_break.join(parts))
    return lines


def as_html(sections: list[Section]) -> str:
    """One table, in which all text stays text."""
    body = []
    for title, rows in sections:
        if rows:
            body.append(f'<tr><th colspan="2" {_CELL_STYLE}>{html.escape(title)}</th></tr>')
        for row in rows:
            cells = "".join(f"<td {_CELL_STYLE}>{html.escape(text)}</td>" for text in row)
            body.append(f"<tr>{cells}</tr>")
    return f"<table>{''.join(body)}</table>"
