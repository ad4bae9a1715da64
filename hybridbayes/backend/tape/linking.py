"""From a tape's instructions to code that can be played, with memory for its buffers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..routines import WORD
from . import machine

_ALIGNMENT = 64  # bytes, the same for every copy of a tape, since it can change BLAS's rounding


class Place(NamedTuple):
    """Stands for an address in a buffer that has no memory yet."""

    buffer: int
    offset: int


class Instruction(NamedTuple):
    """Its entries in the code, and the buffers that it writes to."""

    entries: list[int | Place]
    written: set[int]

    def buffers(self) -> list[int]:
        """Those that it reads or writes, each once."""
        places = [entry for entry in self.entries if isinstance(entry, Place)]
        return list(dict.fromkeys(place.buffer for place in places))


@dataclass(frozen=True, eq=False)
class Linked:
    """A finished tape. The entries of `code` that are `relative` count from its memory's start."""

    code: np.ndarray
    relative: np.ndarray
    n_bytes: int
    extras: list[tuple[int, tuple[int, ...]]]  # the first byte and the shape of each
    kept: list[Any]

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """A copy of the code that one thread may play, and its memory."""
        padded = np.zeros((self.n_bytes + _ALIGNMENT) // WORD)
        unaligned_bytes = -padded.ctypes.data % _ALIGNMENT
        memory = padded[unaligned_bytes // WORD :]
        code = self.code + self.relative * memory.ctypes.data
        code[machine.OWN_ADDRESS] = code.ctypes.data
        return code, memory

    def views(self, memory: np.ndarray) -> list[np.ndarray]:
        """Where a copy leaves its results beyond the value and the gradient."""
        return [np.ndarray(shape, float, memory, offset=start) for start, shape in self.extras]


def leading_to(ends: Sequence[int], instructions: Sequence[Instruction]) -> list[Instruction]:
    """The instructions that these buffers depend on."""
    needed = set(ends)
    backwards = []
    for instruction in reversed(instructions):
        if instruction.written & needed:
            needed.update(instruction.buffers())
            backwards.append(instruction)
    return backwards[::-1]


def allocate(
    ends: Sequence[int], instructions: Sequence[Instruction], sizes: Sequence[int]
) -> tuple[dict[int, int], int]:
    """The byte at which each buffer starts, and the bytes in all, from the buffers' own.

    After its last use a buffer leaves its slot to the next of that size. `ends` share with none.
    """
    uses = [ends, *(instruction.buffers() for instruction in instructions), ends]
    last_use = {buffer: time for time, buffers in enumerate(uses) for buffer in buffers}
    slot_sizes = [(size // _ALIGNMENT + 1) * _ALIGNMENT for size in sizes]
    free_slots: dict[int, list[int]] = defaultdict(list)
    starts: dict[int, int] = {}
    n_bytes = 0
    for time, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer in starts:
                continue
            free = free_slots[slot_sizes[buffer]]
            if free:
                starts[buffer] = free.pop()
            else:
                starts[buffer] = n_bytes
                n_bytes += slot_sizes[buffer]
        for buffer in buffers:
            if last_use[buffer] == time:
                free_slots[slot_sizes[buffer]].append(starts[buffer])
    return starts, n_bytes
