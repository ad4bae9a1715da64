"""What compiled code needs to work on arrays that it knows only by their addresses.

A routine is a C function whose one argument is the address of a table. For each of its operands,
inputs first, the table has an address and three lengths.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .compiling import fast

# What a routine returns.
DONE = 1
FAILED = 0  # also what Numba makes it return when it raises

WORD = 8  # bytes in a double, an integer or an address
MOST_AXES = 3
OPERAND_LENGTH = 1 + MOST_AXES


def operand_entries(address: Any, shape: tuple[int, ...]) -> list[Any]:
    """One array's entries in a routine's table."""
    missing_axes = [1] * (MOST_AXES - len(shape))
    return [address, *shape, *missing_axes]


def _pointer_to(kind: Any) -> Any:
    @intrinsic
    def pointer(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cast = builder.bitcast if address == types.voidptr else builder.inttoptr
            return cast(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(address), generate

    return pointer


# Each turns an address into a pointer, which can be indexed.
doubles = _pointer_to(types.float64)
singles = _pointer_to(types.float32)
integers = _pointer_to(types.int64)
shorts = _pointer_to(types.int16)


@intrinsic
def call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of addresses."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, packed = values
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(arguments))
        given = [builder.extract_value(packed, i) for i in range(len(arguments))]
        return builder.call(builder.inttoptr(address, kind.as_pointer()), given)

    return types.int64(function, arguments), generate


@fast
def operand(table: int, position: int) -> tuple[int, tuple[int, int, int]]:
    """The address and the shape of a routine's operand."""
    entries = integers(table + WORD * OPERAND_LENGTH * position)
    return entries[0], (entries[1], entries[2], entries[3])


@fast
def matrix(table: int, position: int) -> np.ndarray:
    """A routine's operand as a matrix of floats."""
    address, (n_rows, n_columns, _) = operand(table, position)
    return numba.carray(doubles(address), (n_rows, n_columns))


@fast
def index_matrix(table: int, position: int) -> np.ndarray:
    """A routine's operand as a matrix of integers."""
    address, (n_rows, n_columns, _) = operand(table, position)
    return numba.carray(integers(address), (n_rows, n_columns))


@fast
def stacked_matrices(table: int, position: int) -> np.ndarray:
    """A routine's operand as floats on three axes."""
    address, shape = operand(table, position)
    return numba.carray(doubles(address), shape)


@fast
def store(table: int, position: int, values: np.ndarray) -> None:
    """Copy a result into a routine's operand."""
    address, _ = operand(table, position)
    out = doubles(address)
    flat = values.ravel()
    for i in range(len(flat)):
        out[i] = flat[i]


@fast
def summed(values: Any, n: int, stride: int) -> Any:
    """The sum of n values that lie `stride` apart, in their own precision."""
    total = np.float32(0)
    for i in range(n):
        total += values[i * stride]
    return total
