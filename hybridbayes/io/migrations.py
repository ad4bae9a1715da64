"""From each older saved format to the next, so that nothing else need know of them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..labels.raters import plain_answers
from ..model.coupling import Distance, is_learned
from ..model.families.base import Block
from ..model.families.family import Arrays, Family, Statistic
from ..model.spec import Spec
from ..posterior.trace import constant_data
from ..shapes.geometry import IS_MISSING, SCALED, STANDARDIZED, Geometry
from ..table.column import Column
from ..table.encoders.category import Category, Grouping
from ..table.encoders.number import Number
from ..table.schema import Schema
from .format_6 import columns, text_models
from .schema import decode, encode, records

type State = dict[str, Any]

_LIMIT_SDS_OF_2 = 100  # beyond them a cell is wild, where the training range is unknown
# In standard deviations, where format 3 clipped the coordinates of a row.
_SMOOTH_CLIP_OF_3 = 2.5
_CLUSTER_CLIP_OF_3 = 4


def upgrade(
    state: State, idata: xr.DataTree, version: int, blocks: tuple[type[Block], ...]
) -> None:
    """Bring a file's JSON state and its draws up to the current format, in place."""
    for step in _STEPS[version - 1 :]:
        step(state, idata, blocks)


def _add(fields: State, **values: Any) -> None:
    fields.update({name: encode(value) for name, value in values.items()})


