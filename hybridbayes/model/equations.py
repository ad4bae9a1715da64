"""The model, in the numbering of Minka (2005). Arrays are (class, row), in logs."""

from collections.abc import Iterable

from pytensor.tensor import TensorVariable

from ..backend.kernels.softmax import logsumexp
from .coupling import Tie


def log_joint(
    log_shares: TensorVariable, log_densities: Iterable[TensorVariable]
) -> TensorVariable:
    """Equation 1: p(k, x_G | x_D, θ′) = p(k | x_D, β) · Π_b p(x_b | k, λ_b)."""
    return sum(log_densities, log_shares)


def tied(tie: Tie, generative: TensorVariable, own: TensorVariable) -> TensorVariable:
    """The logits of θ ~ Normal(a · w(θ′), b² s²), written so that they need no w."""
    return tie.generative * generative + tie.own * own


def log_label_probability(
    logits: TensorVariable, evidence: TensorVariable, sure: bool = False
) -> TensorVariable:
    """Equation 4, for a label that may be vague or wrong: Σ_k p(k | x, θ) · p(label | k).

    If all labels are `sure`, that sum has one term, which saves half of the work.
    """
    given = (logits * (evidence >= 0)).sum(axis=0) if sure else logsumexp(logits + evidence)
    return given - logsumexp(logits)


def log_feature_density(joint: TensorVariable) -> TensorVariable:
    """Equation 6, over all rows: p(x_G | x_D, θ′) = Σ_k p(k, x_G | x_D, θ′)."""
    return logsumexp(joint).sum()
