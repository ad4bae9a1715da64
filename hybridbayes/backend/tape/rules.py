"""How each of PyTensor's operations is written on a tape."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph import Apply

from ..compiling import c_function
from ..kernels.kernel import Kernel
from .callback import perform
from .machine import GATHER, SCATTER, F
from .tape import Live, Tape, Value, broadcast, layout

_ON_BOOLEANS = {"AND": "Minimum", "OR": "Maximum", "Add": "Maximum"}
_NEUTRAL = {"Add": 0.0, "Mul": 1.0, "Maximum": -np.inf, "Minimum": np.inf}
_FOLDS = {"Add": np.add, "Mul": np.multiply, "Maximum": np.maximum, "Minimum": np.minimum}

type Rule = Callable[[Tape, Apply, list[Any]], Sequence[Value] | None]


def rule_for(node: Apply) -> Rule | None:
    """The rule for a node's operation, if there is one."""
    if isinstance(node.op, Kernel):
        return _kernel
    library, part, *_ = f"{type(node.op).__module__}.".split(".")  # others have the same names
    return RULES.get(type(node.op).__name__) if library == "pytensor" and part != "sparse" else None


def _fixed(values: Sequence[Any]) -> bool:
    return not any(isinstance(value, Live) for value in values)


def _function(node: Apply) -> str:
    name = type(node.op.scalar_op).__name__
    return _ON_BOOLEANS.get(name, name) if node.outputs[0].dtype == "bool" else name


def _elementwise(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    name, shape = _function(node), np.broadcast_shapes(*(layout(v).shape for v in inputs))
    dtype = node.outputs[0].dtype
    if name == "Switch" and _fixed(inputs[:1]) and (inputs[0].all() or not inputs[0].any()):
        name, inputs = "Identity", [inputs[1 if inputs[0].all() else 2]]
    widens = name == "Cast" and (dtype[0] == "f" or np.can_cast(node.inputs[0].dtype, dtype))
    if widens or name in ("Identity", "Second"):
        last = inputs[-1]
        return [broadcast(last if isinstance(last, Live) else last.astype(dtype), shape)]
    if name == "Clip":
        x, low, high = inputs
        capped = tape.map(F.Switch, [tape.map(F.GT, [x, high]), high, x])
        return [tape.map(F.Switch, [tape.map(F.LT, [x, low]), low, capped])]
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
        rest = reduce(_FOLDS[name], [value.astype(float) for value in inputs if _fixed([value])])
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
    if not _are_views(views, x):
        x = tape.copy(x)
        views = perform(node, [x.view, *others])
    return [x.seen_as(view) for view in views] if _are_views(views, x) else None


def _are_views(views: list[np.ndarray], x: Live) -> bool:
    return all(np.may_share_memory(view, x.view) for view in views if view.size)


def _running(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """A cumulative sum or product."""
    if node.op.axis is None:
        return None
    out, function = tape.copy(inputs[0]), F.Add if node.op.mode == "add" else F.Mul
    lines = out.seen_as(np.moveaxis(out.view, node.op.axis, 0))
    for i in range(1, len(lines.view)):
        tape.map(function, [_part(lines, (i,)), _part(lines, (i - 1,))], _part(lines, (i,)))
    return [out]


def _index(node: Apply, values: Sequence[np.ndarray]) -> tuple[Any, ...]:
    from pytensor.tensor.subtensor import unflatten_index_variables

    plain = [value if value.ndim else int(value) for value in values]
    return unflatten_index_variables(plain, node.op.idx_list)


def _positions(shape: tuple[int, ...], index: tuple[Any, ...]) -> np.ndarray:
    return np.array(np.arange(math.prod(shape), dtype=np.int64).reshape(shape)[index], order="C")


def _slice(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    return [_part(inputs[0], _index(node, inputs[1:]))] if _fixed(inputs[1:]) else None


def _gather(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """Operations that pick elements of their first input. Applied to positions, they say which."""
    x, *others = inputs
    if not _fixed(others):
        return None
    (positions,) = perform(node, [_positions(x.view.shape, ()), *others])
    return [_take(tape, x, positions)]


def _take(tape: Tape, x: Value, positions: np.ndarray) -> Live:
    positions = np.array(positions, np.int64, order="C")
    out, source = tape.new(positions.shape), tape.contiguous(x)
    tape.write(GATHER, [out], [positions.size, out, source, positions])
    return out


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
    positions = _positions(layout(x).shape, index)
    y = broadcast(y if isinstance(y, Live) else y.astype(float), positions.shape)
    if replaces:  # each element is taken from x or from y, which are laid end to end
        sources, n = _positions(layout(x).shape, ()), layout(x).size
        sources.flat[positions.ravel()] = n + np.arange(positions.size)
        both = tape.new([n + positions.size])
        for part, view in zip((x, y), np.split(both.view, [n]), strict=True):
            tape.map(F.Identity, [part], both.seen_as(view.reshape(layout(part).shape)))
        return [_take(tape, both, sources)]
    out = tape.copy(x)
    tape.write(SCATTER, [out], [positions.size, out, tape.contiguous(y), positions])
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
    shapes = node.op.infer_shape(node, [v.shape for v in views])
    if node.op.idle(*views):
        return list(map(np.zeros, shapes))
    return list(tape.call(c_function(node.op.routine).address, inputs, list(map(tape.new, shapes))))


def _shape(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value]:
    return perform(node, [inputs[0].view])


# By the name of PyTensor's class. A rule returns None for a case that it does not cover.
RULES: dict[str, Rule] = {
    "Elemwise": _elementwise,
    "Subtensor": _slice,
    **dict.fromkeys(["Dot", "Blockwise"], _product),
    "CumOp": _running,
    "Alloc": lambda tape, node, x: [broadcast(x[0], tuple(x[1:]))] if _fixed(x[1:]) else None,
    **dict.fromkeys(["Sum", "Prod", "Max", "Min", "All", "Any"], _reduction),
    **dict.fromkeys(["AdvancedSubtensor", "ExtractDiag", "Repeat"], _gather),
    **dict.fromkeys(["IncSubtensor", "AdvancedIncSubtensor"], _scatter),
    **dict.fromkeys(["Join", "MakeVector"], _join),
    **dict.fromkeys(["Shape", "Shape_i"], _shape),
    **dict.fromkeys(["DimShuffle", "Reshape", "JoinDims", "SplitDims", "Split"], _view),
    **dict.fromkeys(["SpecifyShape", "Assert", "CheckAndRaise", "ViewOp"], _view),
    **dict.fromkeys(["ScalarFromTensor", "TensorFromScalar"], lambda tape, node, x: x),
}
