"""A PyMC model's log density and gradient as a C function that runs without the GIL."""

import copy
import ctypes
import math
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor
from pytensor.graph import Apply, Variable, rewrite_graph
from pytensor.graph.traversal import toposort

from .compiling import c_function
from .graphs import building, fingerprint, inlined, with_explicit_inputs
from .kernels.kernel import Kernel
from .tape import machine, packed
from .tape.callback import LOCK, as_value, call_back
from .tape.tape import Live, Tape
from .tape.tracing import Tracer

_ADDRESS = ctypes.c_void_p
_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, _ADDRESS, _ADDRESS, _ADDRESS, _ADDRESS)
# How far from the examples a tape is traced, checked, and checked again if that has no density.
_SPREADS = [[0.01], [0.3], [0.01]]
_CHECKS, _NO_CHECKS = "local_check_parameter_to_ninf_switch", "local_remove_check_parameter"


@dataclass
class _Graph:
    """A log density, its gradients and any extras. `used` picks its data among the model's."""

    inputs: list[Variable]
    nodes: list[Apply]
    outputs: list[Variable]
    used: list[int]

    @cached_property
    def function(self) -> Any:
        """The outputs from the inputs, for when a tape will not do."""
        return pytensor.function(self.inputs, self.outputs, on_unused_input="ignore")


_GRAPHS: dict[Hashable, _Graph] = {}


class Density:
    """Over one flat vector, which joins values shaped like `examples`. One thread may use it.

    `extras` are computed along with it. A graph that cannot be traced, or whose tape disagrees
    with PyTensor, is called back as a whole. A `rough` one is checked in full precision, and then
    rounds its long matrices.
    """

    def __init__(
        self,
        model: pm.Model,
        examples: Sequence[np.ndarray],
        extras: Sequence[Variable] = (),
        rough: bool = False,
    ) -> None:
        self.size = sum(example.size for example in examples)
        self.play, self.expand = compile_machine()
        self._call = _CALL(self.play.address)
        self._shapes = [example.shape for example in examples]
        origin = np.concatenate([example.ravel() for example in examples])
        # Off the origin, where a matrix of parameters is singular.
        nearby, *others = np.random.default_rng(0).normal(origin, _SPREADS, (3, self.size))
        with building():
            graph, data = _derive(model, extras)
            try:
                tracer = self._trace(graph, data, nearby)
                trusted = self._agrees(graph, tracer, others)
            except MemoryError:
                raise
            except Exception:  # if the fault is the model's, PyTensor's function raises it again
                trusted = False
            if not trusted:
                self._call_back(graph, data, nearby)
            elif rough:
                self._trace(graph, data, nearby, rough=True)

    def _split(self, flat: Any) -> list[Any]:
        if isinstance(flat, Live):
            return list(map(flat.seen_as, self._split(flat.view)))
        parts = np.split(flat, np.cumsum(list(map(math.prod, self._shapes)))[:-1])
        return list(map(np.reshape, parts, self._shapes))

    def _trace(
        self, graph: _Graph, data: list[Any], nearby: np.ndarray, rough: bool = False
    ) -> Tracer:
        tape = Tape(rough)
        point = tape.new([self.size])
        given = dict(zip(graph.inputs, [*self._split(point), *data], strict=True))
        tracer = Tracer(tape, given, dict(zip(graph.inputs, self._split(nearby), strict=False)))
        for node in graph.nodes:
            tracer.trace(node)
        self.called_back, self._errors = tracer.called_back, tracer.errors
        self._link(tape, point, [tracer[output] for output in graph.outputs])
        return tracer

    def _agrees(self, graph: _Graph, tracer: Tracer, points: list[np.ndarray]) -> bool:
        """Whether the tape gives what PyTensor does, up to the first point that has a density."""
        for point in points:
            given = dict(zip(graph.inputs, self._split(point), strict=False))
            value, *results = tracer.evaluate(graph.nodes, graph.outputs, given)
            gradient = np.concatenate([np.ravel(part) for part in results[: len(given)]])
            found: list[Any] = [*self(point), *self.extras()]
            if np.isfinite(value) and np.isfinite(gradient).all():
                return all(map(_close, found, [value, gradient, *results[len(given) :]]))
            if np.isfinite(found[0]):
                return False
        return True

    def _call_back(self, graph: _Graph, data: list[Any], nearby: np.ndarray) -> None:
        tape, function = Tape(), graph.function
        with LOCK, np.errstate(all="ignore"):  # it is compiled at its first call
            shapes = list(map(np.shape, function(*self._split(nearby), *data)))
        point = tape.new([self.size])
        self.called_back, self._errors = ["the whole graph"], []
        inputs = [*self._split(point), *data]
        results = call_back(
            tape, lambda given: function(*given), graph.inputs, inputs, shapes, self._errors
        )
        self._link(tape, point, results)

    def _link(self, tape: Tape, point: Live, outputs: list[Any]) -> None:
        (value, *results), gradient = outputs, tape.new([self.size])
        for part, result in zip(self._split(gradient), results, strict=False):
            tape.map(machine.F.Identity, [result], part)
        value, *extras = map(tape.copy, [value, *results[len(self._shapes) :]])
        self._linked = tape.link([point, gradient, value, *extras])
        self._of_extras = tape.link([point, tape.new([self.size]), tape.new([]), *extras])
        self.table, self._memory = self._linked.load()
        self._tables = [self.table]  # its copies' too

    def copy(self) -> Self:
        """The same density for another thread."""
        other = copy.copy(self)
        other.table, other._memory = self._linked.load()
        self._tables.append(other.table)
        return other

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient; −inf and zeros where they are not finite."""
        point = np.ascontiguousarray(point, dtype=float).reshape(self.size)
        value, gradient = np.empty(1), np.empty(self.size)
        addresses = (array.ctypes.data for array in (point, gradient, value, self.table))
        status = self._call(self.size, *addresses)
        if self.table[machine.FLAG]:
            self.raise_error()
        return (-np.inf, np.zeros(self.size)) if status else (float(value[0]), gradient)

    def extras(self) -> list[np.ndarray]:
        """Their values at the last point."""
        return [view.copy() for view in self._linked.views(self._memory)]

    def extras_at(self, points: np.ndarray) -> list[np.ndarray]:
        """Their values at each row of `points`, on a first axis, with no gradient worked out."""
        points, (code, memory) = np.ascontiguousarray(points, float), self._of_extras.load()
        views, spare = self._of_extras.views(memory), np.empty(self.size)
        first, scrap, table = (array.ctypes.data for array in (points, spare, code))
        found = [np.empty((len(points), *view.shape)) for view in views]
        for i in range(len(points)):
            self._call(self.size, first + 8 * self.size * i, scrap, scrap, table)
            for values, view in zip(found, views, strict=True):
                values[i] = view
        self.table[machine.FLAG] |= code[machine.FLAG]
        self.raise_error()
        return found

    def raise_error(self) -> None:
        """Raise what an operation raised while this density or a copy was playing, if one did."""
        if any(table[machine.FLAG] for table in self._tables):
            errors, self._errors[:] = self._errors[:1], []
            for table in self._tables:
                table[machine.FLAG] = 0
            raise errors[0] if errors else MemoryError("The log density ran out of memory.")


def _close(found: Any, expected: Any) -> bool:
    """Equal but for rounding, which grows with an array's largest element."""
    expected = np.asarray(expected, float)
    slack = 1e-8 * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.shape(found) == expected.shape and np.allclose(found, expected, 0, slack, True)


