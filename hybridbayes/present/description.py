"""A model in words: what `print(model)` says, and a report's methods."""

import numpy as np

from ..model.coupling import describe_coupling
from ..model.families.family import Family
from ..model.screening import Screening
from ..model.spec import Spec
from ..printing import Section
from ..table.column import Column

_MOST_CLASSES_LISTED = 12
_N_EXTREMES = 3  # of more classes, so many are listed at each end
# A column of whole numbers may hold codes if it has few values, or more that count up from 0 or 1.
_MOST_CODES = 20
_MOST_NUMBERED_CODES = 100
_OVERRULE = (
    "Other columns are numbers. Pass columns={name: 'number', 'category', 'text', 'date', 'ignore' "
    "or its levels in order}."
)


def describe(spec: Spec, screening: Screening | None) -> list[Section]:
    """The rows, each column's block, the coupling and the priors."""
    return [
        ("Rows", _rows(spec)),
        ("Columns", _columns(spec)),
        ("Settings", _settings(spec, screening)),
        ("Priors", [(name, str(prior)) for name, prior in spec.priors.items()]),
    ]


def _rows(spec: Spec) -> list[tuple[str, str]]:
    per_class = _by_class(spec, spec.label_counts.round(1), ".10g")
    rows = [("labeled", f"{spec.n_labeled} ({per_class})"), ("unlabeled", str(spec.n_unlabeled))]
    if spec.n_empty:
        rows.append(("ignored", f"{spec.n_empty} empty unlabeled rows, or of weight 0"))
    return rows


def _columns(spec: Spec) -> list[tuple[str, str]]:
    columns = [(_block(family), ", ".join(map(str, family.names))) for family in spec.families]
    scaled = [column for family in spec.families if family.scaled for column in family.columns]
    codes = [_with_range(c) for c in scaled if c.name in spec.schema.numbers and _may_be_codes(c)]
    if codes:
        columns.append(("read as numbers", f"{', '.join(codes)}. If one is a code, overrule that."))
    by_heading: dict[str, list[str]] = {}
    for encoder in spec.schema.encoders:
        if not encoder.is_number:
            heading = encoder.heading if encoder.heading else encoder.kind
            by_heading.setdefault(heading, []).append(encoder.describe())
    columns += [(heading, ", ".join(names)) for heading, names in by_heading.items()]
    if spec.schema.ignored:
        ignored = ", ".join(f"{name} ({why})" for name, why in spec.schema.ignored)
        columns.append(("ignored", ignored))
    columns.append(("to overrule", _OVERRULE))
    return columns


def _block(family: Family) -> str:
    """Its name, with the options of its own."""
    options = vars(family.block).items()
    shown = [f"{k}={v!r}" for k, v in options if k not in ("columns", "name", "screen")]
    return f"{family.name} ({', '.join(shown)})" if shown else family.name


def _settings(spec: Spec, screening: Screening | None) -> list[tuple[str, str]]:
    settings = []
    if spec.statistics:
        settings.append(("coupling", describe_coupling(spec.coupling)))
        settings.append(("scaling", spec.schema.scaling))
    gathering = spec.gathering
    if gathering.by_class:
        settings.append(("labels", "say nothing about the class proportions"))
    if gathering.class_prior is not None:
        settings.append(("class prior", _by_class(spec, np.asarray(gathering.class_prior), ".3g")))
    if screening is not None and screening.correlation is not None:
        settings.append(("within-class correlation", str(screening.correlation)))
    if gathering.has_raters:
        settings.append(("raters", ", ".join(map(str, gathering.raters))))
    if gathering.order:
        settings.append(("order", " < ".join(map(str, spec.classes[spec.display_order]))))
    settings += [("belief", str(belief)) for belief in spec.beliefs]
    if gathering.positives_only:
        settings.append(("labels", "are on some of the positive rows, and on no other"))
    elif gathering.rules:
        rules = ", ".join(f"{gathering.raters[r]} ({spec.classes[k]})" for r, k in gathering.rules)
        settings.append(("rules", f"{rules}: each names one class, so its silence counts too"))
    if spec.added:
        settings.append(("added by you", ", ".join(spec.added)))
    if gathering.has_noise:
        settings.append(("label noise", str(gathering.label_noise)))
    if spec.has_own_weights and spec.statistics:
        settings.append(("smooth part", "on" if spec.smooth else "off"))
        tails = "Normal(0, 1)" if spec.weight_nu is None else f"Student-t({spec.weight_nu:g})"
        settings.append(("epsilon", tails))
    return settings


