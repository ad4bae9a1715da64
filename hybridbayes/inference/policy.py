"""Which route a fit takes, and which remedies it tries, within one budget."""

import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ..backend.blas import serial_blas
from ..backend.density import compile_machine
from ..model.joint import Joint
from ..posterior.convergence import check_chains, check_predictions
from ..posterior.diagnosis import MIN_ESS, Diagnosis
from ..posterior.trace import with_rows
from ..table.column import nearly_empty
from . import fast, nuts
from .approximation import mean_change
from .cost import (
    ALLOWANCE,
    BUDGET,
    announce_if_long,
    check_cost,
    refuse_what_cannot_fit,
    run_cost,
    step_cost,
)
from .held import route as held
from .modes import Modes
from .options import Fit, Options

# By the name that `inference=` takes.
ROUTES = {"fast": fast.pose, "held": held.pose, "nuts": nuts.pose}
FULL_RUN = 4000  # whoever asks for fewer draws wants a quick look, and no remedy
# With so few rows, or so few for each column, the fast route is too sure.
_FEW_ROWS = 60
_FEW_ROWS_PER_COLUMN = 5
_MAX_AGREEING_CHANGE = 0.03  # the mean difference in probability between two fits that agree
_MAX_STRIDE = 16  # how many times their first length chains may grow to
_MAX_RERUNS = 2  # with smaller steps
# How much chains grow at once, since a low ESS is only a rough guess.
_MIN_GROWTH = 1.4
_MAX_GROWTH = 4
# Only some rows' probabilities are watched, so a run that barely passes often fails on others.
_CLEAR_RHAT = 1.008
_CLEAR_ESS = 500
_AIMED_ESS = 650  # with fewer, the largest of many R-hats often fails by chance
_HOPELESS_ESS = 0.75 * MIN_ESS  # if the longest run allowed promises no more, it would fail too
_SEPARATE_MODES_RHAT = 1.2  # no remedy joins such chains
_MAX_DIVERGING_SHARE = 0.05  # more is a fault that the user should hear of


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
    with _Runs(joint, options) as runs:
        route = options.inference
        fit = _choose(runs) if route == "auto" else _Run(runs, route).with_remedies()
    with_rows(fit.posterior).idata["sample_stats"].attrs["tried"] = "\n".join(runs.tried)
    return Fit(fit.posterior, replace(fit.diagnosis, tried=tuple(runs.tried)))


@serial_blas()
def infer_quickly(joint: Joint, options: Options) -> Fit:
    """Draws that do to pick rows by, and that nobody checks."""
    if held.suits(joint, options):
        posterior = with_rows(held.roughly(joint, options.checked()))
        return Fit(posterior, Diagnosis(np.nan, np.nan, divergences=0, inference="held"))
    if (options.inference, options.init) == ("auto", "mode"):
        options = replace(options, inference="fast")
    return infer(joint, options)


def _choose(runs: "_Runs") -> Fit:
    """The policy, which docs/methods.md gives as a table."""
    joint, options = runs.joint, runs.options
    nuts_cost = run_cost(joint, "nuts", Options())
    affordable = nuts_cost <= BUDGET
    if held.suits(joint, options):
        return _approximate_first(runs, "held", nuts_cost <= ALLOWANCE / 2)
    if not joint.spec.modelled or joint.added or options.init == "dispersed":
        return _Run(runs, "nuts").with_remedies()
    if not (affordable and _suits_nuts(joint)):
        return _approximate_first(runs, "fast", affordable)
    return _nuts_first(runs)


def _nuts_first(runs: "_Runs") -> Fit:
    """If NUTS fails its checks, the fast route takes over, provided that it predicts alike."""
    joint, options = runs.joint, runs.options
    full = _Run(runs, "nuts")
    fit = full.with_remedies(kept=ALLOWANCE * 2 / 3)
    if fit.diagnosis.ok or options.draws * options.chains < FULL_RUN:
        return fit
    # NUTS often fails by wandering among clusterings that predict alike.
    other = _approximate(runs, "fast", affordable=True)
    raw = joint.rows.raw
    gap = mean_change(fit.posterior.mean(raw).T, other.posterior.mean(raw).T)
    swap = other.diagnosis.ok and gap <= _MAX_AGREEING_CHANGE
    kept = "the fast draws in place of NUTS's" if swap else "NUTS's draws"
    runs.tried.append(f"kept {kept}; their probabilities differ by {gap:.3f}")
    return other if swap else full.with_remedies()


def _approximate_first(runs: "_Runs", route: str, affordable: bool) -> Fit:
    """NUTS takes over from a poor approximation, if it is `affordable`."""
    fit = _approximate(runs, route, affordable)
    replaced = affordable and fit.diagnosis.is_poorly_approximated()
    return _Run(runs, "nuts").with_remedies() if replaced else fit


