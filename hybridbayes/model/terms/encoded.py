"""What texts and dates add to the logits."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...backend.graphs import constant
from ...shapes.text.topics import FEW_CLASSES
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
_AMPLITUDE = Prior("Gamma", alpha=0.5, beta=0.5)  # its mean is 1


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
        relevance = _RELEVANCE if self.spec.schema.features else Prior("Beta", alpha=0.5, beta=0.5)
        return {"part_amplitude": _AMPLITUDE, "relevance": relevance}

    def check_prior(self, name: str, prior: Prior) -> None:
        check_prior(prior, name, lower=0, upper=1 if name == "relevance" else np.inf)

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        parts = [(j, part) for j, part, _ in _parts(self.spec)]
        names, k = [str(encoder.name) for encoder in self._encoders], len(self.spec.classes)
        owners = np.repeat(np.arange(len(parts)), [part.width for _, part in parts])
        rival = np.array([part.rival for _, part in parts])[owners]
        coords = {
            "part": [f"{names[j]}: {part.name}" for j, part in parts],
            "encoded_column": names,
        }
        pm.modelcontext(None).add_coords(coords | {"output": range((~rival).sum())})
        sizes = declare_amplitude(self.spec.priors["part_amplitude"], "part_amplitude", "part")
        sizes *= constant([part.size for _, part in parts])
        if "relevance" in self.spec.priors:
            relevance = declare_share(
                self.spec.priors["relevance"], "relevance", ("encoded_column",)
            )
            sizes *= relevance[constant([j for j, _ in parts])]
        free = pm.Normal("part_weights", dims=("contrast", "output"))
        if _rivals_apart(self.spec):
            of_rivals = sizes[constant(np.flatnonzero([part.rival for _, part in parts]))]
            return self.from_contrasts(free * sizes[constant(owners[~rival])]) | {
                "rivals": of_rivals
            }
        # A rival's logits count as they are.
        fixed = constant(np.tile(contrasts(k).T, rival.sum() // k))
        order = constant(np.argsort(np.argsort(rival, kind="stable")))
        weights = pt.concatenate([free, fixed], axis=1)[:, order] * sizes[constant(owners)]
        return self.from_contrasts(weights)

    def design(self, raw: np.ndarray) -> np.ndarray:
        if _rivals_apart(self.spec):
            return self.pooled_design(raw)
        return np.nan_to_num(raw[:, [column.own for column in self.spec.schema.columns]]).T

    def pools(self) -> list[Pool]:
        parts = [part for _, part, _ in _parts(self.spec) if not part.rival]
        priors = [self.spec.priors["part_amplitude"]] * len(parts)
        return Pool.evenly(priors, [part.width for part in parts], [part.size for part in parts])

    def pooled_design(self, raw: np.ndarray) -> np.ndarray:
        outputs = [raw[:, place] for _, part, place in _parts(self.spec) if not part.rival]
        return np.nan_to_num(np.hstack(outputs)).T

    def from_pools(self, amplitudes: np.ndarray, weights: np.ndarray, rivals: Any) -> Arrays:
        for pool, amplitude in zip(self.pools(), amplitudes.T, strict=True):
            run = slice(pool.entries[0], pool.entries[-1] + 1)
            weights[:, :, run] /= amplitude[:, None, None] * pool.sds
        is_rival = np.array([part.rival for _, part, _ in _parts(self.spec)])
        every = np.empty((len(weights), len(is_rival)))
        every[:, ~is_rival], every[:, is_rival] = amplitudes, 0.0 if rivals is None else rivals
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

    def logits(self, params: Params, rows: Tensors) -> Any:
        return (params["sizes"] @ rows["logits"]).reshape(rows["shape"].shape)

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        return np.ones(len(raw), dtype=bool)

    def predict(
        self, draws: Arrays, raw: np.ndarray, by_graph: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        parts = _parts(self.spec)
        sizes = draws["part_amplitude"] * [part.size for _, part, _ in parts]
        if "relevance" in draws:
            sizes *= draws["relevance"][:, [j for j, _, _ in parts]]
        logits = np.array([logits for _, logits, _ in rival_logits(self.spec, raw)])
        return np.tensordot(sizes[:, [part.rival for _, part, _ in parts]], logits, 1)


def rival_logits(spec: Spec, raw: np.ndarray) -> list[tuple[str, np.ndarray, float]]:
    """Each rival model's name, its (class, row) logits, and its usual size."""
    rivals = [(part, place) for _, part, place in _parts(spec) if part.rival]
    return [(part.name, np.nan_to_num(raw[:, place]).T, part.size) for part, place in rivals]


def _rivals_apart(spec: Spec) -> bool:
    """In a design, their weights would grow as the square of the classes. An order needs those."""
    many_classes = len(spec.classes) > FEW_CLASSES
    return spec.schema.has_rivals and many_classes and not spec.gathering.order_matters


def _parts(spec: Spec) -> list[tuple[int, Part, slice]]:
    """Each part, after its encoder's position among those with parts, and its place in a row."""
    found = []
    encoders = [encoder for encoder in spec.schema.encoders if encoder.parts]
    for j, encoder in enumerate(encoders):
        start = spec.schema.places[encoder].start
        for part in encoder.parts:
            found.append((j, part, slice(start, start + part.width)))
            start += part.width
    return found
