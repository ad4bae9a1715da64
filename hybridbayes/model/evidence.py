"""What a label says about its row's class: log p(label | class), for equation 4."""

import numbers
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from ..backend.graphs import constant, starting_value
from ..labels.rows import Rows
from .equations import log_label_probability
from .positives import declare_positives
from .priors import Prior, check_prior, declare, distribution, support
from .spec import Spec

# Most sets of labels are nearly clean, and a wrong label is hard to tell from a hard row.
LEARNED_NOISE = Prior("Beta", alpha=0.5, beta=8)
# Raters' confusion is read through `rater_confusion`.
UNWATCHED = ("raters_skill", "raters_habits", "rater_skill", "rater_habits", "rule_leaning")

_IMPOSSIBLE = -1e30  # −inf would make gradients NaN


class _Sds(NamedTuple):
    """Of the part of some log odds that all raters share, and of each rater's own."""

    shared: float
    own: float


_TYPICAL_SKILL = 1.7  # the log odds that a rater is right
_SKILL_SDS = _Sds(shared=0.7, own=1.0)
_HABIT_SDS = _Sds(shared=0.3, own=0.5)  # of the leaning to each answer, for each class
_RULE_FIRING_MEAN = -2.0  # in log odds: most rules are silent on most rows
_RULE_FIRING_SD = 2.0


class Truncation(Interval):
    """Bounds that cut off a part of a variable's prior."""


def check_label_noise(noise: Any, n_classes: int, n_raters: int) -> float | Prior:
    """The `label_noise=` option as a rate or a prior."""
    limit = (n_classes - 1) / n_classes
    if isinstance(noise, str) and noise == "learn":
        noise = LEARNED_NOISE
    least = noise
    if isinstance(noise, Prior):
        check_prior(noise, "label_noise", lower=0)
        least, _ = support(noise)
    is_number = isinstance(least, numbers.Real) and not isinstance(least, bool)
    if not (is_number and 0 <= float(least) < limit):
        raise ValueError(
            f"label_noise must be 'learn', an hb.Prior or a rate from 0 to below {limit:.3g}, "
            f"where labels of {n_classes} classes say nothing, not {noise!r}."
        )
    if noise and n_raters:
        raise ValueError(
            "label_noise cannot be set with several raters, because each rater's errors are "
            "learned already. Leave it at 0."
        )
    return noise if isinstance(noise, Prior) else float(noise)


def declare_confusion(spec: Spec) -> TensorVariable | None:
    """p(answer | class) as (rater, class, answer), or None if labels are always right."""
    k = len(spec.classes)
    noise = spec.gathering.label_noise
    if spec.gathering.has_raters:
        return _declare_raters(spec)
    if spec.gathering.positives_only:
        return declare_positives(spec)
    if not noise:
        return None
    rate = _declare_rate(noise, (k - 1) / k) if isinstance(noise, Prior) else constant(noise)
    always_right = np.eye(k)[None]
    slips = (1 - k * always_right) / (k - 1)  # from the right answer, evenly to the others
    return constant(always_right) + rate * constant(slips)


def _declare_rate(prior: Prior, limit: float) -> TensorVariable:
    low, high = np.clip(support(prior), 0, limit)
    # `pm.sample` starts at the prior's centre, which may be cut off. An `initval` is set only
    # then, because several of PyMC's tools refuse a model that has one.
    centre = starting_value(distribution(prior))
    start = None if centre < limit else (low + high) / 2
    return declare(prior, "label_noise", default_transform=Truncation(low, high), initval=start)


def _declare_raters(spec: Spec) -> TensorVariable:
    """Each log odds is a part that all raters share plus the rater's own."""
    k = len(spec.classes)
    raters, rules = spec.gathering.raters, spec.gathering.rules
    mixed = len({isinstance(rater, str) for rater in raters}) > 1
    names = [str(rater) if mixed else rater for rater in raters]
    pm.modelcontext(None).add_coords({"rater": names, "given": spec.classes.tolist()})
    skill = _pooled("skill", _SKILL_SDS)
    habits = _pooled("habits", _HABIT_SDS, "class_", "given")
    # Softplus keeps a rater from being worse than chance on the whole, and classes from swapping.
    right = pt.softplus(constant(_TYPICAL_SKILL + np.log(k - 1)) + skill)
    logits = right[:, None, None] * constant(np.eye(k)) + habits
    if rules:  # how seldom each fires, whatever the class
        pm.modelcontext(None).add_coord("rule", range(len(rules)))
        where = np.zeros((len(rules), len(names), k))
        for rule, (rater, answer) in enumerate(rules):
            where[rule, rater, answer] = 1
        leaning = _RULE_FIRING_MEAN + _RULE_FIRING_SD * pm.Normal("rule_leaning", dims="rule")
        logits += (leaning[:, None, None] * constant(where)).sum(axis=0)[:, None, :]
    # PyTensor would turn the plain ratio into its Softmax, which the tape must call back.
    return pt.exp(logits) / (pt.exp(logits) @ constant(np.ones((k, k))))


