"""`hybrid_model` and `jodig_model`: two ways to split the columns of the one core model."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .blocks.assign import assign, check_blocks, keep_generative, named_columns
from .blocks.base import Block
from .coupling import Distance, check_coupling
from .data.columns import Column
from .data.labels import read_class_prior
from .data.training import Training, read_training
from .model import Model
from .options import check_fraction
from .priors import Prior
from .sampling.blas import serial_blas
from .screening import Screening, largest_correlation, screen
from .spec import Spec

_LABEL_SAMPLINGS = ("random", "by_class")


@serial_blas()
def hybrid_model(
    X: Any,
    y: Any,
    *,
    coupling: float | str | Prior | Distance = "learn",
    blocks: Sequence[Block] | None = None,
    scaling: str = "power",
    priors: Mapping[str, Prior] | None = None,
    unlabeled_value: Any = "auto",
    label_sampling: str = "random",
    class_prior: Mapping[Any, float] | None = None,
) -> Model:
    """Build Minka's hybrid of a generative and a discriminative classifier.

    Parameters
    ----------
    X : table of shape (row, column)
        A pandas or Polars frame, an array or a list of rows. Cells may be missing.
    y : array-like of shape (row,)
        Labels. None, NaN, ``pd.NA`` and blank strings mark unlabeled rows.
    coupling : float, "learn", Prior or Distance, default "learn"
        How tightly the classifier is tied to the feature model: 1 is generative and 0 is
        discriminative. With "learn" or a prior on [0, 1], the labels decide.
    blocks : list of Block, optional
        Which columns follow which family. Of those that no block names, continuous ones go to
        one Gaussian, unless many of their values are tied, and the rest are only conditioned on.
    scaling : {"power", "standardize"}, default "power"
        Standardise continuous columns, or also apply Yeo-Johnson.
    priors : dict of str to Prior, optional
        Replacements for any of ``model.priors``.
    unlabeled_value : scalar or None, default "auto"
        One more label that marks unlabeled rows, such as -1. "auto" refuses an ambiguous -1, and
        None makes it a class.
    label_sampling : {"random", "by_class"}, default "random"
        "by_class" says that so many rows of each class were labelled, so that their counts say
        nothing about the population.
    class_prior : dict of class to float, optional
        The population's class proportions, if known.

    Returns
    -------
    Model
        Print it, then call its ``sample``.

    Examples
    --------
    >>> model = hybrid_model([[0.1], [0.4], [2.2], [2.5]], ["a", None, None, "b"], coupling=0)
    >>> list(model.priors)
    ['weight_scale']
    """
    spec, training = _draft(
        X, y, coupling, blocks, scaling, unlabeled_value, label_sampling, class_prior, _untied
    )
    return Model(_finish(spec, training).with_priors(priors), training, None)


@serial_blas()
def jodig_model(
    X: Any,
    y: Any,
    *,
    alpha: float = 0.01,
    coupling: float | str | Prior | Distance = 1,
    blocks: Sequence[Block] | None = None,
    scaling: str = "standardize",
    priors: Mapping[str, Prior] | None = None,
    unlabeled_value: Any = "auto",
    label_sampling: str = "random",
    class_prior: Mapping[Any, float] | None = None,
) -> Model:
    """Build Xue and Titterington's JoDiG: model only the columns that pass a test of their family.

    Parameters
    ----------
    X, y
        As in `hybrid_model`.
    alpha : float, default 0.01
        The chance that a column which meets its assumption is moved to the discriminative part.
    coupling : float, "learn", Prior or Distance, default 1
        As in `hybrid_model`.
    blocks : list of Block, optional
        The assumptions to test. Continuous columns that no block names are tested as one Gaussian.
    scaling : {"standardize", "power"}, default "standardize"
        The tests see the scaled columns.
    priors, unlabeled_value, label_sampling, class_prior
        As in `hybrid_model`.

    Returns
    -------
    Model
        Its ``partition`` says where each column went, and why.
    """
    alpha = check_fraction("alpha", alpha)
    draft, training = _draft(
        X,
        y,
        coupling,
        blocks,
        scaling,
        unlabeled_value,
        label_sampling,
        class_prior,
        lambda _: True,
    )
    draft = draft.calibrated(
        training.raw
    )  # refuses values outside a support before they are tested
    verdicts = screen(draft, training, alpha, named_columns(check_blocks(blocks)))
    passed = [verdict.column for verdict in verdicts if verdict.block == "generative"]
    kept = keep_generative(draft.blocks, [verdict.column for verdict in verdicts], passed)
    spec = _finish(replace(draft, blocks=tuple(kept)), training).with_priors(priors, draft.families)

    correlation = largest_correlation(spec, training)
    if correlation and correlation.high and not isinstance(spec.coupling, Prior) and spec.modelled:
        warnings.warn(
            "JoDiG takes the discriminative and generative columns to be independent within a "
            f"class, but their correlation reaches {correlation}. Their evidence is counted "
            'twice, so the probabilities may be too sure. Try coupling="learn".',
            stacklevel=3,
        )
    return Model(spec, training, Screening(verdicts, correlation))


def _untied(column: Column) -> bool:
    """A pile of equal values is a tight cluster, which a Gaussian mixture takes for a class."""
    return column.tied <= (0.9 if column.n_distinct >= 8 else 0.3)


def _draft(
    X: Any,
    y: Any,
    coupling: Any,
    blocks: Any,
    scaling: str,
    unlabeled_value: Any,
    label_sampling: str,
    class_prior: Any,
    suits_gaussian: Callable[[Column], bool],
) -> tuple[Spec, Training]:
    if not isinstance(label_sampling, str) or label_sampling not in _LABEL_SAMPLINGS:
        raise ValueError(
            f"label_sampling must be one of {_LABEL_SAMPLINGS}, not {label_sampling!r}."
        )
    coupling, blocks = check_coupling(coupling), check_blocks(blocks)
    schema, classes, training, n_empty = read_training(
        X, y, unlabeled_value, scaling, named_columns(blocks)
    )
    spec = Spec(
        schema,
        classes,
        label_counts=np.bincount(training.labeled().labels),
        n_unlabeled=len(training.raw) - training.n_labeled,
        n_empty=n_empty,
        blocks=tuple(assign(blocks, schema.columns, suits_gaussian)),
        coupling=coupling,
        # With known proportions the labelled counts add nothing, however they came about.
        by_class=label_sampling == "by_class" or class_prior is not None,
        class_prior=None if class_prior is None else read_class_prior(class_prior, classes),
    )
    return spec, training


def _finish(spec: Spec, training: Training) -> Spec:
    if spec.by_class and spec.class_prior is None and not (spec.modelled and spec.n_unlabeled):
        raise ValueError(
            "With label_sampling='by_class', only unlabeled rows and a feature model (a coupling "
            "above 0 and a generative column) can tell the class proportions. Pass "
            "class_prior={class: share}."
        )
    return spec.calibrated(training.raw)
