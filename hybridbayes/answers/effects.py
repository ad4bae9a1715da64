"""Each column's effect on the log odds, in the user's units."""

from typing import Any

import numpy as np
import pandas as pd

from ..blocks.discriminative import Discriminative
from ..posterior.posterior import Posterior, central_interval


def effects(posterior: Posterior, prob: float) -> pd.DataFrame:
    """Move one column at a time away from the reference row, and see what the log odds do."""
    spec, columns = posterior.spec, posterior.spec.schema.columns
    reference = np.array([column.reference for column in columns])
    stepwise = {
        column.name
        for family in spec.families
        for column in family.columns
        if column.whole and not family.scaled and not isinstance(family.block, Discriminative)
    }
    rows, steps, lines = [reference], [], []
    for j, column in enumerate(columns):
        if column.grouping:
            continue
        moves: list[tuple[float, float, Any]]
        if column.scaler is None:
            base = int(column.reference)
            moves = [(code, 1.0, level) for code, level in enumerate(column.levels) if code != base]
            at, sd = column.levels[base], np.nan
        else:
            at, sd = column.reference, column.scaler.sd
            # Counts move by one, towards the mean, which keeps them within their support.
            step = (
                1e-4 * sd
                if column.name not in stepwise
                else np.copysign(1, column.scaler.mean - at)
            )
            moves = [(at + step, (at + step) - at, None)]
        for value, step, level in moves:
            rows.append(np.where(np.arange(len(columns)) == j, value, reference))
            steps.append(step)
            lines += [(column.name, level, k, spec.classes[0], at, sd) for k in spec.classes[1:]]

    logits = posterior.logits(np.array(rows))
    odds = logits[:, 1:] - logits[:, :1]
    change = ((odds[:, :, 1:] - odds[:, :, :1]) / steps).swapaxes(1, 2)
    names = ["column", "level", "class_", "versus", "reference", "column_sd"]
    table = pd.DataFrame(lines, columns=names, dtype=object).astype({"column_sd": float})
    table[["mean", "lower", "upper"]] = central_interval(change, prob).reshape(-1, 3)
    return table.set_index("column")[[*names[1:4], "mean", "lower", "upper", *names[4:]]]
