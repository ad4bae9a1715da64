"""What a text's words say of a guess, learned from all rows' guesses and from no label.

A guess errs row by row, and the words of many rows average those errors out.
"""

import warnings
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from ...table.distinct import enough_rows
from ...table.subsets import some_rows
from .topics import Matrix

# The `classes` that are guessed often enough, their (word, class) `weights` and `intercepts`, the
# `usual` log of their probabilities, and `n_classes` in all.
type Echo = dict[str, Any]

_MOST_ROWS = 20_000
_CLEAR_Z = 3.0  # standard errors
_MOST_STEPS = 60  # the labels rescale the result, so it need not be exact


def fit_echo(
    bags: sparse.csr_array, codes: np.ndarray, originals: np.ndarray, n_classes: int
) -> Echo | None:
    """A softmax regression of the guessed classes, which are −1 for none.

    There is none if the words of half the rows say nothing of the other half's guesses.
    """
    codes = np.where(np.diff(bags.indptr) > 0, codes, -1)
    _, firsts = np.unique(originals, return_index=True)
    rows = some_rows(np.sort(firsts[codes[firsts] >= 0]), _MOST_ROWS)
    keys = bags[rows] @ np.random.RandomState(0).random(bags.shape[1])
    rows = rows[np.argsort(keys, kind="stable")]  # so that the halves ignore the table's order
    trial = _regress(bags[rows[::2]], codes[rows[::2]], n_classes)
    if trial is None or not _beats_chance(predict_echo(trial, bags[rows[1::2]]), codes[rows[1::2]]):
        return None
    return _regress(bags[rows], codes[rows], n_classes)


def _beats_chance(logits: np.ndarray, codes: np.ndarray) -> bool:
    """Whether rows' own guesses get clearly higher logits than other rows' guesses would."""
    shares = np.bincount(codes, minlength=logits.shape[1]) / len(codes)
    logits = logits - logits.mean(axis=0)
    gains = logits - (logits @ shares)[:, None]
    sd_if_shuffled = np.sqrt((gains**2 @ shares).sum())
    return bool(gains[np.arange(len(codes)), codes].sum() > _CLEAR_Z * sd_if_shuffled)


def _regress(bags: sparse.csr_array, codes: np.ndarray, n_classes: int) -> Echo | None:
    """From distinct rows. It leaves out classes of so few that their weights would quote them."""
    classes = np.flatnonzero(enough_rows(np.bincount(codes, minlength=n_classes)))
    if len(classes) < 2:
        return None
    rows = np.flatnonzero(np.isin(codes, classes))
    # With more classes each has fewer rows, which the same penalty would shrink too far.
    row_weights = np.full(len(rows), np.sqrt(len(classes)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = LogisticRegression(max_iter=_MOST_STEPS)
        fit.fit(bags[rows], codes[rows], row_weights)
    weights, intercepts = fit.coef_.T, fit.intercept_
    if len(classes) == 2:  # which have one line of weights
        weights, intercepts = weights * [-0.5, 0.5], intercepts * [-0.5, 0.5]
    return {
        "classes": classes,
        "weights": np.ascontiguousarray(weights, np.float32),
        "intercepts": intercepts,
        "usual": np.log(fit.predict_proba(bags[rows]).mean(axis=0)),
        "n_classes": n_classes,
    }


def predict_echo(echo: Echo, bags: Matrix) -> np.ndarray:
    """As (row, class): the log of each guess's probability over its mean, and 0 if it is rare."""
    log_p = special.log_softmax(bags @ echo["weights"] + echo["intercepts"], axis=1)
    logits = np.zeros((len(log_p), echo["n_classes"]))
    logits[:, echo["classes"]] = log_p - echo["usual"]
    return logits
