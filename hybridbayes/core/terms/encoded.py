"""What texts and dates add to the logits."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ...backend.graphs import constant
from ...blocks.contrasts import contrasts
from ...data.encoders.base import Encoder
from ...priors import Prior, check_prior
from ..coupling import declare_share
from .amplitudes import declare_amplitude
from .base import Params, Term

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
        parts = [(j, part) for j, encoder in enumerate(self._encoders) for part in encoder.parts]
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
        # A rival's logits count as they are.
        fixed = constant(np.tile(contrasts(k).T, rival.sum() // k))
        order = constant(np.argsort(np.argsort(rival, kind="stable")))
        weights = pt.concatenate([free, fixed], axis=1)[:, order] * sizes[constant(owners)]
        return self.from_contrasts(weights)

    def design(self, raw: np.ndarray) -> np.ndarray:
        return np.nan_to_num(raw[:, [column.own for column in self.spec.schema.columns]]).T
