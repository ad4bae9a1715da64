"""Draws of a model's free variables, made into a DataTree that ArviZ reads."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from ..backend.graphs import Evaluator, building
from ..labels.rows import Rows
from ..model.joint import Joint
from ..table.frames import writable_index
from .posterior import Posterior

# The deterministics are worked out in batches, whose intermediate arrays take little memory.
_VALUES_PER_BATCH = 2**19
_MOST_DRAWS_PER_BATCH = 500
# ArviZ cannot fit a tail to equal weights, so log likelihoods this near 0 are spread over it.
_CERTAIN = 1e-10


def to_dataset(model: pm.Model, free: Mapping[str, np.ndarray], n_chains: int) -> xr.Dataset:
    """The free variables, given with one axis of draws, and the deterministics that follow."""
    # In one piece each, so that no `Posterior` has to copy them.
    free = {name: np.ascontiguousarray(array) for name, array in free.items()}
    n_draws = len(next(iter(free.values())))
    coords = {"chain": np.arange(n_chains), "draw": np.arange(n_draws // n_chains)}
    variables = {}
    for name, array in {**_deterministics(model, free), **free}.items():
        shape = array.shape[1:]
        dims = _dims_of(model, name, len(shape))
        variables[name] = ("chain", "draw", *dims), array.reshape(n_chains, -1, *shape)
        for dim, length in zip(dims, shape, strict=True):
            labels = model.coords.get(dim)
            coords[dim] = np.array(labels if labels else range(length))
    return xr.Dataset(variables, coords)


def _deterministics(model: pm.Model, free: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    with building():
        evaluator = Evaluator(model.deterministics, model.free_RVs)
    inputs = [free[rv.name] for rv in model.free_RVs]
    n_draws = len(inputs[0])
    per_draw = sum(array[0].size for array in inputs)
    step = int(np.clip(_VALUES_PER_BATCH // per_draw, 1, _MOST_DRAWS_PER_BATCH))
    values: dict[str, np.ndarray] = {}
    for start in range(0, n_draws, step):
        results = evaluator([array[start : start + step] for array in inputs])
        for variable, result in zip(model.deterministics, results, strict=True):
            if start == 0:
                values[variable.name] = np.empty((n_draws, *result.shape[1:]), result.dtype)
            values[variable.name][start : start + step] = result
    return values


def _dims_of(model: pm.Model, name: str, n_axes: int) -> list[str]:
    """A variable's dims, with ArviZ's default names for those that have none."""
    given = dict(enumerate(model.named_vars_to_dims.get(name, ())))
    return [given[axis] if given.get(axis) else f"{name}_dim_{axis}" for axis in range(n_axes)]


def from_draws(
    joint: Joint, free: Mapping[str, np.ndarray], n_chains: int, stats: xr.Dataset | None = None
) -> Posterior:
    """The posterior, without the groups that `with_rows` adds."""
    idata = xr.DataTree.from_dict({"posterior": to_dataset(joint.pymc, free, n_chains)})
    if stats is not None:
        idata["sample_stats"] = stats
    return Posterior(joint, idata)


def with_rows(posterior: Posterior) -> Posterior:
    """Add the groups that hold the training rows, or something for each of them."""
    idata, rows = posterior.idata, posterior.rows
    n_chains = posterior.dataset.sizes["chain"]
    pointwise = posterior.log_likelihood(rows.labeled()) * rows.labeled().times
    spread = -_CERTAIN * np.random.default_rng(0).random((len(pointwise), 1))
    pointwise = np.where(pointwise > -_CERTAIN, spread, pointwise)
    pointwise = pointwise.reshape(n_chains, -1, rows.n_labeled)

    labeled = {"labeled_row": np.arange(rows.n_labeled)}
    coords = {dim: posterior.dataset[dim].to_numpy() for dim in ("chain", "draw")} | labeled
    idata["log_likelihood"] = xr.Dataset({"label": (tuple(coords), pointwise)}, coords)
    idata["observed_data"] = xr.Dataset({"label": ("labeled_row", rows.labeled().labels)}, labeled)
    idata["constant_data"] = constant_data(rows.raw, rows.answers, rows.index, rows.positions)
    if rows.counts is not None:
        idata["constant_data"]["sample_weight"] = xr.DataArray(rows.counts, dims="row")
    if rows.originals is not None:
        idata["constant_data"]["row_original"] = xr.DataArray(rows.originals, dims="row")
    return posterior


def constant_data(
    raw: np.ndarray, answers: np.ndarray, index: pd.Index, positions: np.ndarray
) -> xr.Dataset:
    """All of the training rows but their labels."""
    levels = (index.get_level_values(j) for j in range(index.nlevels))
    return xr.Dataset(
        {
            "x": (("row", "column"), raw),
            "answers": (("label_code", "source", "allowed"), answers),
            **{_level_key(j): _to_variable(level) for j, level in enumerate(levels)},
            "row_position": ("row", positions),
        }
    )


def _level_key(j: int) -> str:
    """The variable that holds the j-th level of the user's index."""
    return "row_name" if j == 0 else f"row_name{j}"


def _to_variable(level: pd.Index) -> xr.Variable:
    """One level of the user's index, with its name and time zone."""
    attrs = {"name": level.name} if isinstance(level.name, str) else {}
    if isinstance(level, pd.DatetimeIndex) and level.tz is not None:
        zone = getattr(level.tz, "key", None)  # a fixed offset has no name
        attrs["zone"] = "UTC" if zone is None else zone
        level = level.tz_convert(None)
    return xr.Variable("row", writable_index(level).to_numpy(), attrs)


def _to_level(variable: xr.Variable) -> pd.Index:
    level = pd.Index(variable.values, name=variable.attrs.get("name"))
    zone = variable.attrs.get("zone")
    return pd.DatetimeIndex(level, tz="UTC").tz_convert(zone) if zone else level


def rows_from(idata: xr.DataTree) -> Rows | None:
    """The training rows in a DataTree, or None if they were left out."""
    if "constant_data" not in idata.children:
        return None
    data = idata["constant_data"]
    labels = idata["observed_data"]["label"].to_numpy()
    raw, answers, positions = (data[name].to_numpy() for name in ("x", "answers", "row_position"))
    n_levels = sum(str(name).startswith("row_name") for name in data.variables)
    levels = [_to_level(data[_level_key(j)].variable) for j in range(n_levels)]
    index = levels[0] if n_levels == 1 else pd.MultiIndex.from_arrays(levels)
    labels = np.pad(labels, (0, len(raw) - len(labels)), constant_values=-1)
    counts = data["sample_weight"].to_numpy() if "sample_weight" in data else None
    originals = data["row_original"].to_numpy() if "row_original" in data else None
    return Rows(raw, labels, answers, index, positions, counts=counts, originals=originals)
