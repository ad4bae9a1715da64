"""Users' names and values, cut to the room that a plot has for them."""

import re
import textwrap
from typing import Any

# Without this, matplotlib reads "$ in, $ out" as a formula.
LITERAL: dict[str, Any] = {"parse_math": False}


class _Wrapper(textwrap.TextWrapper):
    """It breaks after an underscore too, since names seldom have spaces."""

    wordsep_re = re.compile(r"(\s+|(?<=\w[_-])(?=\w))")


def plain(label: object) -> str:
    """On one line, and without the time of a date at midnight."""
    return " ".join(str(label).split()).removesuffix(" 00:00:00")


def shorten(label: object, width: int) -> str:
    """One line. A longer label loses its middle, since names often differ at the end."""
    text = plain(label)
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def wrap(label: object, width: int, most_lines: int = 2) -> str:
    """At most so many lines. A longer label loses its middle."""
    text = plain(label)
    if most_lines == 1:
        return shorten(text, width)
    lines = _Wrapper(width).wrap(text)
    if len(lines) > most_lines:
        last = _Wrapper(width - 1).wrap(text[::-1])[0][::-1]  # filled from the end
        lines = [*lines[: most_lines - 1], f"…{last}"]
    return "\n".join(lines)


def join(first: object, link: str, second: object, width: int) -> str:
    """Two names on one line, each shortened by itself, so that neither is lost."""
    room = width - len(link)
    start = shorten(first, max(room // 2, room - len(plain(second))))
    return start + link + shorten(second, room - len(start))


def stack(first: object, second: object, width: int) -> str:
    """Two names side by side if they fit, and otherwise on a line each."""
    both = f"{plain(first)} {plain(second)}"
    return both if len(both) <= width else f"{shorten(first, width)}\n{shorten(second, width)}"
