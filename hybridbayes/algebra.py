"""Operations on classes: sum-to-zero contrasts, and sums over classes in log space.

Arrays over classes and rows are laid out (class, row), so that inner loops run over rows.
"""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from scipy import linalg


def contrasts(n_classes: int) -> np.ndarray:
    """Hᵀ: a (class, contrast) matrix of orthonormal columns that sum to zero."""
    return linalg.helmert(n_classes).T


class Kernel(Op):
    """An operation with a hand-written loop for the sampler, and a NumPy form for the rest."""

    __props__ = ()
    output_ndims: tuple[int, ...]
    loop: Callable[..., Any]
    numpy: Callable[..., Any]

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(shape=(None,) * ndim, dtype="float64") for ndim in self.output_ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, result in zip(storage, self.numpy(*inputs), strict=True):
            cell[0] = result


@register_funcify_and_cache_key(Kernel)
def _compile_kernel(op: Kernel, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    # The disk cache must notice a change to the loop or to a helper beside it.
    source = inspect.getsource(inspect.getmodule(op.loop) or op.loop) + type(op).__name__
    return numba_njit(op.loop), hashlib.sha256(source.encode()).hexdigest()


def _logsumexp_loop(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_classes, n_rows = terms.shape
    totals, shares = np.empty(n_rows), np.empty((n_classes, n_rows))
    for i in range(n_rows):
        best = 0
        for k in range(1, n_classes):
            if terms[k, i] > terms[best, i]:
                best = k
        top, total = terms[best, i], 1.0
        shares[best, i] = 1.0
        for other in range(n_classes - 1):
            k = other + (other >= best)
            shares[k, i] = np.exp(terms[k, i] - top)
            total += shares[k, i]
        totals[i] = top + np.log(total)
        for k in range(n_classes):
            shares[k, i] /= total
    return totals, shares


def logsumexp_and_softmax(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both over the classes of a (..., class, row) array."""
    top = terms.max(axis=-2, keepdims=True)
    shares = np.exp(terms - top)
    total = shares.sum(axis=-2, keepdims=True)
    shares /= total
    return (top + np.log(total))[..., 0, :], shares


class LogSumExp(Kernel):
    """The sampler's hot spot. It keeps the softmax, so the gradient needs no exponentials."""

    gufunc_signature = "(k,n)->(n),(k,n)"
    gufunc_spec = (f"{__name__}.logsumexp_and_softmax", 1, 2)
    output_ndims = (1, 2)
    loop = staticmethod(_logsumexp_loop)
    numpy = staticmethod(logsumexp_and_softmax)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[0][1:], shapes[0]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[pt.TensorVariable]:
        shares, (of_totals, of_shares) = outputs[1], cotangents
        weight = 0 if isinstance(of_totals.type, DisconnectedType) else of_totals
        if not isinstance(of_shares.type, DisconnectedType):  # second derivatives
            weight = weight + of_shares - (of_shares * shares).sum(axis=0)
        return [weight * shares]


def logsumexp(terms: pt.TensorVariable) -> pt.TensorVariable:
    """log Σ_k exp(terms[k, row]), for each row."""
    return LogSumExp()(terms)[0]
