"""A model's variables, declared term by term."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pymc as pm

from ..labels.rows import Rows
from .coupling import Tie, declare_tie
from .equations import tied
from .evidence import declare_confusion
from .families.family import Family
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
    confusion: Any

    def logits(self, part: Callable[[Term, Params], Any], terms: Iterable[Term]) -> Any:
        """The sum of these terms' parts, each scaled by its side of the tie."""
        sides: dict[str, Any] = {"generative": 0.0, "own": 0.0, "free": 0.0}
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
    params = Parameters(tie, terms, *declare_terms(spec, terms), declare_confusion(spec))
    for term in terms:
        term.settle(params)
    return params


def complete(spec: Spec, rows: Rows, priors: Any, screened: Collection[Family] = ()) -> Spec:
    """A copy with the default priors but for those in `priors`, and with the terms' constants."""
    if not isinstance(priors, Mapping | None):
        raise ValueError(f"priors must be a dict of names and hb.Prior, not {priors!r}.")
    owners = {name: term for term in terms_of(spec) for name in term.default_priors()}
    chosen: dict[str, Prior] = {n: term.default_priors()[n] for n, term in owners.items()}
    # A prior that the coupling or the screening leaves out is no mistake: searches vary both.
    learned = replace(spec, coupling=0.5)
    known = {
        "beta",
        "beta_scale",
        *(name for kind in KINDS for name in kind(learned).default_priors()),
    }
    known |= {f"{family.name}_{key}" for family in screened for key in family.default_priors(1)}
    for name, prior in (priors or {}).items():
        if name not in known:
            raise ValueError(f"priors names {name!r}, but this model's are {sorted(chosen)}.")
        if name in owners:
            owners[name].check_prior(name, prior)
            chosen[name] = prior
    spec = replace(spec, priors=chosen, weight_nu=WEIGHT_NU if "weight_scale" in chosen else None)
    rows = rows.repeated[0]
    return replace(spec, term_constants={t.name: t.calibrate(rows) for t in terms_of(spec)})
