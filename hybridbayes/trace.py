"""Draws of a model's free variables, made into datasets that ArviZ reads."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import xarray as xr

from .data.training import Training
from .sampling.graphs import PYTENSOR_LOCK, Evaluator

_BATCH = 2**19  # free values at a time


def to_dataset(model: pm.Model, free: Mapping[str, np.ndarray], n_chains: int) -> xr.Dataset:
    """The free variables, given with one axis of draws, and the deterministics that follow."""
    with PYTENSOR_LOCK:
        evaluator = Evaluator(model.deterministics, model.free_RVs)
    inputs = [free[rv.name] for rv in model.free_RVs]
    n_draws = len(inputs[0])
    step = int(np.clip(_BATCH // sum(array[0].size for array in inputs), 1, 500))
    values: dict[str, np.ndarray] = {}
    for start in range(0, n_draws, step):
        results = evaluator([array[start : start + step] for array in inputs])
        for variable, result in zip(model.deterministics, results, strict=True):
            if not start:
                values[variable.name] = np.empty((n_draws, *result.shape[1:]))
            values[variable.name][start : start + step] = result

    variables, coords = {}, {"chain": np.arange(n_chains), "draw": np.arange(n_draws // n_chains)}
    for name, array in {**values, **free}.items():
        dims = model.named_vars_to_dims.get(name, ())
        variables[name] = ("chain", "draw", *dims), array.reshape(n_chains, -1, *array.shape[1:])
        coords |= {dim: np.array(model.coords[dim]) for dim in dims}
    return xr.Dataset(variables, coords)


def data_groups(
    training: Training, log_likelihood: np.ndarray, n_chains: int
) -> dict[str, xr.Dataset]:
    """The groups that hold the training rows, or something for each of them."""
    rows = {"labeled_row": np.arange(training.n_labeled)}
    pointwise = log_likelihood.reshape(n_chains, -1, training.n_labeled)
    sampled = {"chain": np.arange(n_chains), "draw": np.arange(pointwise.shape[1])}
    return {
        "log_likelihood": xr.Dataset({"label": ((*sampled, *rows), pointwise)}, sampled | rows),
        "observed_data": xr.Dataset({"label": (tuple(rows), training.labeled().labels)}, rows),
        "constant_data": xr.Dataset({"x": (("row", "column"), training.raw)}),
    }


def training_from(idata: xr.DataTree) -> Training | None:
    """The inverse of `data_groups`, or None if the rows were left out."""
    if "constant_data" not in idata.children:
        return None
    raw, labels = idata["constant_data"]["x"].to_numpy(), idata["observed_data"]["label"].to_numpy()
    return Training(raw, np.pad(labels, (0, len(raw) - len(labels)), constant_values=-1))
