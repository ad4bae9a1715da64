"""The checks of a fit, applied to a model's draws."""

from dataclasses import replace

import numpy as np
import xarray as xr

from .data.training import Training
from .diagnostics import Diagnosis, contradiction, mixing, rival
from .modes import Modes
from .prediction import Predictor, evenly, thin
from .sampling.target import Target
from .spec import Spec

_THETA = ("intercept", "weights", "rho", "sigma")
_N_RIVAL_STARTS = 8
# A rival matters if it has e⁻³ of the mass, and moves probabilities by this much on average.
_COMPARABLE, _CHANGE = 3.0, 0.05
# Whoever asks for fewer draws than the default wants a quick look. A higher R-hat means separate
# modes. The work, in gradients × cells × classes, is not timed, so that a seed gives one result.
_FULL_RUN, _NARROW_RHAT, _MOST_WORK = 4000, 1.1, 4e10
# Only some rows' probabilities are watched, so a run that barely passes often fails on others.
_CLEAR_RHAT, _CLEAR_ESS = 1.008, 500
# Far out in the weights' heavy tails, a tuned step is now and then too long. More divergences than
# this share of the draws point to the model or the settings, which the user should hear about.
_SELDOM = 0.001


def check_chains(predictor: Predictor, training: Training, idata: xr.DataTree) -> Diagnosis:
    """R-hat, ESS and divergences, for θ, ρ and the probabilities of some training rows."""
    posterior = idata["posterior"].to_dataset().transpose("chain", "draw", ...)
    watched = {name: posterior[name].to_numpy() for name in _THETA if name in posterior}
    rows = training.raw[evenly(len(training.raw), 40)]
    p = predictor.probabilities(predictor.stack(posterior), rows)
    watched["p"] = p.reshape(posterior.sizes["chain"], -1, *p.shape[1:])
    if posterior.sizes["class_"] == 2:  # one class mirrors the other
        watched |= {name: watched[name][:, :, 1] for name in ("intercept", "weights", "p")}
    stats = idata.children.get("sample_stats")
    return Diagnosis(*mixing(watched), 0 if stats is None else int(stats["diverging"].sum()))


def worth_lengthening(
    diagnosis: Diagnosis, idata: xr.DataTree, spec: Spec, training: Training
) -> bool:
    """Whether a run is short of a clear pass, which longer chains may give at a modest cost."""
    clear = diagnosis.max_rhat <= _CLEAR_RHAT and diagnosis.min_ess >= _CLEAR_ESS
    return not (clear or diagnosis.divergences) and _may_go_on(diagnosis, idata, spec, training)


def worth_smaller_steps(
    diagnosis: Diagnosis, idata: xr.DataTree, spec: Spec, training: Training
) -> bool:
    """Whether a run diverged so seldom that smaller steps may cure it at a modest cost."""
    seldom = 0 < diagnosis.divergences <= _SELDOM * idata["sample_stats"]["n_steps"].size
    return seldom and _may_go_on(diagnosis, idata, spec, training)


def _may_go_on(diagnosis: Diagnosis, idata: xr.DataTree, spec: Spec, training: Training) -> bool:
    steps = idata["sample_stats"]["n_steps"]
    work = int(steps.sum()) * training.raw.size * len(spec.classes)
    return diagnosis.max_rhat < _NARROW_RHAT and steps.size >= _FULL_RUN and work <= _MOST_WORK


def check_features(
    diagnosis: Diagnosis,
    spec: Spec,
    predictor: Predictor,
    training: Training,
    posterior: xr.Dataset,
    target: Target,
) -> Diagnosis:
    """Add what there is to say about θ′: its mixing, rival modes, and contradicted labels."""
    posterior = posterior.transpose("chain", "draw", ...)
    prefixes = ("beta", "class_proportions", *(f"{family.name}_" for family in spec.modelled))
    watched = {}
    for name in map(str, posterior.data_vars):
        if name.startswith(prefixes):
            values = posterior[name].to_numpy()
            values = values.reshape(*values.shape[:2], -1)
            watched[name] = values[:, :, evenly(values.shape[2], 50)]
    rhat, ess = mixing(watched)

    draws, labeled = predictor.stack(posterior), training.labeled()
    clusters = predictor.probabilities(thin(draws, 200), labeled.raw, "features")
    findings = {
        "other mode": _rival_mode(spec, predictor, training, draws, target),
        "contradiction": contradiction(clusters, labeled.labels),
    }
    notes = tuple((topic, text) for topic, text in findings.items() if text)
    return replace(diagnosis, feature_rhat=rhat, feature_ess=ess, notes=notes)


def _rival_mode(
    spec: Spec, predictor: Predictor, training: Training, draws: list[np.ndarray], target: Target
) -> str | None:
    """Climb from a draw and from random starts, and compare the masses and the predictions."""
    modes, rng = Modes(spec, training, target), np.random.default_rng(0)
    rows = training.raw[evenly(len(training.raw), 500)]

    def predictions(point: np.ndarray) -> np.ndarray:
        return predictor.mean(list(target.unflatten(point[None]).values()), rows)

    def mass(point: np.ndarray, height: float) -> float:
        # Height alone would flatter a mode in which θ's own weights must explain the labels.
        return height + target.log_width(point, ("rho", "sigma", "epsilon", "weight_scale"))

    last = {name: array[-1] for name, array in zip(predictor.names, draws, strict=True)}
    point, height = modes.climb(modes.near(last))
    here, own_mass, rivals = predictions(point), mass(point, height), []
    for _ in range(_N_RIVAL_STARTS):
        point, height = modes.climb(modes.at_random(rng))
        change = float(np.abs(predictions(point) - here).sum(axis=1).mean() / 2)
        if change > _CHANGE and (lead := mass(point, height) - own_mass) > -_COMPARABLE:
            rivals.append((lead, change))
    return rival(*max(rivals)) if rivals else None
