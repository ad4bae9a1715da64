"""PyTensor graphs as values: recognised by their structure, and evaluated with NumPy."""

import pickle
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import pytensor
from pytensor.compile import SharedVariable
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph import Apply, Constant, FunctionGraph, Variable, clone_replace, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.sparse import SparseTensorType
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Shape, Shape_i
from scipy import sparse

INTERPRETED = Mode(linker="py", optimizer="merge")

_LOCK = threading.RLock()
# These treat integers and booleans as values like any other.
_INDIFFERENT_TO_DTYPE = (
    Elemwise,
    CAReduce,
    DimShuffle,
    CheckAndRaise,
    ScalarFromTensor,
    MakeVector,
    ViewOp,
)
_MOST_ELEMWISE_INPUTS = 31  # that PyTensor will take in Python


@contextmanager
def building() -> Iterator[None]:
    """For all work on graphs: one thread at a time, since PyTensor's settings are global."""
    with _LOCK, pytensor.config.change_flags(floatX="float64"):
        yield


def constant(value: Any) -> Any:
    """A fixed value that is data to a graph, so that changing it leaves the structure alone."""
    value = np.asarray(value)
    dtype = "int64" if value.dtype.kind in "iu" else float
    return pytensor.shared(value.astype(dtype, order="C"))


def fingerprint(
    outputs: Sequence[Variable], inputs: Sequence[Variable]
) -> tuple[Hashable, list[SharedVariable]]:
    """A key that is equal for graphs that differ only in names and in their data, and that data."""
    seen: dict[Variable, Hashable] = {v: ("input", i, v.type) for i, v in enumerate(inputs)}
    shared: list[SharedVariable] = []

    def identify(variable: Variable) -> Hashable:
        if isinstance(variable, Constant):
            return variable.type, _content(variable)
        if variable not in seen:
            seen[variable] = ("shared", len(shared), variable.type)
            shared.append(variable)
        return seen[variable]

    nodes = []
    for position, node in enumerate(toposort(outputs, blockers=inputs)):
        nodes.append((node.op, tuple(map(identify, node.inputs))))
        seen.update({output: (position, i) for i, output in enumerate(node.outputs)})
    key = (tuple(v.type for v in inputs), tuple(nodes), tuple(map(identify, outputs)))
    return key, shared


def _content(fixed: Constant) -> Hashable:
    """Equal only for equal values. A constant of an unknown kind equals itself alone."""
    data = fixed.data
    if isinstance(data, np.ndarray | np.generic | int | float):
        return np.shape(data), np.asarray(data).tobytes()
    if data is None or isinstance(data, slice) or sparse.issparse(data):
        return pickle.dumps(data)
    return fixed


def with_explicit_inputs(
    outputs: Sequence[Variable], inputs: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]]:
    """Copy a graph onto new inputs, so that it holds on to nobody's data."""
    fresh = [variable.type() for variable in inputs]
    return clone_replace(list(outputs), dict(zip(inputs, fresh, strict=True))), fresh


def inlined(outputs: Sequence[Variable]) -> list[Variable]:
    """Spell out each softmax or the like, whose inner graph PyTensor would compile to evaluate."""
    if not any(isinstance(node.op, OpFromGraph) for node in toposort(outputs)):
        return list(outputs)
    from pytensor.compile.rewriting import inline_ofg_node

    graph = FunctionGraph(outputs=outputs, copy_inputs=False)
    for node in graph.toposort():
        if isinstance(node.op, OpFromGraph):
            graph.replace_all(zip(node.outputs, inline_ofg_node(node), strict=True))
    return inlined(graph.outputs)


def has_too_many_inputs(node: Apply) -> bool:
    """Whether it is a sum or a product that is too long for PyTensor to work out in Python."""
    return isinstance(node.op, Elemwise) and len(node.inputs) > _MOST_ELEMWISE_INPUTS


_FUNCTIONS: dict[Hashable, tuple[Any, threading.Lock]] = {}


class Evaluator:
    """Runs a graph for many draws at once with NumPy, so that nothing has to be compiled.

    Values of the `drawn` inputs, and all results, have a leading axis of draws.
    """

    def __init__(
        self,
        outputs: Sequence[Variable],
        drawn: Sequence[Variable] = (),
        fixed: Sequence[Variable] = (),
    ) -> None:
        with building():
            structure, shared = fingerprint(outputs, [*drawn, *fixed])
            key = (structure, len(drawn))
            if key not in _FUNCTIONS:
                function = _interpret(outputs, drawn, [*fixed, *shared])
                _FUNCTIONS[key] = function, threading.Lock()
        self._function, self._lock = _FUNCTIONS[key]
        self._shared = [variable.get_value(borrow=True) for variable in shared]
        self._ndims = [output.ndim for output in outputs]

    def __call__(
        self, drawn: Sequence[np.ndarray] = (), fixed: Sequence[np.ndarray] = ()
    ) -> list[np.ndarray]:
        with self._lock, np.errstate(all="ignore"):
            results = list(self._function(*drawn, *fixed, *self._shared))
        n_draws = len(drawn[0]) if len(drawn) else 1
        for i, ndim in enumerate(self._ndims):
            if results[i].ndim <= ndim:  # it does not depend on the draws
                results[i] = np.repeat(results[i][None], n_draws, axis=0)
        return results


