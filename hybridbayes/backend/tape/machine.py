"""The one compiled function that plays any tape.

Compiling a model's own graph takes a minute, and again for each new kind of model. A tape is a
list of integers instead, so only this file and the kernels are ever compiled.

A tape opens with the addresses of itself, the point, the gradient and the value, and a flag that is
set when a routine fails. It ends with a 0. Each instruction between gives its own length, its kind,
and its operands:

MAP     function, outer and inner length, then address and two strides of the result and 3 inputs
GATHER  length, and the addresses of the result, the source and the positions in the source
SCATTER the same, but adding to the result at the positions
GEMM    BLAS's routine and its 13 arguments; GEMV likewise, with 11
CALL    a routine and the table of its arrays
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ..compiling import DONE, call, doubles, integers, summed

FLAG, HEADER = 4, 5
MAP, GATHER, SCATTER, GEMM, GEMV, CALL = range(6)

# The functions of a MAP, by PyTensor's names. Those up to Switch, and Sqrt, have their own loops.
Function = IntEnum(
    "Function",
    "Identity Add Sub Mul TrueDiv Neg Sqr Switch Exp Log Log1p Sqrt Reciprocal Abs Sign Pow "
    "Maximum Minimum EQ NEQ LT LE GT GE Sigmoid Softplus Expm1 Sinh Cosh Tanh GammaLn Psi IsNan "
    "IsInf Erf Erfc Erfcx Log1mexp Sin Cos ArcTan ArcSinh",
)
F: Any = Function

# nutpie takes a positive status for a divergence. A negative one can make it panic, so a failure
# is told by the flag, which whoever runs the chains must watch.
NOT_FINITE = 3
PLAY = "int64(uint64, CPointer(float64), CPointer(float64), CPointer(float64), voidptr)"
COPY = "int64(uint64, uint64, CPointer(float64), CPointer(float64), voidptr)"

exact = register_jitable(error_model="numpy")


@exact
def _digamma(x: float) -> float:
    total = 0.0
    if x <= 0:
        total, x = -math.pi / math.tan(math.pi * x), 1 - x
    while x < 12:
        total, x = total - 1 / x, x + 1
    r = 1 / (x * x)
    series = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    return total + math.log(x) - 0.5 / x - series


@exact
def _erfcx(x: float) -> float:
    if x < 25:
        return math.exp(x * x) * math.erfc(x)
    r = 0.5 / (x * x)
    return (1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r))))) / x / math.sqrt(math.pi)


@exact
def _apply(code: int, a: float, b: float) -> float:
    if code == F.Exp:
        return math.exp(a)
    if code == F.Log:
        return math.log(a)
    if code == F.Log1p:
        return math.log1p(a)
    if code == F.Sqrt:
        return math.sqrt(a)
    if code == F.Reciprocal:
        return 1 / a
    if code == F.Abs:
        return abs(a)
    if code == F.Sign:
        return np.sign(a)
    if code == F.Pow:
        return a**b
    if code == F.Maximum:
        return a if a > b or a != a else b
    if code == F.Minimum:
        return a if a < b or a != a else b
    if code == F.EQ:
        return 1.0 * (a == b)
    if code == F.NEQ:
        return 1.0 * (a != b)
    if code == F.LT:
        return 1.0 * (a < b)
    if code == F.LE:
        return 1.0 * (a <= b)
    if code == F.GT:
        return 1.0 * (a > b)
    if code == F.GE:
        return 1.0 * (a >= b)
    if code == F.Sigmoid:
        return 1 / (1 + math.exp(-a))
    if code == F.Softplus:
        return (a if a > 0 else 0.0) + math.log1p(math.exp(-abs(a)))
    if code == F.Expm1:
        return math.expm1(a)
    if code == F.Sinh:
        return math.sinh(a)
    if code == F.Cosh:
        return math.cosh(a)
    if code == F.Tanh:
        return math.tanh(a)
    if code == F.GammaLn:
        return math.lgamma(a)
    if code == F.Psi:
        return _digamma(a)
    if code == F.IsNan:
        return 1.0 * math.isnan(a)
    if code == F.IsInf:
        return 1.0 * math.isinf(a)
    if code == F.Erf:
        return math.erf(a)
    if code == F.Erfc:
        return math.erfc(a)
    if code == F.Erfcx:
        return _erfcx(a)
    if code == F.Log1mexp:
        return math.log(-math.expm1(a)) if a > -0.7 else math.log1p(-math.exp(a))
    if code == F.Sin:
        return math.sin(a)
    if code == F.Cos:
        return math.cos(a)
    if code == F.ArcTan:
        return math.atan(a)
    return math.asinh(a)


@exact
def _single(code: int, a: float, b: float, c: float) -> float:
    """Most instructions are on one number, and would spend their time on setting up loops."""
    if code == F.Add:
        return a + b
    if code == F.Mul:
        return a * b
    if code == F.Identity:
        return a
    if code == F.Sub:
        return a - b
    if code == F.TrueDiv:
        return a / b
    if code == F.Neg:
        return -a
    if code == F.Sqr:
        return a * a
    if code == F.Switch:
        return b if a else c
    return _apply(code, a, b)


@exact
def _map(line: Any) -> None:
    code, n = line[2], line[4]
    o, p, q, r = line[7], line[10], line[13], line[16]
    for j in range(line[3]):
        out, a = doubles(line[5] + 8 * j * line[6]), doubles(line[8] + 8 * j * line[9])
        b, c = doubles(line[11] + 8 * j * line[12]), doubles(line[14] + 8 * j * line[15])
        if code == F.Add and o == 0 and line[5] == line[8]:
            out[0] += summed(b, n, q)
        elif code == F.Add:
            for i in range(n):
                out[i * o] = a[i * p] + b[i * q]
        elif code == F.Mul and q == 0:
            factor = b[0]
            for i in range(n):
                out[i * o] = a[i * p] * factor
        elif code == F.Mul:
            for i in range(n):
                out[i * o] = a[i * p] * b[i * q]
        elif code == F.Identity:
            for i in range(n):
                out[i * o] = a[i * p]
        elif code == F.Sub:
            for i in range(n):
                out[i * o] = a[i * p] - b[i * q]
        elif code == F.TrueDiv:
            for i in range(n):
                out[i * o] = a[i * p] / b[i * q]
        elif code == F.Neg:
            for i in range(n):
                out[i * o] = -a[i * p]
        elif code == F.Sqr:
            for i in range(n):
                out[i * o] = a[i * p] * a[i * p]
        elif code == F.Switch:
            for i in range(n):
                out[i * o] = b[i * q] if a[i * p] else c[i * r]
        elif code == F.Sqrt:
            for i in range(n):
                out[i * o] = math.sqrt(a[i * p])
        else:
            for i in range(n):
                out[i * o] = _apply(code, a[i * p], b[i * q])


def play(size: int, point: Any, gradient: Any, value: Any, address: int) -> int:
    """The log density and its gradient at a point, in the form that nutpie calls."""
    tape = integers(address)
    start, at = tape[0], HEADER
    given, slope, height = doubles(tape[1]), doubles(tape[2]), doubles(tape[3])
    for i in range(size):
        given[i] = point[i]
    while tape[at]:
        x = integers(start + 8 * at)
        if x[1] == MAP and x[3] * x[4] == 1:
            a, b, c = doubles(x[8])[0], doubles(x[11])[0], doubles(x[14])[0]
            doubles(x[5])[0] = _single(x[2], a, b, c)
        elif x[1] == MAP:
            _map(x)
        elif x[1] == GATHER:
            out, source, positions = doubles(x[3]), doubles(x[4]), integers(x[5])
            for k in range(x[2]):
                out[k] = source[positions[k]]
        elif x[1] == SCATTER:
            out, source, positions = doubles(x[3]), doubles(x[4]), integers(x[5])
            for k in range(x[2]):
                out[positions[k]] += source[k]
        elif x[1] == GEMM:
            tail = (x[9], x[10], x[11], x[12], x[13], x[14], x[15])
            call(x[2], (x[3], x[4], x[5], x[6], x[7], x[8], *tail))
        elif x[1] == GEMV:
            call(x[2], (x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13]))
        elif call(x[2], (start + 8 * (at + 3),)) != DONE:
            tape[FLAG] = 1
            return NOT_FINITE
        at += x[0]
    value[0] = check = height[0]
    for i in range(size):
        gradient[i] = slope[i]
        check += slope[i]
    return 0 if math.isfinite(check) else NOT_FINITE


def copy(size: int, n_out: int, point: Any, out: Any, address: int) -> int:
    """What nutpie stores of a draw: the point as it is."""
    for i in range(size):
        out[i] = point[i]
    return 0
