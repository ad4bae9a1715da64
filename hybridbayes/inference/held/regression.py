"""The labels' side of a model, as a softmax regression with pooled normal weights."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pymc as pm
from scipy import special

from ...backend.graphs import building, constant, evaluate
from ...model.coupling import is_learned
from ...model.joint import Joint
from ...model.priors import Prior, distribution
from ...model.terms import terms_of
from ...model.terms.base import Pool, Term
from ...model.terms.encoded import rival_logits
from ...model.terms.guesses import Guesses
from ...shapes.softmax import softmax_in_place

_LOG_GRID = np.linspace(-9, 4, 1301)  # of amplitudes
_USUAL_COUPLING = 0.3  # about how large a learned ρ is
_SUPPOSED_LABEL_ERROR = 0.1  # while the amplitudes are found, where labels may be wrong
_MIN_OWN_FACTOR = 0.2  # on θ's own part, since ρ's draws fall short of its peak at 1
_RULED_OUT = -1e4  # the log likelihood of a class that a label excludes


class Factor(NamedTuple):
    """What multiplies some fixed (class, row) `logits`, its vague prior, and its limits."""

    name: str
    logits: np.ndarray
    size: float
    sd: float
    least: float = 0.0
    most: float = np.inf


class Regression:
    """The logits are weights @ `design`, plus each factor times its logits, plus `offset`.

    The weights are (class, entry), and those of a pool are normal with one amplitude. The tie's
    factor on θ's own part is taken into that amplitude, so that ρ is free of the weights.
    `generative` are θ′'s logits for the labeled rows, if there are any. The factors are those of
    the texts' rival models, then those of the clues of `guesses`, and then ρ.
    """

    def __init__(self, joint: Joint, generative: np.ndarray | None) -> None:
        spec, rows = joint.spec, joint.rows.labeled()
        self.terms: list[Term] = [term for term in terms_of(spec) if term.pools()]
        designs = [term.pooled_design(rows.raw) for term in self.terms]
        self.ends = np.cumsum([0, *map(len, designs)])
        self.design = np.vstack(designs).astype(np.float32)
        self.pools: list[Pool] = []
        # The tie's factor on θ's own part, unless it is learned.
        self.fixed_own = 1.0
        if isinstance(spec.coupling, float):
            self.fixed_own = np.sqrt(1 - np.square(spec.coupling))
        for term, start in zip(self.terms, self.ends, strict=False):
            side = self.fixed_own if term.side == "own" else 1.0
            for pool in term.pools():
                self.pools.append(pool._replace(entries=start + pool.entries, sds=side * pool.sds))
        self._own = [term.side == "own" for term in self.terms for _ in term.pools()]

        rivals = rival_logits(spec, rows.raw)
        self.factors = [Factor(name, logits, size, 2 * size) for name, logits, size in rivals]
        self.guesses = Guesses(spec)
        clues = zip(self.guesses.clue_logits(rows.raw), self.guesses.moments, strict=True)
        self.factors += [Factor("clue", logits, mean, sd, -np.inf) for logits, (mean, sd) in clues]
        self.of_rivals = slice(len(rivals))
        self.of_clues = slice(len(rivals), len(self.factors))
        self.offset = np.zeros((len(spec.classes), rows.n_labeled), np.float32)
        if generative is not None and is_learned(spec.coupling):
            self.factors.append(
                Factor("rho", generative, _USUAL_COUPLING, 2 * _USUAL_COUPLING, most=1.0)
            )
        elif generative is not None:
            self.offset += spec.coupling * generative
        shape = len(self.factors), *self.offset.shape
        self.fixed = np.array([f.logits for f in self.factors], np.float32).reshape(shape)

        self.times = rows.times.astype(np.float32)
        self.votes = rows.votes.T.astype(np.float32)
        self.sure = spec.gathering.labels_are_sure(rows)
        if spec.gathering.may_be_wrong:
            self.evidence = np.log(self.votes + _SUPPOSED_LABEL_ERROR / len(self.votes))
        else:
            self.evidence = _RULED_OUT * (self.votes == 0).astype(np.float32)

    def sds(self, amplitudes: np.ndarray) -> np.ndarray:
        """Each entry's prior sd."""
        found = np.empty(len(self.design), np.float32)
        for pool, amplitude in zip(self.pools, amplitudes, strict=True):
            found[pool.entries] = amplitude * pool.sds
        return found.clip(1e-12)

    def by_pool(self, values: np.ndarray) -> np.ndarray:
        """The sums of a value for each entry."""
        return np.array([values[pool.entries].sum() for pool in self.pools], dtype=float)

    def base(self, factors: np.ndarray) -> np.ndarray:
        """The (class, row) logits that owe nothing to the weights."""
        return np.asarray(self.offset + np.tensordot(factors.astype(np.float32), self.fixed, 1))

    def residuals(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood's slope in (..., class, row) logits, and their softmax."""
        p = softmax_in_place(logits.copy(order="K"), axis=-2)
        truth = self.votes if self.sure else softmax_in_place(logits + self.evidence, axis=-2)
        return self.times * (truth - p), p

    def best_amplitudes(
        self,
        amplitudes: np.ndarray,
        n_determined: np.ndarray,
        squares: np.ndarray,
        factors: np.ndarray | None = None,
    ) -> np.ndarray:
        """MacKay's rule under each pool's prior, which gives the mean of its log amplitude.

        It is as if so many weights had been seen exactly, with this sum of squares in units of
        their present sd. A ρ among the `factors` shrinks the priors of θ's own part.
        """
        found = amplitudes.copy()
        own_factor = 1.0
        if factors is not None and self.factors and self.factors[-1].name == "rho":
            own_factor = np.sqrt(max(1 - factors[-1] ** 2, _MIN_OWN_FACTOR**2))
        for j, pool in enumerate(self.pools):
            found[j] = own_factor if self._own[j] else 1.0
            if pool.prior is not None:
                grid = _LOG_GRID + np.log(found[j])
                change = grid - np.log(amplitudes[j])
                fit = -n_determined[j] * change - squares[j] * np.exp(-2 * change) / 2
                found[j] = np.exp(special.softmax(fit + _log_prior(pool.prior)) @ grid)
        return found

    def first_amplitudes(self) -> np.ndarray:
        """The amplitudes that the priors alone give."""
        nothing = np.zeros(len(self.pools))
        return self.best_amplitudes(nothing + 1, nothing, nothing)

    def split(self, values: Sequence[float]) -> list[list[float]]:
        """A value for each pool, by term."""
        rest = iter(values)
        return [[next(rest) for _ in term.pools()] for term in self.terms]


@cache
def _log_prior(prior: Prior) -> np.ndarray:
    """The log density of a log amplitude, on the grid."""
    with building():
        (density,) = evaluate([pm.logp(distribution(prior), constant(np.exp(_LOG_GRID)))], {})
    return np.asarray(np.nan_to_num(density, nan=-np.inf, neginf=-np.inf) + _LOG_GRID)
