"""s ⊙ ε, the weights on T that θ adds to those of the feature model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ...backend.graphs import constant
from ...labels.rows import Rows
from ..coupling import Distance
from ..families.family import Arrays
from ..priors import Prior, check_prior, declare
from .amplitudes import information, posterior_sd
from .base import Params, Pool, Term
from .guesses import Guesses
from .heavy_tails import HeavyTailed, ShortTails
from .widths import narrowing, prior_factors


class _TotalScale(NamedTuple):
    """A log-normal prior on the scale of all of a table's weights together, in logits."""

    median: float
    log_sd: float


# Often a few columns decide the class, and heavy tails let their weights alone be large.
WEIGHT_NU = 4.0
_INTERCEPT_SCALE = 2.0
_LEAST_INTERCEPT_SCALE = 0.7  # where guesses show that the classes are about equally common
_SCALE_ALONE = _TotalScale(median=1.0, log_sd=0.9)
# A smooth part takes some, so that adding one does not make the prior surer of each row's class.
_SCALE_WITH_SMOOTH = _TotalScale(median=0.45, log_sd=1.3)
# The log odds of a factor on the linear and smooth parts together. Each may be next to 0 by itself,
# but all would seldom be at once, as they should where the columns say nothing. The factor stops
# at 1, since one that could grow would trade off with their own sizes, and mix slowly.
_SIGNAL = Prior("Normal", mu=1.5, sigma=4)
# More labels can switch each part off without it, and pin its product with each size, which leaves
# NUTS a ridge. So it is then held at 1. TensorVariable sooner, useless columns would cost too much.
_LABELS_FOR_FULL_SIGNAL = 80
_FULL_SIGNAL = Prior("Normal", mu=20, sigma=1)


class Linear(Term):
    """Under a `Distance`, σ is the only scale. It also declares the smooth part's `signal`."""

    name = "linear"
    in_weights = True

    @property
    def applies(self) -> bool:
        return self.spec.has_own_weights

    @property
    def unwatched(self) -> tuple[str, ...]:
        return ("epsilon", "weight_scale")

    def default_priors(self) -> dict[str, Prior]:
        if isinstance(self.spec.coupling, Distance) or not self.spec.statistics:
            return {}
        total = _SCALE_WITH_SMOOTH if self.spec.smooth else _SCALE_ALONE
        median = total.median * narrowing(prior_factors(self.spec.families))
        priors = {
            "weight_scale": Prior("LogNormal", mu=round(np.log(median), 3), sigma=total.log_sd)
        }
        if self.spec.smooth:
            few_labels = self.spec.n_labeled < _LABELS_FOR_FULL_SIGNAL
            priors["signal"] = _SIGNAL if few_labels else _FULL_SIGNAL
        return priors

    def check_prior(self, name: str, prior: Prior) -> None:
        check_prior(prior, name, lower=-np.inf if name == "signal" else 0)

    def calibrate(self, rows: Rows) -> Arrays:
        factors = prior_factors(self.spec.families)
        if isinstance(self.spec.coupling, Distance):
            # σ means the same for every standardised weight, save those that few rows show.
            sizes = np.concatenate([family.constants["t_size"] for family in self.spec.families])
            factors = np.minimum(1, 2 * sizes)
        found = {"factors": factors, "information": np.array(information(self.spec, rows))}
        unevenness = Guesses(self.spec).unevenness(rows.raw)
        if unevenness is not None:
            scale = np.clip(2 * unevenness, _LEAST_INTERCEPT_SCALE, _INTERCEPT_SCALE)
            found["intercept"] = np.array(scale)
        return found

    @property
    def _intercept_scale(self) -> float:
        return float(self.constants.get("intercept", _INTERCEPT_SCALE))

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        pm.modelcontext(None).add_coord("term", ["intercept", *self.spec.statistic_names])
        prior = self.spec.priors.get("signal")
        signal = pm.math.sigmoid(declare(prior, "signal")) if prior else 1.0
        scales = self._declare_scales(signal)
        epsilon = self._declare_epsilon(scales)
        return self.from_contrasts(scales * epsilon) | {"signal": signal}

    def _declare_epsilon(self, scales: TensorVariable) -> TensorVariable:
        spec = self.spec
        dims = ("contrast", "term")
        if spec.weight_nu is None:
            return pm.Normal("epsilon", dims=dims)
        center = constant(np.zeros((len(spec.classes) - 1, 1 + len(spec.statistics))))
        nu = constant(spec.weight_nu)
        step = posterior_sd(scales, self.constants["information"])
        return HeavyTailed("epsilon", center, nu, step, dims=dims, default_transform=ShortTails())

    def _declare_scales(self, signal: TensorVariable) -> TensorVariable:
        """S for each entry of T: fixed for the intercept, and learned for each block and order."""
        spec = self.spec
        factors = self.constants["factors"]
        if "weight_scale" not in spec.priors:
            return constant(np.r_[1.0 if len(factors) else self._intercept_scale, factors])
        groups = self._groups
        distinct = list(dict.fromkeys(groups))
        pm.modelcontext(None).add_coord("weight_group", distinct)
        scales = signal * declare(spec.priors["weight_scale"], "weight_scale", ("weight_group",))
        # The intercept comes first. Its factor is 0, so it does not matter whose scale it gets.
        owners = constant([0, *map(distinct.index, groups)])
        fixed = constant(np.r_[self._intercept_scale, np.zeros_like(factors)])
        return scales[owners] * constant(np.r_[0.0, factors]) + fixed

    @property
    def _groups(self) -> list[str]:
        """Which scale each statistic has."""
        return [
            f"{family.name} quadratic" if entry.order > 1 else family.name
            for family, entry in self.spec.statistics
        ]

    def pools(self) -> list[Pool]:
        groups = np.array(self._groups)
        factors = self.constants["factors"]
        found = [Pool(None, np.arange(1), np.array([self._intercept_scale]))]
        for group in dict.fromkeys(self._groups):
            entries = np.flatnonzero(groups == group)
            found.append(Pool(self.spec.priors.get("weight_scale"), 1 + entries, factors[entries]))
        return found

    def from_pools(
        self, amplitudes: np.ndarray, weights: np.ndarray, rivals: np.ndarray | None
    ) -> Arrays:
        for j, pool in enumerate(self.pools()):
            amplitude = amplitudes[:, j, None, None] if pool.prior else 1.0
            weights[:, :, pool.entries] /= amplitude * pool.sds.clip(1e-12)
        signal = np.full(len(weights), _FULL_SIGNAL.params["mu"], dtype=float)
        return {"epsilon": weights, "weight_scale": amplitudes[:, 1:], "signal": signal}

    def design(self, raw: np.ndarray) -> np.ndarray:
        return self.spec.standardized(raw)
