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
from .functions import Function
from .machine import GATHER, SCATTER
from .tape import Tape
from .values import Live, Value, as_floats, broadcast, is_fixed, layout

_ON_BOOLEANS = {"AND": "Minimum", "OR": "Maximum", "Add": "Maximum"}
# The functions that take any number of inputs, and for each the input that changes nothing.
_FOLDS = {"Add": np.add, "Mul": np.multiply, "Maximum": np.maximum, "Minimum": np.minimum}
_NEUTRAL = {"Add": 0.0, "Mul": 1.0, "Maximum": -np.inf, "Minimum": np.inf}

type Rule = Callable[[Tape, Apply, list[Any]], Sequence[Value] | None]


def rule_for(node: Apply) -> Rule | None:
    """The rule for a node's operation, if there is one."""
    if isinstance(node.op, Kernel):
        return _kernel
    kind = type(node.op)
    if not kind.__module__.startswith("pytensor.") or kind.__module__.startswith("pytensor.sparse"):
        return None  # their operations may have the same names
    return RULES.get(kind.__name__)


def _function(node: Apply) -> str:
    name = type(node.op.scalar_op).__name__
    return _ON_BOOLEANS.get(name, name) if node.outputs[0].dtype == "bool" else name


def _elementwise(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    shape = np.broadcast_shapes(*(layout(value).shape for value in inputs))
    name, inputs = _simplified(node, inputs)
    if name == "Identity":
        (result,) = inputs
        if is_fixed(result):
            result = result.astype(node.outputs[0].dtype)
    elif name == "Clip":
        result = _clip(tape, *inputs)
    elif name in _FOLDS:
        result = _fold(tape, name, inputs)
    elif name in Function.__members__:
        result = tape.map(Function[name], inputs)
    else:
        return None
    return [broadcast(result, shape)]


def _simplified(node: Apply, inputs: list[Any]) -> tuple[str, list[Any]]:
    """The node's function and inputs, or cheaper ones that give the same result."""
    name = _function(node)
    first, last = inputs[0], inputs[-1]
    if name == "Switch" and is_fixed(first):
        condition, if_true, if_false = inputs
        if condition.all():
            return "Identity", [if_true]
        if not condition.any():
            return "Identity", [if_false]
    if name == "Second" or (name == "Cast" and _keeps_its_value(node)):
        return "Identity", [last]
    if name == "Invert" and node.inputs[0].dtype == "bool":
        return "EQ", [first, np.zeros(())]
    if name == "Pow" and is_fixed(last) and (last == 2).all():
        return "Sqr", [first]
    if name == "Pow" and is_fixed(last) and (last == 1).all():
        return "Identity", [first]
    if name == "Sub" and is_fixed(last):
        return "Add", [first, -last.astype(float)]
    return name, inputs


def _keeps_its_value(cast: Apply) -> bool:
    """On a tape, where all numbers are doubles."""
    dtype = cast.outputs[0].dtype
    return dtype.startswith("float") or np.can_cast(cast.inputs[0].dtype, dtype)


def _clip(tape: Tape, x: Value, low: Value, high: Value) -> Live:
    too_high = tape.map(Function.GT, [x, high])
    capped = tape.map(Function.Switch, [too_high, high, x])
    too_low = tape.map(Function.LT, [x, low])
    return tape.map(Function.Switch, [too_low, low, capped])


def _fold(tape: Tape, name: str, inputs: list[Any]) -> Value:
    """A sum, product, maximum or minimum, whose fixed inputs are combined here and now."""
    parts = [value for value in inputs if not is_fixed(value)]
    fixed = [value.astype(float) for value in inputs if is_fixed(value)]
    if fixed:
        combined = reduce(_FOLDS[name], fixed)
        if (combined != _NEUTRAL[name]).any():
            parts.append(combined)
    # Small operands are combined first, and the machine likes a broadcast one second.
    result, *larger = sorted(parts, key=lambda value: layout(value).size)
    for part in larger:
        result = tape.map(Function[name], [part, result])
    return result


def _reduction(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    name = _function(node)
    (x,) = inputs
    axes = range(x.view.ndim) if node.op.axis is None else node.op.axis
    reduced_shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.view.shape))
    if reduced_shape == x.view.shape:
        out = x
    else:
        out = tape.copy(np.full(reduced_shape, _NEUTRAL[name]))
        accumulator: Any = broadcast(out, x.view.shape)
        tape.map(Function[name], [accumulator, x], accumulator)
    return [out.seen_as(out.view.squeeze(tuple(axes)))]


