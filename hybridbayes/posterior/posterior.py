"""`Posterior`, a model with its draws."""

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Self

import numpy as np
import xarray as xr
from scipy import special

from ..backend.blas import serial_blas
from ..backend.kernels.single import summarize
from ..labels.rows import Rows
from ..model.families.family import Arrays
from ..model.joint import Joint
from .intervals import INTERVAL, central_interval, interval_around
from .log_odds import CACHED_SIZE, LogOdds, View
from .probabilities import (
    log_probability,
    log_softmax,
    mean_probability,
    probability_interval,
    softmax,
    with_first,
)

__all__ = [
    "INTERVAL",
    "MANY_CLASSES",
    "Posterior",
    "View",
    "central_interval",
    "evenly",
    "interval_around",
    "softmax",
    "with_first",
]

# From so many classes, answers take shortcuts that keep them quick, and plots show a selection.
MANY_CLASSES = 10
_BATCH = 2**21  # probabilities in one of the `batches`
_FEWEST_BATCH_ROWS = 16
# In draws × classes. With more, each part's weights are dropped after use, as all take gigabytes.
_LARGEST_KEPT_SIZE = 2**17
_FEWEST_BUDGET_DRAWS = 300
# From so many rows, means and intervals are worked out in single precision, by compiled loops.
_LONG_TABLE = 100_000
_LONG_TABLE_OF_MANY_CLASSES = 100


