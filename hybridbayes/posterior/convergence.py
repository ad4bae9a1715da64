"""Whether the chains have mixed."""

from collections.abc import Mapping

import numpy as np
from arviz_stats.base import array_stats

from ..data.rows import some_rows
from .diagnosis import Diagnosis
from .posterior import Posterior, evenly


def check_chains(posterior: Posterior) -> Diagnosis:
    """R-hat, ESS and divergences, for all variables but θ′ and for some rows' probabilities."""
    joint, dataset, raw = posterior.joint, posterior.dataset, posterior.rows.raw
    exempt = joint.of_features | joint.unwatched
    p = posterior.probabilities(some_rows(raw, 40))
    p = p.reshape(dataset.sizes["chain"], -1, *p.shape[1:])
    if dataset.sizes["class_"] == 2:  # one class mirrors the other
        p, dataset = p[:, :, 1], dataset.drop_vars(exempt, errors="ignore")
        mirrored = [name for name in ("intercept", "weights") if name in dataset]
        dataset = dataset.assign(
            {name: dataset[name].isel(class_=1, drop=True) for name in mirrored}
        )
    watched = {str(name): v.to_numpy() for name, v in dataset.items() if name not in exempt}
    # θ's weights are watched in full, and anything else that is large in part.
    watched = {
        name: v if name == "weights" else some_elements(v, 200) for name, v in watched.items()
    }

    stats = posterior.idata.children.get("sample_stats")
    attrs = {} if stats is None else stats.attrs
    settings = {
        "coupling=0": not posterior.spec.uses_features,
        "init='dispersed'": attrs.get("init") == "dispersed",
        "target_accept=0.995": attrs.get("target_accept", 0) >= 0.995,
    }
    return Diagnosis(
        *mixing(watched | {"": p}),
        divergences=0 if stats is None else int(stats["diverging"].sum()),
        inference=attrs.get("inference", "nuts"),
        approximation_error=attrs.get("approximation_error"),
        in_force=tuple(setting for setting, holds in settings.items() if holds),
    )


def feature_mixing(posterior: Posterior) -> tuple[float, float]:
    """R-hat and ESS over some elements of each of θ′'s variables."""
    names = [name for name in posterior.dataset if name in posterior.joint.of_features]
    return mixing(
        {str(name): some_elements(posterior.dataset[name].to_numpy(), 20) for name in names}
    )


def some_elements(values: np.ndarray, most: int) -> np.ndarray:
    """A (chain, draw, ...) array as (chain, draw, element), with at most so many elements."""
    values = values.reshape(*values.shape[:2], -1)
    return values[:, :, evenly(values.shape[2], most)]


def mixing(draws: Mapping[str, np.ndarray]) -> tuple[float, float]:
    """The largest R-hat and smallest bulk ESS over (chain, draw, ...) arrays."""
    values = np.concatenate([a.reshape(*a.shape[:2], -1) for a in draws.values()], 2, dtype=float)
    if values.shape[1] < 8:
        return np.nan, np.nan
    if len(values) == 1:  # R-hat needs two chains, so compare the halves
        values = values[0, : values.shape[1] // 2 * 2].reshape(2, -1, values.shape[2])
    # What is fixed, or a probability that has rounded to 0 or 1, has no R-hat.
    values = values[:, :, np.ptp(values, axis=(0, 1)) > 1e-12]
    if not values.size:
        return np.inf, 0.0
    values = np.ascontiguousarray(values.transpose(2, 0, 1))
    with np.errstate(all="ignore"):
        rhat, ess = array_stats.rhat(values), array_stats.ess(values)
    return float(np.nanmax(rhat)), float(np.nanmin(ess))
