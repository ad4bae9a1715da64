"""What guesses at the class add to the logits."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...backend.graphs import constant
from ..coupling import declare_share
from ..families.family import Arrays, Tensors
from ..priors import Prior, check_prior
from .base import Params, Term

# A guess is often useless or else good, and this lets all of its weights go to 0 together.
_TRUST = Prior("Beta", alpha=0.5, beta=0.5)
# Guesses that a text's words can foretell are at least not random. A nearest name always can be.
_TRUST_IF_ECHOED = Prior("Beta", alpha=2, beta=0.3)
_FIRST_TRUST = 0.8  # where a search starts
# The mean and sd of each kind of clue's weight. That of the class grows with the number of them.
_WEIGHTS = {"class": (0.7, 0.8), "confidence": (0.6, 0.4), "words": (0.6, 0.3)}


class _Placed(NamedTuple):
    """A kind of clue, the guess that it is about, its column's name, and its place in a raw row."""

    kind: str
    guess: Hashable
    column: Hashable
    place: slice


class Guesses(Term):
    """Each clue gives logits with one weight, and each guess has a trust from 0 to 1 on all of its.

    The clues are the guessed class, that times the rank of its confidence, and what a text's words
    say of the guess. What a guess confuses has free weights in `Encoded`.
    """

    name = "guesses"
    side = "free"

    @cached_property
    def _clues(self) -> list[_Placed]:
        places = {encoder.name: place for encoder, place in self.spec.schema.places.items()}
        found = []
        for encoder, place in self.spec.schema.places.items():
            start = place.start + sum(part.width for part in encoder.parts)
            for clue in encoder.clues:
                own = slice(start, start + clue.width)
                found.append(_Placed(clue.kind, clue.guess, encoder.name, own))
                start = own.stop
            if encoder.confidence in places:
                sure = encoder.confidence
                found.append(_Placed("confidence", encoder.name, sure, places[sure]))
        return found

    @cached_property
    def _guesses(self) -> list[Hashable]:
        return [clue.guess for clue in self._clues if clue.kind == "class"]

    @cached_property
    def _owners(self) -> list[int]:
        return [self._guesses.index(clue.guess) for clue in self._clues]

    @cached_property
    def _echoed(self) -> set[Hashable]:
        """The columns of guesses that a text's words foretell."""
        return {c.guess for c in self._clues if c.kind == "words" and c.column != c.guess}

    def unevenness(self, raw: np.ndarray) -> float | None:
        """The largest sd of the classes' log shares among such a column's guesses, if any."""
        classes = np.arange(len(self.spec.classes))
        sds = []
        for clue in self._clues:
            if clue.kind == "class" and clue.guess in self._echoed:
                counts = (raw[:, clue.place] == classes).sum(axis=0)
                sds.append(float(np.log(counts + 1).std(ddof=1)))
        return max(sds, default=None)

    @property
    def applies(self) -> bool:
        return bool(self._clues)

    def default_priors(self) -> dict[str, Prior]:
        if not self.applies:
            return {}
        return {"trust": _TRUST_IF_ECHOED if self._echoed >= set(self._guesses) else _TRUST}

    def check_prior(self, name: str, prior: Prior) -> None:
        check_prior(prior, name, lower=0, upper=1)

    @property
    def moments(self) -> np.ndarray:
        """As (clue, 2): the prior mean and sd of its weight, under full trust."""
        moments = np.array([_WEIGHTS[clue.kind] for clue in self._clues]).reshape(-1, 2)
        of_class = np.array([clue.kind == "class" for clue in self._clues], dtype=bool)
        moments[of_class, 0] += np.log(len(self.spec.classes)) / 2
        return moments

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        titles = [
            f"{clue.guess}: words of {clue.column}"
            if clue.kind == "words"
            else f"{clue.guess}: {clue.kind}"
            for clue in self._clues
        ]
        coords = {"guessing_column": list(map(str, self._guesses)), "clue": titles}
        pm.modelcontext(None).add_coords(coords)
        trust = declare_share(self.spec.priors["trust"], "trust", ("guessing_column",))
        mean, sd = self.moments.T
        weights = pm.Normal("clue_weight", constant(mean), constant(sd), dims="clue")
        return {"sizes": weights * trust[constant(self._owners)]}

    def sizes(self, draws: Arrays) -> np.ndarray:
        """As (draw, clue): what multiplies its logits."""
        return np.asarray(draws["clue_weight"] * draws["trust"][:, self._owners])

    def variables(self, sizes: np.ndarray) -> Arrays:
        """A point at which the clues have these sizes."""
        trust = np.full(len(self._guesses), _FIRST_TRUST)
        return {"trust": trust, "clue_weight": sizes / _FIRST_TRUST}

    def clue_logits(self, raw: np.ndarray) -> np.ndarray:
        """As (clue, class, row), and 0 where a row has no such clue."""
        classes = np.arange(len(self.spec.classes))[:, None]
        codes = {c.guess: raw[:, c.place.start] for c in self._clues if c.kind == "class"}
        logits = np.empty((len(self._clues), len(classes), len(raw)))
        for line, clue in zip(logits, self._clues, strict=True):
            line[:] = 1 if clue.kind == "class" else np.nan_to_num(raw[:, clue.place]).T
            if clue.kind != "words":
                line *= codes[clue.guess] == classes
        return logits

    def encode(self, raw: np.ndarray) -> Arrays:
        logits = self.clue_logits(raw)
        return {"logits": logits.reshape(len(logits), -1), "shape": np.zeros(logits.shape[1:])}

    def logits(self, params: Params, rows: Tensors) -> pt.TensorVariable:
        return (params["sizes"] @ rows["logits"]).reshape(rows["shape"].shape)

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        return np.ones(len(raw), dtype=bool)

    def predict(
        self, draws: Arrays, raw: np.ndarray, by_graph: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        return np.tensordot(self.sizes(draws), self.clue_logits(raw), 1)
