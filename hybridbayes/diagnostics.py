"""Whether a fit can be trusted, and what to try when it cannot."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from sklearn.exceptions import ConvergenceWarning

from .display import Report, Section

MAX_RHAT = 1.01
MIN_ESS = 400


class SamplingWarning(ConvergenceWarning):
    """A fit's chains failed a check, so its draws may not describe the posterior."""


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    """The checks of one fit. Print it to read them in words.

    Attributes
    ----------
    max_rhat, min_ess : float
        The worst R-hat and bulk ESS over θ, ρ and predicted probabilities.
    divergences : int
        Divergent transitions after tuning.
    feature_rhat, feature_ess : float or None
        The same for θ′. They do not count towards `ok`.
    notes : tuple of (str, str)
        Findings about the model rather than the chains, each with its topic: ``"other mode"``
        or ``"contradiction"``.
    """

    max_rhat: float
    min_ess: float
    divergences: int
    feature_rhat: float | None = None
    feature_ess: float | None = None
    notes: tuple[tuple[str, str], ...] = ()

    @property
    def ok(self) -> bool:
        """Whether R-hat is at most 1.01, bulk ESS at least 400, and nothing diverged."""
        return not self._problems()

    def _problems(self) -> list[tuple[str, str]]:
        problems = []
        if np.isnan(self.max_rhat) or np.isnan(self.min_ess):
            problems.append(("too few draws to check", "Try more draws."))
        if self.max_rhat > MAX_RHAT:
            advice = "Try more draws and a longer tune."
            if self.max_rhat > 1.05 and self.feature_rhat is not None:
                advice += (
                    " If that fails, the chains are in different modes: label more rows, move "
                    "skewed or tied columns to hb.Discriminative, or set coupling=0."
                )
            problems.append((f"chains disagree (R-hat {self.max_rhat:.3f})", advice))
        if self.min_ess < MIN_ESS:
            problems.append((f"few effective draws (ESS {self.min_ess:.0f})", "Try more draws."))
        if self.divergences:
            advice = "Try a target_accept nearer 1, such as 0.995."
            problems.append((f"divergences ({self.divergences})", advice))
        return problems

    def _warning(self) -> SamplingWarning:
        found = " ".join(
            f"{what[0].upper()}{what[1:]}. {advice}" for what, advice in self._problems()
        )
        return SamplingWarning(f"Do not trust this fit yet. {found} See diagnose().")

    def _headline(self) -> str:
        if not self.ok:
            return "Do not trust this fit yet: the chains fail a check."
        return "The chains pass every check" + (", but read the notes." if self.notes else ".")

    def _sections(self) -> list[Section]:
        checks = [
            ("largest R-hat", f"{self.max_rhat:.3f} (limit {MAX_RHAT})"),
            ("smallest bulk ESS", f"{self.min_ess:.0f} (at least {MIN_ESS})"),
            ("divergences", str(self.divergences)),
        ]
        features = []
        if self.feature_rhat is not None:
            features = [
                ("largest R-hat", f"{self.feature_rhat:.3f}"),
                ("smallest bulk ESS", f"{self.feature_ess:.0f}"),
                (
                    "scope",
                    "Chains that start together describe one mode, the one that the labels lead "
                    "to; init='dispersed' starts them apart. Near rho = 0 the feature model's "
                    "clusters may swap classes, which harms no prediction.",
                ),
            ]
        return [
            ("What to try", self._problems()),
            ("Notes", self.notes),
            ("Weights, coupling and predictions", checks),
            ("Feature model", features),
        ]


def mixing(draws: Mapping[str, np.ndarray]) -> tuple[float, float]:
    """The largest R-hat and smallest bulk ESS over (chain, draw, ...) arrays."""
    values = np.concatenate([a.reshape(*a.shape[:2], -1) for a in draws.values()], axis=2)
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


def contradiction(probabilities: np.ndarray, labels: np.ndarray) -> str | None:
    """Say so if θ′'s (draw, class, row) probabilities miss many more labels than they expect to."""
    wrong = (probabilities.argmax(axis=1) != labels).mean(axis=0).sum()
    doubt = 1 - probabilities.max(axis=1).mean(axis=0)
    if wrong < 0.15 * len(labels) or wrong < doubt.sum() + 2 * np.sqrt(doubt @ (1 - doubt)) + 1:
        return None
    return (
        f"The feature model's clusters contradict about {wrong:.0f} of the {len(labels)} labels, "
        f"where it expects to miss {doubt.sum():.0f}. The clusters are not the classes, so "
        "unlabeled rows may mislead. A learned coupling discounts them and a fixed one does not. "
        "Try coupling='learn' or other blocks, and hb.compare_unlabeled."
    )


def rival(lead: float, change: float) -> str:
    """Describe another mode by its log mass above the sampled one's, and its effect."""
    relation = f"{abs(lead):.1f} {'above' if lead > 0 else 'below'}"
    return (
        f"The posterior has another mode, with a log mass {relation} the sampled one's, which "
        f"would move predicted probabilities by {change:.2f} on average. The draws leave it out, "
        "so they are too sure. Label more rows, or look with init='dispersed'."
    )
