"""Whether the unlabeled rows helped."""

from dataclasses import dataclass, replace
from typing import Any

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
from ..model.terms.features import Features
from ..posterior.diagnosis import SamplingWarning
from ..printing import Printable, Section
from ..warn import warn
from .running import run_all

_ARMS = ("with unlabeled", "without unlabeled")
# A gain in log score for each label that is smaller than this could be Monte Carlo error.
_NEGLIGIBLE = 0.005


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
        rows = [
            (
                str(arm),
                f"{line.elpd:.2f} ± {line.se:.2f}; {line.refitted} refitted, {line.flagged} flagged"
                + ("" if line.converged else "; chains failed a check"),
            )
            for arm, line in self.table.iterrows()
        ]
        return [(f"LOO log score of {len(self.pointwise)} labels", rows)]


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
    full = build(X, y, estimator.recipe.model).joint
    if hasattr(estimator, "model_"):
        refuse_additions(estimator.model_.joint)
    if full.rows.n_labeled == len(full.rows.raw):
        raise ValueError("y has no unlabeled rows, so there is nothing to compare.")
    priors = estimator.recipe.model.priors or {}
    priors = {name: prior for name, prior in priors.items() if name in full.spec.priors}
    # Without unlabeled rows this default would be another, and could decide the verdict alone.
    priors |= {name: full.spec.priors[name] for name in Features(full.spec).separations}
    labeled = full.rows.labeled().with_refitted_rivals(full.spec.schema)
    models = full, Joint(complete(replace(full.spec, n_unlabeled=0), labeled, priors), labeled)
    options = estimator.recipe.sampler
    progressbar, seed = options.progressbar, check_seed(options.random_state).integers(2**31)
    options = replace(options, random_state=seed, progressbar=False)

    units = units_to_leave_out(full, read_units(X, groups))
    fits = run_all(_loo, [(model, options, units) for model in models], n_jobs, progressbar)
    elpd, converged = np.array([fit[0] for fit in fits]), np.array([fit[2] for fit in fits])
    k, doubtful = (np.array([fit[1][part] for fit in fits]) for part in (1, 2))
    folds = _folds([fit[1] for fit in fits], units, max_refits)
    jobs, refitted = [(models[arm], options, rows) for arm, rows in folds], np.zeros_like(doubtful)
    refits = run_all(refit_log_scores, jobs, n_jobs, progressbar)
    for fold, (scores, ok) in zip(folds, refits, strict=True):
        elpd[fold], refitted[fold] = scores, True
        converged[fold[0]] &= ok
    columns = {"elpd": elpd, "pareto_k": k, "refitted": refitted, "flagged": doubtful & ~refitted}
    result = _summarize(columns, converged, units)
    if not converged.all():
        message = "A fit behind this comparison failed a check of its chains. Try more draws."
        warn(SamplingWarning(message))
    if columns["flagged"].any():
        warn(
            f"{columns['flagged'].sum()} LOO scores have a high Pareto k and may be too good. "
            "Raise max_refits."
        )
    return result


def _folds(
    arms: list[LeftOut], units: np.ndarray | None, max_refits: int | None
) -> list[tuple[int, np.ndarray]]:
    """Each refit's arm, and the rows that it hides."""
    most = len(arms) * N_FOLDS if max_refits is None else max_refits
    if units is not None:
        return [(arm, rows) for arm in (0, 1) for rows in arms[arm].folds(most // 2, units)]
    doubtful = np.array([arm.doubtful for arm in arms])
    if max_refits is None and doubtful.sum() > most:
        # Both arms hide the same rows, or one would be scored on fewer labels than the other.
        shared = shared_folds(np.flatnonzero(doubtful.any(axis=0)), np.arange(doubtful.shape[1]))
        return [(arm, rows) for arm in (0, 1) for rows in shared]
    folds = [(arm, rows) for arm in (0, 1) for rows in arms[arm].folds(most, None)]
    return sorted(folds, key=lambda fold: -arms[fold[0]].pareto_k[fold[1][0]])[:most]


def _loo(
    joint: Joint, options: Options, units: np.ndarray | None
) -> tuple[np.ndarray, LeftOut, bool]:
    posterior, diagnosis = infer(joint, options)
    scores, left_out = log_scores(posterior, units)
    return scores, left_out, diagnosis.ok


def _summarize(
    columns: dict[str, np.ndarray], converged: np.ndarray, units: np.ndarray | None
) -> Comparison:
    elpd = columns["elpd"]
    if units is not None:  # a group's rows err together
        elpd = np.array([np.bincount(units, scores) for scores in elpd])
    n = elpd.shape[1]
    gains = elpd[0] - elpd[1]
    difference, se = float(gains.sum()), float(np.sqrt(n) * gains.std(ddof=1))
    verdict = "cannot tell"
    if abs(difference) > max(2 * se, _NEGLIGIBLE * columns["elpd"].shape[1]):
        verdict = "helped" if difference > 0 else "hurt"
    table = pd.DataFrame(
        {
            "elpd": elpd.sum(axis=1),
            "se": np.sqrt(n) * elpd.std(axis=1, ddof=1),
            "elpd_diff": [difference, 0.0],
            "diff_se": [se, 0.0],
            "refitted": columns["refitted"].sum(axis=1),
            "flagged": columns["flagged"].sum(axis=1),
            "converged": converged,
        },
        index=list(_ARMS),
    )
    pointwise = {(arm, name): a[i] for i, arm in enumerate(_ARMS) for name, a in columns.items()}
    return Comparison(verdict, difference, se, table, pd.DataFrame(pointwise))
