"""The answers that hold only for some fits: each is checked, and then given or refused.

`diagnosis` is the fit's own, which stands in for the rows where it was saved without them.
"""

from functools import cache
from typing import Any

import pandas as pd

from ..answers.evaluate.measures import evaluate
from ..answers.held_out import HeldOut
from ..answers.predict_set import predict_set
from ..answers.prevalence.shares import Batch, prevalence
from ..checks.notes import unknown_shares
from ..checks.related import units_to_leave_out
from ..checks.sampling import compare_with_unlabeled
from ..checks.shares import check_batch_is_new, check_labels, check_split, check_weights
from ..inference.options import Options
from ..labels.groups import training_weights
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from ..warn import warn

# The notes that say so in a saved fit. Earlier releases had only the second.
_UNKNOWN_SHARES_TOPICS = {"unknown shares", "contradiction"}


def class_shares(
    posterior: Posterior, diagnosis: Diagnosis, batch: Batch, shift: bool, prob: float
) -> pd.DataFrame:
    """`prevalence`. Where labels settle every row, the model has no say and needs no check."""
    if posterior.spec.gathering.has_noise or not batch.is_settled:
        _refuse_unknown_shares(posterior, diagnosis)
        if shift and batch.names is None:
            check_batch_is_new(posterior, batch.raw)
        if shift and batch.names is not None:
            check_split(posterior, batch.raw, batch.groups, batch.names)
        check_labels(posterior, shift)
        if batch.weights is not None:
            check_weights(posterior, batch.raw, batch.weights)
    return prevalence(posterior, batch, shift, prob)


def own_scores(
    posterior: Posterior,
    diagnosis: Diagnosis,
    options: Options,
    *,
    positive: Any = None,
    threshold: float = 0.5,
    prob: float = 0.89,
    max_refits: int | None = None,
    groups: Any = None,
    weights: Any = None,
) -> tuple[pd.DataFrame, HeldOut]:
    """`evaluate` on the fit's own labels, and the predictions behind its scores."""
    rows, spec = posterior.rows, posterior.spec
    units = units_to_leave_out(posterior.joint, groups)
    weights = training_weights(spec.schema, rows, spec.n_empty, weights)[: rows.n_labeled]
    _refuse_unknown_shares(posterior, diagnosis)
    compare_with_unlabeled(posterior, units).enforce(
        spec.schema,
        "their scores would not hold for other rows",
        "Label a random sample too, and pass it as evaluate(X=, y=).",
    )

    @cache
    def held_out() -> HeldOut:
        """It may take refits, so it waits until `evaluate` has checked its arguments."""
        return HeldOut.of(posterior, options, max_refits, units)

    scores = evaluate(posterior, held_out, positive, threshold, prob, weights)
    return scores, held_out()


def class_sets(
    posterior: Posterior, options: Options, X: Any, prob: float, groups: Any, by_class: bool
) -> pd.DataFrame:
    """`predict_set`, which needs true labels of a random sample."""
    spec = posterior.spec
    if not spec.gathering.covers_every_class:
        raise ValueError("Sets need labeled rows of every class, and this fit has positives only.")
    units = units_to_leave_out(posterior.joint, groups)
    compare_with_unlabeled(posterior, units).enforce(
        spec.schema,
        "the sets would not hold the true class as often as prob says",
        "Label a random sample of the rows, and fit to those labels.",
    )
    if spec.gathering.may_be_wrong:
        warn(
            "The labels are not true classes, and nothing shows which are wrong. So the sets "
            "may hold the true class less often than prob."
        )
    held_out = None if units is None else HeldOut.of(posterior, options, None, units)
    return predict_set(posterior, X, prob, held_out, by_class)


def _refuse_unknown_shares(posterior: Posterior, diagnosis: Diagnosis) -> None:
    if not posterior.spec.gathering.shares_from_clusters:
        return
    if posterior.joint.has_rows:
        unknown = unknown_shares(posterior) is not None
    else:
        unknown = any(topic in _UNKNOWN_SHARES_TOPICS for topic, _ in diagnosis.notes)
    if unknown:
        raise ValueError(
            "This needs the classes' shares. Labels gathered by class do not give them, and "
            "the feature model's clusters overlap or contradict the labels. Fit with "
            "class_prior={class: share}, or label rows at random."
        )
