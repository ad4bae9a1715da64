"""Simulated labels and features, laid out for ArviZ's predictive checks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from scipy import special

from ..backend.graphs import INTERPRETED, Evaluator, building
from ..model.evidence import Truncation
from ..model.joint import Joint
from .posterior import Posterior, evenly
from .trace import to_dataset

_RESERVED = ("label", "row", "labeled_row", "chain", "draw")
_MOST_CELLS = 5 * 10**7  # 400 MB of predictive draws


def prior_predictive(joint: Joint, n_draws: int, rng: np.random.Generator) -> xr.DataTree:
    """Draws of the priors, and tables simulated from them."""
    prior = to_dataset(joint.pymc, _draw_prior(joint.pymc, n_draws, rng), 1)
    idata = xr.DataTree.from_dict({"prior": prior})
    idata["prior_predictive"], idata["observed_data"] = simulate(Posterior(joint, idata), rng)
    return idata


def _draw_prior(model: pm.Model, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A prior may be truncated by its transform, so draws beyond that are replaced."""
    variables = model.free_RVs
    with building():
        stand_ins = [rv.type() for rv in variables]
        bounded = [
            transform.forward(value, *rv.owner.inputs)
            for rv, value in zip(variables, stand_ins, strict=True)
            if isinstance(transform := model.rvs_to_transforms[rv], Truncation)
        ]
        inside = Evaluator(bounded, stand_ins)
    kept: list[list[np.ndarray]] = []
    for _ in range(100):
        with building():
            drawn = pm.draw(variables, max(n_draws, 2), rng, mode=INTERPRETED)
        values = [value[:n_draws] for value in drawn]
        valid = ~np.isnan([np.zeros(n_draws), *inside(values)]).any(axis=0)
        kept.append([value[valid] for value in values])
        if sum(len(batch[0]) for batch in kept) >= n_draws:
            joined = (np.concatenate(parts)[:n_draws] for parts in zip(*kept, strict=True))
            return {rv.name: value for rv, value in zip(variables, joined, strict=True)}
    raise ValueError("Nearly all of a prior lies beyond the values that its variable may take.")


def posterior_predictive(posterior: Posterior, rng: np.random.Generator) -> xr.DataTree:
    """A copy of the draws with simulated tables, thinned if those would be large."""
    sizes = posterior.dataset.sizes
    most = max(1, _MOST_CELLS // (posterior.rows.raw.size * sizes["chain"]))
    result = posterior.idata.isel(draw=evenly(sizes["draw"], most), missing_dims="ignore")
    thinned = Posterior(posterior.joint, result)
    result["posterior_predictive"], result["observed_data"] = simulate(thinned, rng)
    return result


def simulate(posterior: Posterior, rng: np.random.Generator) -> tuple[xr.Dataset, xr.Dataset]:
    """Replicate both factors of equation 5 for each draw; and the observed values to match.

    Labels come from p(c | x, θ) at the labeled rows' own features, and x_G from p(x_G | x_D, θ′)
    for every row. Vague labels and raters' answers have no one value to replicate.
    """
    spec, training, draws = posterior.spec, posterior.rows, posterior.dataset
    shape, labeled = (draws.sizes["chain"], draws.sizes["draw"]), training.labeled()
    simulated, observed = {}, {}
    if labeled.plain:
        confusion = np.exp(posterior.joint.predictor.evidence(posterior.draws, labeled.answers))
        p = confusion.mT @ posterior.probabilities(labeled.raw, "sample")
        labels = _choose(p / p.sum(axis=1, keepdims=True), rng).reshape(*shape, -1)
        key = {"levels": [str(label) for label in spec.classes]}
        simulated["label"] = xr.Variable(("chain", "draw", "labeled_row"), labels, key)
        observed["label"] = xr.Variable("labeled_row", labeled.labels, key)

    classes: Any = _choose(_class_shares(posterior), rng) if spec.modelled else []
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
        for j, (column, at) in enumerate(zip(family.columns, spec.positions(family), strict=True)):
            name = str(column.name).replace("/", "_")  # a DataTree reads a slash as a path
            while name in simulated or name in _RESERVED:
                name += "_"
            scaler = column.scaler if family.scaled else None
            values = scaler.backward(x[..., j]) if scaler else x[..., j]
            key = {"levels": [str(level) for level in column.levels]} if column.levels else {}
            values = values.astype(int) if family.discrete else values
            simulated[name] = xr.Variable(("chain", "draw", "row"), values, key)
            observed[name] = xr.Variable("row", training.raw[:, at], key)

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


def _class_shares(posterior: Posterior) -> np.ndarray:
    """p(k | x_D, θ′) as (draw, class, row)."""
    spec, training, draws = posterior.spec, posterior.rows, posterior.dataset
    if spec.conditioned:
        logits = _flat(draws["beta"]) @ spec.standardized(training.raw, spec.conditioned)
    else:
        logits = np.log(_flat(draws["class_proportions"]))[:, :, None] + np.zeros(len(training.raw))
    if spec.gathering.by_class:
        to_sample = np.log(spec.label_counts / _flat(draws["class_proportions"]))
        logits[:, :, : training.n_labeled] += to_sample[:, :, None]
    return special.softmax(logits, axis=1)
