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
from .tape import Live, Tape, Value, layout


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
            rule = rule_for(node)
            given = [v if isinstance(v, Live) else np.asarray(v) for v in inputs]
            outputs = (rule and rule(self._tape, node, given)) or self._call_back(node, inputs)
        for variable, value in zip(node.outputs, outputs, strict=True):
            if not sparse.issparse(value) and not np.size(layout(value)):
                value = np.zeros(layout(value).shape, variable.dtype)
            self._values[variable] = value

    def evaluate(
        self, nodes: Sequence[Apply], outputs: Sequence[Variable], point: Mapping[Variable, Any]
    ) -> list[np.ndarray]:
        """The outputs by PyTensor's own operations, which use no rule and nothing on the tape."""
        values = dict(point)
        last = {v: node for node in nodes for v in node.inputs} | dict.fromkeys(outputs)
        for node in nodes:
            if any(v in values for v in node.inputs):
                results = perform(node, [values.get(v, self[v]) for v in node.inputs])
                values.update(zip(node.outputs, results, strict=True))
                for variable in node.inputs:
                    if last[variable] is node:  # a long table's arrays would add up
                        values.pop(variable, None)
        return [values.get(v, self[v]) for v in outputs]

    def _call_back(self, node: Apply, inputs: list[Any]) -> list[Live]:
        if not self._keeps_its_shapes(node):
            raise NotImplementedError(f"{node.op} has no results of a fixed size.")
        self.called_back.append(str(node.op))
        results = list(map(self._example, node.outputs))
        if any(map(sparse.issparse, results)):
            raise NotImplementedError(f"{node.op} has a sparse result.")
        shapes = [result.shape for result in results]
        function = partial(perform, node)
        return call_back(self._tape, function, node.inputs, inputs, shapes, self.errors)

    def _keeps_its_shapes(self, node: Apply) -> bool:
        """Whether its results have one shape at all points, which no trial can show."""
        if all(None not in getattr(output.type, "shape", ()) for output in node.outputs):
            return True
        batched = type(getattr(node.op, "core_op", None)).__name__ in RULES
        if batched and all(v.dtype.startswith("float") or self._is_fixed(v) for v in node.inputs):
            return True  # only integers and masks give these their shapes
        shapes = [tuple(map(pt.constant, np.shape(layout(self[v])))) for v in node.inputs]
        lengths = [n for shape in node.op.infer_shape(node, shapes) for n in shape]
        return all(self._is_fixed(pt.as_tensor(n)) for n in lengths)

    def _is_fixed(self, variable: Variable) -> bool:
        if isinstance(variable, Constant) or variable in self._values:
            return not isinstance(self[variable], Live)
        node = variable.owner
        if isinstance(node.op, Shape | Shape_i) and node.inputs[0] in self._values:
            return True
        return all(map(self._is_fixed, node.inputs))

    def _example(self, variable: Variable) -> Any:
        """A variable's value at the examples, for its shape."""
        if isinstance(variable, Constant) or not isinstance(
            self._values.get(variable), Live | None
        ):
            return self[variable]
        if variable not in self._examples:
            node = variable.owner
            results = perform(node, [self._example(value) for value in node.inputs])
            self._examples.update(zip(node.outputs, results, strict=True))
        return self._examples[variable]
