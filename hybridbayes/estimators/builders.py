"""`hybrid_model` and `jodig_model`: two ways to split the columns of the one core model."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ..arguments import check_fraction
from ..backend.blas import serial_blas
from ..labels.gathering import Gathering, check_label_sampling
from ..labels.rows import Rows, read_rows
from ..labels.training import read_labels
from ..model.beliefs import check_beliefs
from ..model.coupling import Coupling, check_coupling, is_learned
from ..model.evidence import check_label_noise
from ..model.families.assign import assign, check_blocks, keep_generative, named_columns
from ..model.joint import Joint
from ..model.parameters import complete
from ..model.priors import Prior
from ..model.screening import Screening, largest_correlation, screen, within_reach
from ..model.spec import Spec
from ..model.terms.curves import n_waves
from ..shapes.geometry import isolated
from ..shapes.text.kinds import TEXT_KINDS
from ..table.column import Column, nearly_empty
from ..table.quality.surprises import warn_about_far_cells
from ..table.schema import Schema
from ..table.table import Table
from ..table.weights import read_weights, warn_if_from_a_survey
from ..warn import warn
from .model import Model
from .options import JoDiGOptions, ModelOptions, builder_taking

# The share of a column's values that may be tied, if it is to go to the default Gaussian. A column
# of few distinct values is little but piles, so it is allowed less.
_MOST_TIED = 0.9
_MOST_TIED_OF_FEW_VALUES = 0.3
_FEW_VALUES = 8
_ROWS_SEARCHED_FOR_FAR_CELLS = 50_000
_ROUNDING = 1e-6  # of summed weights, which must not count as an unlabeled row


@builder_taking(ModelOptions)
def hybrid_model(X: Any, y: Any, *, sample_weight: Any = None, **options: Any) -> Model:
    """Build Minka's hybrid of a generative and a discriminative classifier.

    Parameters
    ----------
    X : table of shape (row, column)
        A pandas or Polars frame, an array or a list of rows. Cells may be missing. A list or
        Series of strings is one column of text, and a sparse matrix holds counts of words.
    y : array-like of shape (row,), or DataFrame with a column for each rater
        Labels. None, NaN, ``pd.NA`` and blank strings mark unlabeled rows. A set of classes
        means one of them.
    sample_weight : array-like of shape (row,), optional
        How many times each row counts. Survey weights go to the answers instead.
    coupling : float, "learn", "auto", Prior or Distance, default "learn"
        How tightly the classifier is tied to the feature model: 1 is generative and 0 is
        discriminative. With "learn" or a prior on [0, 1], the labels decide. "auto" is 1 if every
        row has a label and otherwise learned, and has no smooth part.
    blocks : list of Block, optional
        Which columns follow which family. Of those that no block names, continuous ones go to
        one Gaussian, unless many of their values are tied, and the rest are only conditioned on.
        A `Group` gives its column's levels an intercept each.
    scaling : {"power", "standardize"}, default "power"
        Standardise continuous columns, or also apply Yeo-Johnson.
    priors : dict of str to Prior, optional
        Replacements for any of ``model.priors``.
    unlabeled_value : scalar or None, default "auto"
        One more label that marks unlabeled rows, such as -1. "auto" refuses an ambiguous -1, and
        None makes it a class.
    label_sampling : {"random", "by_class", "positives"}, default "random"
        "by_class" says that so many rows of each class were labeled, so that their counts say
        nothing about the population. "positives" says that y is 1 or True on some of the
        positive rows, and missing on all others.
    class_prior : dict of class to float, optional
        The population's class proportions, if known.
    smooth : bool or "auto", default "auto"
        Whether boundaries may curve, along shapes found from all rows. "auto" lets them where
        the coupling is learned.
    label_noise : float, "learn" or Prior, default 0
        The chance that a label is some other class than the true one.
    keep_outliers : bool or list of columns, default False
        Believe cells that lie far outside the rest of their column, which otherwise count as
        the edge of its range, or as missing if they are codes.
    columns : dict, optional
        How to read a column where its cells mislead: "number", "category", "text", "date",
        "ignore", a list of its levels in order, a `Text` for a pretrained encoder, or a `Guess`
        for someone's guesses at the class.
    beliefs : list of OddsRatio, optional
        What you already know of some columns' effects.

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
    return build(X, y, ModelOptions(**options), sample_weight)


