"""Whether a fit can be trusted, and what to try when it cannot."""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..printing import Printable, Section

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_APPROXIMATION_ERROR = 0.015  # against full NUTS, log loss rises by up to three times the error

_RHAT_OF_OTHER_MODES = 1.05  # above it, longer chains alone may not help
_MORE_OR_FINITE = "Try more draws, and check that all that you added to the model is finite."
_ROUTES = {
    "nuts": "nuts: all of the model was sampled",
    "fast": "fast: the feature model was approximated, and the rest was sampled",
    "held": "held: each part's amplitude was held at what the labels say, any feature model was "
    "approximated, and the weights and the coupling were sampled",
}


class SamplingWarning(ConvergenceWarning):
    """A fit failed a check, so its draws may not describe the posterior."""


@dataclass(frozen=True, repr=False)
class Diagnosis(Printable):
    """The checks of one fit. Print it to read them in words.

    Attributes
    ----------
    max_rhat, min_ess : float
        The worst R-hat and bulk ESS over predicted probabilities and the model's variables,
        yours included, except the feature model's.
    divergences : int
        Divergent transitions after tuning.
    feature_rhat, feature_ess : float or None
        The same for the feature model. They do not count towards `ok`.
    notes : tuple of (str, str)
        Findings about the model rather than the chains, each after its topic.
    inference : {"nuts", "fast", "held"}
        The route that gave the draws.
    approximation_error : float or None
        For the fast route, about how far its approximation may move a probability.
    logit_shares : tuple of (str, float)
        How much of the logits' spread over the rows comes from each part of the model.
    rivals_sought : bool or None
        Whether other modes were looked for. None until the slower checks have run.
    in_force : tuple of str
        Settings that would otherwise be advised.
    min_tail_ess : float
        The worst ESS of the 5% and 95% quantiles, on which intervals rest.
    doubts : tuple of str
        The topics of the notes that call the fit into doubt.
    tried : tuple of str
        Each run of the sampler, what came of it, and which was kept if not the last.
    mode_weights : tuple of float
        The share of the draws in each clustering of the rows, if the fit sums over them.
    """

    max_rhat: float
    min_ess: float
    divergences: int
    feature_rhat: float | None = None
    feature_ess: float | None = None
    notes: tuple[tuple[str, str], ...] = ()
    inference: str = "nuts"
    approximation_error: float | None = None
    logit_shares: tuple[tuple[str, float], ...] = ()
    rivals_sought: bool | None = None
    in_force: tuple[str, ...] = ()
    min_tail_ess: float = math.inf
    doubts: tuple[str, ...] = ()
    tried: tuple[str, ...] = ()
    mode_weights: tuple[float, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether R-hat, ESS and any approximation are within limits, and nothing diverged."""
        return not self._problems()

    @property
    def trusted(self) -> bool:
        """Whether the fit is `ok`, and no note calls it into doubt."""
        return self.ok and not self.doubts

    def _problems(self) -> list[tuple[str, str]]:
        """Each check that fails, with what to try."""
        problems = []
        if np.isnan(self.max_rhat) or np.isnan(self.min_ess):
            problems.append(
                ("too few draws to check, or draws that are not numbers", _MORE_OR_FINITE)
            )
        if self.max_rhat > MAX_RHAT:
            advice = "Try more draws and a longer tune."
            if self.max_rhat > _RHAT_OF_OTHER_MODES and "coupling=0" not in self.in_force:
                advice += (
                    " If that fails, the chains are in different modes: label more rows, move "
                    "skewed or tied columns to hb.Discriminative, or set coupling=0."
                )
            problems.append((f"chains disagree (R-hat {self.max_rhat:.3f})", advice))
        if self.min_ess < MIN_ESS:
            problems.append((f"few effective draws (ESS {self.min_ess:.0f})", "Try more draws."))
        elif self._tails_fall_short():
            what = f"few effective draws in the tails (ESS {self.min_tail_ess:.0f})"
            problems.append((what, "Try more draws."))
        if self.divergences:
            advice = "Try a target_accept nearer 1, such as 0.995."
            if "target_accept=0.995" in self.in_force:
                advice = "Steps are small already. Try a longer tune, or narrower priors."
            problems.append((f"divergences ({self.divergences})", advice))
        if self.is_poorly_approximated():
            what = f"poor approximation of the feature model (error {self.approximation_error:.3f})"
            problems.append((what, "Try inference='nuts', which is slower, or coupling=0."))
        return problems

    def _tails_fall_short(self) -> bool:
        return self.min_tail_ess < MIN_ESS

    def is_poorly_approximated(self) -> bool:
        """Whether the feature model's approximation is too far from its posterior."""
        error = self.approximation_error
        return error is not None and (math.isnan(error) or error > MAX_APPROXIMATION_ERROR)

    def verdict(self) -> str:
        """What the checks of the chains found, in a few words."""
        return "passed" if self.ok else "; ".join(what for what, _ in self._problems())

    def as_warning(self) -> SamplingWarning:
        """The checks that failed, with their remedies."""
        found = " ".join(f"{w[0].upper()}{w[1:]}. {advice}" for w, advice in self._problems())
        return SamplingWarning(f"Do not trust this fit yet. {found} See diagnose().")

    def _headline(self) -> str:
        if not self.ok:
            return "Do not trust this fit yet: it fails a check."
        if self.doubts:
            return "Do not trust this fit yet: its chains pass every check, but see the first note."
        return "The chains pass every check" + (", but read the notes." if self.notes else ".")

    def _sections(self) -> list[Section]:
        checks = [
            ("inference", _ROUTES.get(self.inference, self.inference)),
            ("largest R-hat", f"{self.max_rhat:.3f} (limit {MAX_RHAT})"),
            ("smallest bulk ESS", f"{self.min_ess:.0f} (at least {MIN_ESS})"),
            *self._tail_lines(),
            ("divergences", str(self.divergences)),
        ]
        if self.approximation_error is not None:
            error = f"{self.approximation_error:.3f} (limit {MAX_APPROXIMATION_ERROR})"
            checks.append(("approximation error", error))
        runs = [(str(n), run) for n, run in enumerate(self.tried, start=1)]
        return [
            ("What to try", self._problems()),
            ("Notes", self.notes),
            ("Weights, coupling and predictions", checks),
            ("Runs", runs if len(runs) > 1 else []),
            ("Where the logits come from", [(n, f"{share:.0%}") for n, share in self.logit_shares]),
            ("Feature model", self._feature_lines()),
        ]

    def _tail_lines(self) -> list[tuple[str, str]]:
        return [("smallest tail ESS", f"{self.min_tail_ess:.0f} (at least {MIN_ESS})")]

    def _feature_lines(self) -> list[tuple[str, str]]:
        if self.feature_rhat is None:
            return []
        lines = [
            ("largest R-hat", f"{self.feature_rhat:.3f}"),
            ("smallest bulk ESS", f"{self.feature_ess:.0f}"),
        ]
        if self.mode_weights:
            shares = ", ".join(f"{weight:.0%}" for weight in self.mode_weights)
            lines.append(("modes", f"{shares} of the draws, for each clustering that was found"))
        elif "init='dispersed'" not in self.in_force:
            scope = (
                "Chains that start together describe one mode, the one that the labels lead "
                "to; init='dispersed' starts them apart. Near rho = 0 the feature model's "
                "clusters may swap classes, which harms no prediction."
            )
            lines.append(("scope", scope))
        if not self.rivals_sought:
            lines.append(
                ("other modes", "They were not looked for, since that would be slow here.")
            )
        return lines
