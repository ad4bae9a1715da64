"""Writing down array operations for `machine.play`."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..compiling import c_function
from ..routines import MOST_AXES, WORD, operand_entries
from . import machine, packed
from .functions import Function
from .linking import Instruction, Linked, Place, allocate, leading_to
from .products import Factor, product_instruction
from .values import Live, Value, as_floats, broadcast, layout

# Which products a rough tape works out in 16 bits, and how.
_FEWEST_PACKED_ENTRIES = 512
_MOST_ROWS_TIMES_PACKED = 16  # with more rows to multiply, BLAS makes better use of each entry
_SHORTEST_PACKED_SUM = 256  # a shorter one spends its time on adding up a vector's lanes

_LONG_LOOP = 16  # loops of this length or more stay in the order of their axes


class Tape:
    """Instructions, and the buffers and constants that they work on.

    A `rough` one rounds long, fixed matrices to 16 bits where that is faster.
    """

    def __init__(self, rough: bool = False) -> None:
        self._rough = rough
        self._packed: dict[Hashable, list[np.ndarray]] = {}
        # Of each buffer. The array behind its views lives only as long as they do.
        self._origins: list[int] = []
        self._sizes: list[int] = []
        self._instructions: list[Instruction] = []
        self.kept: list[Any] = []  # the tape holds only their addresses, so these must live as long

    def new(self, shape: Sequence[int]) -> Live:
        """A buffer for a result."""
        view = np.empty(tuple(shape))
        self._origins.append(view.ctypes.data)
        self._sizes.append(view.nbytes)
        return Live(len(self._sizes) - 1, view)

    def write(self, kind: int, results: Sequence[Live], operands: list[Any]) -> None:
        """Add an instruction. Arrays in it become addresses."""
        length = machine.FIRST_OPERAND + len(operands)
        entries = [length, kind, *map(self._entry, operands)]
        self._instructions.append(Instruction(entries, {result.buffer for result in results}))

    def _entry(self, operand: Any) -> int | Place:
        if isinstance(operand, Live | np.ndarray):
            return self._address(operand)
        return operand if isinstance(operand, Place) else int(operand)

    def _address(self, value: Value, shift: int = 0) -> int | Place:
        """Of the value's first element, or of the one `shift` bytes further on."""
        address = layout(value).ctypes.data + shift
        if isinstance(value, Live):
            return Place(value.buffer, address - self._origins[value.buffer])
        self.kept.append(value)
        return address

    def map(self, function: Function, inputs: Sequence[Value], out: Live | None = None) -> Live:
        """Apply a function to each element. Where `out` is broadcast, it accumulates."""
        if out is None:
            out = self.new(np.broadcast_shapes(*(layout(value).shape for value in inputs)))
        if not out.view.size:
            return out
        given = [as_floats(value) for value in inputs]
        unused = [given[0]] * (machine.N_INPUTS - len(given))
        values = [broadcast(value, out.view.shape) for value in [out, *given, *unused]]
        # An instruction runs two loops. Those around them are unrolled.
        *unrolled, outer, inner = _loops([layout(value) for value in values])
        for index in np.ndindex(*(loop.length for loop in unrolled)):
            operands: list[Any] = [function, outer.length, inner.length]
            for k, value in enumerate(values):
                skipped = sum(i * loop.strides[k] for i, loop in zip(index, unrolled, strict=True))
                address = self._address(value, shift=WORD * skipped)
                operands += [address, outer.strides[k], inner.strides[k]]
            self.write(machine.MAP, [out], operands)
        return out

    def copy(self, value: Value) -> Live:
        """The value in a new buffer, in C order."""
        return self.map(Function.Identity, [value])

    def contiguous(self, value: Value) -> Value:
        """The value in C order, copied only if it must be."""
        if isinstance(value, Live):
            return value if value.view.flags.c_contiguous else self.copy(value)
        return np.require(value, "int64" if value.dtype.kind in "iu" else float, "C")

    def call(self, routine: int, inputs: Sequence[Value], results: list[Live]) -> list[Live]:
        """Run the routine at an address, which fills the results."""
        table = []
        for array in [*map(self.contiguous, inputs), *results]:
            table += operand_entries(array, layout(array).shape[:MOST_AXES])
        self.write(machine.CALL, results, [routine, *table])
        return results

    def multiply(self, a: Value, b: Value, out: Live) -> None:
        """Put the product of two matrices in `out`."""
        n_rows, n_columns = out.view.shape
        if self._rough and n_columns == 1 and isinstance(b, Live) and not isinstance(a, Live):
            # Only a matrix on the right is packed.
            self.multiply(b.seen_as(b.view.T), a.T, out.seen_as(out.view.T))
        elif self._rough and not isinstance(b, Live) and _packing_pays(n_rows, b):
            self._multiply_packed(a, b, out)
        else:
            kind, operands = product_instruction(self._factor(a), self._factor(b), out)
            self.write(kind, [out], operands)

    def _multiply_packed(self, a: Value, b: np.ndarray, out: Live) -> None:
        n_summed, n_columns = b.shape
        if n_summed >= max(n_columns, _SHORTEST_PACKED_SUM):
            lines, routine = b.T, packed.project
        else:
            lines, routine = b, packed.weigh
        # The gradient multiplies by the transpose. Where the lines are long enough for `project`,
        # that finds the same ones. Shorter ones are packed, and so rounded, once in each direction.
        key = self._address(lines), lines.shape, lines.strides
        if key not in self._packed:
            self._packed[key] = packed.pack(lines)
        self.call(c_function(routine).address, [a, *self._packed[key]], [out])

    def _factor(self, value: Value) -> Factor:
        value = as_floats(value)
        view = layout(value)
        if view.flags.f_contiguous and not view.flags.c_contiguous:
            return Factor(value, view.shape, fortran_order=True)
        return Factor(self.contiguous(value), view.shape, fortran_order=False)

    def link(self, point: Live, gradient: Live, value: Live, extras: Sequence[Live]) -> Linked:
        """Keep the instructions that lead to these results, and let buffers share memory."""
        ends = [end.buffer for end in [point, gradient, value, *extras]]
        instructions = leading_to(ends, self._instructions)
        starts, n_bytes = allocate(ends, instructions, self._sizes)

        entries: list[int | Place] = [0] * machine.HEADER_LENGTH
        entries[machine.POINT] = self._address(point)
        entries[machine.GRADIENT] = self._address(gradient)
        entries[machine.VALUE] = self._address(value)
        for instruction in instructions:
            entries += instruction.entries
        entries.append(machine.END)

        code = [starts[e.buffer] + e.offset if isinstance(e, Place) else e for e in entries]
        return Linked(
            code=np.array(code, np.int64),
            relative=np.array([isinstance(entry, Place) for entry in entries]),
            n_bytes=n_bytes,
            extras=[(starts[extra.buffer], extra.view.shape) for extra in extras],
            kept=self.kept,
        )


def _packing_pays(n_rows: int, fixed: np.ndarray) -> bool:
    return n_rows <= _MOST_ROWS_TIMES_PACKED and fixed.size >= _FEWEST_PACKED_ENTRIES


class _Loop(NamedTuple):
    length: int
    strides: list[int]  # of each array, in elements


def _loops(views: list[np.ndarray]) -> list[_Loop]:
    """The fewest nested loops that walk these arrays, but two at least, with short ones outside."""
    loops: list[_Loop] = []
    for axis, length in enumerate(views[0].shape):
        if length == 1:
            continue
        strides = [view.strides[axis] // WORD for view in views]
        spans = [length * stride for stride in strides]
        if loops and loops[-1].strides == spans:  # the loop around this one just carries on
            loops[-1] = _Loop(loops[-1].length * length, strides)
        else:
            loops.append(_Loop(length, strides))
    loops.sort(key=lambda loop: min(loop.length, _LONG_LOOP))
    while len(loops) < 2:
        loops.insert(0, _Loop(1, [0] * len(views)))
    return loops
