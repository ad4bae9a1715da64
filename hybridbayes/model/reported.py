"""θ and θ′ as people read them, added to a model as deterministic variables."""

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ..backend.graphs import constant
from .evidence import report_confusion
from .families.contrasts import contrasts
from .parameters import Parameters
from .spec import Spec
from .terms.base import Params, Term, constants

# Least squares needs more probe rows than statistics, also where some of them coincide.
_PROBES_PER_STATISTIC = 2
_SPARE_PROBES = 30


def add_reported(spec: Spec, params: Parameters, raw: np.ndarray) -> frozenset[str]:
    """Add `intercept`, `weights` and what each term reports. Return the names that are θ′'s."""
    model = pm.modelcontext(None)
    theta = _theta(spec, params, raw)
    pm.Deterministic("intercept", theta[:, 0], dims="class_")
    if spec.statistics:
        model.add_coord("statistic", spec.statistic_names)
        pm.Deterministic("weights", theta[:, 1:], dims=("class_", "statistic"))
    report_confusion(spec, params.confusion)
    of_features: set[str] = set()
    for term in params.terms:
        before = set(model.named_vars)
        term.report(params.declared[term.name])
        if term.of_features:
            of_features |= set(model.named_vars) - before
    return frozenset(of_features)


def _theta(spec: Spec, params: Parameters, raw: np.ndarray) -> TensorVariable:
    """The weights of the logits on T, summing to zero over the classes.

    They are read off a few probe rows by least squares. For exponential families the logits are
    linear in T, so this is exact and no family has to supply its w(θ′). For the others it is the
    best linear summary. The smooth part and the groups are left out.
    """
    probes = _probes(spec, raw)
    t = spec.standardized(probes)
    # Centring keeps the intercept out of the directions that no row can see.
    mean = t[1:].mean(axis=1)
    slopes = np.linalg.pinv(t[1:] - mean[:, None], rcond=1e-9)
    solution = np.column_stack([1 / t.shape[1] - slopes @ mean, slopes])

    def part(term: Term, own: Params) -> TensorVariable:
        if "weights" in own:
            return own["weights"] @ constant(term.design(probes) @ solution)
        return term.logits(own, constants(term.encode(probes))) @ constant(solution)

    basis = contrasts(len(spec.classes))
    terms = [term for term in params.terms if term.in_weights]
    return constant(basis @ basis.T) @ params.logits(part, terms)


def _probes(spec: Spec, raw: np.ndarray) -> np.ndarray:
    """Rows that mix each column's observed values at random, whatever the table's row order."""
    n_probes = _PROBES_PER_STATISTIC * len(spec.statistics) + _SPARE_PROBES
    rng = np.random.default_rng(0)
    probes = np.full((n_probes, raw.shape[1]), np.nan)
    for j, x in enumerate(raw.T):
        if spec.schema.columns[j].own:
            continue
        distinct = np.unique(x[~np.isnan(x)])
        evenly = (np.arange(n_probes) + 0.5) / n_probes * len(distinct)
        probes[:, j] = rng.permutation(distinct[evenly.astype(int)])
    for family in spec.conditioned:
        # A number's indicator of being missing has a weight too.
        for j, incomplete in zip(
            spec.positions(family), family.constants["incomplete"], strict=True
        ):
            if incomplete and not spec.schema.columns[j].levels:
                probes[rng.choice(n_probes, n_probes // 4, replace=False), j] = np.nan
    return probes
