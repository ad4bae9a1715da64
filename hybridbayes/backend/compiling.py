"""Python functions as C functions, compiled by Numba once on a machine."""

import hashlib
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, register_jitable

# For the helpers of a loop. NumPy's error model leaves out checks that block vectorising. No inner
# loop may both store and sum: it is vectorised or not by how far apart its arrays happen to lie,
# which changes the sum's rounding, and so a seed's draws.
FAST: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
fast = register_jitable(**FAST)

# What a routine returns if it ran to its end. One that raised returns 0.
DONE = 1
ROUTINE = "int64(int64)"
# A routine's argument is the address of a table with an address and three lengths for each array.
OPERAND = 4

# Caches outlive an upgrade, and notice no change to a function's helpers in other files.
SOURCE = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
).hexdigest()[:12]


@cache
def c_function(function: Callable[..., Any], signature: str = ROUTINE) -> Any:
    """Compile, or load from Numba's disk cache."""
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    named.__qualname__ += f"_{SOURCE}"  # which names its files in the cache
    cached = numba.cfunc(signature, cache=True, error_model="numpy")
    with _interrupt_afterwards():
        with suppress(Exception):  # a damaged file can raise anything
            return cached(named)
        try:
            FunctionCache(named).flush()
            return cached(named)
        except (RuntimeError, OSError):  # no folder can be written
            return numba.cfunc(signature, error_model="numpy")(named)


@contextmanager
def _interrupt_afterwards() -> Iterator[None]:
    """Hold Ctrl-C back, because LLVM's callbacks swallow it or turn it into another error."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual or signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGINT)


def operands(address: int, shape: tuple[int, ...]) -> list[Any]:
    """One array's entries in a routine's table."""
    return [address, *shape, *[1] * (OPERAND - 1 - len(shape))]


def _pointer_to(kind: Any) -> Any:
    @intrinsic
    def pointer(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cast = builder.bitcast if address == types.voidptr else builder.inttoptr
            return cast(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(address), generate

    return pointer


doubles, singles = _pointer_to(types.float64), _pointer_to(types.float32)
integers, shorts = _pointer_to(types.int64), _pointer_to(types.int16)


@intrinsic
def call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of addresses."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(arguments))
        given = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), given)

    return types.int64(function, arguments), generate


@fast
def matrix(table: int, position: int) -> np.ndarray:
    """A routine's operand as a matrix of floats."""
    entry = integers(table + 8 * OPERAND * position)
    return numba.carray(doubles(entry[0]), (entry[1], entry[2]))


@fast
def index_matrix(table: int, position: int) -> np.ndarray:
    """A routine's operand as a matrix of integers."""
    entry = integers(table + 8 * OPERAND * position)
    return numba.carray(integers(entry[0]), (entry[1], entry[2]))


@fast
def store(table: int, position: int, values: np.ndarray) -> None:
    """Copy a result into a routine's operand."""
    out, flat = doubles(integers(table)[OPERAND * position]), values.ravel()
    for i in range(len(flat)):
        out[i] = flat[i]


@fast
def summed(values: Any, n: int, step: int) -> Any:
    """The sum of n values that lie `step` apart, in their own precision."""
    total = np.float32(0)
    for i in range(n):
        total += values[i * step]
    return total
