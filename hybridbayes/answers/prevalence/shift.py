"""The class shares of a batch in which only those shares differ from the training rows'.

The batch's mean prediction is a mixture of what each class's rows are predicted to be, and each
draw says what that is. Maximising each draw's likelihood instead would trust its noise as signal.
"""

import numpy as np
from scipy import stats

from ...model.families.family import Arrays
from ...posterior.posterior import Posterior, View
from ...table.subsets import some_rows

_MOST_TRAINING_ROWS = 4000  # whose predictions stand for all
# A saved fit keeps a confusion matrix for each draw, so many classes get fewer draws.
_MOST_CONFUSION_CELLS = 100_000
_MOST_DRAWS = 400
_FEWEST_DRAWS = 100  # that an interval can rest on
_SCALING_ROUNDS = 40
_GIBBS_SWEEPS = 40  # with two classes, one is exact
_TINY = 1e-100  # in place of 0, under a log or a division
_LEAST_SHARE = 1e-12  # so that a class that has vanished has finite logits


def ungrouped(posterior: Posterior) -> View:
    """The logits less groups' intercepts, which hold the old shares and would count as new rows."""
    names = [term.name for term in posterior.joint.predictor.terms]
    return [name for name in names if name != "groups"] if "groups" in names else "population"


def _offsets(p: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The (draw, class) logits to add so that the rows' probabilities average to these shares."""
    ratios = np.ones((len(p), 1, p.shape[1]))
    for _ in range(_SCALING_ROUNDS):
        row_totals = ratios @ p
        counts_per_ratio = (1 / row_totals) @ p.mT
        ratios = shares[:, None] * p.shape[2] / np.maximum(counts_per_ratio, _TINY)
    return np.log(np.maximum(ratios[:, 0], _TINY))


def learn_mixing(posterior: Posterior) -> Arrays:
    """The rows' `confusion` as (draw, predicted class, class), and their predictions' `cov`."""
    n_classes = len(posterior.spec.classes)
    affordable = _MOST_CONFUSION_CELLS // n_classes**2
    few = posterior.thin(int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS)))
    raw = some_rows(posterior.rows.raw, _MOST_TRAINING_ROWS)
    view = ungrouped(posterior)
    predicted = few.mean(raw, view).T
    confusion = np.zeros((few.n_draws, n_classes, n_classes))
    for rows in few.batches(len(raw)):
        confusion += predicted[:, rows] @ few.probabilities(raw[rows]).mT / len(raw)
    mixing = {
        "confusion": np.maximum(confusion, _TINY),
        "cov": np.cov(predicted, bias=True),
        "n_rows": np.array(len(raw)),
    }
    if view != "population":
        shares = confusion.sum(axis=1)
        mixing["offsets"] = _offsets(few.probabilities(raw, view), shares)
    return mixing


def log_ratios(
    mixing: Arrays, predicted: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """What new shares add to logits, as (draw, class, group), from (group, class) predictions."""
    before = mixing["confusion"].sum(axis=1)
    values, vectors = np.linalg.eigh(mixing["cov"])
    # Probabilities sum to 1, so their direction of least variance says nothing.
    whiten = (vectors[:, 1:] / np.sqrt(np.maximum(values[1:], 1e-12))).T
    by_class = whiten @ (mixing["confusion"] / before[:, None])
    noise = np.sqrt(1 / sizes + 1 / mixing["n_rows"])
    after = _draw_shares(by_class, whiten @ predicted.T, noise, before, rng)
    offsets = mixing.get("offsets", np.zeros_like(before))  # from `ungrouped` to the old shares
    return np.log(np.maximum(after, _LEAST_SHARE)) + (offsets - np.log(before))[:, :, None]


def _draw_shares(
    by_class: np.ndarray,
    seen: np.ndarray,
    noise: np.ndarray,
    start: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Gibbs sampling for seen ~ Normal(by_class @ shares, noise), under a flat prior.

    Each step moves some share from one class to another, so that the shares still sum to 1.
    """
    shares = np.repeat(start[:, :, None], len(noise), axis=2)
    residual = seen - by_class @ shares
    for _ in range(_GIBBS_SWEEPS if start.shape[1] > 2 else 1):
        order = rng.permutation(start.shape[1])
        for gains, loses in zip(order, np.roll(order, 1), strict=True):
            direction = (by_class[:, :, gains] - by_class[:, :, loses])[:, :, None]
            length = np.maximum((direction**2).sum(axis=1), 1e-16)
            center = (direction * residual).sum(axis=1) / length
            sd = noise / np.sqrt(length)
            low, high = -shares[:, gains], shares[:, loses]
            # The bounds must differ, even where both classes have no share to give.
            bounds = (low - center) / sd, (high + 1e-9 * sd - center) / sd
            deviations = stats.truncnorm.ppf(rng.random(sd.shape), *bounds)
            step = (center + sd * deviations).clip(low, high)
            shares[:, gains] += step
            shares[:, loses] -= step
            residual -= direction * step[:, None]
    return shares