@builder_taking(JoDiGOptions)
def jodig_model(X: Any, y: Any, *, sample_weight: Any = None, **options: Any) -> Model:
    """Build Xue and Titterington's JoDiG: model only the columns that pass a test of their family.

    Parameters
    ----------
    X, y, sample_weight
        As in `hybrid_model`.
    alpha : float, default 0.01
        The chance that a column which meets its assumption is moved to the discriminative part.
    coupling : float, "auto", "learn", Prior or Distance, default "auto"
        As in `hybrid_model`. 1 is the paper's method, which unlabeled rows can ruin.
    blocks : list of Block, optional
        The assumptions to test. Continuous columns that no block names are tested as one Gaussian.
    scaling : {"standardize", "power"}, default "standardize"
        The tests see the scaled columns.
    priors, unlabeled_value, label_sampling, class_prior, smooth, label_noise, keep_outliers
        As in `hybrid_model`.
    columns, beliefs
        Likewise.

    Returns
    -------
    Model
        Its ``partition`` says where each column went, and why.
    """
    return build(X, y, JoDiGOptions(**options), sample_weight)


@serial_blas()
def build(
    X: Any, y: Any, options: ModelOptions, sample_weight: Any = None, *, picked: bool = False
) -> Model:
    """The model of the kind that the options are for. A campaign may have `picked` the labels."""
    draft, rows = _draft(X, y, options, sample_weight, picked)
    if isinstance(options, JoDiGOptions):
        spec, screening = _screened(draft, rows, options)
        return Model(Joint(spec, rows), screening, options)
    spec = complete(_calibrated(draft, rows), rows, options.priors)
    return Model(Joint(spec, rows), None, options)


def _screened(draft: Spec, rows: Rows, options: JoDiGOptions) -> tuple[Spec, Screening]:
    """The complete spec, in which only the columns that pass their tests are modelled."""
    alpha = check_fraction("alpha", options.alpha)
    draft = draft.calibrated(rows.raw)  # refuses values outside a support before they are tested
    named = named_columns(check_blocks(options.blocks))
    verdicts = screen(draft, rows.repeated[0], alpha, named)
    if options.coupling == "auto" and draft.coupling == 1:
        verdicts = within_reach(draft, verdicts, named)
    passed = [verdict.column for verdict in verdicts if verdict.block == "generative"]
    kept = keep_generative(draft.blocks, [verdict.column for verdict in verdicts], passed)
    spec = _calibrated(replace(draft, blocks=tuple(kept)), rows)
    spec = complete(spec, rows, options.priors, draft.families)

    correlation = largest_correlation(spec, rows)
    undiscounted = bool(spec.modelled) and not isinstance(spec.coupling, Prior)
    if undiscounted and correlation is not None and correlation.high:
        warn(
            "JoDiG takes the discriminative and generative columns to be independent within a "
            f"class, but their correlation reaches {correlation}. Their evidence is counted "
            'twice, so the probabilities may be too sure. Try coupling="learn".'
        )
    return spec, Screening(verdicts, correlation)


def read_table(X: Any, options: ModelOptions) -> Table:
    """X as a builder with these options reads it, which a builder takes in place of X."""
    wanted = named_columns(check_blocks(options.blocks))
    return Table(X, options.scaling, options.columns, options.keep_outliers, wanted, TEXT_KINDS)


