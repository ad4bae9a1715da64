"""Whether the chains have mixed."""

import math
from collections.abc import Mapping

import numpy as np

from ..backend.mixing import array_stats
from ..table.subsets import some_rows
from .diagnosis import Diagnosis
from .posterior import Posterior, evenly

_MOST_FOR_EFFICIENCY = 600
# The largest of many more R-hats would pass its limit by chance, and take long to find.
_MOST_WEIGHTS = 400
_MOST_ELEMENTS = 200
_N_ROWS = 40
_N_CLASSES = 5  # of each row, its likeliest: a tiny probability matters to nobody


def check_chains(posterior: Posterior) -> Diagnosis:
    """R-hat, ESS and divergences, for all variables but θ′ and for some rows' probabilities."""
    joint, dataset = posterior.joint, posterior.dataset
    exempt = joint.of_features | joint.unwatched
    if dataset.sizes["class_"] == 2:  # one class mirrors the other
        dataset = dataset.drop_vars(exempt, errors="ignore")
        mirrored = [name for name in ("intercept", "weights") if name in dataset]
        dataset = dataset.assign({n: dataset[n].isel(class_=1, drop=True) for n in mirrored})
    watched = {str(name): v.to_numpy() for name, v in dataset.items() if name not in exempt}
    for name, values in watched.items():
        watched[name] = some_elements(
            values, _MOST_WEIGHTS if name == "weights" else _MOST_ELEMENTS
        )

    stats = posterior.idata.children.get("sample_stats")
    attrs = {} if stats is None else stats.attrs
    counts = np.bincount(stats["mode"].data.ravel() if stats and "mode" in stats else np.arange(0))
    settings = {
        "coupling=0": not posterior.spec.uses_features,
        "init='dispersed'": attrs.get("init") == "dispersed",
        "target_accept=0.995": attrs.get("target_accept", 0) >= 0.995,
    }
    rhat, ess, tail_ess = mixing(watched | {"": _predictions(posterior)})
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
        mode_weights=tuple((counts / counts.sum()).tolist()),
        in_force=tuple(setting for setting, holds in settings.items() if holds),
    )


def check_predictions(posterior: Posterior) -> Diagnosis:
    """R-hat and ESS for those rows' probabilities alone."""
    return Diagnosis(*mixing({"": _predictions(posterior)})[:2], divergences=0)


def _predictions(posterior: Posterior) -> np.ndarray:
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
    if n_chains == 1 or n_draws < 8:
        return 1.0
    arrays = [variable.to_numpy() for variable in dataset.values()]
    share = min(1, _MOST_FOR_EFFICIENCY * n_chains * n_draws / sum(a.size for a in arrays))
    parts = [some_elements(a, math.ceil(share * a[0, 0].size)) for a in arrays]
    with np.errstate(all="ignore"):
        ess = array_stats.ess(np.concatenate(parts, 2).transpose(2, 0, 1), method="mean")
    whole = float(np.nanmean(ess)) / (n_chains * n_draws)
    return min(max(whole, 1), whole * n_chains * n_draws / posterior.n_draws)  # thinning helps


def feature_mixing(posterior: Posterior) -> tuple[float, float]:
    """R-hat and ESS over some elements of each of θ′'s variables."""
    names = [name for name in posterior.dataset if name in posterior.joint.of_features]
    some = {str(name): some_elements(posterior.dataset[name].to_numpy(), 20) for name in names}
    return mixing(some)[:2]


def some_elements(values: np.ndarray, most: int) -> np.ndarray:
    """A (chain, draw, ...) array as (chain, draw, element), with at most so many elements."""
    values = values.reshape(*values.shape[:2], -1)
    return values[:, :, evenly(values.shape[2], most)]


def mixing(draws: Mapping[str, np.ndarray]) -> tuple[float, float, float]:
    """The largest R-hat, and the smallest bulk and tail ESS, over (chain, draw, ...) arrays."""
    values = np.concatenate([a.reshape(*a.shape[:2], -1) for a in draws.values()], 2, dtype=float)
    if values.shape[1] < 8 or not np.isfinite(values).all():
        return np.nan, np.nan, np.nan
    if len(values) == 1:  # R-hat needs two chains, so compare the halves
        values = values[0, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    # What is fixed, or a probability that has rounded to 0 or 1, has no R-hat.
    values = values[:, :, np.ptp(values, axis=(0, 1)) > 1e-12]
    if not values.size:
        return np.inf, 0.0, 0.0
    values = np.ascontiguousarray(values.transpose(2, 0, 1))
    with np.errstate(all="ignore"):
        rhat, ess = array_stats.rhat(values), array_stats.ess(values)
        tail = array_stats.ess(values, method="tail", prob=(0.05, 0.95))
    return float(np.nanmax(rhat)), float(np.nanmin(ess)), float(np.nanmin(tail))
