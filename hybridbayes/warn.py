"""Warnings that point at the user's own line."""

import contextlib
import functools
import os
import warnings

# Python shows a warning once for each line, so one laid at a line of ours would be hidden from
# every later call. Decorators put the other two between ours and the user's.
_NOT_THE_USERS = (
    os.path.dirname(__file__) + os.sep,
    *(str(module.__file__).removesuffix(".py") for module in (contextlib, functools)),
)


def warn(message: str | Warning) -> None:
    """From the call that the user made, however deep the cause lies."""
    warnings.warn(message, skip_file_prefixes=_NOT_THE_USERS)
