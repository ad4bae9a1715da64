"""What a tape works on: fixed arrays, and live ones that change with the point."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Live:
    """Floats that change with the point. `view` holds no values, only their layout in `buffer`."""

    buffer: int
    view: np.ndarray

    def seen_as(self, view: np.ndarray) -> "Live":
        """The same floats through another view."""
        return Live(self.buffer, view)


type Value = Live | np.ndarray


def is_fixed(*values: object) -> bool:
    """Whether none of these changes with the point."""
    return not any(isinstance(value, Live) for value in values)


def layout(value: Value) -> np.ndarray:
    """An array with the value's shape and strides."""
    return value.view if isinstance(value, Live) else value


def broadcast(value: Value, shape: tuple[int, ...]) -> Value:
    """NumPy's `broadcast_to`."""
    view = np.broadcast_to(layout(value), shape)
    return value.seen_as(view) if isinstance(value, Live) else view


def as_floats(value: Value) -> Value:
    """The value in double precision, as live ones always are."""
    return value if isinstance(value, Live) else np.asarray(value, float)
