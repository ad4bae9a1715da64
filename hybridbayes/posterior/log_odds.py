"""The log odds of any rows under every draw, worked out in blocks and in threads."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..backend.blas import serial_blas
from ..backend.resources import n_threads
from ..model.families.family import Arrays
from ..model.joint import Joint
from ..model.terms.base import Term
from .weights import Weights, against_first

# Whose logits: θ's for a row of the "population" or of the labeled "sample", or those of θ′ alone
# ("features"); or the part of θ's that the terms with these names give.
type View = str | Collection[str]

CACHED_SIZE = 2**14  # draws × classes, up to which a block of rows stays in the CPU's cache
_ODDS_PER_BLOCK = 2**20  # few, to stay in the cache
_ODDS_PER_IRREGULAR_BLOCK = 2**23  # many, since each block costs a pass of a graph
_FEWEST_BLOCK_ROWS = 64
_FEWEST_BLOCK_ROWS_BEYOND_CACHE = 32
_MOST_JOB_ROWS = 4096


class _Job(NamedTuple):
    """The positions of the rows whose design a thread makes at once, and then takes in blocks."""

    rows: np.ndarray
    rows_per_block: int


class LogOdds:
    """Each term's design times its drawn weights, plus its own logits for its irregular rows."""

    def __init__(self, joint: Joint, draws: Arrays) -> None:
        self._joint = joint
        self._draws = draws
        self._n_draws = len(next(iter(draws.values())))
        self._n_classes = len(joint.spec.classes)
        self._weights: dict[tuple[type, bool], Weights] = {}

    def weights(self, dtype: type = float, tied: bool = True) -> Weights:
        """The drawn weights, which are kept for the next call."""
        key = dtype, tied
        if key not in self._weights:
            predictor = self._joint.predictor
            self._weights[key] = Weights.of(predictor, self._draws, self._n_classes, dtype, tied)
        return self._weights[key]

    def reduce(
        self,
        function: Callable[..., np.ndarray],
        raw: np.ndarray,
        view: View,
        dtype: type,
        along: np.ndarray | None,
    ) -> np.ndarray:
        """As `Posterior.reduce`."""
        terms = self._terms(view)
        weights = self.weights(dtype, tied=view != "features")
        linear = [term for term in terms if term.name in weights.places]
        matrix = weights.matrix([term.name for term in linear])
        irregular = {term.name: term.irregular(raw) for term in terms}

        def blocks(job: _Job) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            """Each block's rows, and their log odds."""
            cells = raw[job.rows]
            designs: list[np.ndarray] = [np.zeros((len(cells), 0), dtype)]
            for term in linear:
                regular = ~irregular[term.name][job.rows, None]
                designs.append(term.rough_design(cells, dtype).T * regular)
            design = np.hstack(designs)
            for start in range(0, max(len(cells), 1), job.rows_per_block):
                block = slice(start, start + job.rows_per_block)
                rows = job.rows[block]
                odds = design[block] @ matrix
                odds = odds.reshape(len(rows), self._n_classes - 1, self._n_draws).T
                for term in terms:
                    factor = weights.factors[term.name]
                    self._add_irregular(
                        odds, term, factor, cells[block], irregular[term.name][rows]
                    )
                yield rows, odds

        def work(job: _Job) -> np.ndarray:
            results = []
            for rows, odds in blocks(job):
                given = () if along is None else (along[..., rows],)
                with np.errstate(over="ignore"):
                    results.append(function(odds, *given))
            return np.concatenate(results, axis=-1)

        any_irregular = np.any([np.zeros(len(raw), dtype=bool), *irregular.values()], axis=0)
        jobs = self._jobs(any_irregular)
        with serial_blas(), ThreadPoolExecutor(n_threads(len(jobs))) as pool:
            results = list(pool.map(work, jobs)) if len(jobs) > 1 else [work(jobs[0])]
        joined = np.concatenate(results, axis=-1)
        if not any_irregular.any() or any_irregular.all():
            return joined
        order = np.concatenate([job.rows for job in jobs])
        return joined[..., np.argsort(order)]

    def _terms(self, view: View) -> list[Term]:
        terms = self._joint.predictor.terms
        if view == "population":
            return terms
        if view == "sample":
            return [term for term in terms if term.in_sample]
        names = [view] if isinstance(view, str) else view
        return [term for term in terms if term.name in names]

    def _add_irregular(
        self,
        odds: np.ndarray,
        term: Term,
        factor: np.ndarray,
        raw: np.ndarray,
        irregular: np.ndarray,
    ) -> None:
        """Add a term's part to those of a block's rows that its design leaves out."""
        if irregular.any():
            logits = self._joint.predictor.logits(term, self._draws, raw[irregular])
            where = slice(None) if irregular.all() else irregular  # a slice makes no copy
            odds[:, :, where] += against_first(logits) * factor[:, None, None]

    def _jobs(self, irregular: np.ndarray) -> list[_Job]:
        """The regular rows, and then the others. With no rows, one empty job gives the shape."""
        if len(irregular) == 0:
            return [_Job(np.arange(0), rows_per_block=1)]
        return [
            *self._split(np.flatnonzero(~irregular), _ODDS_PER_BLOCK),
            *self._split(np.flatnonzero(irregular), _ODDS_PER_IRREGULAR_BLOCK),
        ]

    def _split(self, rows: np.ndarray, odds_per_block: int) -> list[_Job]:
        """Jobs of a whole number of blocks."""
        cached = self._n_draws * self._n_classes <= CACHED_SIZE
        fewest = _FEWEST_BLOCK_ROWS if cached else _FEWEST_BLOCK_ROWS_BEYOND_CACHE
        odds_per_row = self._n_draws * (self._n_classes - 1)
        per_block = int(np.clip(odds_per_block // odds_per_row, fewest, _MOST_JOB_ROWS))
        per_job = _MOST_JOB_ROWS // per_block * per_block
        starts = range(0, len(rows), per_job)
        return [_Job(rows[start : start + per_job], per_block) for start in starts]
