"""θ and θ′ as people read them, added to a model as deterministic variables."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .algebra import contrasts
from .blocks.family import Scope
from .joint import Parameters, encode_rows, logits_for
from .priors import constant
from .spec import Spec


def add_reported(spec: Spec, params: Parameters, raw: np.ndarray) -> None:
    """Add `intercept` and `weights`, `class_proportions` or `beta`, and each block's parameters."""
    model = pm.modelcontext(None)
    model.add_coord("statistic", spec.statistic_names)
    theta = _theta(spec, params, raw)
    pm.Deterministic("intercept", theta[:, 0], dims="class_")
    pm.Deterministic("weights", theta[:, 1:], dims=("class_", "statistic"))

    if params.beta is not None and spec.has_predictors:
        beta = params.beta
        if spec.by_class:
            beta = pt.inc_subtensor(beta[:, 0], params.shift)[:, :-1]
        pm.Deterministic("beta", beta - beta.mean(axis=0), dims=("class_", "predictor"))
    logits = params.population
    if logits is None and params.beta is not None and not spec.has_predictors:
        logits = params.beta[:, 0]
    if logits is not None:
        pm.Deterministic("class_proportions", pt.exp(logits) / pt.exp(logits).sum(), dims="class_")

    for family in spec.modelled:
        report = family.report(params.blocks[family.name], Scope(family.name, spec.priors))
        for key, (value, dims) in report.items():
            if value not in model.free_RVs:
                pm.Deterministic(f"{family.name}_{key}", value, dims=dims or None)


def _theta(spec: Spec, params: Parameters, raw: np.ndarray) -> pt.TensorVariable:
    """The weights of the logits on T, summing to zero over the classes.

    They are read off a few probe rows by least squares. For exponential families the logits are
    linear in T, so this is exact and no family has to supply its w(θ′). For the others it is the
    best linear summary.
    """
    probes = _probes(spec, raw)
    rows = {key: constant(value) for key, value in encode_rows(spec, probes).items()}
    t = spec.standardized(probes)
    # Centring keeps the intercept out of the directions that no row can see.
    mean = t[1:].mean(axis=1)
    slopes = np.linalg.pinv(t[1:] - mean[:, None], rcond=1e-9)
    solution = np.column_stack([1 / t.shape[1] - slopes @ mean, slopes])
    basis = contrasts(len(spec.classes))
    logits = logits_for(spec, params, rows, "population")
    return constant(basis @ basis.T) @ logits @ constant(solution)


def _probes(spec: Spec, raw: np.ndarray) -> np.ndarray:
    """Rows that mix each column's observed values at random, whatever the table's row order."""
    n_probes = 2 * len(spec.statistics) + 30
    rng = np.random.default_rng(0)
    probes = np.empty((n_probes, raw.shape[1]))
    for j, x in enumerate(raw.T):
        distinct = np.unique(x[~np.isnan(x)])
        evenly = (np.arange(n_probes) + 0.5) / n_probes * len(distinct)
        probes[:, j] = rng.permutation(distinct[evenly.astype(int)])
    if spec.has_predictors:
        # A number's indicator of being missing has a weight too.
        first = spec.families[0]
        for j, gappy in zip(spec.positions(first), first.constants["incomplete"], strict=True):
            if gappy and not spec.schema.columns[j].levels:
                probes[rng.choice(n_probes, n_probes // 4, replace=False), j] = np.nan
    return probes
