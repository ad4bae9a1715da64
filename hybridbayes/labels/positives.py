"""Labels on some positive rows, and on no other."""

from typing import Any

import numpy as np
import pandas as pd

from ..table.subsets import some_rows
from .classes import read_labels
from .raters import Labels, plain_answers

_MOST_SILENT = 600  # rows without a label that stand for all of them in equation 4


def read_positives(y: Any, unlabeled_value: Any) -> Labels:
    """The registry is a rule that names the second class, and its silence is evidence."""
    given = read_labels(y, unlabeled_value)
    known = pd.notna(given)
    if (others := set(given[known]) - {1}) or known.all() or not known.any():
        found = (
            f"holds {others.pop()!r}"
            if others
            else f"has a label on {known.sum()} of {len(known)} rows"
        )
        raise ValueError(
            "With label_sampling='positives', y must be 1 or True on the known positives and "
            f"missing on all other rows, as y.where(y == 1) is. But it {found}."
        )
    codes = np.where(known, 1, -1)
    codes[some_rows(np.flatnonzero(~known), _MOST_SILENT)] = 2
    classes = np.array([0, 1], dtype=bool if isinstance(given[known][0], bool) else int)
    return Labels(classes, codes, np.r_[plain_answers(2), np.ones((1, 1, 2), bool)], (), ((0, 1),))
