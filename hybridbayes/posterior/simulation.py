"""Simulated labels and features, laid out for ArviZ's predictive checks."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import xarray as xr
from scipy import special

from ..backend.graphs import INTERPRETED, Evaluator, building
from ..model.evidence import Truncation
from ..model.families.family import Family
from ..model.joint import Joint
from ..table.column import Column
from .posterior import Posterior, evenly
from .trace import to_dataset

_RESERVED = ("label", "row", "labeled_row", "chain", "draw")
_MOST_SIMULATED_CELLS = 5 * 10**7  # 400 MB
_MOST_REDRAWS = 100  # so a truncation may cut off up to about 99% of a prior


def prior_predictive(joint: Joint, n_draws: int, rng: np.random.Generator) -> xr.DataTree:
    """Draws of the priors, and tables simulated from them."""
    prior = to_dataset(joint.pymc, _draw_prior(joint.pymc, n_draws, rng), n_chains=1)
    idata = xr.DataTree.from_dict({"prior": prior})
    idata["prior_predictive"], idata["observed_data"] = simulate(Posterior(joint, idata), rng)
    return idata


def _draw_prior(model: pm.Model, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A prior may be truncated by its transform, so draws beyond that are replaced."""
    variables = model.free_RVs
    with building():
        stand_ins = [rv.type() for rv in variables]
        transforms = [model.rvs_to_transforms[rv] for rv in variables]
        bounded = [
            transform.forward(value, *rv.owner.inputs)
            for rv, transform, value in zip(variables, transforms, stand_ins, strict=True)
            if isinstance(transform, Truncation)
        ]
        inside = Evaluator(bounded, stand_ins)  # NaN beyond the bounds
    kept: list[list[np.ndarray]] = []
    for _ in range(_MOST_REDRAWS):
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
    most = max(1, _MOST_SIMULATED_CELLS // (posterior.rows.raw.size * sizes["chain"]))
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
    shape = (draws.sizes["chain"], draws.sizes["draw"])
    labeled = training.labeled()
    simulated, observed = {}, {}
    if labeled.plain:
        labels = _simulate_labels(posterior, rng).reshape(*shape, -1)
        attrs = {"levels": [str(label) for label in spec.classes]}
        simulated["label"] = xr.Variable(("chain", "draw", "labeled_row"), labels, attrs)
        observed["label"] = xr.Variable("labeled_row", labeled.labels, attrs)

    for column, position, values in _simulate_columns(posterior, rng):
        name = str(column.name).replace("/", "_")  # a DataTree reads a slash as a path
        while name in simulated or name in _RESERVED:
            name += "_"
        attrs = {"levels": [str(level) for level in column.levels]} if column.levels else {}
        simulated[name] = xr.Variable(("chain", "draw", "row"), values.reshape(*shape, -1), attrs)
        observed[name] = xr.Variable("row", training.raw[:, position], attrs)

    sizes = {"labeled_row": len(labeled.raw), "row": len(training.raw)}
    used = {dim for variable in observed.values() for dim in variable.dims}
    coords = {dim: np.arange(size) for dim, size in sizes.items() if dim in used}
    sampled = {dim: draws[dim] for dim in ("chain", "draw")}
    return xr.Dataset(simulated, sampled | coords), xr.Dataset(observed, coords)


def _simulate_labels(posterior: Posterior, rng: np.random.Generator) -> np.ndarray:
    """The labeled rows' label codes, as (draw, row)."""
    labeled = posterior.rows.labeled()
    confusion = np.exp(posterior.joint.predictor.evidence(posterior.draws, labeled.answers))
    p = confusion.mT @ posterior.probabilities(labeled.raw, "sample")
    return _choose(p / p.sum(axis=1, keepdims=True), rng)


def _simulate_columns(
    posterior: Posterior, rng: np.random.Generator
) -> Iterator[tuple[Column, int, np.ndarray]]:
    """Each modelled column, its place in a raw matrix, and (draw, row) values in its own units."""
    spec = posterior.spec
    if not spec.modelled:
        return
    classes = _choose(_class_shares(posterior), rng)
    for family in spec.modelled:
        x = _simulate_block(family, posterior.dataset, classes, rng)
        if x is None:
            continue
        positions = spec.positions(family)
        for j, column in enumerate(family.columns):
            values = x[..., j]
            if family.scaled and column.scaler:
                values = column.scaler.backward(values)
            if family.discrete:
                values = values.astype(int)
            yield column, positions[j], values


def _simulate_block(
    family: Family, draws: xr.Dataset, classes: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """As (draw, row, column), or None if the family cannot draw."""
    prefix = f"{family.name}_"
    reported = {
        str(name).removeprefix(prefix): _flat(draws[name])
        for name in draws.data_vars
        if str(name).startswith(prefix)
    }
    tables = []
    for i, of_draw in enumerate(classes):
        table = family.random(of_draw, {key: values[i] for key, values in reported.items()}, rng)
        if table is None:
            return None
        tables.append(table)
    return np.reshape(tables, (*classes.shape, family.d))


def _flat(variable: xr.DataArray) -> np.ndarray:
    values = variable.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(-1, *values.shape[2:])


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
