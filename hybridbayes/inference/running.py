"""A run of NUTS, with the remedies for one that narrowly fails its checks."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from ..backend.chains import Chains
from ..backend.density import Density
from ..core.spec import Spec
from ..posterior.convergence import check_chains
from ..posterior.diagnosis import MIN_ESS, Diagnosis
from ..posterior.posterior import Posterior
from ..posterior.trace import with_rows
from .cost import step_work
from .options import Fit, Options

_STRIDES = (1, 2, 4)
_JITTER = 0.02  # nutpie cannot start where a gradient is exactly zero
# Whoever asks for fewer draws than the default wants a quick look. A higher R-hat means separate
# modes. Past this work, about half a minute of processor time, the user should decide.
FULL_RUN, _NARROW_RHAT, _MOST_WORK = 4000, 1.1, 3e10
# Only some rows' probabilities are watched, so a run that barely passes often fails on others.
_CLEAR_RHAT, _CLEAR_ESS = 1.008, 500
# Far out in the weights' heavy tails, a tuned step is now and then too long. More divergences than
# this share of the draws point to the model or the settings, which the user should hear about.
_SELDOM, _RERUNS = 0.05, 2


def run(
    density: Density,
    start: Callable[[np.random.Generator], np.ndarray],
    finish: Callable[[np.ndarray, xr.Dataset], Posterior],
    spec: Spec,
    options: Options,
    route: str,
) -> Fit:
    """Sample from `start`. `finish` makes a posterior of (draw, coordinate) points."""
    work = step_work(density.work, density.size)

    def jittered(seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return rng.normal(start(rng), _JITTER)

    def attempt(target_accept: float, label: str) -> tuple[Fit, np.ndarray]:
        with Chains(
            density,
            jittered,
            draws=options.draws,
            tune=options.tune,
            chains=options.chains,
            target_accept=target_accept,
            seed=options.random_state,
            progressbar=options.progressbar,
            longest_stride=_STRIDES[-1],
            low_rank=not spec.smooth,  # among its many weights that doubles the time for nothing
        ) as sampler:
            for stride in _STRIDES:
                points, stats = sampler.run(stride, label)
                stats.attrs |= {"init": options.init, "inference": route}
                posterior = finish(points.reshape(-1, density.size), stats)
                fit, steps = Fit(posterior, check_chains(posterior)), stats["n_steps"].to_numpy()
                if not worth_lengthening(fit.diagnosis, steps, work):
                    break
                label = "Mixing is slow, so sampling further"
        return fit, steps

    target_accept = options.target_accept
    fit, steps = attempt(target_accept, "Sampling")
    for _ in range(_RERUNS):
        if not worth_smaller_steps(fit.diagnosis, steps, work):
            break
        target_accept = (2 + target_accept) / 3
        fit, steps = attempt(target_accept, "A chain diverged, so sampling with smaller steps")
    with_rows(fit.posterior)
    return fit


def worth_lengthening(diagnosis: Diagnosis, steps: np.ndarray, work: float) -> bool:
    """Whether a run is short of a clear pass, which longer chains may give at a modest cost."""
    clear = diagnosis.max_rhat <= _CLEAR_RHAT and diagnosis.min_ess >= _CLEAR_ESS
    clear &= (diagnosis.min_tail_ess or MIN_ESS) >= MIN_ESS
    return not (clear or diagnosis.divergences) and _may_go_on(diagnosis, steps, work)


def worth_smaller_steps(diagnosis: Diagnosis, steps: np.ndarray, work: float) -> bool:
    """Whether a run diverged so seldom that smaller steps may cure it at a modest cost."""
    return 0 < diagnosis.divergences <= _SELDOM * steps.size and _may_go_on(diagnosis, steps, work)


def _may_go_on(diagnosis: Diagnosis, steps: np.ndarray, work: float) -> bool:
    affordable = float(steps.sum()) * work <= _MOST_WORK
    return diagnosis.max_rhat < _NARROW_RHAT and steps.size >= FULL_RUN and affordable
