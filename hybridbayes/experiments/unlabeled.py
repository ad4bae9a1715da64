"""Whether the unlabeled rows helped."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..answers.held_out import log_scores, refit_log_scores
from ..arguments import check_count, check_seed
from ..checks.related import units_to_leave_out
from ..estimators.builders import build
from ..estimators.classifier import Classifier
from ..inference.leave_out import N_FOLDS, LeftOut, refuse_additions, shared_folds
from ..inference.options import Options
from ..inference.policy import infer
from ..labels.groups import read_units
from ..model.joint import Joint
from ..model.parameters import complete
from ..model.priors import Prior
from ..model.terms.features import Features
from ..posterior.diagnosis import SamplingWarning
from ..printing import Printable, Section
from ..warn import warn
from .running import run_all

_ARM_NAMES = ("with unlabeled", "without unlabeled")
# A gain in log score for each label that is smaller than this could be Monte Carlo error.
_NEGLIGIBLE_GAIN = 0.005


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Printable):
    """What `compare_unlabeled` found.

    Attributes
    ----------
    verdict : {"helped", "hurt", "cannot tell"}
        Whether `difference` is more than two standard errors from 0, and on which side.
    difference, se : float
        The LOO log score with the unlabeled rows less that without, and its standard error.
    table : DataFrame
        For each of the two fits: ``elpd``, its ``se``, ``elpd_diff`` and ``diff_se`` against the
        fit without, how many rows were ``refitted`` or stay ``flagged``, and ``converged``.
    pointwise : DataFrame
        For each labeled row, in order, and each fit: ``elpd``, ``pareto_k``, ``refitted`` and
        ``flagged``. k is 0 where the weights vary too little to have a tail.
    """

    verdict: str
    difference: float
    se: float
    table: pd.DataFrame
    pointwise: pd.DataFrame

    def _headline(self) -> str:
        finding = f"The unlabeled rows {self.verdict}"
        if self.verdict == "cannot tell":
            finding = "These labels cannot tell whether the unlabeled rows helped"
        return (
            f"{finding}: they change the LOO log score by {self.difference:+.2f} ± {self.se:.2f}."
        )

    def _sections(self) -> list[Section]:
        rows = []
        for arm, line in self.table.iterrows():
            score = f"{line.elpd:.2f} ± {line.se:.2f}"
            said = f"{score}; {line.refitted} refitted, {line.flagged} flagged"
            if not line.converged:
                said += "; chains failed a check"
            rows.append((str(arm), said))
        return [(f"LOO log score of {len(self.pointwise)} labels", rows)]


@dataclass
class _Arm:
    """One of the two fits: each label's LOO log score, and which of those came from a refit."""

    elpd: np.ndarray
    left_out: LeftOut
    refitted: np.ndarray
    converged: bool

    @property
    def flagged(self) -> np.ndarray:
        """The labels that needed a refit, and got none."""
        return self.left_out.doubtful & ~self.refitted


class _Refit(NamedTuple):
    """The position of an arm, and the labeled rows to hide from it."""

    arm: int
    hidden: np.ndarray


def compare_unlabeled(
    estimator: Classifier,
    X: Any,
    y: Any,
    *,
    max_refits: int | None = None,
    n_jobs: int | None = None,
    groups: Any = None,
) -> Comparison:
    """Fit with and without the unlabeled rows, and compare how well each predicts the labels.

    Both fits share the scaling and the partition, but the smooth part of each has its shapes from
    its own rows. Each label is scored as if it were hidden, by PSIS-LOO, or by a refit where the
    Pareto k is too high for that. A set of classes, or all raters' answers for a row, is one label.

    Parameters
    ----------
    estimator : HybridClassifier or JoDiGClassifier
        Its options are used, its seed and progress bar too. It is not changed.
    X, y
        The table and its labels.
    max_refits : int, optional
        The most refits in all, worst k first. Rows that still need one are flagged, with a warning.
        By default all such rows share ten refits.
    n_jobs : int, optional
        For joblib. The results do not depend on it.
    groups : column name or array-like of shape (row,), optional
        Hide all labels of a row's patient or site with its own, as in ``loo_proba``.

    Returns
    -------
    Comparison
        Has ``verdict`` ("helped", "hurt" or "cannot tell") and ``table``.
    """
    if not isinstance(estimator, Classifier):
        raise ValueError("estimator must be a HybridClassifier or a JoDiGClassifier.")
    if max_refits is not None:
        max_refits = check_count("max_refits", max_refits, 0)
    recipe = estimator.recipe
    full = build(X, y, recipe.model).joint
    if hasattr(estimator, "model_"):
        refuse_additions(estimator.model_.joint)
    if full.rows.n_labeled == len(full.rows.raw):
        raise ValueError("y has no unlabeled rows, so there is nothing to compare.")
    models = full, _without_unlabeled(full, recipe.model.priors)
    progressbar = recipe.sampler.progressbar
    seed = check_seed(recipe.sampler.random_state).integers(2**31)
    options = replace(recipe.sampler, random_state=seed, progressbar=False)
    units = units_to_leave_out(full, read_units(X, groups))

    arms = run_all(_fit_arm, [(model, options, units) for model in models], n_jobs, progressbar)
    refits = _plan_refits([arm.left_out for arm in arms], units, max_refits)
    jobs = [(models[refit.arm], options, refit.hidden) for refit in refits]
    results = run_all(refit_log_scores, jobs, n_jobs, progressbar)
    for refit, (scores, converged) in zip(refits, results, strict=True):
        arm = arms[refit.arm]
        arm.elpd[refit.hidden] = scores
        arm.refitted[refit.hidden] = True
        arm.converged &= converged
    _warn_of_doubts(arms)
    return _compare(arms, units)