def _from_1(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    """Its ε was normal."""
    _add(state["spec"]["value"], weight_nu=None)


def _from_2(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    """It had no limits for wild cells, no smooth part, only plain labels, and only full NUTS."""
    everything = (-np.inf, np.inf)
    for column in records(state["spec"], "Column"):
        limits = everything
        if scaler := decode(column["scaler"]):
            # The training range was not kept. Ties shrink the sd, but not the honest range.
            reach = _LIMIT_SDS_OF_2 * scaler.sd / (1 - column["tied"]) ** 0.5
            limits = (scaler.mean - reach, scaler.mean + reach)
        _add(column, limits=limits, code_limits=everything, extent=None, small=0.0, grouping=False)

    fields = state["spec"]["value"]
    _add(fields, smooth=False, label_noise=0.0, raters=(), term_constants={}, digests={})
    spec = _spec_of_3(state, blocks)
    state["spec"] = encode(_with_factors_of_2(spec))

    added = {"smooth": False, "label_noise": 0, "keep_outliers": False, "inference": "nuts"}
    state["params"]["value"] += map(list, added.items())
    in_force = () if spec.uses_features else ("coupling=0",)
    _add(state["diagnosis"]["value"], inference="nuts", approximation_error=None, logit_shares=())
    _add(state["diagnosis"]["value"], rivals_sought=True, in_force=in_force)

    if "constant_data" in idata.children:  # the user's index was not kept
        raw = idata["constant_data"]["x"].to_numpy()
        answers = plain_answers(len(spec.classes))
        positions = np.arange(len(raw))
        idata["constant_data"] = constant_data(raw, answers, pd.Index(positions), positions)


def _with_factors_of_2(spec: Spec) -> Spec:
    """Its priors scaled only the weights of levels and of quadratic terms."""
    spreads = np.concatenate([family.constants["t_sd"] for family in spec.families])
    own = [
        _factor_of_2(family, entry, spread)
        for spread, (family, entry) in zip(spreads, spec.statistics, strict=True)
    ]
    linear = np.ones(len(own)) if isinstance(spec.coupling, Distance) else np.array(own, float)
    beta = np.ones(1 + sum(len(family.statistics()) for family in spec.conditioned))
    return replace(
        spec,
        constants={
            name: known | {"t_size": np.ones(len(known["t_sd"]))}
            for name, known in spec.constants.items()
        },
        term_constants={"linear": {"factors": linear}, "features": {"factors": beta}},
    )


def _factor_of_2(family: Family, entry: Statistic, spread: float) -> float:
    if entry.is_level:
        return 2 * spread
    return 1 if entry.order == 1 else family.d**-0.5


def _encoder_of_3(column: Column) -> Number | Category | Grouping:
    if column.scaler:
        return Number(column.name, (column,))
    if column.grouping:
        return Grouping(column.name, (column,))
    return Category(column.name, (column,))


def _spec_of_3(state: State, blocks: tuple[type[Block], ...]) -> Spec:
    """Up to format 3, each of the user's columns was one of the model's, and no rater a rule."""
    fields = state["spec"]["value"]
    schema = fields["schema"]["value"]
    if "columns" in schema:
        for column in records(schema["columns"], "Column"):
            _add(column, own=False)
        _add(schema, encoders=tuple(map(_encoder_of_3, decode(schema.pop("columns")))))
    _add(fields, waves=0, rules=(), added=(), picked=False, positives=False, order=(), beliefs=())
    return decode(state["spec"], blocks)


class _Coordinate(NamedTuple):
    """As in a `Geometry`. The statistic is `shift` plus `unit` times what it takes."""

    source: int
    takes: int
    shift: float = 0
    unit: float = 1


def _coordinates_of_3(spec: Spec, family: Family) -> list[_Coordinate]:
    """One for each of a family's statistics."""
    found = []
    for i, (j, column) in enumerate(zip(spec.positions(family), family.columns, strict=True)):
        if not column.scaler:
            first = 1 if len(column.levels) == 2 else 0  # two levels have one indicator
            found += [_Coordinate(j, level) for level in range(first, len(column.levels))]
            continue
        if family.scaled:
            found.append(_Coordinate(j, SCALED))
        else:
            found.append(_Coordinate(j, STANDARDIZED, column.scaler.mean, column.scaler.sd))
        if family in spec.conditioned and family.constants["incomplete"][i]:
            found.append(_Coordinate(j, IS_MISSING))
    # Statistics of second order had a stretch of 0, so any coordinate can hold their place.
    n_second_order = len(family.statistics()) - len(found)
    return found + [_Coordinate(source=0, takes=0)] * n_second_order


def _smooth_geometry_of_3(spec: Spec) -> Arrays:
    """Its coordinates were the standardised statistics of first order."""
    coordinates = [c for family in spec.families for c in _coordinates_of_3(spec, family)]
    source, takes, shift, unit = np.array(coordinates, dtype=float).T
    mean = np.concatenate([family.constants["t_mean"] for family in spec.families])
    sd = np.concatenate([family.constants["t_sd"] for family in spec.families])
    stretch = spec.term_constants["smooth"]["stretch"]
    used = stretch != 0
    return Geometry(
        source[used].astype(int),
        takes[used].astype(int),
        ((mean - shift) / unit)[used],
        (unit / sd * stretch)[used],
        np.array(_SMOOTH_CLIP_OF_3),
    )._asdict()


def _cluster_stretch_of_3(column: Column) -> float:
    if column.levels:
        return 0.6
    return 1 if column.continuous else 0.3


def _cluster_of_3(schema: Schema, saved: xr.DataTree) -> Arrays:
    """It had a geometry of its own, and a group in the file."""
    plain = Geometry.plain(schema)
    stretch = np.array([_cluster_stretch_of_3(schema.columns[j]) for j in plain.source])
    geometry = plain._replace(
        takes=plain.takes.clip(SCALED), stretch=stretch, farthest=_CLUSTER_CLIP_OF_3 * stretch
    )
    names = {"middle": "center", "radius": "radius", "share": "share"}
    return geometry._asdict() | {new: saved[old].to_numpy() for new, old in names.items()}


def _from_3(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    """It had no encoders, several geometries, no tail ESS, and did not mark serious notes."""
    spec = _spec_of_3(state, blocks)
    diagnosis = state["diagnosis"]["value"]
    for term in {"linear", "smooth"} & set(spec.term_constants):  # their weights were plain
        spec.term_constants[term]["information"] = np.array(0.0)
    if spec.smooth:
        spec.term_constants["smooth"].update(_smooth_geometry_of_3(spec))
    if "unlabeled_cluster" in idata.children:
        cluster = _cluster_of_3(spec.schema, idata.children["unlabeled_cluster"])
        spec = replace(spec, digests={**spec.digests, "cluster": cluster})
        del idata["unlabeled_cluster"]
    state["spec"] = encode(spec)
    serious = {"other mode", "unlabeled cluster", "repeated labels"}
    if spec.gathering.shares_from_clusters or not is_learned(spec.coupling):
        serious.add("contradiction")
    doubts = tuple(topic for topic, _ in decode(diagnosis["notes"]) if topic in serious)
    _add(diagnosis, min_tail_ess=None, doubts=doubts, tried=(), mode_weights=())


def _from_4(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    """Its smooth part had no patches. `restore_spec` lists the kernels it has, so all stays."""


def _from_5(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    """It had no `signal`. That is declared only where it has a prior, so all stays."""


def _from_6(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    columns.upgrade(state)
    text_models.upgrade(state)


def _from_7(state: State, idata: xr.DataTree, blocks: tuple[type[Block], ...]) -> None:
    """It had no guesses. Only a text whose state has them gives clues, so all stays."""


# The step from version n is at n − 1.
_STEPS = _from_1, _from_2, _from_3, _from_4, _from_5, _from_6, _from_7
