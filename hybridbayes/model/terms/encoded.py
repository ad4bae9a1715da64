"""What texts, dates and a guess's confusions add to the logits."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...backend.graphs import constant
from ...shapes.text.rivals import FEW_CLASSES
from ...table.encoders.base import Encoder, Part
from ..coupling import declare_share
from ..families.contrasts import contrasts
from ..families.family import Arrays, Tensors
from ..priors import Prior, check_prior
from ..spec import Spec
from .amplitudes import declare_amplitude
from .base import Params, Pool, Term

# Beside other columns, one of these often says nothing, and else says a good deal.
_RELEVANCE = Prior("Beta", alpha=0.06, beta=0.7)
_RELEVANCE_ALONE = Prior("Beta", alpha=0.5, beta=0.5)  # where there are no other columns
_AMPLITUDE = Prior("Gamma", alpha=0.5, beta=0.5)  # its mean is 1


class _Placed(NamedTuple):
    """A part, its encoder's position among those with parts, and its place in a raw row."""

    part: Part
    encoder: int
    place: slice


class Encoded(Term):
    """Each part of an encoder has an amplitude, and each encoder a relevance from 0 to 1."""

    name = "encoded"
    side = "free"

    @cached_property
    def _encoders(self) -> list[Encoder]:
        return [encoder for encoder in self.spec.schema.encoders if encoder.parts]

    @property
    def applies(self) -> bool:
        return bool(self._encoders)

    @property
    def unwatched(self) -> tuple[str, ...]:
        return ("part_weights",)

    def default_priors(self) -> dict[str, Prior]:
        relevance = _RELEVANCE if self.spec.schema.features else _RELEVANCE_ALONE
        return {"part_amplitude": _AMPLITUDE, "relevance": relevance}

    def check_prior(self, name: str, prior: Prior) -> None:
        check_prior(prior, name, lower=0, upper=1 if name == "relevance" else np.inf)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        parts = [placed.part for placed in _placed(self.spec)]
        is_rival = np.array([part.rival for part in parts])
        # For each output, the position of its part, and whether that is a rival.
        owners = np.repeat(np.arange(len(parts)), [part.width for part in parts])
        of_rival = is_rival[owners]
        self._add_coords(n_weighted=(~of_rival).sum())
        sizes = self._declare_sizes()
        free = pm.Normal("part_weights", dims=("contrast", "output"))
        if _rivals_apart(self.spec):
            weights = free * sizes[constant(owners[~of_rival])]
            rivals = sizes[constant(np.flatnonzero(is_rival))]
            return self.from_contrasts(weights) | {"rivals": rivals}
        # A rival's logits count as they are.
        fixed = constant(np.tile(contrasts(len(self.spec.classes)).T, is_rival.sum()))
        free_first = np.argsort(of_rival, kind="stable")
        in_row_order = pt.concatenate([free, fixed], axis=1)[:, constant(np.argsort(free_first))]
        return self.from_contrasts(in_row_order * sizes[constant(owners)])

    def _add_coords(self, n_weighted: int) -> None:
        names = [str(encoder.name) for encoder in self._encoders]
        parts = [f"{names[placed.encoder]}: {placed.part.name}" for placed in _placed(self.spec)]
        coords = {"part": parts, "encoded_column": names, "output": range(n_weighted)}
        pm.modelcontext(None).add_coords(coords)

    def _declare_sizes(self) -> pt.TensorVariable:
        """For each part, its amplitude times its usual size and its encoder's relevance."""
        priors = self.spec.priors
        every = _placed(self.spec)
        sizes = declare_amplitude(priors["part_amplitude"], "part_amplitude", "part")
        sizes *= constant([placed.part.size for placed in every])
        if "relevance" in priors:
            relevance = declare_share(priors["relevance"], "relevance", ("encoded_column",))
            sizes *= relevance[constant([placed.encoder for placed in every])]
        return sizes

    def design(self, raw: np.ndarray) -> np.ndarray:
        if _rivals_apart(self.spec):
            return self.pooled_design(raw)
        outputs = np.r_[*(placed.place for placed in _placed(self.spec))]
        return np.nan_to_num(raw[:, outputs]).T

    def pools(self) -> list[Pool]:
        parts = [placed.part for placed in _placed(self.spec) if not placed.part.rival]
        priors = [self.spec.priors["part_amplitude"]] * len(parts)
        return Pool.evenly(priors, [part.width for part in parts], [part.size for part in parts])

    def pooled_design(self, raw: np.ndarray) -> np.ndarray:
        outputs = [raw[:, placed.place] for placed in _placed(self.spec) if not placed.part.rival]
        return np.nan_to_num(np.hstack(outputs)).T

    def from_pools(
        self, amplitudes: np.ndarray, weights: np.ndarray, rivals: np.ndarray | None
    ) -> Arrays:
        for pool, amplitude in zip(self.pools(), amplitudes.T, strict=True):
            run = slice(pool.entries[0], pool.entries[-1] + 1)
            weights[:, :, run] /= amplitude[:, None, None] * pool.sds
        is_rival = np.array([placed.part.rival for placed in _placed(self.spec)])
        every = np.empty((len(weights), len(is_rival)))
        every[:, ~is_rival] = amplitudes
        every[:, is_rival] = 0.0 if rivals is None else rivals
        relevance = np.ones((len(weights), len(self._encoders)))
        return {"part_amplitude": every, "part_weights": weights, "relevance": relevance}


