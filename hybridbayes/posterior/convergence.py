"""Whether the chains have mixed."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..backend.mixing import array_stats
from ..table.subsets import some_rows
from .diagnosis import Diagnosis
from .posterior import Posterior, evenly

# How many elements of a variable are checked. The largest of many more R-hats would pass its limit
# by chance, and take long to find.
_MOST_CHECKED_WEIGHTS = 400
_MOST_CHECKED_ELEMENTS = 200
_MOST_CHECKED_OF_FEATURES = 20  # they are reported, but do not decide whether a fit passes
_MOST_FOR_EFFICIENCY = 600  # over all variables, for a mean
# Whose probabilities are checked.
_N_ROWS = 40
_N_CLASSES = 5  # of each row, its likeliest: a tiny probability matters to nobody
_SHORTEST_CHAIN = 8  # that can be checked: R-hat needs four draws in each half


class Mixing(NamedTuple):
    """The largest R-hat, and the smallest bulk and tail ESS."""

    rhat: float
    ess: float
    tail_ess: float


def check_chains(posterior: Posterior) -> Diagnosis:
    """R-hat, ESS and divergences, for all variables but θ′ and for some rows' probabilities."""
    stats = posterior.idata.children.get("sample_stats")
    attrs = {} if stats is None else stats.attrs
    settings = {
        "coupling=0": not posterior.spec.uses_features,
        "init='dispersed'": attrs.get("init") == "dispersed",
        "target_accept=0.995": attrs.get("target_accept", 0) >= 0.995,
    }
    rhat, ess, tail_ess = mixing(_watched(posterior) | {"": _predictions(posterior)})
    if not all(np.isfinite(values).all() for values in posterior.draws.values()):
        rhat = ess = tail_ess = np.nan
    return Diagnosis(
        rhat,
        ess,
        min_tail_ess=tail_ess,
        divergences=0 if stats is None else int(stats["diverging"].sum()),
        inference=attrs.get("inference", "nuts"),
        approximation_error=attrs.get("approximation_error"),
        tried=tuple(attrs.get("tried", "").splitlines()),
        mode_weights=_mode_weights(stats),
        in_force=tuple(setting for setting, holds in settings.items() if holds),
    )


def _watched(posterior: Posterior) -> dict[str, np.ndarray]:
    """Some elements of each variable that must mix, as (chain, draw, element)."""
    exempt = posterior.joint.of_features | posterior.joint.unwatched
    binary = len(posterior.spec.classes) == 2
    watched = {}
    for name, variable in posterior.dataset.items():
        if name in exempt:
            continue
        if binary and name in ("intercept", "weights"):  # one class mirrors the other
            variable = variable.isel(class_=1)
        most = _MOST_CHECKED_WEIGHTS if name == "weights" else _MOST_CHECKED_ELEMENTS
        watched[str(name)] = some_elements(variable.to_numpy(), most)
    return watched


def _mode_weights(stats: xr.DataTree | None) -> tuple[float, ...]:
    """The share of the draws in each mode, if the fit sums over modes."""
    if stats is None or "mode" not in stats:
        return ()
    counts = np.bincount(stats["mode"].data.ravel())
    return tuple((counts / counts.sum()).tolist())


def check_predictions(posterior: Posterior) -> Diagnosis:
    """R-hat and bulk ESS for some rows' probabilities alone."""
    found = mixing({"": _predictions(posterior)})
    return Diagnosis(found.rhat, found.ess, divergences=0)


def _predictions(posterior: Posterior) -> np.ndarray:
    """Some rows' probabilities, as (chain, draw, ...)."""
    p = posterior.probabilities(some_rows(posterior.rows.raw, _N_ROWS))
    if p.shape[1] > _N_CLASSES:
        likeliest = np.argsort(-p.mean(axis=0), axis=0)[:_N_CLASSES]
        p = np.take_along_axis(p, likeliest[None], axis=1)
    p = p.reshape(posterior.dataset.sizes["chain"], -1, *p.shape[1:])
    return p[:, :, 1] if p.shape[2] == 2 else p


def relative_efficiency(posterior: Posterior) -> float:
    """The mean ESS for each draw, over all variables as in ``az.loo``, or over a part of many."""
    dataset = posterior.dataset
    n_chains, n_draws = dataset.sizes["chain"], dataset.sizes["draw"]
    if n_chains == 1 or n_draws < _SHORTEST_CHAIN:
        return 1.0
    arrays = [variable.to_numpy() for variable in dataset.values()]
    share = min(1, _MOST_FOR_EFFICIENCY * n_chains * n_draws / sum(a.size for a in arrays))
    parts = [some_elements(a, math.ceil(share * a[0, 0].size)) for a in arrays]
    with np.errstate(all="ignore"):
        ess = array_stats.ess(np.concatenate(parts, 2).transpose(2, 0, 1), method="mean")
    mean_ess = float(np.nanmean(ess))
    of_all_draws = mean_ess / (n_chains * n_draws)
    # Thinning raises it, but only until the draws are as good as independent.
    return min(mean_ess / posterior.n_draws, max(of_all_draws, 1))


def feature_mixing(posterior: Posterior) -> tuple[float, float]:
    """R-hat and ESS over some elements of each of θ′'s variables."""
    names = [name for name in posterior.dataset if name in posterior.joint.of_features]
    some = {
        str(name): some_elements(posterior.dataset[name].to_numpy(), _MOST_CHECKED_OF_FEATURES)
        for name in names
    }
    found = mixing(some)
    return found.rhat, found.ess


def some_elements(values: np.ndarray, most: int) -> np.ndarray:
    """A (chain, draw, ...) array as (chain, draw, element), with at most so many elements."""
    values = values.reshape(*values.shape[:2], -1)
    return values[:, :, evenly(values.shape[2], most)]


def mixing(draws: Mapping[str, np.ndarray]) -> Mixing:
    """The worst over all elements of these (chain, draw, ...) arrays."""
    values = np.concatenate([a.reshape(*a.shape[:2], -1) for a in draws.values()], 2, dtype=float)
    n_chains, n_draws, n_elements = values.shape
    if n_draws < _SHORTEST_CHAIN or not np.isfinite(values).all():
        return Mixing(np.nan, np.nan, np.nan)
    if n_chains == 1:  # R-hat needs two chains, so compare the halves
        half = n_draws // 2
        values = values[0, : 2 * half].reshape(2, half, n_elements)
    # What is fixed, or a probability that has rounded to 0 or 1, has no R-hat.
    values = values[:, :, np.ptp(values, axis=(0, 1)) > 1e-12]
    if not values.size:
        return Mixing(np.inf, 0.0, 0.0)
    values = np.ascontiguousarray(values.transpose(2, 0, 1))
    with np.errstate(all="ignore"):
        rhat = array_stats.rhat(values)
        ess = array_stats.ess(values)
        tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    return Mixing(float(np.nanmax(rhat)), float(np.nanmin(ess)), float(np.nanmin(tail)))
