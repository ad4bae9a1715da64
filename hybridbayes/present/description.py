"""A model in words: what `print(model)` says, and a report's methods."""

import numpy as np

from ..model.coupling import describe_coupling
from ..model.screening import Screening
from ..model.spec import Spec
from ..printing import Section
from ..shapes.text.topics import Words
from ..table.column import Column
from ..table.encoders.dates import Date
from ..table.encoders.number import Number

_KINDS = {
    "category": "categories",
    "group": "groups",
    "pooled": "pooled levels",
    "date": "dates",
}
_MOST_LISTED = 12  # classes
_N_EXTREMES = 3
_OVERRULE = (
    "Other columns are numbers. Pass columns={name: 'number', 'category', 'text', 'date', 'ignore' "
    "or its levels in order}."
)


def describe(spec: Spec, screening: Screening | None) -> list[Section]:
    """The rows, each column's block, the coupling and the priors."""
    per_class = _by_class(spec, spec.label_counts.round(1), ".10g")
    rows = [("labeled", f"{spec.n_labeled} ({per_class})"), ("unlabeled", str(spec.n_unlabeled))]
    if spec.n_empty:
        rows.append(("ignored", f"{spec.n_empty} empty unlabeled rows, or of weight 0"))

    columns = []
    for family in spec.families:
        options = vars(family.block).items()
        shown = [f"{k}={v!r}" for k, v in options if k not in ("columns", "name", "screen")]
        kind = f" ({', '.join(shown)})" if shown else ""
        columns.append((family.name + kind, ", ".join(map(str, family.names))))
    numbers = {e.name for e in spec.schema.encoders if isinstance(e, Number)}
    scaled = [
        c for family in spec.families if family.scaled for c in family.columns if c.name in numbers
    ]
    if codes := list(filter(None, map(_as_code, scaled))):
        columns.append(("read as numbers", f"{', '.join(codes)}. If one is a code, overrule that."))
    kinds: dict[str, list[str]] = {}
    for encoder in spec.schema.encoders:
        if not isinstance(encoder, Number):
            kind = "text" if isinstance(encoder, Words) else _KINDS.get(encoder.kind, encoder.kind)
            kinds.setdefault(kind, []).append(encoder.describe())
    columns += [(kind, ", ".join(names)) for kind, names in kinds.items()]
    if spec.schema.ignored:
        ignored = ", ".join(f"{name} ({why})" for name, why in spec.schema.ignored)
        columns.append(("ignored", ignored))
    columns.append(("to overrule", _OVERRULE))

    settings = [("coupling", describe_coupling(spec.coupling)), ("scaling", spec.schema.scaling)]
    settings = settings if spec.statistics else []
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

    priors = [(name, str(prior)) for name, prior in spec.priors.items()]
    return [("Rows", rows), ("Columns", columns), ("Settings", settings), ("Priors", priors)]


def _by_class(spec: Spec, values: np.ndarray, style: str) -> str:
    """Each class's value or, of many classes, the largest and the smallest."""
    entries = [f"{name}: {value:{style}}" for name, value in zip(spec.classes, values, strict=True)]
    if len(entries) <= _MOST_LISTED:
        return ", ".join(entries)
    if not np.ptp(values):
        return f"{values[0]:{style}} for each of {len(entries)} classes"
    entries = [entries[k] for k in np.argsort(-values, kind="stable")]
    between = f"{len(entries) - 2 * _N_EXTREMES} classes in between"
    return ", ".join([*entries[:_N_EXTREMES], between, *entries[-_N_EXTREMES:]])


def _as_code(column: Column) -> str:
    """The name and range of a numeric column whose values might stand for categories, or ""."""
    if column.extent is None or not (column.whole and column.continuous):
        return ""
    low, high = column.extent
    numbered = low in (0, 1) and high - low < column.n_distinct <= 100
    if column.n_distinct > 20 and not numbered:
        return ""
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
    gathering = spec.gathering
    optional = {
        "Columns that failed a test of their assumed distribution were left out of that model (Xue "
        "and Titterington, 2010).": screened and spec.modelled,
        "The classifier has a softmax regression of its own, with a prior that shrinks its "
        "weights.": spec.has_own_weights and spec.statistics,
        "Gaussian process terms let its boundaries curve.": spec.smooth,
        "Texts enter through their topics and models of their words.": any(
            isinstance(e, Words) for e in spec.schema.encoders
        ),
        "Dates enter through a trend and cycles.": any(
            isinstance(e, Date) for e in spec.schema.encoders
        ),
        "Groups and rare levels have partly pooled intercepts.": spec.schema.grouped,
        "Neighbouring classes share strength through their order.": gathering.order_matters,
        "The amplitude of each part was held at an empirical Bayes estimate.": inference == "held",
        "Labels were allowed to be wrong.": gathering.has_noise,
        "Each rater's errors were estimated.": gathering.has_raters,
        "The labeled rows were taken to be gathered by class.": gathering.by_class,
        "Only positive rows had labels, each with the same unknown "
        "chance.": gathering.positives_only,
        "The classes' shares were taken as known.": gathering.shares_are_known,
        f"The prior was 89% sure of {'; and '.join(map(str, spec.beliefs))}.": spec.beliefs,
        f"The analyst added {', '.join(spec.added)} to the model.": spec.added,
    }
    approximated = inference != "nuts" and bool(spec.modelled)
    approximate = ", with a Gaussian approximation of the columns' model" * approximated
    said += [sentence for sentence, holds in optional.items() if holds]
    return " ".join(
        [*said, f"Results average over {n_draws} draws from the No-U-Turn sampler{approximate}."]
    )
