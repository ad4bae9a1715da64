"""The functions that a tape can apply to each element of its arrays."""

import math
from enum import IntEnum, auto

import numpy as np

from ..compiling import exact

# From where each asymptotic series is used.
_DIGAMMA_SERIES_FROM = 12
_ERFCX_SERIES_FROM = 25  # exp(x²) overflows a little above it
_LOG1MEXP_CROSSOVER = -0.7  # about −log 2, where one formula gets more exact than the other


class Function(IntEnum):
    """By PyTensor's names."""

    Identity = auto()
    Add = auto()
    Sub = auto()
    Mul = auto()
    TrueDiv = auto()
    Neg = auto()
    Sqr = auto()
    Switch = auto()
    Exp = auto()
    Log = auto()
    Log1p = auto()
    Sqrt = auto()
    Reciprocal = auto()
    Abs = auto()
    Sign = auto()
    Pow = auto()
    Maximum = auto()
    Minimum = auto()
    EQ = auto()
    NEQ = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()
    Sigmoid = auto()
    Softplus = auto()
    Expm1 = auto()
    Sinh = auto()
    Cosh = auto()
    Tanh = auto()
    GammaLn = auto()
    Psi = auto()
    IsNan = auto()
    IsInf = auto()
    Erf = auto()
    Erfc = auto()
    Erfcx = auto()
    Log1mexp = auto()
    Sin = auto()
    Cos = auto()
    ArcTan = auto()
    ArcSinh = auto()


@exact
def _digamma(x: float) -> float:
    total = 0.0
    if x <= 0:  # by reflection
        total = -math.pi / math.tan(math.pi * x)
        x = 1 - x
    while x < _DIGAMMA_SERIES_FROM:
        total -= 1 / x
        x += 1
    r = 1 / (x * x)
    series = r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r * (1 / 240 - r / 132))))
    return total + math.log(x) - 0.5 / x - series


@exact
def _erfcx(x: float) -> float:
    if x < _ERFCX_SERIES_FROM:
        return math.exp(x * x) * math.erfc(x)
    r = 0.5 / (x * x)
    series = 1 - r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r))))
    return series / x / math.sqrt(math.pi)


@exact
def apply(function: int, a: float, b: float, c: float) -> float:
    """A `Function` of as many of these numbers as it takes."""
    if function == Function.Add:
        return a + b
    if function == Function.Mul:
        return a * b
    if function == Function.Identity:
        return a
    if function == Function.Sub:
        return a - b
    if function == Function.TrueDiv:
        return a / b
    if function == Function.Neg:
        return -a
    if function == Function.Sqr:
        return a * a
    if function == Function.Switch:
        return b if a else c
    if function == Function.Exp:
        return math.exp(a)
    if function == Function.Log:
        return math.log(a)
    if function == Function.Log1p:
        return math.log1p(a)
    if function == Function.Sqrt:
        return math.sqrt(a)
    if function == Function.Reciprocal:
        return 1 / a
    if function == Function.Abs:
        return abs(a)
    if function == Function.Sign:
        return np.sign(a)
    if function == Function.Pow:
        return a**b
    if function == Function.Maximum:
        return a if a > b or math.isnan(a) else b
    if function == Function.Minimum:
        return a if a < b or math.isnan(a) else b
    if function == Function.EQ:
        return 1.0 * (a == b)
    if function == Function.NEQ:
        return 1.0 * (a != b)
    if function == Function.LT:
        return 1.0 * (a < b)
    if function == Function.LE:
        return 1.0 * (a <= b)
    if function == Function.GT:
        return 1.0 * (a > b)
    if function == Function.GE:
        return 1.0 * (a >= b)
    if function == Function.Sigmoid:
        return 1 / (1 + math.exp(-a))
    if function == Function.Softplus:
        return (a if a > 0 else 0.0) + math.log1p(math.exp(-abs(a)))
    if function == Function.Expm1:
        return math.expm1(a)
    if function == Function.Sinh:
        return math.sinh(a)
    if function == Function.Cosh:
        return math.cosh(a)
    if function == Function.Tanh:
        return math.tanh(a)
    if function == Function.GammaLn:
        return math.lgamma(a)
    if function == Function.Psi:
        return _digamma(a)
    if function == Function.IsNan:
        return 1.0 * math.isnan(a)
    if function == Function.IsInf:
        return 1.0 * math.isinf(a)
    if function == Function.Erf:
        return math.erf(a)
    if function == Function.Erfc:
        return math.erfc(a)
    if function == Function.Erfcx:
        return _erfcx(a)
    if function == Function.Log1mexp:
        return math.log(-math.expm1(a)) if a > _LOG1MEXP_CROSSOVER else math.log1p(-math.exp(a))
    if function == Function.Sin:
        return math.sin(a)
    if function == Function.Cos:
        return math.cos(a)
    if function == Function.ArcTan:
        return math.atan(a)
    return math.asinh(a)
