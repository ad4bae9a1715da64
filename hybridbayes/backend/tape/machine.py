"""The one compiled function that plays any tape.

Compiling a model's own graph takes a minute, and again for each new kind of model. A tape is a
list of integers instead, so only this file and the kernels are ever compiled.

A tape has a header, its instructions and an `END`. An instruction gives its own length, its kind
and its operands.
"""

import math
from typing import Any

from ..compiling import exact
from ..routines import DONE, WORD, call, doubles, integers, summed
from .functions import Function, apply

# Positions in the header. The first four hold addresses.
OWN_ADDRESS = 0
POINT = 1
GRADIENT = 2
VALUE = 3
FAILURE_FLAG = 4  # set when a routine fails
HEADER_LENGTH = 5

END = 0  # in place of an instruction's length

# Positions in any instruction.
_LENGTH = 0
_KIND = 1
FIRST_OPERAND = 2

# The kinds of instruction, with their operands.
MAP = 0  # as below
GATHER = 1  # a count, and the addresses of the result, the source and the positions in the source
SCATTER = 2  # the same, but adding to the result at the positions
GEMM = 3  # BLAS's function and its 13 arguments
GEMV = 4  # BLAS's function and its 11 arguments
CALL = 5  # a routine and its table

# Positions in a MAP, which runs two nested loops. It lists three inputs, even if it reads fewer.
N_INPUTS = 3
_FUNCTION = 2
_N_OUTER = 3
_N_INNER = 4
_OUT = 5
_A = 8
_B = 11
_C = 14
# Each of those four arrays has its address there, and its strides this much further on.
_OUTER_STRIDE = 1
_INNER_STRIDE = 2

# What `play` returns. nutpie takes a positive status for a divergence. A negative one can make it
# panic, so a failure is told by the flag, which whoever runs the chains must watch.
SUCCESS = 0
NOT_FINITE = 3

PLAY_SIGNATURE = "int64(uint64, CPointer(float64), CPointer(float64), CPointer(float64), voidptr)"
COPY_SIGNATURE = "int64(uint64, uint64, CPointer(float64), CPointer(float64), voidptr)"


@exact
def _row(instruction: Any, array: int, j: int) -> Any:
    """Where one of a MAP's arrays starts, in round j of the outer loop."""
    return doubles(instruction[array] + WORD * j * instruction[array + _OUTER_STRIDE])


@exact
def _map_one(instruction: Any) -> None:
    """Most instructions are on one number, and would spend their time on setting up loops."""
    a = doubles(instruction[_A])[0]
    b = doubles(instruction[_B])[0]
    c = doubles(instruction[_C])[0]
    doubles(instruction[_OUT])[0] = apply(instruction[_FUNCTION], a, b, c)


@exact
def _map(instruction: Any) -> None:
    """The cheapest functions have loops of their own, which do not ask at each element."""
    function = instruction[_FUNCTION]
    n = instruction[_N_INNER]
    out_stride = instruction[_OUT + _INNER_STRIDE]
    a_stride = instruction[_A + _INNER_STRIDE]
    b_stride = instruction[_B + _INNER_STRIDE]
    c_stride = instruction[_C + _INNER_STRIDE]
    for j in range(instruction[_N_OUTER]):
        out = _row(instruction, _OUT, j)
        a = _row(instruction, _A, j)
        b = _row(instruction, _B, j)
        c = _row(instruction, _C, j)
        if function == Function.Add and out_stride == 0 and instruction[_OUT] == instruction[_A]:
            out[0] += summed(b, n, b_stride)
        elif function == Function.Add:
            for i in range(n):
                out[i * out_stride] = a[i * a_stride] + b[i * b_stride]
        elif function == Function.Mul and b_stride == 0:
            factor = b[0]
            for i in range(n):
                out[i * out_stride] = a[i * a_stride] * factor
        elif function == Function.Mul:
            for i in range(n):
                out[i * out_stride] = a[i * a_stride] * b[i * b_stride]
        elif function == Function.Identity:
            for i in range(n):
                out[i * out_stride] = a[i * a_stride]
        elif function == Function.Sub:
            for i in range(n):
                out[i * out_stride] = a[i * a_stride] - b[i * b_stride]
        elif function == Function.TrueDiv:
            for i in range(n):
                out[i * out_stride] = a[i * a_stride] / b[i * b_stride]
        elif function == Function.Neg:
            for i in range(n):
                out[i * out_stride] = -a[i * a_stride]
        elif function == Function.Sqr:
            for i in range(n):
                out[i * out_stride] = a[i * a_stride] * a[i * a_stride]
        elif function == Function.Switch:
            for i in range(n):
                out[i * out_stride] = b[i * b_stride] if a[i * a_stride] else c[i * c_stride]
        elif function == Function.Sqrt:
            for i in range(n):
                out[i * out_stride] = math.sqrt(a[i * a_stride])
        else:  # none of the others has a third input
            for i in range(n):
                out[i * out_stride] = apply(function, a[i * a_stride], b[i * b_stride], 0.0)


@exact
def _indexed_arrays(operands: Any) -> tuple[int, Any, Any, Any]:
    """Those of a GATHER or a SCATTER."""
    return operands[0], doubles(operands[1]), doubles(operands[2]), integers(operands[3])


@exact
def _gather(operands: Any) -> None:
    count, out, source, positions = _indexed_arrays(operands)
    for k in range(count):
        out[k] = source[positions[k]]


@exact
def _scatter(operands: Any) -> None:
    count, out, source, positions = _indexed_arrays(operands)
    for k in range(count):
        out[positions[k]] += source[k]


@exact
def _gemm(x: Any) -> None:
    call(x[0], (x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13]))


@exact
def _gemv(x: Any) -> None:
    call(x[0], (x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11]))


def play(size: int, point: Any, gradient: Any, value: Any, address: int) -> int:
    """The log density and its gradient at a point, in the form that nutpie calls."""
    tape = integers(address)
    start = tape[OWN_ADDRESS]  # as an integer, which `address` is not
    own_point = doubles(tape[POINT])
    own_gradient = doubles(tape[GRADIENT])
    own_value = doubles(tape[VALUE])
    for i in range(size):
        own_point[i] = point[i]

    position = HEADER_LENGTH
    while tape[position] != END:
        instruction = integers(start + WORD * position)
        operands_address = start + WORD * (position + FIRST_OPERAND)
        operands = integers(operands_address)
        kind = instruction[_KIND]
        if kind == MAP and instruction[_N_OUTER] * instruction[_N_INNER] == 1:
            _map_one(instruction)
        elif kind == MAP:
            _map(instruction)
        elif kind == GATHER:
            _gather(operands)
        elif kind == SCATTER:
            _scatter(operands)
        elif kind == GEMM:
            _gemm(operands)
        elif kind == GEMV:
            _gemv(operands)
        else:
            routine = operands[0]
            table = operands_address + WORD
            if call(routine, (table,)) != DONE:
                tape[FAILURE_FLAG] = 1
                return NOT_FINITE
        position += instruction[_LENGTH]

    value[0] = own_value[0]
    total = own_value[0]  # which is finite only if all its parts are
    for i in range(size):
        gradient[i] = own_gradient[i]
        total += own_gradient[i]
    return SUCCESS if math.isfinite(total) else NOT_FINITE


def copy(size: int, n_out: int, point: Any, out: Any, address: int) -> int:
    """What nutpie stores of a draw: the point as it is."""
    for i in range(size):
        out[i] = point[i]
    return SUCCESS
