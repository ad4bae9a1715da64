"""The model's graphs, evaluated with NumPy for many draws and any rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.tensor import TensorVariable

from ..backend.graphs import Evaluator, building, constant
from .evidence import allowed_answers, log_evidence
from .families.family import Arrays, Tensors
from .parameters import declare_parameters
from .spec import Spec
from .terms import terms_of
from .terms.base import Term

# How many numbers an intermediate array may hold. Larger batches fall out of the CPU's cache.
_VALUES_PER_BATCH = 2**19


class Predictor:
    """It needs only a `Spec`, so no training rows. Draws have one leading axis."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.terms = terms_of(spec)
        with building(), pm.Model(model=None) as model:
            self._params = declare_parameters(spec, self.terms)
        self._free = model.free_RVs
        self._coords = dict(model.coords)
        self._dims = {rv.name: model.named_vars_to_dims.get(rv.name, ()) for rv in self._free}
        self._evaluators: dict[str, Evaluator] = {}
        # Some families work through one number for each row, class and column.
        self._depth = len(spec.classes) * max((f.depth for f in spec.modelled), default=1)
        owned = [self._params.owned[term.name] for term in self.terms if term.of_features]
        self.of_features = frozenset(name for names in owned for name in names)
        self.shapes = {n: [len(self._coords[d]) for d in dims] for n, dims in self._dims.items()}
        sizes = {name: math.prod(shape) for name, shape in self.shapes.items()}
        self.n_values = sum(sizes.values())
        self.n_feature_values = sum(sizes[name] for name in self.of_features)

    def stack(self, posterior: xr.Dataset) -> Arrays:
        """The free variables, with chains and draws on one axis."""
        arrays = {}
        for name, dims in self._dims.items():
            if name not in posterior or not all(self._same_coords(posterior, d) for d in dims):
                raise ValueError(f"These draws are not this model's: {name} is absent or differs.")
            values = posterior[name].transpose("chain", "draw", *dims).to_numpy()
            arrays[name] = np.ascontiguousarray(values, float).reshape(-1, *values.shape[2:])
        return arrays

    def _same_coords(self, posterior: xr.Dataset, dim: str) -> bool:
        """Compared as text, since a file may hand them back in another type."""
        return list(map(str, posterior[dim].to_numpy())) == list(map(str, self._coords[dim]))

    def _evaluate(
        self,
        key: str,
        graph: Callable[[Tensors], Sequence[TensorVariable]],
        draws: Arrays,
        data: Arrays,
        size: int,
    ) -> list[np.ndarray]:
        """The outputs of `graph(data)`, which works through about `size` numbers for each draw."""
        with building():
            if key not in self._evaluators:
                inputs = {name: constant(array).type() for name, array in data.items()}
                self._evaluators[key] = Evaluator(graph(inputs), self._free, list(inputs.values()))
        drawn = [draws[name] for name in self._dims]
        given = [np.asarray(array, order="C") for array in data.values()]
        step = max(1, _VALUES_PER_BATCH // (size + self.n_values))
        batches = [
            self._evaluators[key]([array[start : start + step] for array in drawn], given)
            for start in range(0, len(drawn[0]), step)
        ]
        return list(map(np.concatenate, zip(*batches, strict=True)))

    def weights(self, draws: Arrays) -> tuple[Arrays, Arrays]:
        """By each term's name: the factor that the tie gives it, and its weights if it has any."""
        params = self._params
        linear = {name: own["weights"] for name, own in params.declared.items() if "weights" in own}
        factors = [params.logits(lambda *_: constant(1.0), [term]) for term in self.terms]
        outputs = [*factors, *linear.values()]
        values = self._evaluate("weights", lambda _: outputs, draws, data={}, size=0)
        by_term = dict(zip(params.declared, values[: len(factors)], strict=True))
        return by_term, dict(zip(linear, values[len(factors) :], strict=True))

    def logits(self, term: Term, draws: Arrays, raw: np.ndarray) -> np.ndarray:
        """One term's (draw, class, row) logits for its irregular rows, before the tie."""

        def graph(rows: Tensors) -> list[TensorVariable]:
            return [term.logits(self._params.declared[term.name], rows)]

        def by_graph(raw: np.ndarray) -> np.ndarray:
            size = len(raw) * self._depth
            return self._evaluate(term.name, graph, draws, term.encode(raw), size)[0]

        return term.predict(draws, raw, by_graph)

    def feature_logits(self, draws: Arrays, raw: np.ndarray) -> np.ndarray:
        """The feature model's (draw, class, row) logits, from draws of θ′ alone."""
        n_draws = len(next(iter(draws.values())))
        placeholders = {name: np.ones((n_draws, *shape)) for name, shape in self.shapes.items()}
        features = next(term for term in self.terms if term.name == "features")
        return self.logits(features, placeholders | draws, raw)

    def evidence(self, draws: Arrays, answers: np.ndarray) -> np.ndarray:
        """Log p(label | class) as (draw, class, label), with one draw if all are alike."""
        confusion = self._params.confusion
        if confusion is None:
            return log_evidence(None, answers.transpose(1, 2, 0))[None]

        def graph(data: Tensors) -> list[TensorVariable]:
            return [log_evidence(confusion, data["allowed"])]

        data = {"allowed": allowed_answers(self._spec, answers)}
        return self._evaluate("evidence", graph, draws, data, answers.size)[0]
