"""From a PyTensor graph and its data to a tape.

Whatever depends on data and shapes alone is computed here, once. An operation that has no rule
below is called back in Python at every gradient, which is slower but gives the same result.
"""

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant, Variable

from .compiling import DONE, OPERAND, c_function
from .kernel import Kernel
from .machine import GATHER, SCATTER, F
from .tape import Live, Tape, Value, broadcast, layout

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_CALLBACK_WORK = 30_000
_ON_BOOLEANS = {"AND": "Minimum", "OR": "Maximum"}
_NEUTRAL = {"Add": 0.0, "Mul": 1.0, "Maximum": -np.inf, "Minimum": np.inf}

type Rule = Callable[[Tape, Apply, list[Any]], Sequence[Value] | None]


def perform(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    """A node's outputs, by NumPy."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    with np.errstate(all="ignore"):
        node.op.perform(node, list(inputs), storage)
    return [np.asarray(cell[0]) for cell in storage]


class Tracer:
    """Walks a graph's nodes in order. `examples` are values for its live inputs."""

    def __init__(
        self, tape: Tape, given: Mapping[Variable, Value], examples: Mapping[Variable, np.ndarray]
    ) -> None:
        self._tape, self._values, self._examples = tape, dict(given), dict(examples)
        self.errors: list[BaseException] = []
        self.called_back: list[str] = []

    def __getitem__(self, variable: Variable) -> Any:
        return variable.data if isinstance(variable, Constant) else self._values[variable]

    def trace(self, node: Apply) -> None:
        """Record one node, whose inputs have been recorded."""
        inputs = [self[variable] for variable in node.inputs]
        if not any(isinstance(value, Live) for value in inputs):
            outputs: Any = perform(node, inputs)
        else:
            rule = _kernel if isinstance(node.op, Kernel) else RULES.get(type(node.op).__name__)
            given = [v if isinstance(v, Live) else np.asarray(v) for v in inputs]
            outputs = (rule and rule(self._tape, node, given)) or self._call_back(node, inputs)
        for variable, value in zip(node.outputs, outputs, strict=True):
            empty = not layout(value).size
            self._values[variable] = (
                np.zeros(layout(value).shape, variable.dtype) if empty else value
            )

    def _example(self, variable: Variable) -> Any:
        if not isinstance(variable, Constant) and isinstance(
            self._values.get(variable), Live | None
        ):
            if variable not in self._examples:
                node = variable.owner
                results = perform(node, list(map(self._example, node.inputs)))
                self._examples.update(zip(node.outputs, results, strict=True))
            return self._examples[variable]
        return self[variable]

    def _call_back(self, node: Apply, inputs: list[Any]) -> list[Live]:
        live = [i for i, value in enumerate(inputs) if isinstance(value, Live)]
        results = [self._example(variable).shape for variable in node.outputs]
        shapes, errors = [inputs[i].view.shape for i in live] + results, self.errors
        fixed = [None if isinstance(value, Live) else value for value in inputs]

        def routine(table: int) -> int:
            try:
                addresses = _array(table, ctypes.c_int64, (len(shapes), OPERAND))[:, 0].tolist()
                arrays = [
                    _array(a, ctypes.c_double, s) for a, s in zip(addresses, shapes, strict=True)
                ]
                given = list(fixed)
                for i, array in zip(live, arrays, strict=False):
                    given[i] = array.astype(node.inputs[i].dtype)
                try:
                    outputs = perform(node, given)
                except np.linalg.LinAlgError:  # a point outside the support
                    outputs = [np.nan] * len(results)
                for array, output in zip(arrays[len(live) :], outputs, strict=True):
                    array[...] = output
            except BaseException as error:  # it cannot pass through C, so it is raised later
                errors.append(error)
                return 0
            return DONE

        callback = _CALLBACK(routine)
        self._tape.kept.append(callback)
        self.called_back.append(str(node.op))
        address = ctypes.cast(callback, ctypes.c_void_p).value or 0
        return self._tape.call(address, [inputs[i] for i in live], results, _CALLBACK_WORK)


def _array(address: int, kind: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.ctypeslib.as_array((kind * math.prod(shape)).from_address(address)).reshape(shape)


def _fixed(values: Sequence[Any]) -> bool:
    return not any(isinstance(value, Live) for value in values)


def _function(node: Apply) -> str:
    name = type(node.op.scalar_op).__name__
    return _ON_BOOLEANS.get(name, name) if node.outputs[0].dtype == "bool" else name


def _elementwise(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    name, shape = _function(node), np.broadcast_shapes(*(layout(v).shape for v in inputs))
    widens = name == "Cast" and (node.outputs[0].dtype[0] == "f" or node.inputs[0].dtype == "bool")
    if widens or name in ("Identity", "Second"):
        last = inputs[-1]
        return [broadcast(last if isinstance(last, Live) else last.astype(node.out.dtype), shape)]
    if name == "Invert" and node.inputs[0].dtype == "bool":
        name, inputs = "EQ", [inputs[0], np.zeros(())]
    elif name == "Pow" and _fixed(inputs[1:]) and (inputs[1] == 2).all():
        name, inputs = "Sqr", inputs[:1]
    elif name == "Pow" and _fixed(inputs[1:]) and (inputs[1] == 1).all():
        return [broadcast(inputs[0], shape)]
    elif name == "Sub" and _fixed(inputs[1:]):
        name, inputs = "Add", [inputs[0], -inputs[1].astype(float)]
    if name not in F.__members__:
        return None
    if name not in _NEUTRAL:
        return [broadcast(tape.map(F[name], inputs), shape)]
    parts = [value for value in inputs if isinstance(value, Live)]
    if len(parts) < len(inputs):
        fold = getattr(np, node.op.scalar_op.nfunc_spec[0] if name[0] != "A" else "add")
        rest = reduce(fold, [value.astype(float) for value in inputs if _fixed([value])])
        parts += [] if (rest == _NEUTRAL[name]).all() else [rest]
    # Small operands are combined first, and the machine likes a broadcast one second.
    parts.sort(key=lambda value: layout(value).size)
    return [broadcast(reduce(lambda a, b: tape.map(F[name], [b, a]), parts), shape)]


def _reduction(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    name, (x,) = _function(node), inputs
    axes = range(x.view.ndim) if node.op.axis is None else node.op.axis
    kept = [1 if axis in axes else n for axis, n in enumerate(x.view.shape)]
    if tuple(kept) != x.view.shape:
        out = tape.copy(np.full(kept, _NEUTRAL[name]))
        spread: Any = broadcast(out, x.view.shape)
        tape.map(F[name], [spread, x], spread)
        x = out
    return [x.seen_as(x.view.squeeze(tuple(axes)))]


def _product(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    if type(getattr(node.op, "core_op", node.op)).__name__ != "Dot":
        return None
    a, b = inputs
    (*left, m, k), (*right, _, n) = layout(a).shape, layout(b).shape
    batch = np.broadcast_shapes(tuple(left), tuple(right))
    if not m * k * n:
        return [np.zeros((*batch, m, n))]
    if k == 1:
        return [tape.map(F.Mul, [b, a] if n > m else [a, b])]
    a, b, out = broadcast(a, (*batch, m, k)), broadcast(b, (*batch, k, n)), tape.new((*batch, m, n))
    for index in np.ndindex(*batch):
        tape.multiply(_part(a, index), _part(b, index), _part(out, index))
    return [out]


def _part(value: Any, index: tuple[Any, ...]) -> Any:
    view = layout(value)[(*index, ...)]
    return value.seen_as(view) if isinstance(value, Live) else view


def _view(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """Operations that only rearrange their first input, which NumPy does without a copy."""
    x, *others = inputs
    if not _fixed(others):
        return None
    others = [None if value.dtype == object else value for value in others]
    views = perform(node, [x.view, *others])
    if not all(np.may_share_memory(view, x.view) for view in views if view.size):
        x = tape.copy(x)
        views = perform(node, [x.view, *others])
    return [x.seen_as(view) for view in views]


def _index(node: Apply, values: Sequence[np.ndarray]) -> tuple[Any, ...]:
    from pytensor.tensor.subtensor import unflatten_index_variables

    plain = [value if value.ndim else int(value) for value in values]
    return unflatten_index_variables(plain, node.op.idx_list)


def _positions(shape: tuple[int, ...], index: tuple[Any, ...]) -> np.ndarray:
    return np.array(np.arange(math.prod(shape), dtype=np.int64).reshape(shape)[index], order="C")


def _slice(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    return [_part(inputs[0], _index(node, inputs[1:]))] if _fixed(inputs[1:]) else None


def _gather(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    if not _fixed(inputs[1:]):
        return None
    positions = _positions(inputs[0].view.shape, _index(node, inputs[1:]))
    out, source = tape.new(positions.shape), tape.contiguous(inputs[0])
    tape.write(GATHER, [out], [positions.size, out, source, positions], positions.size)
    return [out]


def _scatter(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    x, y, *indices = inputs
    if not _fixed(indices) or getattr(node.op, "ignore_duplicates", False):
        return None
    index, replaces = _index(node, indices), node.op.set_instead_of_inc
    if type(node.op).__name__ == "IncSubtensor":
        out = tape.copy(x)
        part = _part(out, index)
        tape.map(*((F.Identity, [y]) if replaces else (F.Add, [y, part])), part)
        return [out]
    if replaces:
        return None
    out, positions = tape.copy(x), _positions(layout(x).shape, index)
    y = broadcast(y if isinstance(y, Live) else y.astype(float), positions.shape)
    tape.write(SCATTER, [out], [positions.size, out, tape.contiguous(y), positions], positions.size)
    return [out]


def _join(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    axis = getattr(node.op, "axis", 0)
    parts = [value if layout(value).ndim else _part(value, (None,)) for value in inputs]
    ends = np.cumsum([layout(part).shape[axis] for part in parts])
    shape = list(layout(parts[0]).shape)
    shape[axis] = ends[-1]
    out = tape.new(shape)
    for part, view in zip(parts, np.split(out.view, ends[:-1], axis), strict=True):
        tape.map(F.Identity, [part], out.seen_as(view))
    return [out]


def _kernel(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value]:
    views = list(map(layout, inputs))
    shapes, work = node.op.infer_shape(node, [v.shape for v in views]), node.op.work(*views)
    if not work:
        return list(map(np.zeros, shapes))
    return list(tape.call(c_function(node.op.routine).address, inputs, shapes, work))


def _shape(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value]:
    return perform(node, [inputs[0].view])


# By the name of PyTensor's class. A rule returns None for a case that it does not cover.
RULES: dict[str, Rule] = {
    "Elemwise": _elementwise,
    "Subtensor": _slice,
    "AdvancedSubtensor": _gather,
    "Alloc": lambda tape, node, x: [broadcast(x[0], tuple(x[1:]))] if _fixed(x[1:]) else None,
    **dict.fromkeys(["Sum", "Max", "Min", "All", "Any"], _reduction),
    **dict.fromkeys(["Dot", "Blockwise"], _product),
    **dict.fromkeys(["IncSubtensor", "AdvancedIncSubtensor"], _scatter),
    **dict.fromkeys(["Join", "MakeVector"], _join),
    **dict.fromkeys(["Shape", "Shape_i"], _shape),
    **dict.fromkeys(["DimShuffle", "Reshape", "JoinDims", "SplitDims", "Split"], _view),
    **dict.fromkeys(["SpecifyShape", "Assert", "CheckAndRaise", "ViewOp"], _view),
}
