"""The values that make up a fit, to and from plain JSON.

The tags and field names written here are the saved format: renaming one needs a migration.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .blocks.base import Block
from .blocks.categorical import Categorical
from .blocks.counts import Counts
from .blocks.discriminative import Discriminative
from .blocks.gaussian import Gaussian
from .blocks.mixture import Mixture
from .blocks.student_t import StudentT
from .coupling import Distance
from .data.columns import Column
from .data.scaling import Scaler
from .data.table import Schema
from .diagnostics import Diagnosis
from .priors import Prior
from .screening import Correlation, Screening, Verdict
from .spec import Spec

# Loading builds these types and the user's block_types, and nothing else that a file may name.
_RECORDS = (Column, Correlation, Diagnosis, Distance, Scaler, Schema, Screening, Spec, Verdict)
_BLOCKS = (Categorical, Counts, Discriminative, Gaussian, Mixture, StudentT)


class UnknownBlockError(ValueError):
    """A saved fit uses a block whose class was not supplied."""


def encode(value: Any) -> Any:
    """Scalars and lists stay as they are; all else becomes {"type": tag, "value": content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    tag, content = _split(value)
    return {"type": tag, "value": content}


def _split(value: Any) -> tuple[str, Any]:
    if isinstance(value, tuple):
        return "tuple", encode(list(value))
    if isinstance(value, Mapping | pd.Series):
        return "dict", [[encode(key), encode(item)] for key, item in value.items()]
    if isinstance(value, np.ndarray):
        return "array", {"dtype": value.dtype.str, "data": encode(value.tolist())}
    if isinstance(value, Prior):
        return "Prior", value.to_dict()
    if isinstance(value, Block):
        tag = "Block" if type(value) in _BLOCKS else "UserBlock"
        fields = {key: encode(item) for key, item in vars(value).items()}
        return tag, {"class": type(value).__name__, "fields": fields}
    if type(value) in _RECORDS:
        names = [field.name for field in dataclasses.fields(value)]
        return type(value).__name__, {name: encode(getattr(value, name)) for name in names}
    raise ValueError(
        f"{value!r} cannot be saved. A block's attributes must be numbers, strings, arrays, or "
        "lists, tuples and dicts of them."
    )


def decode(state: Any, block_types: Iterable[type[Block]] = ()) -> Any:
    """The inverse of `encode`."""
    known: dict[str, dict[str, type[Block]]] = {
        "Block": {kind.__name__: kind for kind in _BLOCKS},
        "UserBlock": {kind.__name__: kind for kind in block_types},
    }
    records = {kind.__name__: kind for kind in _RECORDS}

    def build(item: Any) -> Any:
        if not isinstance(item, dict):
            return [build(part) for part in item] if isinstance(item, list) else item
        tag, content = item["type"], item["value"]
        if tag in ("tuple", "dict"):
            return tuple(build(content)) if tag == "tuple" else dict(build(content))
        if tag == "array":
            return np.array(content["data"], dtype=content["dtype"])
        if tag == "Prior":
            return Prior.from_dict(content)
        if tag in known:
            name = content["class"]
            if name not in known[tag]:
                raise UnknownBlockError(
                    f"This fit uses a block of class {name!r}. Define or import that class and "
                    f"pass it: hb.load(path, block_types=[{name}])."
                )
            block = object.__new__(known[tag][name])
            vars(block).update({key: build(part) for key, part in content["fields"].items()})
            return block
        return records[tag](**{key: build(part) for key, part in content.items()})

    return build(state)
