"""Whether the labeled rows can speak for the others, as `evaluate` and `prevalence` assume."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from ..core.joint import Joint
from ..data.geometry import Geometry
from ..data.quality.copies import copies, labels_come_in_clumps, without_copies
from ..data.rows import Rows, row_keys
from ..data.warn import warn
from ..inference.leave_out import leave_out
from ..posterior.posterior import Posterior

_MOST_UNLABELED, _MOST_LABELED, _FEWEST_UNLABELED = 3000, 500, 10
# The chance of a false alarm in each family of tests, and the gap in sd that could bias a figure.
_LEVEL, _GAP = 0.003, 0.3
_SAME_CLASS = 0.6  # Cohen's kappa between rows of a group, from which it gives their class away


def unlike_the_rest(posterior: Posterior, groups: np.ndarray | None = None) -> str | None:
    """How the labeled rows differ from a random sample of the table, if they clearly do."""
    spec, rows = posterior.spec, posterior.rows
    if spec.positives:
        return None
    if spec.picked:
        return "a campaign picked them, so ask the campaign, after its audit"
    if groups is not None:  # a group's rows are one choice
        first = np.sort(np.unique(groups, return_index=True)[1])
        rows = rows.take(np.r_[first, rows.n_labeled : len(rows.raw)])
    rows = without_copies(spec.schema, rows.shortened(_MOST_UNLABELED, _MOST_LABELED))
    twins = rows.n_labeled < min(posterior.rows.n_labeled, _MOST_LABELED)
    if len(rows.raw) - rows.n_labeled < _FEWEST_UNLABELED:
        return None
    weights = np.ones(rows.n_labeled)
    if spec.by_class:
        shares = posterior.thin(100).mean(rows.raw[rows.n_labeled :]).mean(axis=0)
        weights = rows.votes @ (shares / np.maximum(rows.votes.sum(axis=0), 1))
    names, scores = _column_scores(posterior, rows)
    if (j := _unlike(scores, weights)) is not None:
        return f"they differ from the unlabeled rows in column {names[j]!r}"
    if spec.by_class or spec.raters or twins or spec.schema.grouped:
        return None  # other labels give these rows away, or they are not meant to be typical
    few = Posterior(Joint(spec, rows), posterior.idata, 400)
    p = few.mean(rows.raw)
    hidden = leave_out(few).weights, few.probabilities(rows.labeled().raw)
    p[: rows.n_labeled] = np.einsum("dn,dkn->nk", *hidden)
    if _unlike(stats.rankdata(p.max(axis=1))[:, None], weights) is not None:
        return "they are harder or easier than the unlabeled rows, as suggest_labels' picks are"
    return None


def _column_scores(posterior: Posterior, rows: Rows) -> tuple[list[Any], np.ndarray]:
    """By column: how high each row is, and how far out."""
    schema = posterior.spec.schema
    points = (geometry := Geometry.plain(schema)).points(schema, rows.raw)
    ranks = stats.rankdata(points, axis=0) / len(points) - 0.5
    # The normal approximation needs several labeled rows off the commonest value.
    varied = (points != np.median(points, axis=0)).mean(axis=0) * rows.n_labeled >= 3
    owners = [encoder.name for encoder in schema.encoders for _ in encoder.columns]
    ranks = ranks[:, varied]
    return [owners[j] for j in geometry.source[varied]] * 2, np.c_[ranks, np.abs(ranks)]


def _unlike(scores: np.ndarray, weights: np.ndarray) -> int | None:
    """The score whose mean over the labeled rows, which come first, is least likely by chance."""
    n, weights = len(weights), weights / weights.sum()
    gaps = np.abs(weights @ scores[:n] - scores[n:].mean(axis=0)) / (scores.std(axis=0) + 1e-12)
    chances = 2 * special.ndtr(-gaps / np.sqrt(weights @ weights + 1 / (len(scores) - n)))
    clear = (chances * len(chances) < _LEVEL) & (gaps * (1 - n / len(scores)) > _GAP)
    return int(gaps.argmax()) if clear.any() else None


def warn_if_not_random(posterior: Posterior, advice: str, groups: np.ndarray | None = None) -> None:
    """For an answer that takes the labeled rows to be a random sample."""
    if posterior.joint.has_rows and (how := unlike_the_rest(posterior, groups)):
        warn(f"The labeled rows are no random sample: {how}. {advice}")


def given_away(joint: Joint) -> str | None:
    """Why leaving out one row at a time is too kind, if it leaves that row's twins in."""
    schema, rows = joint.spec.schema, joint.rows.shortened(_MOST_UNLABELED, _MOST_LABELED)
    cause = None
    name: Any = "patient"
    if copies(schema, rows).max() + 1 < rows.n_labeled or labels_come_in_clumps(schema, rows):
        cause = "Labeled rows come in near copies"
    settled = rows.take(np.flatnonzero(rows.classes >= 0))
    alike = np.triu(settled.classes[:, None] == settled.classes, 1)
    pairs = np.triu(np.ones_like(alike), 1)
    for column, x in zip(schema.columns, settled.raw.T, strict=True):
        if column.grouping and (within := pairs & (x[:, None] == x)).sum() >= max(10, len(x) / 4):
            name, chance = column.name, alike[pairs].mean()
            if alike[within].mean() - chance > _SAME_CLASS * (1 - chance):
                cause = f"Rows with the same {name!r} mostly share their class"
                break
    return cause and (
        f"{cause}, so a row that is left out is still given away by the others, and this result "
        f"is too good for new ones. Pass groups=, as in groups={name!r} or a value for each row, "
        "to leave whole groups out."
    )