class Posterior:
    """A joint and a DataTree of its draws, or at most `n_draws` of them. Rows are raw matrices."""

    def __init__(self, joint: Joint, idata: xr.DataTree, n_draws: int | None = None) -> None:
        self.joint = joint
        self.spec = joint.spec
        self.idata = idata
        groups = [name for name in ("posterior", "prior") if name in getattr(idata, "children", ())]
        if not groups:
            raise ValueError("idata must be a DataTree with a posterior or a prior group.")
        self.dataset = idata[groups[0]].to_dataset().transpose("chain", "draw", ...)
        every = joint.predictor.stack(self.dataset)
        total = self.dataset.sizes["chain"] * self.dataset.sizes["draw"]
        kept = slice(None) if n_draws is None else evenly(total, n_draws)
        self.n_draws = total if n_draws is None else min(total, n_draws)
        self.draws: Arrays = {name: values[kept] for name, values in every.items()}
        self.log_odds = LogOdds(joint, self.draws)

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
        """A thinned copy, whose weights are shifted to have the same mean as in all the draws."""
        few = type(self)(self.joint, self.idata, n_draws)
        total = sum(part.log_odds.weights().odds.sum(axis=2) for part in self.parts())
        odds = few.log_odds.weights().odds
        shift = total / self.n_draws - odds.mean(axis=2)
        odds += shift[:, :, None]
        return few

    def parts(self) -> Iterable[Self]:
        """Runs of the draws, for answers that sum over them. Few classes need only one."""
        if self._size <= CACHED_SIZE:
            return [self]
        return self._kept_parts if self._size <= _LARGEST_KEPT_SIZE else self._new_parts()

    @property
    def _size(self) -> int:
        return self.n_draws * len(self.spec.classes)

    @cached_property
    def _kept_parts(self) -> list[Self]:
        return list(self._new_parts())

    def _new_parts(self) -> Iterator[Self]:
        step = CACHED_SIZE // len(self.spec.classes)
        for start in range(0, self.n_draws, step):
            part = copy.copy(self)
            part.draws = {name: v[start : start + step] for name, v in self.draws.items()}
            part.n_draws = min(step, self.n_draws - start)
            part.log_odds = LogOdds(self.joint, part.draws)
            yield part

    def first_naming(self) -> Self:
        """The draws whose clusters are those that the labels lead to, under the same names."""
        stats = self.idata.children.get("sample_stats")
        if stats is None or "first_naming" not in stats:
            return self
        kept = stats["first_naming"].to_numpy()
        if not kept.any():
            return self
        chain = int(kept.sum(axis=1).argmax())
        some = self.dataset.isel(chain=[chain], draw=np.flatnonzero(kept[chain]))
        return type(self)(self.joint, xr.DataTree.from_dict({"posterior": some}))

    def within_budget(self, n_rows: int, budget: float = 2e7) -> Self:
        """As many draws as give so many probabilities, but a few hundred at the least."""
        per_draw = max(n_rows * len(self.spec.classes), 1)
        return self.thin(max(_FEWEST_BUDGET_DRAWS, int(budget / per_draw)))

    def batches(self, n_rows: int) -> Iterator[slice]:
        """Runs of rows whose probabilities under every draw take little memory."""
        step = max(_BATCH // self._size, _FEWEST_BATCH_ROWS)
        return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))

    @serial_blas()
    def digest(self, name: str, learn: Callable[[Self], Arrays]) -> Arrays:
        """What an answer needs of the rows, or a saved fit kept of that. It must hold no row."""
        return learn(self) if self.joint.has_rows else self.spec.digests[name]

    def factor(self, term: str) -> np.ndarray:
        """What the tie multiplies a term by, in each draw."""
        return np.concatenate([part.log_odds.weights().factors[term] for part in self.parts()])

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
        return self.log_odds.reduce(function, raw, view, dtype, along)

    def logits(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """(draw, class, row), 0 for the first class."""
        return self._for_each_draw(with_first, raw, view)

    def probabilities(self, raw: np.ndarray, view: View = "population") -> np.ndarray:
        """(draw, class, row)."""
        return self._for_each_draw(softmax, raw, view)

    def _for_each_draw(
        self, function: Callable[[np.ndarray], np.ndarray], raw: np.ndarray, view: View
    ) -> np.ndarray:
        if self._size <= CACHED_SIZE:
            return self.reduce(function, raw, view)
        values = np.empty((len(raw), len(self.spec.classes), self.n_draws)).T
        start = 0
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
            return self.average(lambda part: _in_single_precision(part, raw, view, None)[..., 0])
        return self.average(lambda part: part.reduce(mean_probability, raw, view).T)

    def interval(self, raw: np.ndarray, prob: float) -> np.ndarray:
        """The (row, class, 3) mean and equal-tailed bounds of the probabilities."""
        if self._is_long(raw) or (self.has_many_classes and self._size > _LARGEST_KEPT_SIZE):
            return _in_single_precision(self, raw, "population", prob)
        return self.reduce(partial(probability_interval, prob=prob), raw).transpose(2, 0, 1)

    def _is_long(self, raw: np.ndarray) -> bool:
        return len(raw) >= (_LONG_TABLE_OF_MANY_CLASSES if self.has_many_classes else _LONG_TABLE)

    def evidence(self, rows: Rows) -> np.ndarray:
        """Log p(label | class) of labeled rows as (draw, class, row), or with just one draw."""
        return self.joint.predictor.evidence(self.draws, rows.answers)[:, :, rows.labels]

    def given_labels(self, rows: Rows) -> np.ndarray:
        """The (row, class) probabilities of labeled rows' true classes, given their labels."""
        return self.average(lambda part: _given_labels(part, rows))

    def log_likelihood(self, rows: Rows) -> np.ndarray:
        """Equation 4 for labeled rows, as (draw, row)."""
        return np.concatenate([_log_likelihood(part, rows) for part in self.parts()])


def evenly(n: int, most: int) -> np.ndarray:
    """At most `most` positions spread over range(n)."""
    return np.linspace(0, n - 1, min(n, most)).astype(int)


def _in_single_precision(
    part: Posterior, raw: np.ndarray, view: View, prob: float | None
) -> np.ndarray:
    """As (row, class, statistic): the mean, and with `prob` the interval's bounds."""
    return part.reduce(lambda odds: summarize(odds.T, prob).T, raw, view, np.float32).T


def _given_labels(part: Posterior, rows: Rows) -> np.ndarray:
    evidence = part.joint.predictor.evidence(part.draws, rows.answers)

    def mean(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return special.softmax(with_first(odds) + evidence[:, :, labels], axis=1).mean(axis=0)

    return part.reduce(mean, rows.raw, "sample", along=rows.labels).T


def _log_likelihood(part: Posterior, rows: Rows) -> np.ndarray:
    if part.spec.gathering.labels_are_sure(rows):
        return part.reduce(log_probability, rows.raw, "sample", along=rows.classes)
    evidence = part.joint.predictor.evidence(part.draws, rows.answers)

    def of_labels(odds: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return special.logsumexp(log_softmax(odds) + evidence[:, :, labels], axis=1)

    return part.reduce(of_labels, rows.raw, "sample", along=rows.labels)