def evaluate(outputs: Sequence[Variable], given: Mapping[Variable, np.ndarray]) -> list[np.ndarray]:
    """Run a graph once."""
    results = Evaluator(outputs, fixed=list(given))(fixed=list(given.values()))
    return [result[0] for result in results]


def starting_value(distribution: Variable) -> np.ndarray:
    """Where PyMC would start a variable of this distribution."""
    from pymc.distributions.distribution import support_point

    return evaluate([support_point(distribution)], {})[0]


def _interpret(
    outputs: Sequence[Variable], drawn: Sequence[Variable], fixed: Sequence[Variable]
) -> Callable[..., list[np.ndarray]]:
    """A function of the drawn inputs, each with a leading axis of draws, and the fixed ones."""
    outputs, inputs = with_explicit_inputs(outputs, [*drawn, *fixed])
    outputs = _in_short_sums(inlined(outputs))
    n_drawn = len(drawn)
    drawn, fixed = inputs[:n_drawn], inputs[n_drawn:]
    if _can_be_stacked(outputs, drawn):
        stacked = {v: v.type.clone(shape=(None, *v.type.shape))() for v in drawn}
        outputs = _in_single_products(vectorize_graph(outputs, stacked))
        return _in_python([*stacked.values(), *fixed], outputs)
    function = _in_python(inputs, outputs)

    def one_by_one(*given: np.ndarray) -> list[np.ndarray]:
        draws = zip(*given[:n_drawn], strict=True)
        results = [function(*draw, *given[n_drawn:]) for draw in draws]
        return [np.stack(output) for output in zip(*results, strict=True)]

    return one_by_one


def _in_python(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Any:
    return pytensor.function(
        inputs, outputs, mode=INTERPRETED, on_unused_input="ignore", allow_input_downcast=True
    )


def _in_short_sums(outputs: Sequence[Variable]) -> list[Variable]:
    """Take the parts of a sum or a product one at a time, where there are too many for Python."""
    if not any(map(has_too_many_inputs, toposort(outputs))):
        return list(outputs)
    graph = FunctionGraph(outputs=outputs, copy_inputs=False)
    for node in filter(has_too_many_inputs, graph.toposort()):
        (whole,) = node.outputs
        parts = [part.astype(whole.dtype) for part in node.inputs]
        graph.replace(whole, reduce(node.op, parts))
    return graph.outputs


def _in_single_products(outputs: Sequence[Variable]) -> list[Variable]:
    """NumPy would multiply a fixed matrix by each draw in turn, and read it anew for each.

    PyTensor's `local_batched_matmul_to_core_matmul_with_reshape` fails on an empty matrix.
    """
    graph = FunctionGraph(outputs=outputs, clone=False)
    for node in graph.toposort():
        if not isinstance(getattr(node.op, "core_op", None), Dot):
            continue
        left, right = node.inputs
        if all(right.type.broadcastable[:-2]):
            all_rows = left.reshape((left.shape[:-1].prod(), left.shape[-1]))
            matrix = right[(0,) * (right.ndim - 2)]
            shape = (*left.shape[:-1], right.shape[-1])
            graph.replace(node.outputs[0], (all_rows @ matrix).reshape(shape, ndim=left.ndim))
    return graph.outputs


def _can_be_stacked(outputs: Sequence[Variable], drawn: Sequence[Variable]) -> bool:
    """Not if the draws meet a sparse matrix, or decide a branch, an index or a size."""
    varying = set(drawn)
    for node in toposort(outputs):
        varying_inputs = varying.intersection(node.inputs)
        if not varying_inputs or isinstance(node.op, Shape | Shape_i):
            continue
        if any(isinstance(v.type, SparseTensorType) for v in [*node.inputs, *node.outputs]):
            return False
        only_floats = all(map(_is_float, [*varying_inputs, *node.outputs]))
        if not only_floats and not isinstance(node.op, _INDIFFERENT_TO_DTYPE):
            return False
        varying.update(node.outputs)
    return True


def _is_float(variable: Variable) -> bool:
    return getattr(variable.type, "dtype", "").startswith("float")
