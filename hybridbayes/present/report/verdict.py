"""Four sentences: whether a fit helps, how accurate it is, whether to trust it, and what next."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...posterior.diagnosis import Diagnosis
from .scoring import NoScores, Scores

_GAIN_WORTH_SEEKING = 0.05  # as a share of the baseline's log loss
_ENOUGH_TO_LEARN_FROM = 50  # labels of a middling class, or of the rarer of two


class Verdict(NamedTuple):
    """It is `favourable` if the fit beats the class shares and nothing calls it into doubt."""

    sentences: list[str]
    favourable: bool


def judge(scores: Scores | NoScores, diagnosis: Diagnosis, labels_differ: bool) -> Verdict:
    """`labels_differ` if the labeled rows are unlike the others in a way that may not matter."""
    if isinstance(scores, NoScores):
        return Verdict(_not_known(scores, diagnosis), favourable=False)
    sentences = [
        _against_shares(scores),
        _accuracy(scores),
        _trust(diagnosis, labels_differ),
        _next_step(scores, diagnosis, labels_differ),
    ]
    return Verdict(sentences, _beats_shares(scores) and diagnosis.trusted and not labels_differ)


def _not_known(scores: NoScores, diagnosis: Diagnosis) -> list[str]:
    passes = "The fit passes its checks, but they do not show that its predictions are right."
    return [
        "It is not known whether this model is better than the class shares, or how accurate it "
        f"is, since {scores.cause}.",
        passes if diagnosis.trusted else _distrust(diagnosis),
        f"To find out how good it is, {scores.remedy}.",
    ]


def _beats_shares(scores: Scores) -> bool:
    loss = scores.table.loc["log_loss"]
    return bool(loss["upper"] < loss["baseline"])


def _gain(scores: Scores) -> pd.Series:
    """How far the log loss is below the baseline's, as a share of that, with its interval."""
    loss = scores.table.loc["log_loss"]
    gain = 1 - loss / loss["baseline"]
    return gain.rename({"lower": "upper", "upper": "lower"})


def _may_hide_a_gain(scores: Scores) -> bool:
    return bool(_gain(scores)["upper"] >= _GAIN_WORTH_SEEKING)


def _has_few_labels(scores: Scores) -> bool:
    """The interval is about this fit, and not about what more labels would teach."""
    counts = np.bincount(scores.truth, minlength=len(scores.classes))
    middling = np.quantile(counts, 0.5, method="lower")
    independent = 1 if scores.n_groups is None else scores.n_groups / len(scores.truth)
    return bool(middling * independent < _ENOUGH_TO_LEARN_FROM)


def _against_shares(scores: Scores) -> str:
    gain = _gain(scores)
    if _beats_shares(scores):
        return (
            f"Better than the class shares: the model's error (log loss) is {_span(gain)} lower "
            "than if every row were given those shares."
        )
    if gain["upper"] > 0:
        allowed = f"an error (log loss) up to {_percent(gain['upper'])} lower than the shares give"
    else:
        allowed = "no lower error (log loss) than the shares give"
    if _may_hide_a_gain(scores):
        cause = "so this may be for lack of labels"
    elif _has_few_labels(scores):
        cause = "though they may be too few to learn from"
    else:
        cause = "so a lack of labels is an unlikely cause"
    return (
        f"No better than the class shares, as far as {len(scores.truth):,} labels can tell: they "
        f"allow {allowed}, {cause}."
    )


def _accuracy(scores: Scores) -> str:
    accuracy = scores.table.loc["accuracy"]
    said = (
        f"It gets {_span(accuracy)} of rows right, against {_percent(accuracy['baseline'])} for "
        "always naming the commonest class"
    )
    if scores.positive is None:
        return f"{said}."
    name = scores.classes.tolist()[scores.positive]
    return f"{said}, and finds {_span(scores.table.loc['sensitivity'])} of the “{name}” rows."


def _trust(diagnosis: Diagnosis, labels_differ: bool) -> str:
    if not diagnosis.trusted:
        return _distrust(diagnosis)
    if labels_differ:
        return (
            "The fit passes its checks, but the labeled rows differ from the others in one column, "
            "so these figures may not hold for all rows."
        )
    notes = ", though the notes under Checks are worth reading" if diagnosis.notes else ""
    return f"These figures can be trusted as far as the fit's checks can tell{notes}."


def _distrust(diagnosis: Diagnosis) -> str:
    if not diagnosis.ok:
        return "Do not trust this fit yet: its sampling fails a check."
    return f"Do not trust this fit yet: a check raises a doubt ({', '.join(diagnosis.doubts)})."


def _next_step(scores: Scores, diagnosis: Diagnosis, labels_differ: bool) -> str:
    if not diagnosis.trusted:
        return "Follow the advice under Checks, and fit again before you use its predictions."
    if not _beats_shares(scores):
        if _may_hide_a_gain(scores) or _has_few_labels(scores):
            return "Do not use its predictions yet: label more rows at random, and fit again."
        return (
            "Do not use its predictions: check that the labels are on the right rows, and look "
            "for columns that say more about the class."
        )
    if labels_differ:
        return "Label a random sample of the other rows too, and fit again."
    accuracy = scores.table.loc["accuracy"]
    if accuracy["lower"] <= accuracy["baseline"]:
        return (
            "Use its probabilities to rank or weigh rows, and label more rows before you rely on "
            "the class that it names."
        )
    return (
        f"Use it on rows like these if getting {_percent(accuracy['lower'])} right would do, and "
        "otherwise label more rows and fit again."
    )


def _span(share: pd.Series) -> str:
    return f"{_percent(share['mean'])} ({_percent(share['lower'])} to {_percent(share['upper'])})"


def _percent(share: float) -> str:
    """With a decimal near the ends, where rounding would say none or all."""
    near_an_end = 0 < share < 0.01 or 0.99 < share < 1
    return f"{np.clip(share, 0.001, 0.999):.1%}" if near_an_end else f"{share:.0%}"
