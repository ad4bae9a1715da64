"""When `prevalence` would be wrong, and is refused."""

import numpy as np
import pandas as pd

from ..labels.rows import row_keys
from ..model.families.family import Arrays
from ..posterior.posterior import Posterior
from ..table.subsets import some_of
from ..warn import warn
from .chance import MISFIT_LEVEL, chance_of_any, misfit
from .sampling import Fault, Finding, compare_with_unlabeled

# Each check looks at a sample of the rows and of the draws, so that it adds little to the answer.
_LABELS_FOR_MISFIT = 2000
_DRAWS_FOR_MISFIT = 300
_DRAWS_FOR_WEIGHTS = 200
_ROWS_SOUGHT_IN_BATCH = 3000
_ROWS_FOR_SPLIT = 500
_DRAWS_FOR_SPLIT = 400

_LEAST_MISFIT = 0.05  # in a class's share, for a refusal
_FEWEST_WEIGHTED_LABELS = 10  # by which to judge the weights
_MOST_SHARE_LABELED = 0.9  # of a batch: above it the model speaks for too few rows to matter
_LEAST_EFFECT = 0.03  # the mean change in a row's probability, when a column is shuffled
_SAME_ROWS = 0.8  # the share of the unlabeled rows that a batch holds, if it is those

_LABEL_AT_RANDOM = "Label a random sample of the rows, and fit to those labels."
_FIT_WITHOUT_SHIFTED = "Fit without the shifted rows."


def judge_labels(posterior: Posterior) -> Arrays:
    """What the labeled rows say against the fit's shares. A saved fit keeps it for them."""
    finding = compare_with_unlabeled(posterior)
    verdict = {"finding": np.array([int(finding.fault), finding.column])}
    rows = posterior.rows.take(some_of(posterior.rows.n_labeled, _LABELS_FOR_MISFIT))
    few = posterior.thin(_DRAWS_FOR_MISFIT)
    expected = few.mean(rows.raw, "sample")
    seen = few.given_labels(rows)
    k, chance = misfit(seen, expected, rows.times)
    shares = np.average([expected[:, k], seen[:, k]], axis=1, weights=rows.times)
    if chance < MISFIT_LEVEL and np.ptp(shares) > _LEAST_MISFIT:
        verdict |= {"class": np.array(k), "shares": shares.round(2)}
    return verdict


def verdict_of(posterior: Posterior) -> tuple[Finding, Arrays]:
    """The finding about the labeled rows, and all of `judge_labels`, which a file may lack."""
    if posterior.joint.has_rows or "labels" in posterior.spec.digests:
        verdict = posterior.digest("labels", judge_labels)
        fault, column = verdict["finding"].tolist()
        return Finding(Fault(fault), column), verdict
    typical = posterior.spec.gathering.may_speak_for_other_rows
    return Finding(Fault.NONE if typical else Fault.PICKED), {}


def check_labels(posterior: Posterior, shift: bool) -> None:
    """The labels must be a random sample, and the model must agree with their shares."""
    finding, verdict = verdict_of(posterior)
    remedy = f"{_FIT_WITHOUT_SHIFTED} Or label a random sample." if shift else _LABEL_AT_RANDOM
    finding.enforce(posterior.spec.schema, "the fit's shares would be wrong", remedy)
    if "shares" in verdict:  # a tight coupling can hold them to clusters of the wrong sizes
        expected, seen = verdict["shares"]
        name = posterior.spec.classes.tolist()[int(verdict["class"])]
        raise ValueError(
            f"The model expects {expected:.0%} of the labeled rows to be {name!r}, but {seen:.0%} "
            "are, so its shares of other rows would be as far off. Fit with coupling='learn', or "
            "with label_sampling='by_class' if you chose how many rows of each class to label."
        )


def check_weights(posterior: Posterior, raw: np.ndarray, weights: np.ndarray) -> None:
    """The model speaks for unlabeled rows only if their weights say no more than their columns."""
    if not posterior.joint.has_rows or not posterior.spec.gathering.covers_every_class:
        return
    schema = posterior.spec.schema
    rows = posterior.rows.take(np.flatnonzero(posterior.rows.classes >= 0))
    # A labeled row's weight is known if its cells are in the batch just once.
    keys = pd.Index(row_keys(schema, raw))
    once = ~keys.duplicated(keep=False)
    places = keys[once].get_indexer(row_keys(schema, rows.raw))
    found = np.flatnonzero(places >= 0)
    rows = rows.take(found)
    weights = weights[once][places[found]]
    if _FEWEST_WEIGHTED_LABELS <= len(weights) < _MOST_SHARE_LABELED * len(raw):
        expected = posterior.thin(_DRAWS_FOR_WEIGHTS).mean(rows.raw, "sample")
        if misfit(rows.votes, expected, weights - weights.mean()).chance < MISFIT_LEVEL:
            raise ValueError(
                "Among the labeled rows, the weights predict the class beyond what the columns do, "
                "so the shares would be biased. Fit with the weight, or what set it, as a column."
            )


def check_batch_is_new(posterior: Posterior, raw: np.ndarray) -> None:
    """A shift is measured against the training rows, which are taken to be mixed as the labels."""
    if not posterior.joint.has_rows or posterior.spec.gathering.by_class:
        return
    rows = posterior.rows.shortened(_ROWS_SOUGHT_IN_BATCH)
    schema = posterior.spec.schema
    unlabeled = pd.Series(row_keys(schema, rows.raw[rows.n_labeled :]))
    # Rows that repeat, as those of a few categories do, are in any batch.
    batch = pd.Series(row_keys(schema, raw)).drop_duplicates(keep=False)
    if len(unlabeled) > rows.n_labeled and unlabeled.isin(batch).mean() > _SAME_ROWS:
        raise ValueError(
            "These rows were also the fit's unlabeled rows, which it took to be mixed as the "
            "labeled ones are, so shift=True cannot see a shift in them. "
            f"{_FIT_WITHOUT_SHIFTED} If the labels are a random sample of them, leave shift out."
        )


def check_split(posterior: Posterior, raw: np.ndarray, groups: np.ndarray, names: pd.Index) -> None:
    """With a shift, a column that splits the rows must not predict their class too."""
    few = posterior.thin(_DRAWS_FOR_SPLIT)
    some = some_of(len(raw), _ROWS_FOR_SPLIT)
    raw = raw[some]
    members = pd.get_dummies(groups[some]).to_numpy(float)
    for j, column in enumerate(posterior.spec.schema.columns):
        if column.grouping or column.name not in names.names:
            continue
        shuffled = raw.copy()
        np.random.default_rng(0).shuffle(shuffled[:, j])
        effect = np.abs(few.mean(raw) - few.mean(shuffled)).sum(axis=1).mean() / 2
        if effect <= _LEAST_EFFECT:
            continue
        by_group = np.zeros((few.n_draws, len(few.spec.classes), members.shape[1]))
        for rows in few.batches(len(raw)):
            changes = few.probabilities(raw[rows]) - few.probabilities(shuffled[rows])
            by_group += changes @ members[rows]
        z = np.abs(by_group.mean(axis=0)) / (by_group.std(axis=0) + 1e-12)
        sure = chance_of_any(z.max(), z.size) < MISFIT_LEVEL
        message = (
            f"shift=True assumes that a class looks alike in every group, but {column.name!r} both "
            f"splits the rows and {'predicts' if sure else 'may predict'} their class, so its "
            f"effect counts twice. Leave shift out, or fit with blocks=[hb.Group({column.name!r})]."
        )
        if sure:
            raise ValueError(message)
        warn(message)
