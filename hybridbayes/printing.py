"""One layout for what is printed, as plain text and as HTML."""

import html
import textwrap
from collections.abc import Sequence

type Section = tuple[str, Sequence[tuple[str, str]]]


class Printable:
    """Shows itself as a headline, then titled tables of names and values."""

    def _headline(self) -> str:
        raise NotImplementedError

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = textwrap.wrap(self._headline(), 100)
        for title, rows in self._sections():
            if rows:
                width = max(len(name) for name, _ in rows)
                lines += ["", title]
                for name, value in rows:
                    lead = f"  {name:<{width}}  "
                    room = max(100 - len(lead), 40)
                    parts = textwrap.wrap(
                        value, room, break_long_words=False, break_on_hyphens=False
                    )
                    lines.append(lead + ("\n" + " " * len(lead)).join(parts))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        # The classes stop MathJax from reading dollar signs in column names as formulas.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{html.escape(self._headline())}</p>{as_html(self._sections())}</div>"
        )


def as_html(sections: list[Section]) -> str:
    """One table, in which all text stays text."""
    left, body = 'style="text-align:left;vertical-align:top"', []
    for title, rows in sections:
        if rows:
            body.append(f'<tr><th colspan="2" {left}>{html.escape(title)}</th></tr>')
        for row in rows:
            body.append(
                f"<tr>{''.join(f'<td {left}>{html.escape(text)}</td>' for text in row)}</tr>"
            )
    return f"<table>{''.join(body)}</table>"
