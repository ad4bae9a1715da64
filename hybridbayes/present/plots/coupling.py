"""The prior and posterior of the coupling."""

from typing import NamedTuple

import numpy as np
import pymc as pm
from matplotlib.axes import Axes

from ...backend.graphs import INTERPRETED, building
from ...model.coupling import Distance
from ...model.priors import Prior, distribution
from ...posterior.posterior import Posterior
from ..fitted import FittedEstimator
from .canvas import get_axes, make_room

_N_BINS = 25
_N_PRIOR_DRAWS = 200_000  # so that the prior's histogram looks like a curve


class _Shown(NamedTuple):
    """The variable that stands for the coupling. `upper` is None if it has no upper bound."""

    label: str
    prior: Prior
    draws: np.ndarray
    upper: float | None = None


def plot_coupling(estimator: FittedEstimator, *, ax: Axes | None = None) -> Axes:
    """Plot the prior and posterior of ρ, or of a `Distance`'s σ.

    A table of text alone has no ρ, and the weight of its clusters of words is shown instead.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Fitted with a learned coupling.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    shown = _coupling_of(estimator.posterior_)
    with building():
        prior = distribution(shown.prior, _N_PRIOR_DRAWS)
        prior_draws = pm.draw(prior, random_seed=0, mode=INTERPRETED)
    upper = shown.upper
    if upper is None:
        upper = max(shown.draws.max(), np.quantile(prior_draws, 0.9))

    # Histograms, because both densities may pile up at the bounds, where a KDE misleads.
    edges = np.linspace(0, upper, _N_BINS + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    ax = get_axes(ax)
    label = f"posterior, mean {shown.draws.mean():.2f}"
    ax.stairs(_density(shown.draws, edges), edges, fill=True, alpha=0.7, label=label)
    ax.plot(centres, _density(prior_draws, edges), "--", color="0.3", label="prior")
    ax.set(xlim=(0, upper), xlabel=shown.label, ylabel="density")
    ax.legend(fontsize="small")
    make_room(ax)
    return ax


def _coupling_of(posterior: Posterior) -> _Shown:
    spec = posterior.spec
    draws = posterior.dataset
    if spec.schema.has_rivals and not spec.statistics:
        parts = [part for encoder in spec.schema.encoders for part in encoder.parts]
        first_rival = next(j for j, part in enumerate(parts) if part.rival)
        weight = draws["part_amplitude"].isel(part=first_rival)
        prior = spec.priors["part_amplitude"]
        return _Shown("weight of the text's clusters", prior, np.ravel(weight))
    if isinstance(spec.coupling, Distance) and isinstance(spec.coupling.sigma, Prior):
        return _Shown("distance σ", spec.coupling.sigma, np.ravel(draws["sigma"]))
    if isinstance(spec.coupling, Prior):
        label = "coupling ρ (0 discriminative, 1 generative)"
        return _Shown(label, spec.coupling, np.ravel(draws["rho"]), upper=1)
    raise ValueError("This fit's coupling is fixed. Fit with coupling='learn' to plot it.")


def _density(draws: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Draws beyond the last edge count too, which NumPy's `density=True` would leave out."""
    counts, _ = np.histogram(draws, edges)
    return counts / len(draws) / np.diff(edges)