def warn_if_grouped(joint: Joint) -> None:
    """For an answer that leaves out one row at a time."""
    if why := given_away(joint):
        warn(why)


def warn_if_weights_tell(posterior: Posterior, raw: np.ndarray, weights: np.ndarray) -> None:
    """The model speaks for unlabeled rows only if their weights say no more than their columns."""
    if not posterior.joint.has_rows or posterior.spec.positives:
        return
    schema, rows = posterior.spec.schema, posterior.rows
    rows, keys = rows.take(np.flatnonzero(rows.classes >= 0)), pd.Index(row_keys(schema, raw))
    places = keys[once := ~keys.duplicated(False)].get_indexer(row_keys(schema, rows.raw))
    rows, weights = rows.take(np.flatnonzero(places >= 0)), weights[once][places[places >= 0]]
    if _FEWEST_UNLABELED <= len(weights) < 0.9 * len(raw):
        errors = (rows.votes - posterior.thin(200).mean(rows.raw, "sample")).T * (
            weights - weights.mean()
        )
        if (np.abs(errors.sum(axis=1)) > 3 * np.linalg.norm(errors, axis=1) + 1e-9).any():
            warn(
                "Among the labeled rows, the weights predict the class beyond what the columns do, "
                "so these shares are biased. Fit with the weight, or what set it, as a column."
            )


def warn_if_batch_was_seen(posterior: Posterior, raw: np.ndarray) -> None:
    """A shift is measured against the training rows, which are taken to be mixed as the labels."""
    if not posterior.joint.has_rows or posterior.spec.by_class:
        return
    rows, schema = posterior.rows.shortened(_MOST_UNLABELED), posterior.spec.schema
    unlabeled = rows.raw[rows.n_labeled :]
    if (
        len(unlabeled) > rows.n_labeled
        and np.isin(row_keys(schema, unlabeled), row_keys(schema, raw)).mean() > 0.8
    ):
        warn(
            "These rows were also the fit's unlabeled rows, which it took to be mixed as the "
            f"labeled ones are, so shift=True cannot see a shift in them. {UNSHIFTED}"
        )


UNSHIFTED = "Fit without the shifted rows, or with label_sampling='by_class'."