def _draft(
    X: Any, y: Any, options: ModelOptions, sample_weight: Any, picked: bool
) -> tuple[Spec, Rows]:
    """The rows, and a spec that still lacks its priors and constants."""
    sampling = check_label_sampling(options.label_sampling)
    table = X if isinstance(X, Table) else read_table(X, options)
    counts = read_weights(table.given, sample_weight, "sample_weight")
    positives_only = sampling == "positives"
    if positives_only and (counts is not None or options.label_noise):
        raise ValueError(
            "label_sampling='positives' takes no sample_weight or label_noise, since a positive "
            "that was missed could not be told from those."
        )
    labels = read_labels(table.given, y, options.unlabeled_value, positives_only)
    schema, rows = read_rows(table, labels, counts, options.coupling != 0)
    if counts is not None:
        warn_if_from_a_survey(counts, schema.features)
    label_counts = rows.times[: rows.n_labeled] @ rows.votes
    n_unlabeled = math.ceil(rows.times.sum() - label_counts.sum() - _ROUNDING)
    coupling = check_coupling(options.coupling, n_unlabeled > 0)
    smooth = _check_smooth(options.smooth, coupling, auto_coupling=options.coupling == "auto")
    if not schema.features:  # a text's own models are weighed by their amplitudes
        coupling = 0.0
        smooth = False
    unsuited = _unsuited_to_gaussian(schema, rows, screened=isinstance(options, JoDiGOptions))
    blocks = assign(check_blocks(options.blocks), schema.features, lambda c: c not in unsuited)
    noise = check_label_noise(options.label_noise, len(labels.classes), len(labels.raters))
    spec = Spec(
        schema,
        labels.classes,
        label_counts=label_counts,
        n_unlabeled=n_unlabeled,
        n_empty=len(table.frame) - len(rows.raw),
        blocks=tuple(blocks),
        coupling=coupling,
        gathering=Gathering.of(labels, sampling, options.class_prior, noise, picked),
        smooth=smooth,
        waves=n_waves(schema, len(labels.classes)) if smooth else 0,
        beliefs=check_beliefs(options.beliefs, schema, labels.classes.tolist(), coupling),
    )
    return spec, rows


def _unsuited_to_gaussian(schema: Schema, rows: Rows, screened: bool) -> set[Column]:
    """The columns that the default block leaves out. JoDiG leaves their shape to its tests."""
    unsuited = {
        column for encoder in schema.encoders if not encoder.clusters for column in encoder.columns
    }
    unsuited |= {c for c, x in zip(schema.columns, rows.raw.T, strict=True) if nearly_empty(x)}
    if not screened:
        unsuited |= {schema.columns[j] for j in isolated(schema, rows.raw)}
        unsuited |= set(filter(_has_many_ties, schema.features))
    return unsuited


def _has_many_ties(column: Column) -> bool:
    """A pile of equal values is a tight cluster, which a Gaussian mixture takes for a class."""
    most_tied = _MOST_TIED_OF_FEW_VALUES if column.n_distinct < _FEW_VALUES else _MOST_TIED
    return column.tied > most_tied


def _check_smooth(smooth: Any, coupling: Coupling, auto_coupling: bool) -> bool:
    """Whether the model has a smooth part."""
    if isinstance(smooth, str) and smooth == "auto":
        return is_learned(coupling) and not auto_coupling
    if not isinstance(smooth, bool | np.bool_):
        raise ValueError(f"smooth must be True, False or 'auto', not {smooth!r}.")
    if smooth and coupling == 1:
        raise ValueError(
            "smooth=True needs a coupling below 1: at coupling=1 the classifier is the feature "
            "model's, with no part of its own. Use coupling='learn'."
        )
    return bool(smooth)


def _calibrated(spec: Spec, rows: Rows) -> Spec:
    """With its blocks settled, check the spec against the rows and learn their constants."""
    if spec.gathering.shares_from_clusters and not (spec.modelled and spec.n_unlabeled):
        raise ValueError(
            "With label_sampling='by_class', only unlabeled rows and a feature model (a coupling "
            "above 0 and a generative column) can tell the class proportions. Pass "
            "class_prior={class: share}."
        )
    if spec.gathering.by_class and not spec.label_counts.all():
        raise ValueError(
            "With label_sampling='by_class' or a class_prior, every class needs a label."
        )
    fragile: set[Hashable] = set()  # where no learned coupling can discount a far cell's pull
    if not is_learned(spec.coupling):
        fragile = {name for family in spec.modelled if family.scaled for name in family.names}
    some = rows.shortened(_ROWS_SEARCHED_FOR_FAR_CELLS)
    warn_about_far_cells(spec.schema.columns, some.raw, some.classes, fragile)
    return spec.calibrated(rows.for_moments(spec.schema))