def _product(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    if type(getattr(node.op, "core_op", node.op)).__name__ != "Dot":
        return None
    a, b = inputs
    *batch_of_a, n_rows, n_inner = layout(a).shape
    *batch_of_b, _, n_columns = layout(b).shape
    batch = np.broadcast_shapes(tuple(batch_of_a), tuple(batch_of_b))
    if 0 in (n_rows, n_inner, n_columns):
        return [np.zeros((*batch, n_rows, n_columns))]
    if n_inner == 1:  # an outer product
        return [tape.map(Function.Mul, [b, a] if n_columns > n_rows else [a, b])]
    a = broadcast(a, (*batch, n_rows, n_inner))
    b = broadcast(b, (*batch, n_inner, n_columns))
    out = tape.new((*batch, n_rows, n_columns))
    for index in np.ndindex(*batch):
        tape.multiply(_part(a, index), _part(b, index), _part(out, index))
    return [out]


def _part(value: Any, index: tuple[Any, ...]) -> Any:
    view = layout(value)[(*index, ...)]  # the ellipsis keeps a single element a view
    return value.seen_as(view) if isinstance(value, Live) else view


def _view(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """Operations that only rearrange their first input, which NumPy does without a copy."""
    x, *others = inputs
    if not is_fixed(*others):
        return None
    others = [None if value.dtype == object else value for value in others]
    views = perform(node, [x.view, *others])
    if not _are_views(views, x):
        x = tape.copy(x)
        views = perform(node, [x.view, *others])
    return [x.seen_as(view) for view in views] if _are_views(views, x) else None


def _are_views(views: list[np.ndarray], x: Live) -> bool:
    return all(np.may_share_memory(view, x.view) for view in views if view.size)


def _cumulative(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """A cumulative sum or product."""
    if node.op.axis is None:
        return None
    function = Function.Add if node.op.mode == "add" else Function.Mul
    out = tape.copy(inputs[0])
    lines = out.seen_as(np.moveaxis(out.view, node.op.axis, 0))
    for i in range(1, len(lines.view)):
        previous, line = _part(lines, (i - 1,)), _part(lines, (i,))
        tape.map(function, [line, previous], line)
    return [out]


def _index(node: Apply, values: Sequence[np.ndarray]) -> tuple[Any, ...]:
    from pytensor.tensor.subtensor import unflatten_index_variables

    plain = [value if value.ndim else int(value) for value in values]
    return unflatten_index_variables(plain, node.op.idx_list)


def _positions(shape: tuple[int, ...]) -> np.ndarray:
    """Each element's position in C order."""
    return np.arange(math.prod(shape), dtype=np.int64).reshape(shape)


def _slice(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    x, *indices = inputs
    return [_part(x, _index(node, indices))] if is_fixed(*indices) else None


def _gather(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """Operations that pick elements of their first input. Applied to positions, they say which."""
    x, *others = inputs
    if not is_fixed(*others):
        return None
    (positions,) = perform(node, [_positions(x.view.shape), *others])
    return [_take(tape, x, positions)]


def _take(tape: Tape, x: Value, positions: np.ndarray) -> Live:
    positions = np.array(positions, np.int64, order="C")
    out = tape.new(positions.shape)
    source = tape.contiguous(x)
    tape.write(GATHER, [out], [positions.size, out, source, positions])
    return out


def _update_slice(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """A copy of x, with y put in a slice of it or added there."""
    x, y, *indices = inputs
    if not is_fixed(*indices):
        return None
    out = tape.copy(x)
    part = _part(out, _index(node, indices))
    if node.op.set_instead_of_inc:
        tape.map(Function.Identity, [y], part)
    else:
        tape.map(Function.Add, [y, part], part)
    return [out]


def _scatter(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    """A copy of x, with y put at some positions or added there."""
    x, y, *indices = inputs
    if not is_fixed(*indices) or node.op.ignore_duplicates:
        return None
    index = _index(node, indices)
    positions = np.array(_positions(layout(x).shape)[index], order="C")
    y = broadcast(as_floats(y), positions.shape)
    if node.op.set_instead_of_inc:
        return [_put(tape, x, positions, y)]
    out = tape.copy(x)
    source = tape.contiguous(y)
    tape.write(SCATTER, [out], [positions.size, out, source, positions])
    return [out]


def _put(tape: Tape, x: Value, positions: np.ndarray, y: Value) -> Live:
    """Each element is taken from x or from y, which are laid end to end."""
    size = layout(x).size
    both = tape.new([size + positions.size])
    for part, view in zip((x, y), np.split(both.view, [size]), strict=True):
        tape.map(Function.Identity, [part], both.seen_as(view.reshape(layout(part).shape)))
    sources = _positions(layout(x).shape)
    sources.flat[positions.ravel()] = size + np.arange(positions.size)
    return _take(tape, both, sources)


def _join(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    axis = getattr(node.op, "axis", 0)
    parts = [value if layout(value).ndim else _part(value, (None,)) for value in inputs]
    ends = np.cumsum([layout(part).shape[axis] for part in parts])
    shape = list(layout(parts[0]).shape)
    shape[axis] = ends[-1]
    out = tape.new(shape)
    for part, view in zip(parts, np.split(out.view, ends[:-1], axis), strict=True):
        tape.map(Function.Identity, [part], out.seen_as(view))
    return [out]


def _kernel(tape: Tape, node: Apply, inputs: list[Any]) -> Sequence[Value]:
    views = [layout(value) for value in inputs]
    shapes = node.op.infer_shape(node, [view.shape for view in views])
    if node.op.is_always_zero(*views):
        return [np.zeros(shape) for shape in shapes]
    results = [tape.new(shape) for shape in shapes]
    return tape.call(c_function(node.op.routine).address, inputs, results)


def _shape(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value]:
    return perform(node, [inputs[0].view])


def _repeat_to_shape(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value] | None:
    x, *shape = inputs
    return [broadcast(x, tuple(shape))] if is_fixed(*shape) else None


def _unchanged(tape: Tape, node: Apply, inputs: list[Any]) -> list[Value]:
    return inputs


# By the name of PyTensor's class. A rule returns None for a case that it does not cover.
RULES: dict[str, Rule] = {
    "Elemwise": _elementwise,
    "Subtensor": _slice,
    "IncSubtensor": _update_slice,
    "AdvancedIncSubtensor": _scatter,
    "CumOp": _cumulative,
    "Alloc": _repeat_to_shape,
    **dict.fromkeys(["Dot", "Blockwise"], _product),
    **dict.fromkeys(["Sum", "Prod", "Max", "Min", "All", "Any"], _reduction),
    **dict.fromkeys(["AdvancedSubtensor", "ExtractDiag", "Repeat"], _gather),
    **dict.fromkeys(["Join", "MakeVector"], _join),
    **dict.fromkeys(["Shape", "Shape_i"], _shape),
    **dict.fromkeys(["DimShuffle", "Reshape", "JoinDims", "SplitDims", "Split"], _view),
    **dict.fromkeys(["SpecifyShape", "Assert", "CheckAndRaise", "ViewOp"], _view),
    **dict.fromkeys(["ScalarFromTensor", "TensorFromScalar"], _unchanged),
}
