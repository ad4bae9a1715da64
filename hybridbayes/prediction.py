"""p(c | x, θ) for each draw, by the same equations that the sampler uses."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import xarray as xr

from .algebra import logsumexp_and_softmax
from .blocks.family import Arrays
from .joint import View, declare_parameters, encode_rows, logits_for
from .priors import constant
from .sampling.graphs import PYTENSOR_LOCK, Evaluator
from .spec import Spec

# How many numbers an intermediate array may hold. Larger batches fall out of the CPU's cache.
_BATCH = 2**17


class Predictor:
    """Classifies raw rows. It needs only a `Spec` and draws, so no training rows."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        with PYTENSOR_LOCK, pm.Model(model=None) as model:
            self._params = declare_parameters(spec)
        self._free = model.free_RVs
        self._evaluators: dict[View, Evaluator] = {}
        self._dims = {rv.name: model.named_vars_to_dims.get(rv.name, ()) for rv in model.free_RVs}
        self.names = list(self._dims)
        self._coords = dict(model.coords)
        # Some families work through one number for each row, class and column.
        self._depth = len(spec.classes) * max((f.depth for f in spec.modelled), default=1)

    @property
    def chunk_rows(self) -> int:
        """How many rows to encode at a time."""
        return int(np.clip(2**21 // (len(self._spec.statistics) + self._depth), 256, 2**13))

    def stack(self, posterior: xr.Dataset) -> list[np.ndarray]:
        """The free variables, with chains and draws on one axis."""
        arrays = []
        for name, dims in self._dims.items():
            if name not in posterior or any(
                list(map(str, posterior[dim].to_numpy())) != list(map(str, self._coords[dim]))
                for dim in dims
            ):
                raise ValueError(f"These draws are not this model's: {name} is absent or differs.")
            values = posterior[name].transpose("chain", "draw", *dims).to_numpy()
            arrays.append(np.ascontiguousarray(values).reshape(-1, *values.shape[2:]))
        return arrays

    def _evaluator(self, view: View, encoded: Arrays) -> Evaluator:
        view = "population" if view == "sample" and not self._spec.by_class else view
        with PYTENSOR_LOCK:
            if view not in self._evaluators:
                rows = {key: constant(array).type() for key, array in encoded.items()}
                graph = logits_for(self._spec, self._params, rows, view)
                self._evaluators[view] = Evaluator([graph], self._free, list(rows.values()))
        return self._evaluators[view]

    def logits(
        self, draws: list[np.ndarray], raw: np.ndarray, view: View = "population"
    ) -> Iterator[np.ndarray]:
        """The (draw, class, row) logits, a batch of draws at a time."""
        self._spec.check(raw)
        encoded = encode_rows(self._spec, raw)
        evaluator = self._evaluator(view, encoded)
        rows = [np.asarray(array, order="C") for array in encoded.values()]
        per_draw = len(raw) * self._depth + sum(array[0].size for array in draws)
        step = max(1, _BATCH // per_draw)
        for start in range(0, len(draws[0]), step):
            batch = [array[start : start + step] for array in draws]
            yield evaluator(batch, rows)[0]

    def probabilities(
        self, draws: list[np.ndarray], raw: np.ndarray, view: View = "population"
    ) -> np.ndarray:
        """The (draw, class, row) probabilities."""
        parts = self.logits(draws, raw, view)
        return np.concatenate([logsumexp_and_softmax(part)[1] for part in parts])

    def mean(self, draws: list[np.ndarray], raw: np.ndarray) -> np.ndarray:
        """The (row, class) probabilities averaged over the draws."""
        total = np.zeros((len(self._spec.classes), len(raw)))
        for part in self.logits(draws, raw):
            total += logsumexp_and_softmax(part)[1].sum(axis=0)
        return (total / total.sum(axis=0)).T

    def log_likelihood(
        self, draws: list[np.ndarray], raw: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        """The (draw, row) log p(c | x, θ) of labelled rows."""
        return np.concatenate(
            [
                part[:, labels, np.arange(len(raw))] - logsumexp_and_softmax(part)[0]
                for part in self.logits(draws, raw, "sample")
            ]
        )


def evenly(n: int, most: int) -> np.ndarray:
    """At most `most` positions spread over range(n)."""
    return np.linspace(0, n - 1, min(n, most)).astype(int)


def thin(draws: list[np.ndarray], most: int) -> list[np.ndarray]:
    """At most `most` of the draws."""
    return [array[evenly(len(array), most)] for array in draws]
