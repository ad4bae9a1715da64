"""Simulated labels and features, laid out for ArviZ's predictive checks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .algebra import logsumexp_and_softmax
from .data.training import Training
from .prediction import Predictor
from .spec import Spec

_RESERVED = ("label", "row", "labeled_row", "chain", "draw")


def simulate(
    spec: Spec,
    predictor: Predictor,
    training: Training,
    draws: xr.Dataset,
    rng: np.random.Generator,
) -> tuple[xr.Dataset, xr.Dataset]:
    """Replicate both factors of equation 5 for each draw; and the observed values to match.

    Labels come from p(c | x, θ) at the labelled rows' own features, and x_G from p(x_G | x_D, θ′)
    for every row.
    """
    shape = (draws.sizes["chain"], draws.sizes["draw"])
    labeled = training.labeled()
    p = predictor.probabilities(predictor.stack(draws), labeled.raw, "sample")
    labels = _choose(p, rng).reshape(*shape, -1)
    key = {"levels": [str(label) for label in spec.classes]}
    simulated = {"label": xr.Variable(("chain", "draw", "labeled_row"), labels, key)}
    observed = {"label": xr.Variable("labeled_row", labeled.labels, key)}

    classes: Any = _choose(_class_shares(spec, training, draws), rng) if spec.modelled else []
    for family in spec.modelled:
        prefix = f"{family.name}_"
        reported = {
            str(name).removeprefix(prefix): _flat(draws[name])
            for name in draws.data_vars
            if str(name).startswith(prefix)
        }
        rows: list[Any] = [family.random(c, _one(reported, i), rng) for i, c in enumerate(classes)]
        if rows[0] is None:
            continue
        x = np.reshape(rows, (*shape, len(training.raw), family.d))
        for j, (column, position) in enumerate(
            zip(family.columns, spec.positions(family), strict=True)
        ):
            name = str(column.name).replace("/", "_")  # a DataTree reads a slash as a path
            while name in simulated or name in _RESERVED:
                name += "_"
            values = (
                column.scaler.backward(x[..., j]) if family.scaled and column.scaler else x[..., j]
            )
            key = {"levels": [str(level) for level in column.levels]} if column.levels else {}
            values = values.astype(int) if family.discrete else values
            simulated[name] = xr.Variable(("chain", "draw", "row"), values, key)
            observed[name] = xr.Variable("row", training.raw[:, position], key)

    sizes = {"labeled_row": len(labeled.raw), "row": len(training.raw)}
    used = {dim for variable in observed.values() for dim in variable.dims}
    coords = {dim: np.arange(size) for dim, size in sizes.items() if dim in used}
    sampled = {dim: draws[dim] for dim in ("chain", "draw")}
    return xr.Dataset(simulated, sampled | coords), xr.Dataset(observed, coords)


def _flat(variable: xr.DataArray) -> np.ndarray:
    values = variable.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(-1, *values.shape[2:])


def _one(arrays: Mapping[str, np.ndarray], i: int) -> dict[str, np.ndarray]:
    return {name: array[i] for name, array in arrays.items()}


def _choose(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A class for each draw and row."""
    return rng.multinomial(1, probabilities.transpose(0, 2, 1)).argmax(axis=2)


def _class_shares(spec: Spec, training: Training, draws: xr.Dataset) -> np.ndarray:
    """p(k | x_D, θ′) as (draw, class, row)."""
    if spec.has_predictors:
        logits = _flat(draws["beta"]) @ spec.standardized(training.raw, spec.families[:1])
    else:
        logits = np.log(_flat(draws["class_proportions"]))[:, :, None] + np.zeros(len(training.raw))
    if spec.by_class:
        to_sample = np.log(spec.label_counts / _flat(draws["class_proportions"]))
        logits[:, :, : training.n_labeled] += to_sample[:, :, None]
    return logsumexp_and_softmax(logits)[1]
