"""Finding the class or the level that a user means."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..data.cells import plain


def find(value: Any, known: Sequence[Any]) -> int:
    """Its position, or −1. A file turns 1 into "1", so text that spells an entry means it."""
    if not pd.api.types.is_scalar(value) or pd.isna(value):
        return -1
    value, texts = plain(value), list(map(str, known))
    if value in known:
        return list(known).index(value)
    return texts.index(str(value)) if str(value) in texts else -1
