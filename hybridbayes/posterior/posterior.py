"""`Posterior`, a model with its draws."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator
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
from ..labels.rows import Rows
from ..model.families.family import Arrays
from ..model.joint import Joint
from ..model.terms.base import Term
from .weights import Weights, against_first

# Whose logits: θ's for a row of the population or of the labeled sample, or those of θ′ alone
# ("features"); or the part of θ's that the terms with these names give.
type View = str | Collection[str]

# Log odds at a time: few, to stay in the cache, but many where each batch costs a pass of a graph.
_BLOCK, _GRAPH_BLOCK, _BATCH = 2**20, 2**23, 2**21
# Draws × classes in one of the `parts`: few enough that a block of rows stays in the cache.
_PART = 2**14
_KEPT = 2**17  # with more, each part's weights are dropped after use, since all take gigabytes
# From so many rows, means and intervals are worked out in single precision, by compiled loops.
_LONG = 100_000
_LONG_WITH_MANY = 100
# From so many classes, answers take shortcuts that keep them quick, and plots show a selection.
MANY_CLASSES = 10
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
        self._known: dict[tuple[type, bool], Weights] = {}

    @property
    def rows(self) -> Rows:
        """The training rows, if they were kept."""
        return self.joint.rows

    @property
    def has_many_classes(self) -> bool:
        """Whether there are `MANY_CLASSES`."""
        return len(self.spec.classes) >= MANY_CLASSES

    def thin(self, n_draws: int | None) -> Self:
        """At most so many of the draws, evenly spaced."""
        fewer = n_draws is not None and n_draws < self.n_draws
        return type(self)(self.joint, self.idata, n_draws) if fewer else self

    def condensed(self, n_draws: int) -> Self:
        """So few draws, moved so that the weights on every design keep the mean of all draws."""
        few = type(self)(self.joint, self.idata, n_draws)
        mean = sum(part._weights().odds.sum(axis=2) for part in self.parts()) / self.n_draws
        odds = few._weights().odds
        odds += (mean - odds.mean(axis=2))[:, :, None]
        return few

    def parts(self) -> Iterable[Self]:
        """Runs of the draws, for answers that sum over them. Few classes need only one."""
        if self._size <= _PART:
            return [self]
        return self._kept_parts if self._size <= _KEPT else self._new_parts()

    @property
    def _size(self) -> int:
        return self.n_draws * len(self.spec.classes)

    @cached_property
    def _kept_parts(self) -> list[Self]:
        return list(self._new_parts())

    def _new_parts(self) -> Iterator[Self]:
        step = _PART // len(self.spec.classes)
        for start in range(0, self.n_draws, step):
            part = copy.copy(self)
            part.draws = {name: v[start : start + step] for name, v in self.draws.items()}
            part.n_draws, part._known = min(step, self.n_draws - start), {}
            yield part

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

    def _weights(self, dtype: type = float, tied: bool = True) -> Weights:
        if (dtype, tied) not in self._known:
            predictor, n_classes = self.joint.predictor, len(self.spec.classes)
            self._known[dtype, tied] = Weights.of(predictor, self.draws, n_classes, dtype, tied)
        return self._known[dtype, tied]

    def factor(self, term: str) -> np.ndarray:
        """What the tie multiplies a term by, in each draw."""
        return np.concatenate([part._weights().factors[term] for part in self.parts()])

    def _terms(self, view: View) -> list[Term]:
        terms = self.joint.predictor.terms
        if view in ("population", "sample"):
            return [term for term in terms if term.in_sample or view == "population"]
        return [term for term in terms if term.name in ([view] if isinstance(view, str) else view)]

    def reduce(
        self,
        function: Callable[..., np.ndarray],
        raw: np.ndarray,
        view: View = "population",
        dtype: type = float,
        along: np.ndarray | None = None,
    ) -> np.ndarray:
        """Apply a function to blocks of rows, and join its results along their last axis.

        It gets the (draw, class, row) log odds against the first class, which is left out, and
        may overwrite them. Then it gets those rows of `along`, if given. That and its result have
        the rows on their last axis.
        """
        self.spec.check(raw)
        terms = self._terms(view)
        weights = self._weights(dtype, tied=view != "features")
        shape = (self.n_draws, len(self.spec.classes) - 1)
        linear = [term for term in terms if term.name in weights.places]
        stacked = weights.matrix([term.name for term in linear])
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
                        factor = weights.factors[term.name][:, None, None]
                        values[:, :, where] += against_first(logits) * factor
                given = () if along is None else (along[..., rows[block]],)
                with np.errstate(over="ignore"):
                    results.append(function(values, *given))
            return np.concatenate(results, axis=-1)

        slow = np.any([np.zeros(len(raw), dtype=bool), *masks.values()], axis=0)
        jobs = []
        for rows, most in (np.flatnonzero(~slow), _BLOCK), (np.flatnonzero(slow), _GRAPH_BLOCK):
            step = int(np.clip(most // stacked.shape[1], 64 if self._size <= _PART else 32, 4096))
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
        return self._for_each_draw(with_first, raw, view)

    def probabilities(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """(draw, class, row)."""
        return self._for_each_draw(softmax, raw, view)

    def _for_each_draw(
        self, function: Callable[[np.ndarray], np.ndarray], raw: np.ndarray, view: View
    ) -> np.ndarray:
        if self._size <= _PART:
            return self.reduce(function, raw, view)
        values, start = np.empty((len(raw), len(self.spec.classes), self.n_draws)).T, 0
        for part in self.parts():
            values[start : start + part.n_draws] = part.reduce(function, raw, view)
            start += part.n_draws
        return values

    def average(self, mean_of: Callable[[Self], np.ndarray]) -> np.ndarray:
        """A mean over all draws, from a function that gives it for one of the `parts`."""
        return np.asarray(sum(mean_of(p) * (p.n_draws / self.n_draws) for p in self.parts()))

    def mean(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """The (row, class) probabilities averaged over the draws."""
        if self._is_long(raw):
            return self.average(lambda part: part._in_single_precision(raw, view, None)[..., 0])
        return self.average(lambda part: part.reduce(_mean_probability, raw, view).T)

    def interval(self, raw: np.ndarray, prob: float) -> np.ndarray:
        """The (row, class, 3) mean and equal-tailed bounds of the probabilities."""
        if self._is_long(raw) or (self.has_many_classes and self._size > _KEPT):
            return self._in_single_precision(raw, "population", prob)
        return self.reduce(partial(_probability_interval, prob=prob), raw).transpose(2, 0, 1)

    def _is_long(self, raw: np.ndarray) -> bool:
        return len(raw) >= (_LONG_WITH_MANY if self.has_many_classes else _LONG)

    def _in_single_precision(self, raw: np.ndarray, view: View, prob: float | None) -> np.ndarray:
        return self.reduce(lambda odds: summarize(odds.T, prob).T, raw, view, np.float32).T

    def evidence(self, rows: Rows) -> np.ndarray:
        """Log p(label | class) of labeled rows as (draw, class, row), or with just one draw."""
        return self.joint.predictor.evidence(self.draws, rows.answers)[:, :, rows.labels]

    def given_labels(self, rows: Rows) -> np.ndarray:
        """The (row, class) probabilities of labeled rows' true classes, given their labels."""
        return self.average(lambda part: part._given_labels(rows))

    def _given_labels(self, rows: Rows) -> np.ndarray:
        evidence = self.joint.predictor.evidence(self.draws, rows.answers)

        def mean(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
            return special.softmax(with_first(odds) + evidence[:, :, labels], axis=1).mean(axis=0)

        return self.reduce(mean, rows.raw, "sample", along=rows.labels).T

    def log_likelihood(self, rows: Rows) -> np.ndarray:
        """Equation 4 for labeled rows, as (draw, row)."""
        return np.concatenate([part._log_likelihood(rows) for part in self.parts()])

    def _log_likelihood(self, rows: Rows) -> np.ndarray:
        if self.spec.gathering.labels_are_sure(rows):
            return self.reduce(_log_probability, rows.raw, "sample", along=rows.classes)
        evidence = self.joint.predictor.evidence(self.draws, rows.answers)

        def of_labels(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
            return logsumexp_and_softmax(_log_softmax(odds) + evidence[:, :, labels])[0]

        return self.reduce(of_labels, rows.raw, "sample", along=rows.labels)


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
    """The probabilities of all classes, from (draw, class, row) log odds against the first."""
    return special.softmax(with_first(odds), axis=1)


def _log_softmax(odds: np.ndarray) -> np.ndarray:
    return with_first(odds) - _log_total(odds)[:, None]


def _log_probability(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """As (draw, row), of one class for each row."""
    own = odds[:, classes - 1, np.arange(len(classes))] * (classes > 0)
    return own - _log_total(odds)


def _log_total(odds: np.ndarray) -> np.ndarray:
    """Log(1 + Σ exp(odds)), with all its digits where the first class is nearly certain."""
    top = odds.max(axis=1, initial=0)
    ratios = odds - top[:, None]
    return top + np.log1p(np.exp(ratios, out=ratios).sum(axis=1) + np.expm1(-top))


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
