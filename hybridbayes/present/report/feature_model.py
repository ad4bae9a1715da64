"""What a report says of the feature model: how far the classifier follows it, and JoDiG's split."""

import numpy as np

from ...model.coupling import Distance
from ...model.priors import Prior
from ...model.screening import Screening, to_frame
from ...model.spec import Spec
from ...posterior.intervals import central_interval
from ...printing import Section, as_html
from ..fitted import FittedEstimator
from ..page import paragraph, picture
from ..plots.coupling import plot_coupling

_HIGH_RHO = 0.5
_LOW_RHO = 0.2
_ABOVE_NOTHING = 0.01

_FEATURE_MODEL = (
    "The feature model learns what each class looks like from all rows, with a label or without."
)
_RHO = (
    f"{_FEATURE_MODEL} The coupling ρ is how far the classifier follows it: wholly at 1, and not "
    "at all at 0."
)
_SIDES = {"generative": "In the feature model", "discriminative": "Used by regression alone"}


def coupling(estimator: FittedEstimator) -> str:
    """What ρ is and what that means, with its posterior if it was learned."""
    posterior = estimator.posterior_
    spec = posterior.spec
    if spec.schema.has_rivals and not spec.statistics:
        return paragraph(
            "A table of text has no ρ. Its words are clustered over all rows, with a label or "
            "without, and the labels decide how much weight those clusters get."
        ) + _plot(estimator, "the weight of the text's clusters")
    if spec.uses_features and not spec.modelled:
        return paragraph("This fit has no feature model, so there is no ρ to learn.")
    if isinstance(spec.coupling, Distance):
        return _distance(estimator, spec.coupling)
    if isinstance(spec.coupling, Prior):
        draws = np.ravel(posterior.dataset["rho"])
        return paragraph(f"{_RHO} {learned_rho(draws)}") + _plot(estimator, "ρ")
    return paragraph(f"{_RHO} {_fixed_rho(spec.coupling)}")


def learned_rho(draws: np.ndarray) -> str:
    """Its interval, and what that means."""
    mean, lower, upper = central_interval(draws, 0.89)
    if lower >= _HIGH_RHO:
        meaning = "The classifier leans on the feature model, and so on any unlabeled rows."
    elif upper <= _LOW_RHO:
        meaning = (
            "The feature model is heavily discounted: its clusters are not the classes, or it is "
            "far too sure of them."
        )
    elif lower >= _ABOVE_NOTHING:
        meaning = "The feature model counts, though the classifier may need to temper it."
    else:
        meaning = (
            "The labels do not settle whether the feature model helps, so predictions average "
            "over both cases."
        )
    return f"Here ρ is {mean:.2f} ({lower:.2f} to {upper:.2f}). {meaning}"


def _fixed_rho(rho: float) -> str:
    if rho == 0:
        return "Here ρ was fixed at 0, so no feature model was fitted."
    return (
        f"Here ρ was fixed at {rho:g}, so the labels could not discount a feature model that "
        "misleads. Fit with coupling='learn' to let them."
    )


def _distance(estimator: FittedEstimator, distance: Distance) -> str:
    said = (
        f"{_FEATURE_MODEL} This fit has no ρ, but a distance σ by which the classifier's weights "
        "may stray from that model's. At 0 it follows the model wholly."
    )
    if not isinstance(distance.sigma, Prior):
        return paragraph(f"{said} Here σ was fixed at {distance.sigma:g}.")
    mean, lower, upper = central_interval(np.ravel(estimator.posterior_.dataset["sigma"]), 0.89)
    learned = f"Here σ is {mean:.2f} ({lower:.2f} to {upper:.2f})."
    return paragraph(f"{said} {learned}") + _plot(estimator, "σ")


def _plot(estimator: FittedEstimator, what: str) -> str:
    alt_text = f"The prior and posterior of {what}"
    return picture(lambda ax: plot_coupling(estimator, ax=ax), (5, 2.8), alt_text)


def split(spec: Spec, screening: Screening | None) -> str:
    """The columns on each side, gathered by their reason. Nothing, unless the fit is JoDiG's."""
    if screening is None:
        return ""
    partition = to_frame(spec, screening)
    sides: list[Section] = []
    for block, title in _SIDES.items():
        by_reason = partition[partition["block"] == block].groupby("reason", sort=False)
        lines = [(str(reason), ", ".join(map(str, alike.index))) for reason, alike in by_reason]
        sides.append((title, lines))
    n_kept = (partition["block"] == "generative").sum()
    how = paragraph(
        "JoDiG tests each column against the distribution that the feature model assumes for it. "
        "A column that fails is used by regression alone, which assumes none. Here the feature "
        f"model keeps {n_kept} of {len(partition)}."
    )
    return how + as_html(sides)
