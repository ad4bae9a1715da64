"""The softmax of inner loops. Everything else takes SciPy's."""

import numpy as np


def softmax_in_place(logits: np.ndarray, axis: int, floor: float = -60) -> np.ndarray:
    """Overwrite the logits with probabilities, and return those.

    No logit counts as more than `floor` below the largest. SciPy's would give subnormal numbers
    there, which make the matrix products that follow many times as slow.
    """
    logits -= logits.max(axis=axis, keepdims=True)
    np.exp(np.maximum(logits, floor, out=logits), out=logits)
    logits /= logits.sum(axis=axis, keepdims=True)
    return logits