def _pooled(name: str, sds: _Sds, *dims: str) -> TensorVariable:
    shared = pm.Normal(f"raters_{name}", dims=dims if dims else None)
    own = pm.Normal(f"rater_{name}", dims=("rater", *dims))
    return sds.shared * shared + sds.own * own


def report_confusion(spec: Spec, confusion: TensorVariable | None) -> None:
    """Add `rater_confusion`, if there are raters."""
    if spec.gathering.has_raters:
        pm.Deterministic("rater_confusion", confusion, dims=("rater", "class_", "given"))


def label_weights(spec: Spec, rows: Rows) -> np.ndarray:
    """How many times each label counts. With positives only, some silent rows stand for all."""
    if spec.gathering.positives_only:
        return np.where(rows.voted, 1.0, spec.n_unlabeled / max((~rows.voted).sum(), 1))
    return rows.times[: rows.n_labeled]


def allowed_answers(spec: Spec, answers: np.ndarray) -> np.ndarray:
    """What `log_evidence` takes as allowed. A rule that is silent has said "not my class"."""
    allowed = answers.transpose(1, 2, 0) * 1.0
    for rater, k in spec.gathering.rules:
        allowed[rater, k] *= ~answers[:, rater].all(axis=1)
    return allowed


def log_evidence(confusion: TensorVariable | None, allowed: TensorVariable) -> TensorVariable:
    """As (class, label), from the (rater, answer, label) answers that each label allows."""
    if confusion is None:
        return _IMPOSSIBLE * (1 - allowed[0])
    return pt.log(confusion @ allowed).sum(axis=0)


def evidence_of(spec: Spec, confusion: TensorVariable | None, rows: Rows) -> TensorVariable:
    """The `log_evidence` of the rows' answers."""
    return log_evidence(confusion, constant(allowed_answers(spec, rows.answers)))


class _LabelRV(RandomVariable):
    name = "label"
    signature = "(k,n),(k,a)->(n)"
    dtype = "int64"

    @classmethod
    def rng_fn(
        cls,
        rng: np.random.Generator,
        logits: np.ndarray,
        evidence: np.ndarray,
        size: tuple[int, ...] | None,
    ) -> np.ndarray:
        """Plain labels, which come first among the answers."""
        shares = np.exp(logits - logits.max(axis=-2, keepdims=True))
        n_classes = logits.shape[-2]
        confusion = np.exp(evidence[..., :n_classes])
        with np.errstate(divide="ignore"):
            logits = np.log(confusion.mT @ shares)
        shape = logits.shape if size is None else (*size, *logits.shape[-2:])
        return (logits + rng.gumbel(size=shape)).argmax(axis=-2)


class Label(pm.Discrete):
    """Equation 4 as a distribution. `pm.Categorical` would round small probabilities to zero."""

    rv_op = _LabelRV()

    @classmethod
    def dist(
        cls, logits: TensorVariable, evidence: TensorVariable, **kwargs: Any
    ) -> TensorVariable:
        return super().dist([logits, evidence], **kwargs)

    def support_point(
        rv: TensorVariable, size: TensorVariable, logits: TensorVariable, evidence: TensorVariable
    ) -> TensorVariable:
        return logits.argmax(axis=0)

    def logp(
        label: TensorVariable, logits: TensorVariable, evidence: TensorVariable
    ) -> TensorVariable:
        return log_label_probability(logits, evidence[:, label])


class _SureLabelRV(_LabelRV):
    """PyMC finds a density by its operation's class."""


class SureLabel(Label):
    """The same where each label names one class, and is right."""

    rv_op = _SureLabelRV()

    def logp(
        label: TensorVariable, logits: TensorVariable, evidence: TensorVariable
    ) -> TensorVariable:
        return log_label_probability(logits, evidence[:, label], sure=True)
