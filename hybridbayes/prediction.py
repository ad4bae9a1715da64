"""p(c | x, θ) for each draw, by the same equations that the sampler uses."""

from collections.abc import Iterator

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from .algebra import logsumexp_and_softmax
from .joint import declare_parameters, encode_rows, logits_for
from .sampling.graphs import PYTENSOR_LOCK, Evaluator
from .spec import Spec

# How many numbers an intermediate array may hold. Larger batches fall out of the CPU's cache.
_BATCH = 2**17


class Predictor:
    """Classifies raw rows. It needs only a `Spec` and draws, so no training rows."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        example = encode_rows(spec, np.empty((0, len(spec.schema.columns))))
        with PYTENSOR_LOCK, pm.Model(model=None) as model:
            params = declare_parameters(spec)
            rows = {
                key: pt.tensor(dtype="int64" if a.dtype.kind == "i" else "float64", shape=(None,) * a.ndim)
                for key, a in example.items()
            }
            graphs = {
                population: logits_for(spec, params, rows, population=population)
                for population in (True, False)
            }
            self._evaluators = {
                population: Evaluator([graph], model.free_RVs, list(rows.values()))
                for population, graph in graphs.items()
            }
        self._dims = {rv.name: model.named_vars_to_dims.get(rv.name, ()) for rv in model.free_RVs}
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

    def logits(
        self, draws: list[np.ndarray], raw: np.ndarray, *, population: bool = True
    ) -> Iterator[np.ndarray]:
        """The (draw, class, row) logits, a batch of draws at a time."""
        self._spec.check(raw)
        rows = [np.asarray(a, order="C") for a in encode_rows(self._spec, raw).values()]
        per_draw = len(raw) * self._depth + sum(array[0].size for array in draws)
        step = max(1, _BATCH // per_draw)
        for start in range(0, len(draws[0]), step):
            batch = [array[start : start + step] for array in draws]
            yield self._evaluators[population](batch, rows)[0]

    def probabilities(self, draws: list[np.ndarray], raw: np.ndarray) -> np.ndarray:
        """The (draw, class, row) probabilities."""
        return np.concatenate([logsumexp_and_softmax(part)[1] for part in self.logits(draws, raw)])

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
                for part in self.logits(draws, raw, population=False)
            ]
        )