def compile_machine(announce: bool = False) -> tuple[Any, Any]:
    """Compile all that any model needs, unless the disk cache has it."""
    first = not c_function.cache_info().currsize  # an earlier fit may have compiled in silence
    expand = c_function(machine.copy, machine.COPY)
    if announce and first and not expand.cache_hits:
        print("Compiling, once on this machine. Later fits of any model reuse it.", file=sys.stderr)
    for routine in [kind.routine for kind in _kernels(Kernel)] + [packed.weigh, packed.project]:
        c_function(routine)
    return c_function(machine.play, machine.PLAY), expand


def _kernels(kind: type[Kernel]) -> list[type[Kernel]]:
    if "routine" in vars(kind):
        return [kind]
    return [k for subclass in kind.__subclasses__() for k in _kernels(subclass)]


def _derive(model: pm.Model, extras: Sequence[Variable]) -> tuple[_Graph, list[np.ndarray]]:
    """The model's graph and data. Deriving is slow, so a structure is derived only once."""
    observations = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    transformed = [
        transform.backward(value, *rv.owner.inputs) if transform else value
        for rv, value in zip(model.free_RVs, model.value_vars, strict=True)
        for transform in [model.rvs_to_transforms[rv]]
    ]
    parts = [*model.basic_RVs, *model.potentials, *observations, *transformed, *extras]
    structure, shared = fingerprint(parts, model.value_vars)
    key = structure, len(model.potentials), len(extras), model.check_bounds
    if (graph := _GRAPHS.get(key)) is None:
        outputs = [model.logp(), *model.replace_rvs_by_values(extras)]
        data = fingerprint(outputs, model.value_vars)[1]
        outputs, inputs = with_explicit_inputs(outputs, [*model.value_vars, *data])
        # As in PyMC, a parameter outside its range gives −inf, unless the model turns that off.
        checks = _CHECKS if model.check_bounds else _NO_CHECKS
        logp, *others = rewrite_graph(outputs, include=[checks, "canonicalize", "stabilize"])
        free = inputs[: len(model.value_vars)]
        gradients = pytensor.grad(logp, free, disconnected_inputs="ignore")
        outputs = inlined(rewrite_graph([logp, *gradients, *others], include=["canonicalize"]))
        # A user's logp may close over data that the key cannot see.
        hidden = [variable for variable in data if variable not in shared]
        shared += hidden
        graph = _Graph(inputs, list(toposort(outputs)), outputs, list(map(shared.index, data)))
        if not hidden:
            _GRAPHS[key] = graph
    return graph, [as_value(shared[i].get_value(borrow=True)) for i in graph.used]
