"""A PyMC model's log density and gradient as a C function that runs without the GIL."""

import copy
import ctypes
import math
import sys
from collections.abc import Callable, Hashable, Sequence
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
from .tape.functions import Function
from .tape.tape import Tape
from .tape.tracing import Tracer
from .tape.values import Live

_ADDRESS = ctypes.c_void_p
# `machine.play`, for plain addresses.
_PLAY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, _ADDRESS, _ADDRESS, _ADDRESS, _ADDRESS)

# The sds of random points around the examples, at which a matrix of parameters is singular.
_TRACING_SPREAD = 0.01
_CHECKING_SPREADS = (0.3, 0.01)  # the second is for when the first point has no density
_CHECKING_TOLERANCE = 1e-8  # as a share of an array's largest element

# The names of PyMC's rewrites, for a parameter that is outside its range.
_REWRITE_TO_NO_DENSITY = "local_check_parameter_to_ninf_switch"
_REWRITE_TO_NO_CHECK = "local_remove_check_parameter"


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
        self._call = _PLAY(self.play.address)
        self._shapes = [example.shape for example in examples]
        origin = np.concatenate([example.ravel() for example in examples])
        rng = np.random.default_rng(0)
        nearby = rng.normal(origin, _TRACING_SPREAD)
        checkpoints = [rng.normal(origin, spread) for spread in _CHECKING_SPREADS]
        with building():
            graph, data = _derive(model, extras)
            try:
                tracer = self._trace(graph, data, nearby)
                trusted = self._agrees(graph, tracer, checkpoints)
            except MemoryError:
                raise
            except Exception:  # if the fault is the model's, PyTensor's function raises it again
                trusted = False
            if not trusted:
                self._call_back(graph, data, nearby)
            elif rough:
                self._trace(graph, data, nearby, rough=True)

    def _split(self, flat: Any) -> list[Any]:
        """An array or a live vector, as one value for each example."""
        if isinstance(flat, Live):
            return [flat.seen_as(view) for view in self._split(flat.view)]
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        parts = np.split(flat, ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _by_input(self, graph: _Graph, flat: np.ndarray) -> dict[Variable, np.ndarray]:
        free = graph.inputs[: len(self._shapes)]
        return dict(zip(free, self._split(flat), strict=True))

    def _trace(
        self, graph: _Graph, data: list[Any], nearby: np.ndarray, rough: bool = False
    ) -> Tracer:
        tape = Tape(rough)
        point = tape.new([self.size])
        given = dict(zip(graph.inputs, [*self._split(point), *data], strict=True))
        tracer = Tracer(tape, given, examples=self._by_input(graph, nearby))
        for node in graph.nodes:
            tracer.trace(node)
        self.called_back = tracer.called_back
        self._errors = tracer.errors
        self._link(tape, point, [tracer[output] for output in graph.outputs])
        return tracer

    def _agrees(self, graph: _Graph, tracer: Tracer, points: list[np.ndarray]) -> bool:
        """Whether the tape gives what PyTensor does, up to the first point that has a density."""
        for point in points:
            outputs = tracer.evaluate(graph.nodes, graph.outputs, self._by_input(graph, point))
            value, gradients, extras = self._group(outputs)
            gradient = np.concatenate([np.ravel(part) for part in gradients])
            played_value, played_gradient = self(point)
            if np.isfinite(value) and np.isfinite(gradient).all():
                played = [played_value, played_gradient, *self.extras()]
                return all(map(_close, played, [value, gradient, *extras]))
            if np.isfinite(played_value):
                return False
        return True

    def _group(self, outputs: list[Any]) -> tuple[Any, list[Any], list[Any]]:
        """A graph's outputs as its value, its gradients and its extras."""
        value, *others = outputs
        n_free = len(self._shapes)
        return value, others[:n_free], others[n_free:]

    def _call_back(self, graph: _Graph, data: list[Any], nearby: np.ndarray) -> None:
        function = graph.function
        with LOCK, np.errstate(all="ignore"):  # it is compiled at its first call
            shapes = [np.shape(output) for output in function(*self._split(nearby), *data)]
        self.called_back = ["the whole graph"]
        self._errors = []
        tape = Tape()
        point = tape.new([self.size])
        inputs = [*self._split(point), *data]
        results = call_back(
            tape, lambda given: function(*given), graph.inputs, inputs, shapes, self._errors
        )
        self._link(tape, point, results)

    def _link(self, tape: Tape, point: Live, outputs: list[Any]) -> None:
        value, gradients, extras = self._group(outputs)
        gradient = tape.new([self.size])
        for part, result in zip(self._split(gradient), gradients, strict=True):
            tape.map(Function.Identity, [result], part)
        value = tape.copy(value)
        self._tape = tape
        self._point = point
        self._extras = [tape.copy(extra) for extra in extras]
        self._linked = tape.link(point, gradient, value, self._extras)
        self.code, self._memory = self._linked.load()
        self._codes = [self.code]  # its copies' too

    def copy(self) -> Self:
        """The same density for another thread."""
        other = copy.copy(self)
        other.code, other._memory = self._linked.load()
        self._codes.append(other.code)
        return other

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient; −inf and zeros where they are not finite."""
        point = np.ascontiguousarray(point, dtype=float).reshape(self.size)
        value = np.empty(1)
        gradient = np.empty(self.size)
        addresses = (array.ctypes.data for array in (point, gradient, value, self.code))
        status = self._call(self.size, *addresses)
        if self.code[machine.FAILURE_FLAG]:
            self.raise_error()
        if status == machine.NOT_FINITE:
            return -np.inf, np.zeros(self.size)
        return float(value[0]), gradient

    def extras(self) -> list[np.ndarray]:
        """Their values at the last point."""
        return [view.copy() for view in self._linked.views(self._memory)]

    def extras_at(self, points: np.ndarray) -> list[np.ndarray]:
        """Their values at each row of `points`, on a first axis, with no gradient worked out."""
        # No instruction writes to these two, so only those for the extras are kept.
        no_gradient = self._tape.new([self.size])
        no_value = self._tape.new([])
        linked = self._tape.link(self._point, no_gradient, no_value, self._extras)
        code, memory = linked.load()
        views = linked.views(memory)

        points = np.ascontiguousarray(points, float)
        unread = np.empty(self.size)
        addresses = [array.ctypes.data for array in (unread, unread, code)]
        found = [np.empty((len(points), *view.shape)) for view in views]
        for i, point in enumerate(points):
            self._call(self.size, point.ctypes.data, *addresses)
            for values, view in zip(found, views, strict=True):
                values[i] = view
        self.code[machine.FAILURE_FLAG] |= code[machine.FAILURE_FLAG]
        self.raise_error()
        return found

    def raise_error(self) -> None:
        """Raise what an operation raised while this density or a copy was playing, if one did."""
        if not any(code[machine.FAILURE_FLAG] for code in self._codes):
            return
        errors = self._errors.copy()
        self._errors.clear()
        for code in self._codes:
            code[machine.FAILURE_FLAG] = 0
        if errors:
            raise errors[0]
        raise MemoryError("The log density ran out of memory.")


def _close(found: Any, expected: Any) -> bool:
    """Equal but for rounding, which grows with an array's largest element."""
    expected = np.asarray(expected, float)
    if np.shape(found) != expected.shape:
        return False
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.allclose(found, expected, rtol=0, atol=_CHECKING_TOLERANCE * largest, equal_nan=True)


def compile_machine(announce: bool = False) -> tuple[Any, Any]:
    """Compile all that any model needs, unless the disk cache has it."""
    # The smallest function comes first, to tell whether the others will have to be compiled.
    n_loaded = c_function.cache_info().currsize
    expand = c_function(machine.copy, machine.COPY_SIGNATURE)
    new_to_this_process = c_function.cache_info().currsize > n_loaded
    if announce and new_to_this_process and not expand.cache_hits:
        print("Compiling, once on this machine. Later fits of any model reuse it.", file=sys.stderr)
    for routine in [*_routines(Kernel), packed.weigh, packed.project]:
        c_function(routine)
    return c_function(machine.play, machine.PLAY_SIGNATURE), expand


def _routines(kind: type[Kernel]) -> list[Callable[[int], int]]:
    """Those of a class of kernels and of its subclasses."""
    if "routine" in vars(kind):
        return [kind.routine]
    return [routine for subclass in kind.__subclasses__() for routine in _routines(subclass)]


def _derive(model: pm.Model, extras: Sequence[Variable]) -> tuple[_Graph, list[np.ndarray]]:
    """The model's graph and data. Deriving is slow, so a structure is derived only once."""
    key, shared = _fingerprint_of_model(model, extras)
    graph = _GRAPHS.get(key)
    if graph is None:
        outputs = [model.logp(), *model.replace_rvs_by_values(extras)]
        _, data = fingerprint(outputs, model.value_vars)
        outputs, inputs = with_explicit_inputs(outputs, [*model.value_vars, *data])
        outputs = _with_gradients(outputs, inputs[: len(model.value_vars)], model.check_bounds)
        # A user's logp may close over data that the key cannot see.
        hidden = [variable for variable in data if variable not in shared]
        shared += hidden
        used = [shared.index(variable) for variable in data]
        graph = _Graph(inputs, list(toposort(outputs)), outputs, used)
        if not hidden:
            _GRAPHS[key] = graph
    return graph, [as_value(shared[i].get_value(borrow=True)) for i in graph.used]


def _fingerprint_of_model(
    model: pm.Model, extras: Sequence[Variable]
) -> tuple[Hashable, list[Variable]]:
    """A key that is equal for models that differ only in their data, and that data."""
    observations = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    constrained = []
    for rv, value in zip(model.free_RVs, model.value_vars, strict=True):
        transform = model.rvs_to_transforms[rv]
        constrained.append(transform.backward(value, *rv.owner.inputs) if transform else value)
    parts = [*model.basic_RVs, *model.potentials, *observations, *constrained, *extras]
    structure, shared = fingerprint(parts, model.value_vars)
    return (structure, len(model.potentials), len(extras), model.check_bounds), shared


def _with_gradients(
    outputs: list[Variable], free: list[Variable], check_bounds: bool
) -> list[Variable]:
    """A log density and its extras, simplified, with its gradients between them."""
    checks = _REWRITE_TO_NO_DENSITY if check_bounds else _REWRITE_TO_NO_CHECK
    logp, *extras = rewrite_graph(outputs, include=[checks, "canonicalize", "stabilize"])
    gradients = pytensor.grad(logp, free, disconnected_inputs="ignore")
    return inlined(rewrite_graph([logp, *gradients, *extras], include=["canonicalize"]))
