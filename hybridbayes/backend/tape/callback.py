"""Operations that the machine cannot play, which it calls back in Python."""

import ctypes
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph import Apply, Variable
from scipy import sparse

from ..graphs import has_too_many_inputs
from ..routines import DONE, FAILED, OPERAND_LENGTH
from .tape import Tape
from .values import Live

_ROUTINE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
# Chains share their nodes, and some operations keep their scratch space on the node.
LOCK = threading.RLock()


def perform(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    """A node's outputs, by NumPy."""
    if has_too_many_inputs(node):
        name, *_ = node.op.scalar_op.nfunc_spec
        with np.errstate(all="ignore"):
            return [np.asarray(reduce(getattr(np, name), inputs))]
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    with LOCK, np.errstate(all="ignore"):
        node.op.prepare_node(node, storage_map=None, compute_map=None, impl="py")
        node.op.perform(node, list(inputs), storage)
    return [as_value(output) for (output,) in storage]


def as_value(value: Any) -> Any:
    """An array, unless it is a sparse one."""
    return value if sparse.issparse(value) else np.asarray(value)


def call_back(
    tape: Tape,
    function: Callable[[list[Any]], list[Any]],
    variables: Sequence[Variable],
    inputs: Sequence[Any],
    shapes: list[tuple[int, ...]],
    errors: list[BaseException],
) -> list[Live]:
    """Record a call of `function`, for results of these shapes. What it raises joins `errors`."""
    live = {i: value for i, value in enumerate(inputs) if isinstance(value, Live)}
    callback = _Callback(
        function,
        fixed=[None if i in live else value for i, value in enumerate(inputs)],
        live_dtypes={i: variables[i].dtype for i in live},
        live_shapes=[value.view.shape for value in live.values()],
        result_shapes=shapes,
        errors=errors,
    )
    routine = _ROUTINE(callback)
    tape.kept.append(routine)
    address: Any = ctypes.cast(routine, ctypes.c_void_p).value
    return tape.call(address, list(live.values()), [tape.new(shape) for shape in shapes])


@dataclass
class _Callback:
    """A Python function as a routine, whose operands are its live inputs and its results."""

    function: Callable[[list[Any]], list[Any]]
    fixed: list[Any]  # its inputs, with None for the live ones
    live_dtypes: dict[int, str]  # by position among its inputs
    live_shapes: list[tuple[int, ...]]
    result_shapes: list[tuple[int, ...]]
    errors: list[BaseException]

    def __call__(self, table: int) -> int:
        try:
            operands = _operands(table, self.live_shapes + self.result_shapes)
            n_live = len(self.live_shapes)
            results = self._compute(operands[:n_live])
            for out, result in zip(operands[n_live:], results, strict=True):
                out[...] = result
        except BaseException as error:  # it cannot pass through C, so it is raised later
            self.errors.append(error)
            return FAILED
        return DONE

    def _compute(self, live: list[np.ndarray]) -> list[Any]:
        inputs = list(self.fixed)
        with np.errstate(invalid="ignore"):
            for (i, dtype), array in zip(self.live_dtypes.items(), live, strict=True):
                inputs[i] = array.astype(dtype)
        try:
            with LOCK, np.errstate(all="ignore"):
                results = self.function(inputs)
        except (ValueError, IndexError) as error:
            # A singular matrix or an overflow is a point outside the support, and no fault.
            finite = all(np.isfinite(array).all() for array in live)
            if finite and not isinstance(error, np.linalg.LinAlgError):
                raise
            return [np.nan] * len(self.result_shapes)
        found = [np.shape(result) for result in results]
        if found != self.result_shapes:
            raise ValueError(
                f"An operation promised the shapes {self.result_shapes}, but gave {found}."
            )
        return results


def _operands(table: int, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """Views of the floats that a routine's table points to."""
    entries = _array_at(table, ctypes.c_int64, (len(shapes), OPERAND_LENGTH))
    return [
        _array_at(address, ctypes.c_double, shape)
        for (address, *_), shape in zip(entries.tolist(), shapes, strict=True)
    ]


def _array_at(address: int, kind: Any, shape: tuple[int, ...]) -> np.ndarray:
    memory = (kind * math.prod(shape)).from_address(address)
    return np.ctypeslib.as_array(memory).reshape(shape)
