"""Equation 5, the joint q, as a PyMC model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import pymc as pm
from pytensor.tensor import TensorVariable

from ..backend.graphs import building, constant
from ..backend.kernels.kernel import teach_pytensor
from ..labels.rows import Rows
from .equations import log_label_probability
from .evidence import UNWATCHED, Label, SureLabel, evidence_of, label_weights
from .parameters import Parameters, declare_parameters
from .positives import pin_share
from .prediction import Predictor
from .reported import add_reported
from .spec import Spec
from .terms import terms_of
from .terms.base import Term


class Declared(NamedTuple):
    """A model's parameters, its labeled rows' logits, and the answers' evidence."""

    params: Parameters
    logits: TensorVariable
    evidence: TensorVariable


class _Built(NamedTuple):
    """A PyMC model, with the names of the variables that it was built with, and of θ′'s."""

    model: pm.Model
    own_names: frozenset[str]
    of_features: frozenset[str]


def declare_logits(spec: Spec, terms: Sequence[Term], rows: Rows) -> Declared:
    """The priors, and equation 6 for every row, which the terms add."""
    params = declare_parameters(spec, terms)
    in_sample = [term for term in terms if term.in_sample]
    in_contrasts = params.logits(lambda term, own: term.observe(own, rows), in_sample)
    logits = in_sample[0].basis @ in_contrasts
    return Declared(params, logits, evidence_of(spec, params.confusion, rows))


def declare_labels(spec: Spec, declared: Declared, rows: Rows) -> None:
    """Equation 4 for each label, which completes equation 5."""
    logits, evidence = declared.logits, declared.evidence
    sure = spec.gathering.labels_are_sure(rows)
    pm.modelcontext(None).add_coord("labeled_row", range(rows.n_labeled))
    codes = rows.labeled().labels
    observed = pm.Data("label_codes", codes, dims="labeled_row")
    likelihood = SureLabel if sure else Label
    likelihood("label", logits, evidence, observed=observed, dims="labeled_row")
    weights = label_weights(spec, rows)
    if (weights != 1).any():
        each = log_label_probability(logits, evidence[:, constant(codes)], sure)
        pm.Potential("repeats", (constant(weights - 1) * each).sum())
    if spec.gathering.pins_mean_probability:
        pin_share(spec, logits, weights)


class Joint:
    """A spec with its training rows, which a fit that was saved without them lacks."""

    def __init__(self, spec: Spec, rows: Rows | None) -> None:
        self.spec = spec
        self._rows = rows

    @property
    def has_rows(self) -> bool:
        """Whether `rows` is there."""
        return self._rows is not None

    @property
    def rows(self) -> Rows:
        """The training rows."""
        if self._rows is None:
            raise ValueError(
                "This needs the training rows, and the fit was saved without them. Save it with "
                "include_data=True, or fit again."
            )
        return self._rows

    @cached_property
    def _built(self) -> _Built:
        rows = self.rows
        teach_pytensor()
        with building(), pm.Model(model=None) as model:
            declared = declare_logits(self.spec, terms_of(self.spec), rows)
            declare_labels(self.spec, declared, rows)
            of_features = add_reported(self.spec, declared.params, rows.raw)
        of_features |= self.predictor.of_features
        return _Built(model, frozenset(model.named_vars), of_features)

    @property
    def pymc(self) -> pm.Model:
        """The model's one definition. Users may add to it."""
        return self._built.model

    @property
    def added(self) -> list[str]:
        """The random variables and potentials that the user has added."""
        variables = [*self.pymc.basic_RVs, *self.pymc.potentials]
        own_names = self._built.own_names
        return [variable.name for variable in variables if variable.name not in own_names]

    @property
    def recorded(self) -> Spec:
        """The spec, with the names of the user's additions, whose definitions are not kept."""
        is_built = "_built" in vars(self)  # until then, nothing can have been added
        now = self.added if is_built else []
        return replace(self.spec, added=tuple(dict.fromkeys([*self.spec.added, *now])))

    @property
    def of_features(self) -> frozenset[str]:
        """The names of θ′'s variables."""
        return self._built.of_features

    @property
    def unwatched(self) -> set[str]:
        """The variables whose mixing shows in others."""
        return {*UNWATCHED, *(name for term in terms_of(self.spec) for name in term.unwatched)}

    def readable(self, names: Iterable[Any]) -> list[str]:
        """Those of the draws' variables that are about the classifier, and mean something alone."""
        features = tuple(f"{family.name}_" for family in self.spec.modelled)
        hidden = self.unwatched | self.predictor.of_features | {"beta", "class_proportions"}
        return [name for name in names if name not in hidden and not name.startswith(features)]

    @cached_property
    def predictor(self) -> Predictor:
        """The same equations, for new rows."""
        return Predictor(self.spec)

    def __getstate__(self) -> dict[str, Any]:
        return {"spec": self.recorded, "_rows": self._rows}
