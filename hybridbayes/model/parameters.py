"""A model's variables, declared term by term."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable

from ..labels.rows import Rows
from .coupling import Tie, declare_tie
from .equations import tied
from .evidence import declare_confusion
from .families.family import Family
from .kernels import DEFAULT_KERNELS
from .priors import Prior
from .spec import Spec
from .terms import KINDS, terms_of
from .terms.base import Params, Term
from .terms.linear import WEIGHT_NU


@dataclass(frozen=True)
class Parameters:
    """The tie, each term's parameters and free variables by its name, and the raters' confusion."""

    tie: Tie
    terms: Sequence[Term]
    declared: Mapping[str, Params]
    owned: Mapping[str, list[str]]
    confusion: TensorVariable | None

    def logits(
        self, part: Callable[[Term, Params], TensorVariable], terms: Iterable[Term]
    ) -> TensorVariable:
        """The sum of these terms' parts, each scaled by its side of the tie."""
        sides: dict[str, TensorVariable] = {"generative": 0.0, "own": 0.0, "free": 0.0}
        for term in terms:
            sides[term.side] += part(term, self.declared[term.name])
        return tied(self.tie, sides["generative"], sides["own"]) + sides["free"]


def declare_terms(
    spec: Spec, terms: Iterable[Term]
) -> tuple[dict[str, Params], dict[str, list[str]]]:
    """Add the terms' variables to the current model. Return their parameters and those names."""
    model = pm.modelcontext(None)
    model.add_coords({"class_": spec.classes.tolist(), "contrast": range(len(spec.classes) - 1)})
    declared: dict[str, Params] = {}
    owned = {}
    for term in terms:
        before = len(model.free_RVs)
        declared[term.name] = term.declare(declared)
        owned[term.name] = [rv.name for rv in model.free_RVs[before:]]
    return declared, owned


def declare_parameters(spec: Spec, terms: Sequence[Term]) -> Parameters:
    """Add all priors to the current model."""
    tie = declare_tie(spec.coupling)
    declared, owned = declare_terms(spec, terms)
    params = Parameters(tie, terms, declared, owned, declare_confusion(spec))
    for term in terms:
        term.settle(params)
    return params


def complete(spec: Spec, rows: Rows, priors: Any, screened: Collection[Family] = ()) -> Spec:
    """A copy with the default priors but for those in `priors`, and with the terms' constants."""
    chosen = _choose_priors(spec, priors, screened)
    weight_nu = WEIGHT_NU if "weight_scale" in chosen else None
    spec = replace(spec, priors=chosen, weight_nu=weight_nu, kernels=DEFAULT_KERNELS)
    repeated, _ = rows.repeated
    constants = {term.name: term.calibrate(repeated) for term in terms_of(spec)}
    return replace(spec, term_constants=constants)


def _choose_priors(spec: Spec, given: Any, screened: Collection[Family]) -> dict[str, Prior]:
    """The terms' default priors, with the user's in their place."""
    if given is None:
        given = {}
    if not isinstance(given, Mapping):
        raise ValueError(f"priors must be a dict of names and hb.Prior, not {given!r}.")
    owners = {name: term for term in terms_of(spec) for name in term.default_priors()}
    chosen = {name: term.default_priors()[name] for name, term in owners.items()}
    allowed = _prior_names(spec, screened)
    for name, prior in given.items():
        if name not in allowed:
            raise ValueError(f"priors names {name!r}, but this model's are {sorted(chosen)}.")
        if name in owners:
            owners[name].check_prior(name, prior)
            chosen[name] = prior
    return chosen


def _prior_names(spec: Spec, screened: Collection[Family]) -> set[str]:
    """Also those that the coupling or the screening leaves out, since searches vary both."""
    with_both_sides = replace(spec, coupling=0.5)
    of_terms = {name for kind in KINDS for name in kind(with_both_sides).default_priors()}
    of_screened = {f"{f.name}_{key}" for f in screened for key in f.default_priors(n_rows=1)}
    return {"beta", "beta_scale"} | of_terms | of_screened
