"""`Posterior`, a model with its draws."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy import special

from ..backend.blas import serial_blas
from ..backend.kernels.single import summarize
from ..backend.kernels.softmax import logsumexp_and_softmax
from ..backend.resources import n_threads
from ..blocks.family import Arrays
from ..core.joint import Joint
from ..core.terms.base import Term
from ..data.rows import Rows

# Whose logits: θ's for a row of the population or of the labeled sample, or those of θ′ alone
# ("features"); or the part of θ's that the terms with these names give.
type View = str | Collection[str]

# Log odds at a time: few, to stay in the cache, but many where each batch costs a pass of a graph.
_BLOCK, _GRAPH_BLOCK, _BATCH = 2**20, 2**23, 2**21
# From so many rows, means and intervals are worked out in single precision, by compiled loops.
_LONG = 100_000
INTERVAL = ["mean", "lower", "upper"]  # the columns of every answer that has an interval


class Posterior:
    """A joint and a DataTree of its draws, or at most `n_draws` of them. Rows are raw matrices."""

    def __init__(self, joint: Joint, idata: xr.DataTree, n_draws: int | None = None) -> None:
        self.joint, self.spec, self.idata = joint, joint.spec, idata
        groups = [name for name in ("posterior", "prior") if name in getattr(idata, "children", ())]
        if not groups:
            raise ValueError("idata must be a DataTree with a posterior or a prior group.")
        self.dataset = idata[groups[0]].to_dataset().transpose("chain", "draw", ...)
        every = joint.predictor.stack(self.dataset)
        total = self.dataset.sizes["chain"] * self.dataset.sizes["draw"]
        kept = slice(None) if n_draws is None else evenly(total, n_draws)
        self.n_draws = min(total, n_draws or total)
        self.draws: Arrays = {name: values[kept] for name, values in every.items()}

    @property
    def rows(self) -> Rows:
        """The training rows, if they were kept."""
        return self.joint.rows

    def thin(self, n_draws: int | None) -> Self:
        """At most so many of the draws, evenly spaced."""
        fewer = n_draws is not None and n_draws < self.n_draws
        return type(self)(self.joint, self.idata, n_draws) if fewer else self

    def condensed(self, n_draws: int) -> Self:
        """So few draws, moved so that the weights on every design keep the mean of all draws."""
        few = type(self)(self.joint, self.idata, n_draws)
        few._odds = {
            n: w + self._odds[n].mean(axis=0) - w.mean(axis=0) for n, w in few._odds.items()
        }
        return few

    def first_naming(self) -> Self:
        """The draws whose clusters are those that the labels lead to, under the same names."""
        stats: Any = self.idata.children.get("sample_stats", {})
        if "first_naming" not in stats or not (kept := stats["first_naming"].values).any():
            return self
        chain = int(kept.sum(axis=1).argmax())
        some = self.dataset.isel(chain=[chain], draw=np.flatnonzero(kept[chain]))
        return type(self)(self.joint, xr.DataTree.from_dict({"posterior": some}))

    def within_budget(self, n_rows: int, budget: float = 2e7) -> Self:
        """As many draws as give so many probabilities, but a few hundred at the least."""
        return self.thin(max(300, int(budget / max(n_rows * len(self.spec.classes), 1))))

    def batches(self, n_rows: int) -> Iterator[slice]:
        """Runs of rows whose probabilities under every draw take little memory."""
        step = max(_BATCH // (self.n_draws * len(self.spec.classes)), 16)
        return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))

    @serial_blas()
    def digest(self, name: str, learn: Callable[[Self], Arrays]) -> Arrays:
        """What an answer needs of the rows, or a saved fit kept of that. It must hold no row."""
        if not self.joint.has_rows and name not in self.spec.digests:
            raise ValueError(
                "This fit was saved without its training rows by an earlier release, which kept "
                f"nothing of them for {name}. Fit again."
            )
        return learn(self) if self.joint.has_rows else self.spec.digests[name]

    @cached_property
    def _weights(self) -> tuple[Arrays, Arrays]:
        return self.joint.predictor.weights(self.draws)

    @cached_property
    def _odds(self) -> Arrays:
        """By term, the (draw, class, entry) weights of the log odds, with the tie's factor."""
        factors, weights = self._weights
        return {
            name: _odds(value) * factors[name][:, None, None] for name, value in weights.items()
        }

    def factor(self, term: str) -> np.ndarray:
        """What the tie multiplies a term by, in each draw."""
        return self._weights[0][term]

    def _terms(self, view: View) -> list[Term]:
        terms = self.joint.predictor.terms
        if view in ("population", "sample"):
            return [term for term in terms if term.in_sample or view == "population"]
        return [term for term in terms if term.name in ([view] if isinstance(view, str) else view)]

    def reduce(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        raw: np.ndarray,
        view: View = "population",
        dtype: type = float,
    ) -> np.ndarray:
        """Apply a function to blocks of rows, and join its results along their last axis.

        It gets the (draw, class, row) log odds against the first class, which is left out, and
        may overwrite them. Its result has the rows on its last axis.
        """
        self.spec.check(raw)
        terms, (factors, weights) = self._terms(view), self._weights
        if view == "features":
            factors = dict.fromkeys(factors, np.ones(self.n_draws))
        shape = (self.n_draws, len(self.spec.classes) - 1)
        linear = [term for term in terms if term.name in weights]
        odds = [
            _odds(weights[t.name]) if view == "features" else self._odds[t.name] for t in linear
        ]
        # Draws lie along memory, since it is over them that most functions sum or sort.
        stacked: np.ndarray = np.concatenate([np.zeros((*shape, 0)), *odds], axis=2).astype(dtype).T
        stacked = stacked.reshape(len(stacked), shape[0] * shape[1])
        masks = {term.name: term.irregular(raw) for term in terms}

        def work(job: tuple[np.ndarray, int]) -> np.ndarray:
            rows, step = job
            part, results = raw[rows], []
            designs = [t.rough_design(part, dtype).T * ~masks[t.name][rows, None] for t in linear]
            design = np.hstack([np.zeros((len(rows), 0), dtype), *designs])
            for start in range(0, max(len(rows), 1), step):
                block = slice(start, start + step)
                values = (design[block] @ stacked).reshape(len(rows[block]), *shape[::-1]).T
                for term in terms:
                    if (odd := masks[term.name][rows[block]]).any():
                        logits = self.joint.predictor.logits(term, self.draws, part[block][odd])
                        where = slice(None) if odd.all() else odd
                        values[:, :, where] += _odds(logits) * factors[term.name][:, None, None]
                with np.errstate(over="ignore"):
                    results.append(function(values))
            return np.concatenate(results, axis=-1)

        slow = np.any([np.zeros(len(raw), dtype=bool), *masks.values()], axis=0)
        jobs = []
        for rows, most in (np.flatnonzero(~slow), _BLOCK), (np.flatnonzero(slow), _GRAPH_BLOCK):
            step = int(np.clip(most // stacked.shape[1], 64, 4096))
            length = 4096 // step * step
            jobs += [(rows[start : start + length], step) for start in range(0, len(rows), length)]
        jobs = jobs or [(np.arange(0), 1)]
        with serial_blas(), ThreadPoolExecutor(n_threads(len(jobs))) as pool:
            joined = np.concatenate(list((pool.map if len(jobs) > 1 else map)(work, jobs)), axis=-1)
        if not slow.any() or slow.all():
            return joined
        return joined[..., np.argsort(np.concatenate([rows for rows, _ in jobs]))]

    def logits(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """(draw, class, row), 0 for the first class."""
        return self.reduce(with_first, raw, view)

    def probabilities(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """(draw, class, row)."""
        return self.reduce(softmax, raw, view)

    def mean(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """The (row, class) probabilities averaged over the draws."""
        if len(raw) >= _LONG:
            return self._in_single_precision(raw, view, None)[..., 0]
        return self.reduce(_mean_probability, raw, view).T

    def interval(self, raw: np.ndarray, prob: float) -> np.ndarray:
        """The (row, class, 3) mean and equal-tailed bounds of the probabilities."""
        if len(raw) >= _LONG:
            return self._in_single_precision(raw, "population", prob)
        return self.reduce(partial(_probability_interval, prob=prob), raw).transpose(2, 0, 1)

    def _in_single_precision(self, raw: np.ndarray, view: View, prob: float | None) -> np.ndarray:
        return self.reduce(lambda odds: summarize(odds.T, prob).T, raw, view, np.float32).T

    def evidence(self, rows: Rows) -> np.ndarray:
        """Log p(label | class) of labeled rows as (draw, class, row), or with just one draw."""
        return self.joint.predictor.evidence(self.draws, rows.answers)[:, :, rows.labels]

    def log_likelihood(self, rows: Rows) -> np.ndarray:
        """Equation 4 for labeled rows, as (draw, row)."""
        log_p, evidence = self.reduce(_log_softmax, rows.raw, "sample"), self.evidence(rows)
        if len(evidence) == 1 and ((evidence == 0).sum(axis=1) == 1).all():  # each names a class
            return np.take_along_axis(log_p, evidence.argmax(axis=1)[None], axis=1)[:, 0]
        return logsumexp_and_softmax(log_p + evidence)[0]


def evenly(n: int, most: int) -> np.ndarray:
    """At most `most` positions spread over range(n)."""
    return np.linspace(0, n - 1, min(n, most)).astype(int)


def central_interval(values: np.ndarray, prob: float) -> np.ndarray:
    """The mean and the equal-tailed bounds over the first axis, stacked on a new last one."""
    bounds = np.quantile(values, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return np.stack([values.mean(axis=0), *bounds], axis=-1)


def with_first(odds: np.ndarray) -> np.ndarray:
    """Log odds against the first class as logits of all classes."""
    return np.concatenate([np.zeros_like(odds[:, :1]), odds], axis=1)


def softmax(odds: np.ndarray) -> np.ndarray:
    """The probabilities of all classes."""
    return logsumexp_and_softmax(with_first(odds))[1]


def _log_softmax(odds: np.ndarray) -> np.ndarray:
    total = np.logaddexp.reduce(odds, axis=1, initial=0, keepdims=True)
    return np.concatenate([-total, odds - total], axis=1)


def _odds(logits: np.ndarray) -> np.ndarray:
    return logits[:, 1:] - logits[:, :1]


def _mean_probability(odds: np.ndarray) -> np.ndarray:
    if odds.max(initial=0) > np.log(np.finfo(odds.dtype).max) - 10:  # exp would overflow
        totals = softmax(odds).sum(axis=0)
    else:
        ratios = np.exp(odds, out=odds)
        first = (ratios[:, 0] if ratios.shape[1] == 1 else ratios.sum(axis=1)) + 1
        np.reciprocal(first, out=first)
        totals = np.vstack([first.sum(axis=0), np.vecdot(ratios.T, first.T[:, None]).T])
    return totals / totals.sum(axis=0)


def _probability_interval(odds: np.ndarray, prob: float) -> np.ndarray:
    """As (class, 3, row). Two classes share one ordering, which is that of their log odds."""
    binary = odds.shape[1] == 1
    ordered = (odds if binary else softmax(odds)).transpose(1, 2, 0)
    bounds = []
    for place in np.array([1 - prob, 1 + prob]) / 2 * (len(odds) - 1):
        # One partition is several times as fast as `np.quantile`, whose result this is.
        below = int(place)
        ordered.partition(below)
        above = ordered[..., min(below + 1, len(odds) - 1) :].min(-1)
        pair = np.stack([ordered[..., below], above])
        pair = special.expit(np.concatenate([-pair, pair], axis=1)) if binary else pair
        bounds.append(pair[0] + (place - below) * (pair[1] - pair[0]))
    lower, upper = np.sort(bounds, axis=0)
    return np.stack([_mean_probability(odds), lower, upper], axis=1)


def interval_around(estimate: np.ndarray, draws: np.ndarray, prob: float) -> np.ndarray:
    """The estimate and the draws' equal-tailed bounds, on a new last axis.

    The bounds are widened to hold the estimate, as those of a few rows' share may not.
    """
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    return np.stack([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)], axis=-1)
