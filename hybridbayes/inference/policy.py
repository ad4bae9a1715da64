"""Which route a fit takes, and which remedies it tries, within one budget."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..backend.blas import serial_blas
from ..backend.chains import Chains
from ..backend.density import compile_machine
from ..core.joint import Joint
from ..data.column import nearly_empty
from ..posterior.convergence import check_chains, check_predictions
from ..posterior.diagnosis import MAX_APPROXIMATION_ERROR, MIN_ESS, Diagnosis
from ..posterior.trace import with_rows
from . import fast, nuts
from .cost import ALLOWANCE, BUDGET, announce_if_long, refuse_what_cannot_fit, run_cost, step_cost
from .modes import Modes
from .options import Fit, Options, Problem

# By the name that `inference=` takes.
ROUTES = {"fast": fast.pose, "nuts": nuts.pose}
FULL_RUN = 4000  # whoever asks for fewer draws wants a quick look, and no remedy
# With so few rows, or so few for each column, the fast route is too sure.
_FEW_ROWS, _FEW_PER_COLUMN = 60, 5
_ALIKE = 0.03  # the mean difference in probability between two fits that agree
_LONGEST, _RERUNS = 16, 2  # the most times that chains are lengthened, and that they start again
# Only some rows' probabilities are watched, so a run that barely passes often fails on others.
_CLEAR_RHAT, _CLEAR_ESS = 1.008, 500
_AIMED_ESS = 650  # with fewer, the largest of many R-hats often fails by chance
# A higher R-hat means separate modes, and more divergences a fault that the user should hear of.
_NARROW_RHAT, _SELDOM = 1.2, 0.05


@serial_blas()
def infer(joint: Joint, options: Options) -> Fit:
    """Sample by the route that the options name, or else by the one that suits the table."""
    if not isinstance(options.inference, str) or options.inference not in ["auto", *ROUTES]:
        raise ValueError(
            f"inference must be one of {('auto', *ROUTES)}, not {options.inference!r}."
        )
    options = options.checked()
    refuse_what_cannot_fit(joint, options)
    compile_machine(announce=options.progressbar)
    runs = _Runs(joint, options)
    fit = _choose(runs) if options.inference == "auto" else runs.run(options.inference)
    with_rows(fit.posterior).idata["sample_stats"].attrs["tried"] = "\n".join(runs.tried)
    return Fit(fit.posterior, replace(fit.diagnosis, tried=tuple(runs.tried)))


def _choose(runs: "_Runs") -> Fit:
    """The policy, which docs/inference.md gives as a table."""
    joint, options, run = runs.joint, runs.options, runs.run
    if not joint.spec.modelled or joint.added or options.init == "dispersed":
        return run("nuts")
    affordable = run_cost(joint, "nuts", Options()) <= BUDGET
    if not (affordable and _suits_nuts(joint)):
        fit = run("fast")
        poor = not (fit.diagnosis.approximation_error or 0) <= MAX_APPROXIMATION_ERROR
        return run("nuts") if poor and affordable else fit
    fit = run("nuts", share=0.5)
    if fit.diagnosis.ok or options.draws * options.chains < FULL_RUN:
        return fit
    other = run("fast")  # NUTS often fails by wandering among clusterings that predict alike
    p, q = (each.posterior.mean(joint.rows.raw) for each in (fit, other))
    gap = np.abs(p - q).sum(axis=1).mean() / 2
    swap = other.diagnosis.ok and gap <= _ALIKE
    kept = "the fast draws in place of NUTS's" if swap else "NUTS's draws"
    runs.tried.append(f"kept {kept}; their probabilities differ by {gap:.3f}")
    return other if swap else fit


def remedy(diagnosis: Diagnosis, n_draws: int, spare: float) -> str | None:
    """What may turn a run into a clear pass, if `spare` times its cost is left to spend."""
    if n_draws < FULL_RUN or not diagnosis.max_rhat < _NARROW_RHAT:
        return None
    if diagnosis.divergences:  # far out in heavy tails, a tuned step is now and then too long
        seldom = diagnosis.divergences <= _SELDOM * n_draws
        return "smaller steps" if seldom and spare > 1 else None
    if diagnosis.min_ess * (1 + spare) < MIN_ESS * 0.75:  # the longest run allowed would fail too
        return None
    clear = diagnosis.max_rhat <= _CLEAR_RHAT and diagnosis.min_ess >= _CLEAR_ESS
    return None if clear and (diagnosis.min_tail_ess or MIN_ESS) >= MIN_ESS else "longer chains"


def _wanted(stride: int, diagnosis: Diagnosis) -> int:
    """The length that should pass. A low ESS is a rough guess, so it is trusted only so far."""
    ess = min(diagnosis.min_ess, diagnosis.min_tail_ess or np.inf)
    return math.ceil(stride * min(_AIMED_ESS / ess, 4))


def _suits_nuts(joint: Joint) -> bool:
    """A short table, or a nearly empty column, leaves θ′ far from Gaussian."""
    spec, raw = joint.spec, joint.rows.raw
    columns = [j for family in spec.modelled for j in spec.positions(family)]
    short = len(raw) <= max(_FEW_ROWS, _FEW_PER_COLUMN * len(columns))
    return short or any(nearly_empty(raw[:, j]) for j in columns)


class _Runs:
    """A fit's runs, what was `tried` in them, and what is left of the allowance."""

    def __init__(self, joint: Joint, options: Options) -> None:
        self.joint, self.options, self.tried = joint, options, list[str]()
        self._modes, self._left = Modes(joint.spec, joint.rows), ALLOWANCE

    def run(self, route: str, share: float = 1.0) -> Fit:
        """One route, with the remedies that this share of what is left allows."""
        options, kept, stride = self.options, (1 - share) * self._left, 1
        announce_if_long(self.joint, route, options)
        problem, label = ROUTES[route](self.joint, options, self._modes), "Sampling"
        for _ in range(1 + _RERUNS):
            with problem.chains(options, _LONGEST) as chains:
                run = partial(self._check, problem, chains, route)
                fit, needs = self._lengthen(run, stride, label, kept)
            if needs != "smaller steps":
                break
            stride = fit.posterior.idata["sample_stats"].attrs["stride"]
            stride, label = min(_wanted(stride, fit.diagnosis), stride), f"Sampling with {needs}"
            options = replace(options, target_accept=(2 + options.target_accept) / 3)
        return fit

    def _lengthen(
        self, run: Callable[[int, str], Fit], stride: int, label: str, kept: float
    ) -> tuple[Fit, str | None]:
        """The same chains for as long as that may help, and the remedy that they then need."""
        before = self._left
        while True:
            fit = run(stride, label)
            stats = fit.posterior.idata["sample_stats"]
            steps = stats["n_steps"].to_numpy()
            cost = steps.sum() * step_cost(self.joint, stats.attrs["inference"])
            self._left = before - cost
            spare = (self._left - kept) / cost
            needs = remedy(fit.diagnosis, steps.size, spare)
            if needs and fit.diagnosis.ok:  # only the probabilities need a margin
                needs = remedy(check_predictions(fit.posterior), steps.size, spare)
            longest = min(int(stride * (1 + spare)), _LONGEST)
            if needs != "longer chains" or longest <= stride:
                return fit, needs
            wanted = max(_wanted(stride, fit.diagnosis), math.ceil(1.4 * stride))
            stride, label = min(wanted, longest), f"Sampling with {needs}"

    def _check(self, problem: Problem, chains: Chains, route: str, stride: int, label: str) -> Fit:
        points, stats = chains.run(stride, label)
        stats.attrs |= {"init": self.options.init, "inference": route}
        posterior = problem.finish(points.reshape(-1, points.shape[-1]), stats)
        diagnosis, target = check_chains(posterior), stats.attrs["target_accept"]
        how = f"{stride} × {self.options.draws} draws at target_accept {target:.3g}"
        self.tried.append(f"{route}, {how}: {diagnosis._verdict()}")
        return Fit(posterior, diagnosis)
