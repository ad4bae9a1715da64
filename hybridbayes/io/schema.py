"""The values that make up a fit, to and from plain JSON.

The tags and fields listed here are the saved format. Changing one needs a new version and a step
in `migrations`.
"""

import base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..labels.gathering import Gathering
from ..model.beliefs import OddsRatio
from ..model.coupling import Distance
from ..model.families.base import Block
from ..model.families.categorical import Categorical
from ..model.families.counts import Counts
from ..model.families.discriminative import Discriminative
from ..model.families.gaussian import Gaussian
from ..model.families.group import Group
from ..model.families.mixture import Mixture
from ..model.families.student_t import StudentT
from ..model.priors import Prior
from ..model.screening import Correlation, Screening, Verdict
from ..model.spec import Spec
from ..posterior.diagnosis import Diagnosis
from ..shapes.text.pretrained import Text
from ..table.column import Column
from ..table.encoders.base import ENCODERS, Encoder
from ..table.encoders.guess import Guess
from ..table.scaling import Scaler
from ..table.schema import Schema

# Loading builds these types and the user's block_types, and nothing else that a file may name.
RECORDS: dict[str, tuple[type, str]] = {
    "Column": (
        Column,
        "name reference n_distinct tied scaler whole levels limits code_limits extent small "
        "grouping own",
    ),
    "Correlation": (Correlation, "value discriminative generative high"),
    "Diagnosis": (
        Diagnosis,
        "max_rhat min_ess divergences feature_rhat feature_ess notes inference "
        "approximation_error logit_shares rivals_sought in_force min_tail_ess doubts "
        "tried mode_weights",
    ),
    "Distance": (Distance, "sigma"),
    "Guess": (Guess, "confidence"),
    "OddsRatio": (OddsRatio, "column values between class_"),
    "Scaler": (Scaler, "mean sd power power_mean power_sd"),
    "Schema": (Schema, "names named scaling encoders ignored"),
    "Screening": (Screening, "verdicts correlation"),
    "Spec": (
        Spec,
        "schema classes label_counts n_unlabeled n_empty blocks coupling by_class class_prior "
        "priors constants weight_nu smooth label_noise raters term_constants digests "
        "waves rules added picked positives order beliefs",
    ),
    "Text": (Text, "model revision descriptions"),
    "Verdict": (Verdict, "column block test p_value reason"),
}
# A file lists a spec's `gathering` among the spec's own fields: by its name there, each field's.
GATHERING_FIELDS = {
    "by_class": "by_class",
    "class_prior": "class_prior",
    "label_noise": "label_noise",
    "raters": "raters",
    "rules": "rules",
    "picked": "picked_by_campaign",
    "positives": "positives_only",
    "order": "order",
}
# Fields that a file may leave out. Campaigns hold these records too, and pass through no migration.
_DEFAULTS: dict[str, dict[str, Any]] = {"Text": {"revision": None, "descriptions": None}}
_MOST_FLOATS_AS_DIGITS = 1000  # a larger array is written as its bytes, which is shorter
_BLOCKS = (Categorical, Counts, Discriminative, Gaussian, Group, Mixture, StudentT)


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


def records(state: Any, tag: str) -> Iterator[Any]:
    """The content of everything with this tag in an encoded state, to be changed in place."""
    if isinstance(state, dict):
        if state.get("type") == tag:
            yield state["value"]
        else:
            yield from records(list(state.values()), tag)
    elif isinstance(state, list):
        for part in state:
            yield from records(part, tag)


def _split(value: Any) -> tuple[str, Any]:
    if isinstance(value, tuple):
        return "tuple", encode(list(value))
    if isinstance(value, Mapping | pd.Series):
        return "dict", [[encode(key), encode(item)] for key, item in value.items()]
    if isinstance(value, np.ndarray):
        if value.size > _MOST_FLOATS_AS_DIGITS and value.dtype.kind == "f":
            packed = base64.b64encode(value.tobytes()).decode()
            return "packed", {"dtype": value.dtype.str, "shape": list(value.shape), "data": packed}
        data = encode(value.tolist()) if value.dtype == object else value.tolist()
        return "array", {"dtype": value.dtype.str, "data": data}
    if isinstance(value, Prior):
        return "Prior", value.to_dict()
    if isinstance(value, Block):
        tag = "Block" if type(value) in _BLOCKS else "UserBlock"
        fields = {key: encode(item) for key, item in vars(value).items()}
        return tag, {"class": type(value).__name__, "fields": fields}
    if isinstance(value, Encoder):
        return "Encoder", encode([value.kind, value.name, value.columns, value.state])
    for tag, (kind, names) in RECORDS.items():
        if isinstance(value, kind):
            return tag, {name: encode(_field(value, name)) for name in names.split()}
    raise ValueError(
        f"{value!r} cannot be saved. A block's attributes must be numbers, strings, arrays, or "
        "lists, tuples and dicts of them."
    )


def _field(record: Any, name: str) -> Any:
    """The value that a file keeps under this name."""
    if isinstance(record, Spec) and name in GATHERING_FIELDS:
        return getattr(record.gathering, GATHERING_FIELDS[name])
    return getattr(record, name)


def _from_fields(kind: type, fields: dict[str, Any]) -> Any:
    """A record, from the values that `_field` gave."""
    if kind is not Spec:
        return kind(**fields)
    gathering = Gathering(**{ours: fields[saved] for saved, ours in GATHERING_FIELDS.items()})
    own = {name: value for name, value in fields.items() if name not in GATHERING_FIELDS}
    return Spec(**own, gathering=gathering)


def decode(state: Any, block_types: Iterable[type[Block]] = ()) -> Any:
    """The inverse of `encode`."""
    known: dict[str, dict[str, type[Block]]] = {
        "Block": {kind.__name__: kind for kind in _BLOCKS},
        "UserBlock": {kind.__name__: kind for kind in block_types},
    }

    def build(item: Any) -> Any:
        if isinstance(item, list):
            return [build(part) for part in item]
        if not isinstance(item, dict):
            return item
        tag, content = item["type"], item["value"]
        if tag == "tuple":
            return tuple(build(content))
        if tag == "dict":
            return dict(build(content))
        if tag == "array":
            return np.array(content["data"], dtype=content["dtype"])
        if tag == "packed":
            flat = np.frombuffer(base64.b64decode(content["data"]), content["dtype"])
            return flat.reshape(content["shape"]).copy()
        if tag == "Prior":
            return Prior.from_dict(content)
        if tag == "Encoder":
            encoder_kind, name, columns, learned = build(content)
            return ENCODERS[encoder_kind](name, columns, learned)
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
        kind, names = RECORDS[tag]
        fields = _DEFAULTS.get(tag, {}) | content
        return _from_fields(kind, {name: build(fields[name]) for name in names.split()})

    return build(state)
