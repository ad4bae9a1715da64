"""Operations that the machine cannot play, which it calls back in Python."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph import Apply, Variable
from pytensor.tensor.elemwise import Elemwise
from scipy import sparse

from ..compiling import DONE, OPERAND
from .tape import Live, Tape

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_MOST_OPERANDS = 31  # that PyTensor will take in Python
# Chains share their nodes, and some operations keep their scratch space on the node.
LOCK = threading.RLock()


def perform(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    """A node's outputs, by NumPy."""
    if isinstance(node.op, Elemwise) and len(inputs) > _MOST_OPERANDS:  # a long sum or product
        with np.errstate(all="ignore"):
            return [np.asarray(reduce(getattr(np, node.op.scalar_op.nfunc_spec[0]), inputs))]
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    with LOCK, np.errstate(all="ignore"):
        node.op.prepare_node(node, None, None, "py")
        node.op.perform(node, list(inputs), storage)
    return [as_value(cell[0]) for cell in storage]


def as_value(value: Any) -> Any:
    """An array, unless it is a sparse one."""
    return value if sparse.issparse(value) else np.asarray(value)


def call_back(
    tape: Tape,
    function: Callable[[list[Any]], list[Any]],
    variables: Sequence[Variable],
    inputs: Sequence[Any],
    results: list[tuple[int, ...]],
    errors: list[BaseException],
) -> list[Live]:
    """Record a call of `function`, for results of these shapes. What it raises joins `errors`."""
    live = [i for i, value in enumerate(inputs) if isinstance(value, Live)]
    shapes = [inputs[i].view.shape for i in live] + results
    fixed = [None if isinstance(value, Live) else value for value in inputs]

    def compute(arrays: list[np.ndarray]) -> list[Any]:
        given = list(fixed)
        with np.errstate(invalid="ignore"):
            for i, array in zip(live, arrays, strict=True):
                given[i] = array.astype(variables[i].dtype)
        try:
            with LOCK, np.errstate(all="ignore"):
                outputs = function(given)
        except (ValueError, IndexError) as error:
            # A singular matrix or an overflow is a point outside the support, and no fault.
            finite = all(np.isfinite(array).all() for array in arrays)
            if finite and not isinstance(error, np.linalg.LinAlgError):
                raise
            return [np.nan] * len(results)
        if (found := list(map(np.shape, outputs))) != results:
            raise ValueError(f"An operation promised the shapes {results}, but gave {found}.")
        return outputs

    def routine(table: int) -> int:
        try:
            addresses = _array(table, ctypes.c_int64, (len(shapes), OPERAND))[:, 0].tolist()
            arrays = [_array(a, ctypes.c_double, s) for a, s in zip(addresses, shapes, strict=True)]
            for array, output in zip(
                arrays[len(live) :], compute(arrays[: len(live)]), strict=True
            ):
                array[...] = output
        except BaseException as error:  # it cannot pass through C, so it is raised later
            errors.append(error)
            return 0
        return DONE

    callback = _CALLBACK(routine)
    tape.kept.append(callback)
    address = ctypes.cast(callback, ctypes.c_void_p).value or 0
    return tape.call(address, [inputs[i] for i in live], list(map(tape.new, results)))


def _array(address: int, kind: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.ctypeslib.as_array((kind * math.prod(shape)).from_address(address)).reshape(shape)
