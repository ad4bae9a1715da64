"""From a PyTensor graph and its data to a tape.

Whatever depends on data and shapes alone is computed here, once. An operation that has no rule is
called back in Python at every gradient, which is slower but gives the same result. Tracing
raises for a graph that a tape cannot hold, such as one whose shapes change with the point.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant, Variable
from pytensor.tensor.shape import Shape, Shape_i
from scipy import sparse

from .callback import call_back, perform
from .rules import RULES, rule_for
from .tape import Tape
from .values import Live, Value, is_fixed, layout


class Tracer:
    """Walks a graph's nodes in order. `examples` are values for its live inputs."""

    def __init__(
        self, tape: Tape, given: Mapping[Variable, Value], examples: Mapping[Variable, np.ndarray]
    ) -> None:
        self._tape = tape
        self._values = dict(given)
        self._examples = dict(examples)
        self.errors: list[BaseException] = []
        self.called_back: list[str] = []

    def __getitem__(self, variable: Variable) -> Any:
        return variable.data if isinstance(variable, Constant) else self._values[variable]

    def trace(self, node: Apply) -> None:
        """Record one node, whose inputs have been recorded."""
        inputs = [self[variable] for variable in node.inputs]
        outputs = perform(node, inputs) if is_fixed(*inputs) else self._record(node, inputs)
        for variable, value in zip(node.outputs, outputs, strict=True):
            if not sparse.issparse(value) and not np.size(layout(value)):
                value = np.zeros(layout(value).shape, variable.dtype)
            self._values[variable] = value

    def _record(self, node: Apply, inputs: list[Any]) -> Sequence[Any]:
        """By its rule, or as a call back where that does not cover it."""
        rule = rule_for(node)
        if rule is not None:
            arrays = [value if isinstance(value, Live) else np.asarray(value) for value in inputs]
            outputs = rule(self._tape, node, arrays)
            if outputs is not None:
                return outputs
        return self._call_back(node, inputs)

    def evaluate(
        self, nodes: Sequence[Apply], outputs: Sequence[Variable], point: Mapping[Variable, Any]
    ) -> list[np.ndarray]:
        """The outputs by PyTensor's own operations, which use no rule and nothing on the tape."""
        values = dict(point)
        last_reader = {variable: node for node in nodes for variable in node.inputs}
        wanted = set(outputs)
        for node in nodes:
            if any(v in values for v in node.inputs):
                results = perform(node, [values.get(v, self[v]) for v in node.inputs])
                values.update(zip(node.outputs, results, strict=True))
                for variable in node.inputs:
                    if last_reader[variable] is node and variable not in wanted:
                        values.pop(variable, None)  # a long table's arrays would add up
        return [values.get(v, self[v]) for v in outputs]

    def _call_back(self, node: Apply, inputs: list[Any]) -> list[Live]:
        if not self._keeps_its_shapes(node):
            raise NotImplementedError(f"{node.op} has no results of a fixed size.")
        self.called_back.append(str(node.op))
        results = [self._example(output) for output in node.outputs]
        if any(map(sparse.issparse, results)):
            raise NotImplementedError(f"{node.op} has a sparse result.")
        shapes = [result.shape for result in results]
        function = partial(perform, node)
        return call_back(self._tape, function, node.inputs, inputs, shapes, self.errors)

    def _keeps_its_shapes(self, node: Apply) -> bool:
        """Whether its results have one shape at all points, which no trial can show."""
        if all(None not in getattr(output.type, "shape", ()) for output in node.outputs):
            return True
        batches_a_known_op = type(getattr(node.op, "core_op", None)).__name__ in RULES
        if batches_a_known_op and not any(map(self._is_live_index, node.inputs)):
            return True  # only integers and masks give these their shapes
        input_shapes = [np.shape(layout(self[variable])) for variable in node.inputs]
        symbolic = [tuple(map(pt.constant, shape)) for shape in input_shapes]
        lengths = [n for shape in node.op.infer_shape(node, symbolic) for n in shape]
        return all(self._is_fixed(pt.as_tensor(length)) for length in lengths)

    def _is_live_index(self, variable: Variable) -> bool:
        return not variable.dtype.startswith("float") and not self._is_fixed(variable)

    def _is_traced(self, variable: Variable) -> bool:
        return isinstance(variable, Constant) or variable in self._values

    def _is_fixed(self, variable: Variable) -> bool:
        """Whether it is the same at all points, as the shapes of traced variables are."""
        if self._is_traced(variable):
            return is_fixed(self[variable])
        node = variable.owner
        if isinstance(node.op, Shape | Shape_i) and node.inputs[0] in self._values:
            return True
        return all(map(self._is_fixed, node.inputs))

    def _example(self, variable: Variable) -> Any:
        """A variable's value at the examples, for its shape."""
        if self._is_traced(variable) and is_fixed(self[variable]):
            return self[variable]
        if variable not in self._examples:
            node = variable.owner
            results = perform(node, [self._example(value) for value in node.inputs])
            self._examples.update(zip(node.outputs, results, strict=True))
        return self._examples[variable]
