"""Warnings that point at the user's own line."""

import contextlib
import functools
import os
import warnings

# Python shows a warning once for each line, so one that pointed at a line of ours would be hidden
# from every later call. Decorators put frames of contextlib and functools above ours.
_NOT_THE_USERS = (
    os.path.dirname(__file__) + os.sep,
    *(str(module.__file__).removesuffix(".py") for module in (contextlib, functools)),
)


def warn(message: str | Warning) -> None:
    """Warn at the line of the user's own call, however deep in the package the cause lies."""
    warnings.warn(message, skip_file_prefixes=_NOT_THE_USERS)
