"""From a PyTensor graph and its data to a tape.

Whatever depends on data and shapes alone is computed here, once. An operation that has no rule is
called back in Python at every gradient, which is slower but gives the same result.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant, Variable

from .callback import call_back, perform
from .rules import rule_for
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
            empty = not np.size(layout(value))
            self._values[variable] = (
                np.zeros(layout(value).shape, variable.dtype) if empty else value
            )

    def _call_back(self, node: Apply, inputs: list[Any]) -> list[Live]:
        self.called_back.append(str(node.op))
        shapes = [self._example(variable).shape for variable in node.outputs]
        return call_back(self._tape, node, inputs, shapes, self.errors)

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
