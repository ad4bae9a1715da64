"""Writing down array operations for `machine.play`."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import get_cython_function_address

from ..compiling import c_function, operands
from . import packed
from .machine import CALL, GEMM, GEMV, MAP, F

_LONG, _FEW_LINES = 2**9, 16  # with more lines to multiply, BLAS makes better use of each entry
_LONG_SUM = 256  # a shorter one spends its time on adding up a vector's lanes


@dataclass(frozen=True, eq=False)
class Live:
    """Floats that change with the point. `view` holds no values, only their layout in `buffer`."""

    buffer: int
    view: np.ndarray

    def seen_as(self, view: np.ndarray) -> "Live":
        """The same floats through another view."""
        return Live(self.buffer, view)


type Value = Live | np.ndarray


class _Place(NamedTuple):
    buffer: int
    offset: int


def layout(value: Value) -> np.ndarray:
    """An array with the value's shape and strides."""
    return value.view if isinstance(value, Live) else value


def broadcast(value: Value, shape: tuple[int, ...]) -> Value:
    """NumPy's `broadcast_to`."""
    view = np.broadcast_to(layout(value), shape)
    return value.seen_as(view) if isinstance(value, Live) else view


class Tape:
    """Instructions, and the buffers and constants that they work on.

    A `rough` one rounds long, fixed matrices to 16 bits where that is faster.
    """

    def __init__(self, rough: bool = False) -> None:
        self._rough, self._packed = rough, dict[Any, list[np.ndarray]]()
        self._buffers: list[np.ndarray] = []
        self._steps: list[tuple[set[int], list[Any]]] = []
        self.kept: list[Any] = []  # the tape holds bare addresses, so these must live as long

    def new(self, shape: Sequence[int]) -> Live:
        """Room for a result."""
        self._buffers.append(np.empty(tuple(shape)))
        return Live(len(self._buffers) - 1, self._buffers[-1])

    def write(self, kind: int, results: Sequence[Live], entries: list[Any]) -> None:
        """Add an instruction. Arrays in it become addresses."""
        line = [len(entries) + 2, kind, *map(self._address, entries)]
        self._steps.append(({result.buffer for result in results}, line))

    def _address(self, entry: Any) -> Any:
        if isinstance(entry, Live):
            start = self._buffers[entry.buffer].ctypes.data
            return _Place(entry.buffer, entry.view.ctypes.data - start)
        if isinstance(entry, np.ndarray):
            self.kept.append(entry)
            return entry.ctypes.data
        return entry if isinstance(entry, _Place) else int(entry)

    def map(self, function: int, inputs: Sequence[Value], out: Live | None = None) -> Live:
        """Apply a function to each element. Where `out` is broadcast, it accumulates."""
        if out is None:
            out = self.new(np.broadcast_shapes(*(layout(value).shape for value in inputs)))
        if not out.view.size:
            return out
        given = [v if isinstance(v, Live) else np.asarray(v, float) for v in inputs]
        values = [broadcast(v, out.view.shape) for v in [out, *given, *given[:1] * 2][:4]]
        lengths, strides = _loops([layout(value) for value in values])
        for index in np.ndindex(*lengths[:-2]):
            entries: list[Any] = [function, *lengths[-2:]]
            for value, steps in zip(values, strides, strict=True):
                start, shift = self._address(value), 8 * int(steps[:-2] @ np.array(index))
                live = isinstance(start, _Place)
                entries += [start._replace(offset=start.offset + shift) if live else start + shift]
                entries += steps[-2:].tolist()
            self.write(MAP, [out], entries)
        return out

    def copy(self, value: Value) -> Live:
        """The value in a new buffer, in C order."""
        return self.map(F.Identity, [value])

    def contiguous(self, value: Value) -> Value:
        """The value in C order, copied only if it must be."""
        if isinstance(value, Live):
            return value if value.view.flags.c_contiguous else self.copy(value)
        return np.require(value, "int64" if value.dtype.kind in "iu" else float, "C")

    def call(self, routine: int, inputs: Sequence[Value], results: list[Live]) -> list[Live]:
        """Run the C function at an address, which fills the results."""
        arrays: list[Any] = [*map(self.contiguous, inputs), *results]
        table = [entry for a in arrays for entry in operands(a, layout(a).shape[:3])]
        self.write(CALL, results, [routine, *table])
        return results

    def multiply(self, a: Value, b: Value, out: Live) -> None:
        """The product of two matrices, by BLAS, which reads C order as the transpose."""
        (m, k), n = layout(a).shape, layout(b).shape[1]
        if self._rough and n == 1 and isinstance(b, Live) and not isinstance(a, Live):
            return self.multiply(b.seen_as(b.view.T), a.T, out.seen_as(out.view.T))
        if self._rough and not isinstance(b, Live) and m <= _FEW_LINES and k * n >= _LONG:
            return self._multiply_roughly(a, b, out)
        (a, flip_a, lead_a), (b, flip_b, lead_b) = self._for_blas(a), self._for_blas(b)
        if n == 1:
            size, step = ((m, k) if flip_a else (k, m)), 1 if flip_b else lead_b
            given = [b"N" if flip_a else b"T", *size, 1.0, a, lead_a, b, step, 0.0, out, 1]
        elif m == 1:
            size, step = ((k, n) if flip_b else (n, k)), lead_a if flip_a else 1
            given = [b"T" if flip_b else b"N", *size, 1.0, b, lead_b, a, step, 0.0, out, 1]
        else:
            flags = [b"T" if flip else b"N" for flip in (flip_b, flip_a)]
            given = [*flags, n, m, k, 1.0, b, lead_b, a, lead_a, 0.0, out, n]
        kind, name = (GEMV, "dgemv") if 1 in (m, n) else (GEMM, "dgemm")
        self.write(kind, [out], [_blas(name), *map(_by_reference, given)])

    def _multiply_roughly(self, a: Value, b: np.ndarray, out: Live) -> None:
        long_sums = len(b) >= max(len(b.T), _LONG_SUM)
        lines, routine = (b.T, packed.project) if long_sums else (b, packed.weigh)
        key = self._address(lines), lines.shape, lines.strides  # a gradient uses its transpose
        if key not in self._packed:
            self._packed[key] = packed.pack(lines)
        self.call(c_function(routine).address, [a, *self._packed[key]], [out])

    def _for_blas(self, value: Value) -> tuple[Value, bool, int]:
        """A matrix in C or Fortran order, whether it is the latter, and its leading dimension."""
        value = value if isinstance(value, Live) else np.asarray(value, float)
        view = layout(value)
        if view.flags.f_contiguous and not view.flags.c_contiguous:
            return value, True, view.shape[0]
        return self.contiguous(value), False, view.shape[1]

    def link(self, ends: Sequence[Live]) -> "Linked":
        """Keep the instructions that lead to `ends`, and let buffers share memory."""
        needed = {end.buffer for end in ends}
        steps: list[tuple[dict[int, Any], list[Any]]] = []
        last: dict[int, int] = dict.fromkeys(needed, -1)
        for written, line in reversed(self._steps):
            if written & needed:
                used = dict.fromkeys(entry.buffer for entry in line if isinstance(entry, _Place))
                needed |= set(used)
                last = dict.fromkeys(used, len(steps)) | last
                steps.append((used, line))

        starts: dict[int, int] = {}
        free: dict[int, list[int]] = defaultdict(list)
        size = 0
        order = [(-2, [end.buffer for end in ends])]
        order += [(i, list(used)) for i, (used, _) in enumerate(steps)][::-1]
        for position, buffers in order:
            rooms = {buffer: self._buffers[buffer].nbytes // 64 * 64 + 64 for buffer in buffers}
            for buffer, room in rooms.items():
                if buffer not in starts and free[room]:
                    starts[buffer] = free[room].pop()
                elif buffer not in starts:
                    starts[buffer], size = size, size + room
            for buffer, room in rooms.items():
                if last[buffer] == position:
                    free[room].append(starts[buffer])

        header = [0, *map(self._address, ends[:3]), 0]
        entries = [*header, *(e for s in steps[::-1] for e in s[1]), 0]
        moves = np.array([isinstance(entry, _Place) for entry in entries])
        code = [starts[e.buffer] + e.offset if isinstance(e, _Place) else e for e in entries]
        places = [(starts[end.buffer] // 8, end.view.shape) for end in ends[3:]]
        return Linked(np.array(code, np.int64), moves, size, places, self.kept)


@dataclass(frozen=True, eq=False)
class Linked:
    """A finished tape, whose addresses that `move` count from the start of its memory."""

    code: np.ndarray
    moves: np.ndarray
    n_bytes: int
    places: list[tuple[int, tuple[int, ...]]]
    kept: list[Any]

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """A copy that one thread may play, and its memory."""
        memory = np.zeros(self.n_bytes // 8 + 8)
        memory = memory[-memory.ctypes.data % 64 // 8 :]  # alignment can change BLAS's rounding
        code = self.code + self.moves * memory.ctypes.data
        code[0] = code.ctypes.data
        return code, memory

    def views(self, memory: np.ndarray) -> list[np.ndarray]:
        """Where a copy leaves its results beyond the value and the gradient."""
        return [np.ndarray(shape, float, memory, 8 * start) for start, shape in self.places]


def _loops(views: list[np.ndarray]) -> tuple[list[int], np.ndarray]:
    """The fewest nested loops that walk these arrays, the longest innermost, and their strides."""
    loops: list[tuple[int, np.ndarray]] = []
    for axis, length in enumerate(views[0].shape):
        steps = np.array([view.strides[axis] // 8 for view in views])
        if length > 1 and loops and (loops[-1][1] == steps * length).all():
            loops[-1] = loops[-1][0] * length, steps
        elif length > 1:
            loops.append((length, steps))
    loops.sort(key=lambda loop: min(loop[0], 16))
    loops = [(1, np.zeros(len(views), int))] * (2 - len(loops)) + loops
    return [length for length, _ in loops], np.array([steps for _, steps in loops]).T


def _by_reference(argument: Any) -> Value:
    if isinstance(argument, int):
        # With the low bytes first, BLAS reads the same number whether it takes 32 bits or 64.
        return np.array(argument, np.int64 if sys.byteorder == "little" else np.intc)
    return np.array(argument) if isinstance(argument, bytes | float) else argument


@cache
def _blas(name: str) -> int:
    return int(get_cython_function_address("scipy.linalg.cython_blas", name))