def _by_class(spec: Spec, values: np.ndarray, style: str) -> str:
    """Each class's value or, of many classes, the largest and the smallest."""
    entries = [f"{name}: {value:{style}}" for name, value in zip(spec.classes, values, strict=True)]
    if len(entries) <= _MOST_CLASSES_LISTED:
        return ", ".join(entries)
    if not np.ptp(values):
        return f"{values[0]:{style}} for each of {len(entries)} classes"
    entries = [entries[k] for k in np.argsort(-values, kind="stable")]
    between = f"{len(entries) - 2 * _N_EXTREMES} classes in between"
    return ", ".join([*entries[:_N_EXTREMES], between, *entries[-_N_EXTREMES:]])


def _may_be_codes(column: Column) -> bool:
    """Whether a numeric column's values might stand for categories."""
    if column.extent is None or not (column.whole and column.continuous):
        return False
    low, high = column.extent
    numbered = low in (0, 1) and high - low < column.n_distinct <= _MOST_NUMBERED_CODES
    return numbered or column.n_distinct <= _MOST_CODES


def _with_range(column: Column) -> str:
    assert column.extent is not None
    low, high = column.extent
    return f"{column.name} ({column.n_distinct} values, {low:.0f} to {high:.0f})"


def methods(spec: Spec, inference: str, n_draws: int, screened: bool) -> str:
    """A paragraph for a paper."""
    said = [
        f"A Bayesian classifier was fitted with hybridbayes to {spec.n_labeled} labeled and "
        f"{spec.n_unlabeled} unlabeled rows."
    ]
    if spec.modelled:
        blocks = ", ".join(f"{f.d} by a {type(f.block).__name__} block" for f in spec.modelled)
        said.append(
            f"Following Minka (2005), it has a model of the columns within each class ({blocks}), "
            "which learns from all rows, and is tied to the classifier by a coupling "
            f"({describe_coupling(spec.coupling)})."
        )
        if screened:
            said.append(
                "Columns that failed a test of their assumed distribution were left out of that "
                "model (Xue and Titterington, 2010)."
            )
    said += _parts_of_classifier(spec)
    if inference == "held":
        said.append("The amplitude of each part was held at an empirical Bayes estimate.")
    said += _assumptions(spec)
    sampler = "the No-U-Turn sampler"
    if inference != "nuts" and spec.modelled:
        sampler += ", with a Gaussian approximation of the columns' model"
    said.append(f"Results average over {n_draws} draws from {sampler}.")
    return " ".join(said)


def _parts_of_classifier(spec: Spec) -> list[str]:
    said = []
    if spec.has_own_weights and spec.statistics:
        said.append(
            "The classifier has a softmax regression of its own, with a prior that shrinks its "
            "weights."
        )
    if spec.smooth:
        said.append("Gaussian process terms let its boundaries curve.")
    said += dict.fromkeys(encoder.method for encoder in spec.schema.encoders if encoder.method)
    if spec.schema.grouped:
        said.append("Groups and rare levels have partly pooled intercepts.")
    if spec.gathering.order_matters:
        said.append("Neighbouring classes share strength through their order.")
    return said


def _assumptions(spec: Spec) -> list[str]:
    """What the user said of the labels, or put into the model."""
    gathering = spec.gathering
    said = []
    if gathering.has_noise:
        said.append("Labels were allowed to be wrong.")
    if gathering.has_raters:
        said.append("Each rater's errors were estimated.")
    if gathering.by_class:
        said.append("The labeled rows were taken to be gathered by class.")
    if gathering.positives_only:
        said.append("Only positive rows had labels, each with the same unknown chance.")
    if gathering.shares_are_known:
        said.append("The classes' shares were taken as known.")
    if spec.beliefs:
        said.append(f"The prior was 89% sure of {'; and '.join(map(str, spec.beliefs))}.")
    if spec.added:
        said.append(f"The analyst added {', '.join(spec.added)} to the model.")
    return said
