"""θ′, the model of the features, and the logits that it implies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...backend.graphs import constant
from ...backend.kernels.softmax import logsumexp, summed_logsumexp, tiled
from ...labels.rows import Rows
from ..equations import log_feature_density, log_joint
from ..families.family import Arrays, Family, Scope, Tensors
from ..priors import Prior, check_prior, declare
from .base import Params, Term, constants
from .class_shares import ClassShares, report_proportions
from .widths import narrowing, prior_factors

_BETA = Prior("Normal", mu=0, sigma=1)
_BETA_SPREAD, _BETA_SCALE = 1.5, Prior("LogNormal", mu=-0.3, sigma=0.8)
# Unlabeled rows are of use only if classes lie far apart, so a block's prior expects that. With
# none, and no weights of θ's own to temper the logits, it must allow for classes that overlap.
_NEARER, _DOUBT = np.log(0.5), 0.8
_SEPARATION = "separation"  # that prior's key in a family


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
            return priors | {_SEPARATION: Prior("LogNormal", mu=mu, sigma=_DOUBT)}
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
        spec, factors = self.spec, self.constants["factors"]
        if self._has_beta:
            names = ["intercept", *spec.statistic_names[: len(factors) - 1]]
            pm.modelcontext(None).add_coord("predictor", names)
            free = declare(spec.priors["beta"], "beta_contrasts", ("contrast", "predictor"))
            sizes = constant(factors)
            if "beta_scale" in spec.priors:
                slopes = constant(np.arange(len(factors)) > 0) * 1.0
                sizes *= 1 + slopes * (declare(spec.priors["beta_scale"], "beta_scale") - 1)
            beta = self.basis @ (free * sizes)
        else:
            beta = constant(np.zeros((len(spec.classes), 1)))
        params: Params = {"sample": beta, "population": beta}
        if shares := earlier.get(ClassShares.name):
            params = {key: pt.inc_subtensor(beta[:, :1], shares[key]) for key in params}
        params["blocks"] = {f.name: f.parameters(self._scope(f)) for f in spec.modelled}
        if self._linear:
            params["weights"] = self._weights(params, "sample")
        return params

    def _scope(self, family: Family) -> Scope:
        return Scope(family.name, self.spec.priors)

    def _weights(self, params: Params, of: str) -> Any:
        """Equation 1 for complete rows, as weights on the `design`."""
        parts = [f.linear_terms(params["blocks"][f.name]) for f in self.spec.modelled]
        intercept = log_joint(params[of][:, :1], [part[1] for part in parts])
        return pt.concatenate([intercept, params[of][:, 1:], *(part[0] for part in parts)], axis=1)

    def report(self, params: Params) -> None:
        beta, model = params["population"], pm.modelcontext(None)
        if self.spec.conditioned:
            pm.Deterministic("beta", beta - beta.mean(axis=0), dims=("class_", "predictor"))
        elif self._has_beta:
            report_proportions(beta[:, 0])
        for family in self.spec.modelled:
            scope = self._scope(family)
            for key, (value, dims) in family.report(params["blocks"][family.name], scope).items():
                if value not in model.free_RVs:
                    pm.Deterministic(scope.claim(key), value, dims=dims or None)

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

    def _joint(self, params: Params, rows: Tensors, of: str) -> tuple[Any, Any]:
        """Equation 1: terms for each class and row, and the blocks' class-free total."""
        parts = []
        for family in self.spec.modelled:
            prefix = f"{family.name}:"
            data = {key.removeprefix(prefix): rows[key] for key in rows if key.startswith(prefix)}
            parts.append(family.log_density(params["blocks"][family.name], data))
        terms = log_joint(params[of] @ rows["predictors"], [part[0] for part in parts])
        return terms, sum(part[1] for part in parts)

    def logits(self, params: Params, rows: Tensors) -> Any:
        return self._joint(params, rows, "sample")[0]

    def observe(self, params: Params, rows: Rows) -> Any:
        if not self.spec.modelled:
            return super().observe(params, rows)
        many, unit = rows.repeated
        logits, of_labeled = self._density(params, self.encode(many.labeled().raw), "sample")
        total = of_labeled + self._unlabeled(params, many.raw[many.n_labeled :])
        pm.Potential("features", total if rows.counts is None else constant(unit) * total)
        return self.basis.T @ logits if rows.counts is None else super().observe(params, rows)

    def _density(self, params: Params, encoded: Arrays, of: str, n: int | None = None) -> Any:
        """The terms of the first `n` rows, and their equation 6 with all rows' class-free part."""
        # Rows with the same x_D, which is all of them when there is none, share one normaliser.
        predictors = encoded["predictors"]
        keys = np.random.default_rng(0).random(len(predictors)) @ predictors
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        normalisers = logsumexp(params[of] @ constant(predictors[:, first]))
        for key in encoded if n is not None else ():
            if key == "predictors" or key.endswith(":x_by_column"):
                encoded[key] = encoded[key][:, :n]
            elif key.endswith(":x"):
                encoded[key] = encoded[key][:n]
        terms, total = self._joint(params, constants(encoded), of)
        total -= (constant(counts * 1.0) * normalisers).sum()
        return terms, log_feature_density(terms) + total

    def _unlabeled(self, params: Params, raw: np.ndarray) -> Any:
        """Their equation 6. If it is linear, complete rows go by tiles that stay in the cache."""
        if not self._linear:
            return self._density(params, self.encode(raw), "population")[1]
        gaps = self.irregular(raw)
        encoded, n = self.encode(raw[np.argsort(~gaps, kind="stable")]), int(gaps.sum())
        keys = ["predictors", *(f"{family.name}:x_by_column" for family in self.spec.modelled)]
        tiles = constant(tiled(np.vstack([encoded[key][:, n:] for key in keys])))
        complete = summed_logsumexp(self._weights(params, "population"), tiles)
        return self._density(params, encoded, "population", n)[1] + complete
