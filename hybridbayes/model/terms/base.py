"""`Term`, one part of θ's logits."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pytensor.tensor import TensorVariable

from ...backend.graphs import constant
from ...labels.rows import Rows
from ..families.contrasts import contrasts
from ..families.family import Arrays, Tensors
from ..priors import Prior, check_prior
from ..spec import Spec

if TYPE_CHECKING:
    from ..parameters import Parameters

type Params = dict[str, Any]  # what a term declared: tensors, or dicts of them


class Pool(NamedTuple):
    """Normal weights whose `sds` are multiplied by one amplitude, which is 1 if it has no prior."""

    prior: Prior | None
    entries: np.ndarray  # in the term's pooled design
    sds: np.ndarray

    @classmethod
    def evenly(
        cls, priors: Sequence[Prior], widths: Sequence[int], sds: Sequence[float]
    ) -> list[Self]:
        """Runs of entries, each with one sd."""
        runs = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
        return [
            cls(p, run, np.full(len(run), sd)) for p, run, sd in zip(priors, runs, sds, strict=True)
        ]


class Term:
    """A subclass says when it `applies`, and writes `declare` and `design`.

    `declare` returns ``{"weights": ...}`` of shape (class, entry), and `design` is (entry, row).
    Their product is the term's logits. A term that is no such product for some rows overrides
    the methods from `encode` on. It may also return its weights' ``"contrasts"``, which an order
    of the classes then shrinks.
    """

    name: ClassVar[str]
    # Which factor of the tie scales it, if any.
    side: ClassVar[Literal["generative", "own", "free"]] = "own"
    of_features: ClassVar[bool] = False  # whether its variables belong to θ′
    in_weights: ClassVar[bool] = False  # whether the reported `weights` include it
    in_sample: ClassVar[bool] = True  # whether it holds for the labeled rows too

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.constants = spec.term_constants.get(self.name, {})

    @property
    def applies(self) -> bool:
        """Whether the model has this term."""
        raise NotImplementedError

    @property
    def unwatched(self) -> tuple[str, ...]:
        """Variables that matter only through others that the diagnosis watches, as it does all."""
        return ()

    @property
    def basis(self) -> TensorVariable:
        """Hᵀ, which turns contrasts into values for the classes."""
        return constant(contrasts(len(self.spec.classes)))

    def from_contrasts(self, contrasts: TensorVariable) -> Params:
        """What `declare` returns for (contrast, entry) weights."""
        return {"contrasts": contrasts, "weights": self.basis @ contrasts}

    def default_priors(self) -> dict[str, Prior]:
        """The priors that users may replace."""
        return {}

    def check_prior(self, name: str, prior: Prior) -> None:
        """Raise if a user's prior cannot stand in for the default, which is that of a scale."""
        check_prior(prior, name, lower=0)

    def calibrate(self, rows: Rows) -> Arrays:
        """The `constants`. They are saved with a fit, so they must hold no row."""
        return {}

    def declare(self, earlier: Mapping[str, Params]) -> Params:
        """Add the term's variables to the current PyMC model."""
        raise NotImplementedError

    def settle(self, params: "Parameters") -> None:
        """Finish what needs the `Parameters` of all terms."""

    def report(self, params: Params) -> None:
        """Add deterministic variables that people can read."""

    def design(self, raw: np.ndarray) -> np.ndarray:
        """What the weights multiply."""
        raise NotImplementedError

    def pools(self) -> list[Pool]:
        """Its weights by their amplitudes, if a fit of many classes may hold those."""
        return []

    def pooled_design(self, raw: np.ndarray) -> np.ndarray:
        """What the pools' weights multiply."""
        return self.design(raw)

    def from_pools(
        self, amplitudes: np.ndarray, weights: np.ndarray, rivals: np.ndarray | None
    ) -> Arrays:
        """Draws of its variables, from (draw, pool) amplitudes and (draw, contrast, entry) weights.

        It may overwrite the weights. `rivals` are the amplitudes of texts' rival models.
        """
        raise NotImplementedError

    def rough_design(self, raw: np.ndarray, dtype: type) -> np.ndarray:
        """The same, in a type that may be less precise, which a costly design can exploit."""
        return self.design(raw).astype(dtype, copy=False)

    def encode(self, raw: np.ndarray) -> Arrays:
        """What `logits` needs of some rows."""
        return {"design": self.design(raw)}

    def logits(self, params: Params, rows: Tensors) -> TensorVariable:
        """The term's (class, row) logits."""
        return params["weights"] @ rows["design"]

    def observe(self, params: Params, rows: Rows) -> TensorVariable:
        """The labeled rows' logits, in contrasts. Any other factor of q is added here too."""
        encoded = constants(self.encode(rows.labeled().raw))
        if "design" not in encoded:
            return self.basis.T @ self.logits(params, encoded)
        # There is one contrast fewer than classes to multiply.
        fewer = params["contrasts"] if "contrasts" in params else self.basis.T @ params["weights"]
        return fewer @ encoded["design"]

    def irregular(self, raw: np.ndarray) -> np.ndarray:
        """The rows whose logits are not the weights times the design."""
        return np.zeros(len(raw), dtype=bool)

    def predict(
        self, draws: Arrays, raw: np.ndarray, by_graph: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Such rows' (draw, class, row) logits. `by_graph` evaluates `logits` for every draw."""
        return by_graph(raw)


def constants(arrays: Arrays) -> Tensors:
    """Encoded rows as data of a graph."""
    return {key: constant(value) for key, value in arrays.items()}
