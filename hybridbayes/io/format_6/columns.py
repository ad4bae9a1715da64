"""From format 6: numbers had no edges, dates no style, and HTML's tags counted as words."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...table.encoders.dates import OWN_CLOCK
from ...table.quality.codes import DOUBTFUL
from ...table.quality.limits import EVERYTHING
from ...table.times import ORDERS
from ..schema import decode, encode, records


def upgrade(state: dict[str, Any]) -> None:
    """Change the JSON state in place."""
    for record in records(state["spec"]["value"]["schema"]["value"]["encoders"], "Encoder"):
        kind, name, columns, known = record
        if kind == "number":
            (column,) = decode(columns)
            if column.code_limits == EVERYTHING:  # codes were caught by the limits alone
                column = replace(column, code_limits=column.limits)
            columns = encode((column,))
            known = encode(_number(column.limits))
        elif kind == "date":
            known = encode(_date(decode(known)))
        elif kind in ("text", "pretrained"):
            known["value"].append(["strip_markup", False])
        record[:] = kind, name, columns, known


def _number(limits: tuple[float, float]) -> dict[str, Any]:
    """Within its limits a value was taken as it came, and any code may have been in use."""
    return {"edges": limits, "codes": DOUBTFUL.tolist()}


def _date(known: dict[str, Any]) -> dict[str, Any]:
    """Only a named zone was kept. A placeholder among the training dates was taken for real."""
    return known | {
        "zone": known["zone"] if known["zone"] else OWN_CLOCK,
        "orders": ORDERS,
        "last_year": None,
        "real": (float(np.min(known["marks"])), float(known["end"])),
    }