def _approximate(runs: "_Runs", route: str, affordable: bool) -> Fit:
    """No remedy mends a poor approximation, so it gets none if NUTS is `affordable`."""
    run = _Run(runs, route)
    if affordable and run.fit.diagnosis.is_poorly_approximated():
        return run.fit
    return run.with_remedies()


def remedy(diagnosis: Diagnosis, n_draws: int, spare: float) -> str | None:
    """What may turn a run into a clear pass, if `spare` times its cost is left to spend."""
    if n_draws < FULL_RUN or not diagnosis.max_rhat < _SEPARATE_MODES_RHAT:
        return None
    if diagnosis.divergences:  # far out in heavy tails, a tuned step is now and then too long
        seldom = diagnosis.divergences <= _MAX_DIVERGING_SHARE * n_draws
        return "smaller steps" if seldom and spare > 1 else None
    if diagnosis.min_ess * (1 + spare) < _HOPELESS_ESS:
        return None
    clear = diagnosis.max_rhat <= _CLEAR_RHAT and diagnosis.min_ess >= _CLEAR_ESS
    return None if clear and diagnosis.min_tail_ess >= MIN_ESS else "longer chains"


def _wanted_stride(stride: int, diagnosis: Diagnosis) -> int:
    """How many times their first length the chains should need to pass."""
    ess = min(diagnosis.min_ess, diagnosis.min_tail_ess)
    return math.ceil(stride * min(_AIMED_ESS / ess, _MAX_GROWTH))


def _suits_nuts(joint: Joint) -> bool:
    """A short table, or a nearly empty column, leaves θ′ far from Gaussian."""
    spec, raw = joint.spec, joint.rows.raw
    columns = [j for family in spec.modelled for j in spec.positions(family)]
    short = len(raw) <= max(_FEW_ROWS, _FEW_ROWS_PER_COLUMN * len(columns))
    return short or any(nearly_empty(raw[:, j]) for j in columns)


class _Runs(ExitStack):
    """A fit's runs, what was `tried` in them, and what is `left` of the allowance."""

    def __init__(self, joint: Joint, options: Options) -> None:
        super().__init__()
        self.joint = joint
        self.options = options
        self.modes = Modes(joint.spec, joint.rows)
        self.tried: list[str] = []
        self.left = ALLOWANCE


class _Run:
    """One route's chains and their latest `fit`. They can go on until the `_Runs` are closed."""

    def __init__(self, runs: _Runs, route: str) -> None:
        announce_if_long(runs.joint, route, runs.options)
        self._runs = runs
        self._route = route
        self._stride = 1  # chains run so many times the draws, and are thinned by as much
        self._reruns = 0
        self._problem = ROUTES[route](runs.joint, runs.options, runs.modes)
        self._chains = runs.enter_context(self._problem.chains(runs.options, _MAX_STRIDE))
        self._cost = 0.0
        self._sample("Sampling")

    def with_remedies(self, kept: float = 0.0) -> Fit:
        """The fit after the remedies that may help, leaving `kept` of the allowance unspent."""
        while needs := self._prepare(self._runs.left - kept):
            self._sample(f"Sampling with {needs}")
        return self.fit

    def _prepare(self, left: float) -> str | None:
        """Set the chains for their next remedy, if there is one."""
        posterior, diagnosis = self.fit
        stride = self._stride
        spare = left / self._cost
        needs = remedy(diagnosis, posterior.n_draws, spare)
        if needs and diagnosis.ok:  # only the probabilities need a margin
            needs = remedy(check_predictions(posterior), posterior.n_draws, spare)
        if needs == "smaller steps" and self._reruns < _MAX_RERUNS:
            self._chains.shorten_steps()
            self._cost = 0.0
            self._reruns += 1
            least = 1
            most = min(int(stride * spare), _MAX_STRIDE)
        else:
            least = math.ceil(_MIN_GROWTH * stride)
            most = min(int(stride * (1 + spare)), _MAX_STRIDE)
            if needs != "longer chains" or most <= stride:
                return None
        self._stride = min(max(_wanted_stride(stride, diagnosis), least), most)
        return needs

    def _sample(self, label: str) -> None:
        runs, route = self._runs, self._route
        points, stats = self._chains.run(self._stride, label)
        stats.attrs |= {"init": runs.options.init, "inference": route}
        posterior = self._problem.finish(points.reshape(-1, points.shape[-1]), stats)
        self.fit = Fit(posterior, check_chains(posterior))
        target = stats.attrs["target_accept"]
        how = f"{self._stride} × {runs.options.draws} draws at target_accept {target:.3g}"
        runs.tried.append(f"{route}, {how}: {self.fit.diagnosis.verdict()}")
        cost = stats["n_steps"].to_numpy().sum() * step_cost(runs.joint, route)
        runs.left -= cost - self._cost + check_cost(runs.joint)
        self._cost = cost
