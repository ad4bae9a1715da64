"""PyTensor operations with a hand-written loop."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op

from ..compiling import FAST_OPTIONS, SOURCE_DIGEST, c_function
from ..routines import DONE, operand_entries


class Kernel(Op):
    """An operation in three forms.

    `loop` is for Numba and returns the outputs. `routine` wraps it for a tape, and `numpy` gives
    the same results where nothing is compiled.
    """

    __props__ = ()
    output_ndims: tuple[int, ...]
    loop: Callable[..., Any]
    routine: Callable[[int], int]
    numpy: Callable[..., Any]

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(shape=(None,) * ndim, dtype="float64") for ndim in self.output_ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], storage: list[list[Any]]) -> None:
        for cell, result in zip(storage, self.numpy(*inputs), strict=True):
            cell[0] = result

    def is_always_zero(self, *inputs: np.ndarray) -> bool:
        """Whether its outputs are all zero at every point."""
        return False


def run(routine: Callable[[int], int], inputs: Sequence[np.ndarray], shapes: Any) -> list[Any]:
    """Call a kernel's routine from Python, for outputs of these shapes."""
    outputs = [np.empty(shape) for shape in shapes]
    arrays = [*map(np.ascontiguousarray, inputs), *outputs]
    entries = [operand_entries(array.ctypes.data, array.shape) for array in arrays]
    table = np.array(entries, dtype=np.int64)
    if c_function(routine).ctypes(table.ctypes.data) != DONE:
        raise MemoryError("A compiled loop could not allocate its arrays.")
    return outputs


def connected(outputs: Any, cotangents: Any) -> list[Any]:
    """The cotangents, with zeros for the outputs that nothing depends on."""
    return [
        output.zeros_like() if isinstance(cotangent.type, DisconnectedType) else cotangent
        for output, cotangent in zip(outputs, cotangents, strict=True)
    ]


@cache
def teach_pytensor() -> None:
    """Let PyTensor's own Numba backend compile kernels, as ``pm.sample`` asks it to."""
    from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

    @register_funcify_and_cache_key(Kernel)
    def compile_kernel(op: Kernel, **kwargs: Any) -> tuple[Callable[..., Any], str]:
        return numba_njit(op.loop, **FAST_OPTIONS), f"{type(op).__name__}_{SOURCE_DIGEST}"
