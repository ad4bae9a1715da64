"""The options of the builders and the estimators: each one's name, type and default, once.

The public signatures are made from these classes, and `hybrid_model`'s docstring describes each
option. The values are the user's, unchecked, since scikit-learn wants no check before `fit`.
"""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate

from ..inference.options import Options
from ..model.beliefs import OddsRatio
from ..model.coupling import Distance
from ..model.families.base import Block
from ..model.priors import Prior


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What defines a model besides its rows. The defaults are `hybrid_model`'s."""

    coupling: float | str | Prior | Distance = "learn"
    blocks: Sequence[Block] | None = None
    scaling: str = "power"
    priors: Mapping[str, Prior] | None = None
    unlabeled_value: Any = "auto"
    label_sampling: str = "random"
    class_prior: Mapping[Any, float] | None = None
    smooth: bool | str = "auto"
    label_noise: float | str | Prior = 0
    keep_outliers: bool | Iterable[Hashable] = False
    columns: Mapping[Hashable, Any] | None = None
    beliefs: Sequence[OddsRatio] | None = None


@dataclass(frozen=True, kw_only=True)
class _ScreeningOptions:
    """A base of its own, so that it comes first in signatures and in saved files."""

    alpha: float = 0.01


@dataclass(frozen=True, kw_only=True)
class JoDiGOptions(ModelOptions, _ScreeningOptions):
    """`jodig_model`'s."""

    coupling: float | str | Prior | Distance = "auto"
    scaling: str = "standardize"


@dataclass(frozen=True, kw_only=True)
class HybridParameters(Options, ModelOptions):
    """`HybridClassifier`'s: its builder's options and the sampler's."""

    inference: str = "auto"


@dataclass(frozen=True, kw_only=True)
class JoDiGParameters(Options, JoDiGOptions):
    """`JoDiGClassifier`'s."""

    inference: str = "auto"


def builder_taking[F: Callable[..., Any]](options: type[ModelOptions]) -> Callable[[F], F]:
    """Show these options in place of a builder's ``**options``, for `help` and notebooks."""

    def decorate(builder: F) -> F:
        _spell_out(builder, options)
        return builder

    return decorate


def constructor_taking[**P](
    parameters: Callable[P, Any],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """The same for an estimator's ``__init__``, which scikit-learn and type checkers read too.

    The estimator is no dataclass itself, or libraries that hash or copy one by its fields would
    take two fits for the same.
    """

    def decorate(constructor: Callable[..., None]) -> Callable[Concatenate[Any, P], None]:
        _spell_out(constructor, parameters)
        return constructor

    return decorate


def _spell_out(function: Any, keywords: Callable[..., Any]) -> None:
    """Give a function the signature that it would have with these in place of its last, ``**``."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    listed = [*own, *inspect.signature(keywords).parameters.values()]
    function.__signature__ = signature.replace(parameters=listed)
