"""The product of two matrices as a call of BLAS, which reads C order as the transpose."""

import sys
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from .machine import GEMM, GEMV
from .values import Live, Value

# BLAS works out alpha * product + beta * out.
_ALPHA = 1.0
_BETA = 0.0


class Factor(NamedTuple):
    """A matrix whose entries lie side by side, in Fortran's order or in C's."""

    start: Value  # for its address alone
    shape: tuple[int, ...]
    fortran_order: bool

    def transposed(self) -> "Factor":
        return Factor(self.start, self.shape[::-1], not self.fortran_order)

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """Its shape as BLAS reads it."""
        return self.shape if self.fortran_order else self.shape[::-1]

    @property
    def leading_dimension(self) -> int:
        return self.stored_shape[0]

    @property
    def flag(self) -> bytes:
        """Tells BLAS whether to transpose what it reads."""
        return b"N" if self.fortran_order else b"T"


def product_instruction(a: Factor, b: Factor, out: Live) -> tuple[int, list[Any]]:
    """The kind and the entries of an instruction that puts a @ b in `out`, in C order."""
    n_rows, n_columns = out.view.shape
    if n_columns == 1:
        return GEMV, _gemv(a, b, out)
    if n_rows == 1:
        return GEMV, _gemv(b.transposed(), a.transposed(), out)
    return GEMM, _gemm(b.transposed(), a.transposed(), out)


def _gemv(matrix: Factor, column: Factor, out: Live) -> list[Any]:
    column_stride = 1 if column.fortran_order else column.leading_dimension
    out_stride = 1
    factors = [matrix.start, matrix.leading_dimension, column.start, column_stride]
    arguments = [matrix.flag, *matrix.stored_shape, _ALPHA, *factors, _BETA, out, out_stride]
    return [_address_of("dgemv"), *map(_by_reference, arguments)]


def _gemm(a: Factor, b: Factor, out: Live) -> list[Any]:
    """For a @ b in Fortran's order."""
    n_rows, n_inner = a.shape
    _, n_columns = b.shape
    factors = [a.start, a.leading_dimension, b.start, b.leading_dimension]
    arguments = [a.flag, b.flag, n_rows, n_columns, n_inner, _ALPHA, *factors, _BETA, out, n_rows]
    return [_address_of("dgemm"), *map(_by_reference, arguments)]


def _by_reference(argument: Any) -> Value:
    if isinstance(argument, int):
        # With the low bytes first, BLAS reads the same number whether it takes 32 bits or 64.
        return np.array(argument, np.int64 if sys.byteorder == "little" else np.intc)
    return np.array(argument) if isinstance(argument, bytes | float) else argument


@cache
def _address_of(name: str) -> int:
    return int(get_cython_function_address("scipy.linalg.cython_blas", name))