def _without_unlabeled(full: Joint, given_priors: Mapping[str, Prior] | None) -> Joint:
    """The same model, of the labeled rows alone."""
    priors = {}
    if given_priors is not None:
        priors = {name: prior for name, prior in given_priors.items() if name in full.spec.priors}
    # Without unlabeled rows this default would be another, and could decide the verdict alone.
    priors |= {name: full.spec.priors[name] for name in Features(full.spec).separations}
    labeled = full.rows.labeled().with_refitted_rivals(full.spec.schema)
    spec = complete(replace(full.spec, n_unlabeled=0), labeled, priors)
    return Joint(spec, labeled)


def _fit_arm(joint: Joint, options: Options, units: np.ndarray | None) -> _Arm:
    posterior, diagnosis = infer(joint, options)
    elpd, left_out = log_scores(posterior, units)
    return _Arm(elpd, left_out, refitted=np.zeros(len(elpd), bool), converged=diagnosis.ok)


def _plan_refits(
    arms: list[LeftOut], units: np.ndarray | None, max_refits: int | None
) -> list[_Refit]:
    """For the labels that reweighting could not hide, as far as `max_refits` goes."""
    allowed = len(arms) * N_FOLDS if max_refits is None else max_refits
    if units is not None:
        return _as_refits([arm.folds(allowed // len(arms), units) for arm in arms])
    doubtful = np.array([arm.doubtful for arm in arms])
    if max_refits is None and doubtful.sum() > allowed:
        # Both arms hide the same rows, or one would be scored on fewer labels than the other.
        needy = np.flatnonzero(doubtful.any(axis=0))
        shared = shared_folds(needy, np.arange(doubtful.shape[1]))
        return _as_refits([shared] * len(arms))
    refits = _as_refits([arm.folds(allowed, None) for arm in arms])  # of one row each
    refits.sort(key=lambda refit: -arms[refit.arm].pareto_k[refit.hidden].item())
    return refits[:allowed]


def _as_refits(folds_by_arm: list[list[np.ndarray]]) -> list[_Refit]:
    return [_Refit(arm, hidden) for arm, folds in enumerate(folds_by_arm) for hidden in folds]


def _warn_of_doubts(arms: list[_Arm]) -> None:
    if not all(arm.converged for arm in arms):
        message = "A fit behind this comparison failed a check of its chains. Try more draws."
        warn(SamplingWarning(message))
    if n_flagged := sum(arm.flagged.sum() for arm in arms):
        warn(f"{n_flagged} LOO scores have a high Pareto k and may be too good. Raise max_refits.")


def _compare(arms: list[_Arm], units: np.ndarray | None) -> Comparison:
    # A group's rows err together, so standard errors count groups.
    elpd = [arm.elpd if units is None else np.bincount(units, arm.elpd) for arm in arms]
    with_unlabeled, without_unlabeled = elpd
    gains = with_unlabeled - without_unlabeled
    difference = float(gains.sum())
    se = _se_of_sum(gains)
    n_labels = len(arms[0].elpd)
    verdict = "cannot tell"
    if abs(difference) > max(2 * se, _NEGLIGIBLE_GAIN * n_labels):
        verdict = "helped" if difference > 0 else "hurt"
    table = pd.DataFrame(
        {
            "elpd": [scores.sum() for scores in elpd],
            "se": [_se_of_sum(scores) for scores in elpd],
            "elpd_diff": [difference, 0.0],
            "diff_se": [se, 0.0],
            "refitted": [arm.refitted.sum() for arm in arms],
            "flagged": [arm.flagged.sum() for arm in arms],
            "converged": [arm.converged for arm in arms],
        },
        index=list(_ARM_NAMES),
    )
    pointwise = {}
    for name, arm in zip(_ARM_NAMES, arms, strict=True):
        pointwise[name, "elpd"] = arm.elpd
        pointwise[name, "pareto_k"] = arm.left_out.pareto_k
        pointwise[name, "refitted"] = arm.refitted
        pointwise[name, "flagged"] = arm.flagged
    return Comparison(verdict, difference, se, table, pd.DataFrame(pointwise))


def _se_of_sum(terms: np.ndarray) -> float:
    return float(np.sqrt(len(terms)) * terms.std(ddof=1))
