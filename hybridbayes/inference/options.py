"""What every way of inferring takes and gives."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from ..data.options import check_count, check_fraction, check_seed
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior

DRAWS, TUNE, CHAINS, TARGET_ACCEPT = 1000, 400, 4, 0.9

_INITS = ("mode", "dispersed")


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
