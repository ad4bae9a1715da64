"""What every way of inferring takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from ..arguments import check_count, check_fraction, check_seed
from ..backend.chains import Chains
from ..backend.density import Density
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior

DRAWS = 1000
TUNE = 200
CHAINS = 4
TARGET_ACCEPT = 0.9

_INITS = ("mode", "dispersed")
_JITTER = 0.02  # the sd of the noise on each chain's start


@dataclass(frozen=True, kw_only=True)
class Options:
    """The sampler's options, by the estimators' names for them."""

    draws: int = DRAWS
    tune: int = TUNE
    chains: int = CHAINS
    target_accept: float = TARGET_ACCEPT
    init: str = "mode"
    inference: str = "nuts"
    random_state: Any = None
    progressbar: bool = True

    def checked(self) -> Self:
        """A valid copy, whose `random_state` is an integer."""
        if not isinstance(self.init, str) or self.init not in _INITS:
            raise ValueError(f"init must be one of {_INITS}, not {self.init!r}.")
        return replace(
            self,
            draws=check_count("draws", self.draws),
            tune=check_count("tune", self.tune),
            chains=check_count("chains", self.chains),
            target_accept=check_fraction("target_accept", self.target_accept),
            random_state=int(check_seed(self.random_state).integers(2**63)),
            progressbar=bool(self.progressbar),
        )


class Fit(NamedTuple):
    """A posterior, and the checks of its chains."""

    posterior: Posterior
    diagnosis: Diagnosis


class Problem(NamedTuple):
    """What a route gives NUTS. `finish` makes a posterior of (draw, coordinate) points."""

    density: Density
    start: Callable[[np.random.Generator], np.ndarray]
    finish: Callable[[np.ndarray, xr.Dataset], Posterior]
    low_rank: bool = False  # it undoes correlated columns, but is slow over a smooth part
    target_accept: float | None = None  # in place of the options'

    def chains(self, options: Options, longest_stride: int) -> Chains:
        """Each starts a little apart, since nutpie cannot start where a gradient is exactly 0."""

        def jittered(seed: int) -> np.ndarray:
            rng = np.random.default_rng(seed)
            return rng.normal(self.start(rng), _JITTER)

        target_accept = options.target_accept if self.target_accept is None else self.target_accept
        return Chains(
            self.density,
            jittered,
            draws=options.draws,
            tune=options.tune,
            chains=options.chains,
            target_accept=target_accept,
            seed=options.random_state,
            progressbar=options.progressbar,
            longest_stride=longest_stride,
            low_rank=self.low_rank,
        )
