"""θ′, the model of the features, and the logits that it implies."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ...backend.graphs import constant
from ...backend.kernels.softmax import logsumexp, summed_logsumexp, tiled
from ...labels.rows import Rows
from ..equations import log_feature_density, log_joint
from ..families.family import Arrays, Family, Pair, Scope, Tensors
from ..priors import Prior, check_prior, declare
from .base import Params, Term, constants
from .class_shares import ClassShares, report_proportions
from .widths import narrowing, prior_factors

_BETA = Prior("Normal", mu=0, sigma=1)
_BETA_SPREAD = 1.5  # the most that all of x_D's weights together have by default, in logits
_BETA_SCALE = Prior("LogNormal", mu=-0.3, sigma=0.8)
# Unlabeled rows are of use only if classes lie far apart, so a block's prior expects that. With
# none, and no weights of θ's own to temper the logits, it must allow for classes that overlap.
_NEARER = np.log(0.5)  # added to the mean of the log separation
_WIDER_SD = 0.8  # its sd then
_SEPARATION = "separation"  # that prior's key in a family


class _Density(NamedTuple):
    """Some rows' (class, row) terms of equation 1, and their equation 6."""

    terms: TensorVariable
    total: TensorVariable


class Features(Term):
    """Equation 1, whose β has one value for the labeled rows and one for the population.

    The two differ, in their intercept, only where labels were gathered by class.
    """

    name = "features"
    side = "generative"
    of_features = in_weights = True

    @property
    def applies(self) -> bool:
        return self.spec.uses_features

    @property
    def _has_beta(self) -> bool:
        """With no x_D, β is the class shares alone, which gathering by class supplies."""
        return bool(self.spec.conditioned) or not self.spec.gathering.by_class

    @property
    def _linear(self) -> bool:
        return all(family.linear for family in self.spec.modelled)

    @property
    def separations(self) -> list[str]:
        """The names of the blocks' scales of how far apart the classes lie.

        Each has a spurious mode at 0, where all that it scales is 0 too.
        """
        names = (f"{family.name}_{_SEPARATION}" for family in self.spec.modelled)
        return [name for name in names if name in self.spec.priors]

    def default_priors(self) -> dict[str, Prior]:
        own = {"beta": _BETA} if self._has_beta else {}
        if self.spec.conditioned and not self.spec.has_own_weights:
            own["beta_scale"] = _BETA_SCALE  # nothing else could size x_D's weights
        for family in self.spec.modelled:
            own |= {f"{family.name}_{key}": prior for key, prior in self._priors_of(family).items()}
        return own

    def _priors_of(self, family: Family) -> dict[str, Prior]:
        priors = family.default_priors(self.spec.n_labeled + self.spec.n_unlabeled)
        separation = priors.get(_SEPARATION)
        untempered = not (self.spec.has_own_weights or self.spec.n_unlabeled)
        if untempered and separation is not None and separation.name == "LogNormal":
            mu = separation.params["mu"] + _NEARER
            return priors | {_SEPARATION: Prior("LogNormal", mu=mu, sigma=_WIDER_SD)}
        return priors

    def check_prior(self, name: str, prior: Prior) -> None:
        if name in ("beta", "beta_scale"):
            check_prior(prior, name, lower=-np.inf if name == "beta" else 0)
        for family in self.spec.modelled:
            for key in family.default_priors(1):
                if name == f"{family.name}_{key}":
                    family.check_prior(key, prior)

    def calibrate(self, rows: Rows) -> Arrays:
        factors = prior_factors(self.spec.conditioned)
        if self.spec.priors.get("beta") == _BETA:
            factors = factors * min(1, _BETA_SPREAD * narrowing(factors))
        return {"factors": np.r_[1.0, factors]}

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        spec = self.spec
        if self._has_beta:
            beta = self._declare_beta()
        else:
            beta = constant(np.zeros((len(spec.classes), 1)))
        params: Params = {"sample": beta, "population": beta}
        if shares := earlier.get(ClassShares.name):
            params = {key: pt.inc_subtensor(beta[:, :1], shares[key]) for key in params}
        params["blocks"] = {f.name: f.parameters(self._scope(f)) for f in spec.modelled}
        if self._linear:
            params["weights"] = self._weights(params, "sample")
        return params

    def _declare_beta(self) -> TensorVariable:
        """As (class, predictor), with the intercept first."""
        priors = self.spec.priors
        factors = self.constants["factors"]
        names = ["intercept", *self.spec.statistic_names[: len(factors) - 1]]
        pm.modelcontext(None).add_coord("predictor", names)
        free = declare(priors["beta"], "beta_contrasts", ("contrast", "predictor"))
        sizes = constant(factors)
        if "beta_scale" in priors:
            is_slope = constant(np.arange(len(factors)) > 0) * 1.0
            scale = declare(priors["beta_scale"], "beta_scale")
            sizes *= 1 + is_slope * (scale - 1)
        return self.basis @ (free * sizes)

    def _scope(self, family: Family) -> Scope:
        return Scope(family.name, self.spec.priors)

    def _weights(self, params: Params, of: str) -> TensorVariable:
        """Equation 1 for complete rows, as weights on the `design`."""
        parts = [f.linear_terms(params["blocks"][f.name]) for f in self.spec.modelled]
        slopes = [slope for slope, _ in parts]
        intercept = log_joint(params[of][:, :1], [intercept for _, intercept in parts])
        return pt.concatenate([intercept, params[of][:, 1:], *slopes], axis=1)

    def report(self, params: Params) -> None:
        beta = params["population"]
        if self.spec.conditioned:
            pm.Deterministic("beta", beta - beta.mean(axis=0), dims=("class_", "predictor"))
        elif self._has_beta:
            report_proportions(beta[:, 0])
        for family in self.spec.modelled:
            scope = self._scope(family)
            for key, (value, dims) in family.report(params["blocks"][family.name], scope).items():
                if value not in pm.modelcontext(None).free_RVs:
                    pm.Deterministic(scope.claim(key), value, dims=dims if dims else None)

    def _predictors(self, raw: np.ndarray) -> np.ndarray:
        return self.spec.standardized(raw, self.spec.conditioned)

    def design(self, raw: np.ndarray) -> np.ndarray:
        columns = [np.nan_to_num(self.spec.view(family, raw)).T for family in self.spec.modelled]
        return np.vstack([self._predictors(raw), *columns])

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        positions = [j for family in self.spec.modelled for j in self.spec.positions(family)]
        return np.isnan(raw)[:, positions].any(axis=1) | (not self._linear)

    def encode(self, raw: np.ndarray) -> Arrays:
        rows = {"predictors": self._predictors(raw)}
        for family in self.spec.modelled:
            encoded = family.encode(self.spec.view(family, raw))
            rows |= {f"{family.name}:{key}": value for key, value in encoded.items()}
        return rows

    def _joint(self, params: Params, rows: Tensors, of: str) -> Pair:
        """Equation 1: terms for each class and row, and the blocks' class-free total."""
        parts = []
        for family in self.spec.modelled:
            prefix = f"{family.name}:"
            data = {key.removeprefix(prefix): rows[key] for key in rows if key.startswith(prefix)}
            parts.append(family.log_density(params["blocks"][family.name], data))
        terms = log_joint(params[of] @ rows["predictors"], [terms for terms, _ in parts])
        return terms, sum(total for _, total in parts)

    def logits(self, params: Params, rows: Tensors) -> TensorVariable:
        terms, _ = self._joint(params, rows, "sample")
        return terms

    def observe(self, params: Params, rows: Rows) -> TensorVariable:
        if not self.spec.modelled:
            return super().observe(params, rows)
        repeated, unit = rows.repeated
        labeled = self._density(params, self.encode(repeated.labeled().raw), "sample")
        total = labeled.total + self._unlabeled(params, repeated.raw[repeated.n_labeled :])
        if rows.counts is None:
            pm.Potential("features", total)
            return self.basis.T @ labeled.terms
        pm.Potential("features", constant(unit) * total)
        return super().observe(params, rows)  # each row once, and not as often as it counts

    def _density(self, params: Params, encoded: Arrays, of: str, n: int | None = None) -> _Density:
        """With `n`, only the first n rows get terms, but the class-free part is of all rows."""
        # Rows with the same x_D, which is all of them when there is none, share one normaliser.
        predictors = encoded["predictors"]
        keys = np.random.default_rng(0).random(len(predictors)) @ predictors
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        normalisers = logsumexp(params[of] @ constant(predictors[:, first]))
        if n is not None:
            encoded = _first_rows(encoded, n)
        terms, total = self._joint(params, constants(encoded), of)
        total -= (constant(counts.astype(float)) * normalisers).sum()
        return _Density(terms, log_feature_density(terms) + total)

    def _unlabeled(self, params: Params, raw: np.ndarray) -> TensorVariable:
        """Their equation 6. If it is linear, complete rows go by tiles that stay in the cache."""
        if not self._linear:
            return self._density(params, self.encode(raw), "population").total
        incomplete = self.irregular(raw)
        n_incomplete = int(incomplete.sum())
        incomplete_first = np.argsort(~incomplete, kind="stable")
        encoded = self.encode(raw[incomplete_first])
        keys = ["predictors", *(f"{family.name}:x_by_column" for family in self.spec.modelled)]
        design = np.vstack([encoded[key][:, n_incomplete:] for key in keys])
        tiles = constant(tiled(design))
        of_complete = summed_logsumexp(self._weights(params, "population"), tiles)
        return self._density(params, encoded, "population", n_incomplete).total + of_complete


def _first_rows(encoded: Arrays, n: int) -> Arrays:
    """Linear families' data with the first n rows' own values, and the sums over all rows."""
    cut = dict(encoded)
    for key, values in encoded.items():
        if key == "predictors" or key.endswith(":x_by_column"):
            cut[key] = values[:, :n]
        elif key.endswith(":x"):
            cut[key] = values[:n]
    return cut
