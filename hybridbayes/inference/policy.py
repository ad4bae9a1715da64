"""Which route a fit takes, and which remedies it tries, within one budget."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..backend.blas import serial_blas
from ..backend.density import compile_machine
from ..core.joint import Joint
from ..data.column import nearly_empty
from ..posterior.convergence import check_chains, check_predictions
from ..posterior.diagnosis import MAX_APPROXIMATION_ERROR, MIN_ESS, Diagnosis
from ..posterior.trace import with_rows
from . import fast, nuts
from .cost import BUDGET, announce_if_long, refuse_what_cannot_fit, run_cost, step_cost
from .modes import Modes
from .options import Fit, Options

# By the name that `inference=` takes.
ROUTES = {"fast": fast.pose, "nuts": nuts.pose}
FULL_RUN = 4000  # whoever asks for fewer draws wants a quick look, and no remedy
# With so few rows, or so few for each column, the fast route is too sure.
_FEW_ROWS, _FEW_PER_COLUMN = 60, 5
_ALIKE = 0.03  # the mean difference in probability between two fits that agree
_STRIDES, _RERUNS = (1, 2, 4, 8), 2
# Only some rows' probabilities are watched, so a run that barely passes often fails on others.
_CLEAR_RHAT, _CLEAR_ESS = 1.008, 500
# A higher R-hat means separate modes, and more divergences a fault that the user should hear of.
_NARROW_RHAT, _SELDOM = 1.1, 0.05


@serial_blas()
def infer(joint: Joint, options: Options) -> Fit:
    """Sample by the route that the options name, or else by the one that suits the table."""
    if not isinstance(options.inference, str) or options.inference not in ["auto", *ROUTES]:
        raise ValueError(
            f"inference must be one of {('auto', *ROUTES)}, not {options.inference!r}."
        )
    options, tried = options.checked(), list[str]()
    refuse_what_cannot_fit(joint, options)
    compile_machine(announce=options.progressbar)
    run = partial(_run, joint, options, Modes(joint.spec, joint.rows), tried)
    auto = options.inference == "auto"
    fit = _choose(joint, options, run, tried) if auto else run(options.inference)
    with_rows(fit.posterior).idata["sample_stats"].attrs["tried"] = "\n".join(tried)
    return Fit(fit.posterior, replace(fit.diagnosis, tried=tuple(tried)))


def _choose(joint: Joint, options: Options, run: Callable[..., Fit], tried: list[str]) -> Fit:
    """The policy, which docs/inference.md gives as a table."""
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
    tried.append(f"kept {kept}; their probabilities differ by {gap:.3f}")
    return other if swap else fit


def remedy(diagnosis: Diagnosis, n_draws: int, cost: float) -> str | None:
    """What may turn a run of this cost into a clear pass."""
    if n_draws < FULL_RUN or cost > BUDGET or not diagnosis.max_rhat < _NARROW_RHAT:
        return None
    if diagnosis.divergences:  # far out in heavy tails, a tuned step is now and then too long
        return "smaller steps" if diagnosis.divergences <= _SELDOM * n_draws else None
    if diagnosis.min_ess * 2 * BUDGET < MIN_ESS * cost:  # the longest run allowed would fail too
        return None
    clear = diagnosis.max_rhat <= _CLEAR_RHAT and diagnosis.min_ess >= _CLEAR_ESS
    return None if clear and (diagnosis.min_tail_ess or MIN_ESS) >= MIN_ESS else "longer chains"


def _suits_nuts(joint: Joint) -> bool:
    """A short table, or a nearly empty column, leaves θ′ far from Gaussian."""
    spec, raw = joint.spec, joint.rows.raw
    columns = [j for family in spec.modelled for j in spec.positions(family)]
    short = len(raw) <= max(_FEW_ROWS, _FEW_PER_COLUMN * len(columns))
    return short or any(nearly_empty(raw[:, j]) for j in columns)


def _run(
    joint: Joint, options: Options, modes: Modes, tried: list[str], route: str, share: float = 1.0
) -> Fit:
    """One route, with the remedies that this share of the budget allows."""
    announce_if_long(joint, route, options)
    problem, label = ROUTES[route](joint, options, modes), "Sampling"
    least, low_rank = 1.0, not joint.spec.smooth  # over those weights it is slow, and gains little
    for _ in range(1 + _RERUNS):
        with problem.chains(options, _STRIDES[-1], low_rank) as chains:
            for stride in _STRIDES:
                if stride < least:
                    continue
                points, stats = chains.run(stride, label)
                stats.attrs |= {"init": options.init, "inference": route}
                posterior = problem.finish(points.reshape(-1, points.shape[-1]), stats)
                fit, steps = Fit(posterior, check_chains(posterior)), stats["n_steps"].to_numpy()
                how = (
                    f"{stride} × {options.draws} draws at target_accept {options.target_accept:.3g}"
                )
                tried.append(f"{route}, {how}: {fit.diagnosis._verdict()}")
                cost = steps.sum() * step_cost(joint, route) / share
                needs = remedy(fit.diagnosis, steps.size, cost)
                if needs and fit.diagnosis.ok:  # only the probabilities need a margin
                    needs = remedy(check_predictions(posterior), steps.size, cost)
                label = f"Sampling with {needs}"
                if needs != "longer chains":
                    break
                # Checks take time too, so skip lengths that could not pass, within the budget.
                times = min(MIN_ESS / fit.diagnosis.min_ess, BUDGET / cost)
                least = min(stride * times, _STRIDES[-1])
        if needs != "smaller steps":
            break
        options = replace(options, target_accept=(2 + options.target_accept) / 3)
    return fit
