"""A log density and its gradient as one C function, for data and parameters of any shape.

nutpie's own compiler fixes the parameters' shapes and takes seconds at every fit. The function
made here reads all shapes from a table of integers instead. So it is compiled once for each
structure, is kept in PyTensor's disk cache, and runs without the GIL.
"""

import ctypes
import hashlib
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
from nutpie.compile_pymc import address_as_void_pointer
from pytensor.graph import Variable, rewrite_graph
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from .graphs import PYTENSOR_LOCK, fingerprint, with_explicit_inputs

_DOUBLES = numba.types.CPointer(numba.types.double)
_SIZE, _TABLE = numba.types.uint64, numba.types.voidptr
_LOGP = numba.types.int64(_SIZE, _DOUBLES, _DOUBLES, _DOUBLES, _TABLE)
_EXPAND = numba.types.int64(_SIZE, _SIZE, _DOUBLES, _DOUBLES, _TABLE)
_POINTER = ctypes.c_void_p
_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, _POINTER, _POINTER, _POINTER, _POINTER)

# nutpie reads a positive status as a divergence, and goes on.
_LOGP_SOURCE = """
def logp(size, point, gradient, value, address):
    table = carray(address, ({n_entries},), np.int64)
    flat = carray(point, (size,))
    out = carray(gradient, (size,))
    arguments = ({arguments},)
    try:
        results = graph(*arguments)
    except Exception:
        return 1
    value[0] = check = results[0].item()
    i = 0
{copies}
    return 0 if np.isfinite(check) else 3
"""
_COPY_SOURCE = """
    for entry in np.asarray(results[{position}]).flat:
        out[i] = entry
        check += entry
        i += 1
"""
_EXPAND_SOURCE = """
def expand(size, n_expanded, point, out, address):
    for i in range(size):
        out[i] = point[i]
    return 0
"""

_COMPILED: dict[Hashable, tuple[Any, Any, list[int]]] = {}


class NativeDensity:
    """A model's log density over one flat vector, which joins value variables of these `shapes`."""

    def __init__(
        self, model: pm.Model, shapes: Sequence[tuple[int, ...]], *, announce: bool = False
    ) -> None:
        with PYTENSOR_LOCK:
            # Deriving the log density is slow too, so a model is recognised by its own graph.
            observations = [model.rvs_to_values[rv] for rv in model.observed_RVs]
            graph, candidates = fingerprint(
                [*model.basic_RVs, *model.potentials, *observations], []
            )
            key: Any = graph, tuple(type(model.rvs_to_transforms[rv]) for rv in model.free_RVs)
            if key not in _COMPILED:
                if announce:
                    print("Compiling the model; later fits of its kind reuse it.", file=sys.stderr)
                logp = model.logp()
                data = fingerprint([logp], model.value_vars)[1]
                used = [candidates.index(variable) for variable in data]
                compiled, expand = _compile(logp, model.value_vars, data)
                _COMPILED[key] = compiled, expand, used
        self.logp, self.expand, used = _COMPILED[key]
        shared = [candidates[position] for position in used]
        self._call = _CALL(self.logp.address)
        # The table holds bare addresses, so the arrays must live as long as this object.
        self._data = [np.asarray(v.get_value(borrow=True), order="C") for v in shared]
        entries, self.size = [], 0
        for shape in shapes:
            entries += [self.size * 8, *shape]
            self.size += int(np.prod(shape))
        for array in self._data:
            entries += [array.ctypes.data, *array.shape]
        self.table = np.array(entries, dtype=np.int64)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient; −inf and zeros where they are not finite."""
        point = np.ascontiguousarray(point, dtype=float).reshape(self.size)
        value, gradient = np.empty(1), np.empty(self.size)
        if self._call(self.size, *(a.ctypes.data for a in (point, gradient, value, self.table))):
            return -np.inf, np.zeros(self.size)
        return float(value[0]), gradient


# If LLVM may reorder PyTensor's arithmetic, the process that compiles a model rounds differently
# from those that load it from the cache, and one seed gives two results. It gains no speed here.
@pytensor.config.change_flags(numba__fastmath=False)
def _compile(
    logp: Variable, parameters: Sequence[Variable], data: Sequence[Variable]
) -> tuple[Any, Any]:
    (logp,), inputs = with_explicit_inputs([logp], [*parameters, *data])
    logp = rewrite_graph(
        logp, include=["local_remove_check_parameter", "canonicalize", "stabilize"]
    )
    gradients = pytensor.grad(logp, inputs[: len(parameters)])
    function = pytensor.function(inputs, [logp, *gradients], mode="NUMBA", on_unused_input="ignore")
    wrapper = function.vm.jit_fn.py_func
    graph_key = CACHED_SRC_FUNCTIONS.get(wrapper)
    # Numba optimises the whole graph again for each wrapper around it, so call the innermost.
    graph = wrapper.__globals__["jitable_func"] if graph_key else function.vm.jit_fn

    arguments, entry = [], 0
    for position, variable in enumerate(inputs):
        start = "np.int64(flat.ctypes.data) + " if position < len(parameters) else ""
        shape = "".join(f"table[{entry + 1 + axis}], " for axis in range(variable.ndim))
        dtype = f"np.dtype('{variable.dtype}')"
        arguments.append(f"carray(pointer({start}table[{entry}]), ({shape}), {dtype})")
        entry += 1 + variable.ndim
    source = _LOGP_SOURCE.format(
        n_entries=entry,
        arguments=", ".join(arguments),
        copies="".join(_COPY_SOURCE.format(position=1 + i) for i in range(len(parameters))),
    )
    names = {"graph": graph, "carray": numba.carray, "pointer": address_as_void_pointer, "np": np}
    return (
        _cfunc(source, "logp", _LOGP, names, graph_key),
        _cfunc(_EXPAND_SOURCE, "expand", _EXPAND, {}, "expand"),
    )


def _cfunc(source: str, name: str, signature: Any, names: dict[str, Any], key: str | None) -> Any:
    cached = key is not None and pytensor.config.numba__cache
    digest = hashlib.sha256(f"{key}{source}".encode()).hexdigest() if cached else None
    function = compile_numba_function_src(
        source, name, global_env={**names, "__name__": __name__}, cache_key=digest
    )
    return numba.cfunc(signature, cache=cached)(function)
