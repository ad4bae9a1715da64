"""The prior and posterior of the coupling."""

from typing import Any

import numpy as np
import pymc as pm
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from ...backend.graphs import INTERPRETED, building
from ...model.coupling import Distance
from ...model.priors import Prior, distribution
from .canvas import get_axes


def plot_coupling(estimator: Any, *, ax: Axes | None = None) -> Axes:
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
    check_is_fitted(estimator)
    coupling = estimator.model_._joint.spec.coupling
    name, prior = ("sigma", coupling.sigma) if isinstance(coupling, Distance) else ("rho", coupling)
    spec = estimator.model_._joint.spec
    if words := spec.schema.has_rivals and not spec.statistics:
        name, prior = "part_amplitude", spec.priors["part_amplitude"]
    if not isinstance(prior, Prior):
        raise ValueError("This fit's coupling is fixed. Fit with coupling='learn' to plot it.")
    draws = estimator.idata_["posterior"][name]
    rival = next(
        (
            j
            for j, part in enumerate(p for e in spec.schema.encoders for p in e.parts)
            if part.rival
        ),
        0,
    )
    after = (draws.isel(part=rival) if words else draws).to_numpy().ravel()
    with building():
        before = pm.draw(distribution(prior, 200_000), random_seed=0, mode=INTERPRETED)

    ax = get_axes(ax)
    # Histograms, because both densities may pile up at the bounds, where a KDE misleads.
    top = 1 if name == "rho" else max(after.max(), np.quantile(before, 0.9))
    edges = np.linspace(0, top, 26)
    heights = [np.histogram(x, edges)[0] / len(x) / edges[1] for x in (before, after)]
    ax.stairs(heights[1], edges, fill=True, alpha=0.7, label=f"posterior, mean {after.mean():.2f}")
    ax.plot((edges[1:] + edges[:-1]) / 2, heights[0], "--", color="0.3", label="prior")
    label = "coupling ρ (0 discriminative, 1 generative)" if name == "rho" else "distance σ"
    label = "weight of the text's clusters" if words else label
    ax.set(xlim=(0, top), xlabel=label, ylabel="density")
    ax.legend(fontsize="small")
    return ax