class Rivals(Term):
    """The rival models' logits, where they are too many to stand in `Encoded`'s design."""

    name = "word models"
    side = "free"

    @property
    def applies(self) -> bool:
        return _rivals_apart(self.spec)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        return {"sizes": earlier[Encoded.name]["rivals"]}

    def encode(self, raw: np.ndarray) -> Arrays:
        logits = np.array([logits for _, logits, _ in rival_logits(self.spec, raw)])
        return {"logits": logits.reshape(len(logits), -1), "shape": np.zeros(logits.shape[1:])}

    def logits(self, params: Params, rows: Tensors) -> pt.TensorVariable:
        return (params["sizes"] @ rows["logits"]).reshape(rows["shape"].shape)

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        return np.ones(len(raw), dtype=bool)

    def predict(
        self, draws: Arrays, raw: np.ndarray, by_graph: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        every = _placed(self.spec)
        sizes = draws["part_amplitude"] * [placed.part.size for placed in every]
        if "relevance" in draws:
            sizes *= draws["relevance"][:, [placed.encoder for placed in every]]
        logits = np.array([logits for _, logits, _ in rival_logits(self.spec, raw)])
        return np.tensordot(sizes[:, [placed.part.rival for placed in every]], logits, 1)


def rival_logits(spec: Spec, raw: np.ndarray) -> list[tuple[str, np.ndarray, float]]:
    """Each rival model's name, its (class, row) logits, and its usual size."""
    rivals = [(placed.part, placed.place) for placed in _placed(spec) if placed.part.rival]
    return [(part.name, np.nan_to_num(raw[:, place]).T, part.size) for part, place in rivals]


def _rivals_apart(spec: Spec) -> bool:
    """Whether the rivals' logits are a term of their own.

    In a design, their weights would grow as the square of the classes. Ordered classes need them
    there all the same.
    """
    many_classes = len(spec.classes) > FEW_CLASSES
    return spec.schema.has_rivals and many_classes and not spec.gathering.order_matters


def _placed(spec: Spec) -> list[_Placed]:
    found = []
    encoders = [encoder for encoder in spec.schema.encoders if encoder.parts]
    for j, encoder in enumerate(encoders):
        start = spec.schema.places[encoder].start
        for part in encoder.parts:
            found.append(_Placed(part, j, slice(start, start + part.width)))
            start += part.width
    return found
