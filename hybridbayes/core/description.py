"""What `print(model)` says."""

from ..data.column import Column
from ..data.display import Section
from ..data.encoders.number import Number
from .coupling import describe_coupling
from .screening import Screening
from .spec import Spec

_KINDS = {
    "category": "categories",
    "group": "groups",
    "pooled": "pooled levels",
    "date": "dates",
    "pretrained": "text",
}
_OVERRULE = (
    "Other columns are numbers. Pass columns={name: 'number', 'category', 'text', 'date', 'ignore' "
    "or its levels in order}."
)


def describe(spec: Spec, screening: Screening | None) -> list[Section]:
    """The rows, each column's block, the coupling and the priors."""
    per_class = ", ".join(
        f"{c}: {n:.10g}" for c, n in zip(spec.classes, spec.label_counts.round(1), strict=True)
    )
    rows = [
        ("labeled", f"{spec.n_labeled} ({per_class})"),
        ("unlabeled", str(spec.n_unlabeled)),
    ]
    if spec.n_empty:
        rows.append(("ignored", f"{spec.n_empty} empty unlabeled rows"))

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
            kinds.setdefault(_KINDS.get(encoder.kind, encoder.kind), []).append(encoder.describe())
    columns += [(kind, ", ".join(names)) for kind, names in kinds.items()]
    if spec.schema.ignored:
        ignored = ", ".join(f"{name} ({why})" for name, why in spec.schema.ignored)
        columns.append(("ignored", ignored))
    columns.append(("to overrule", _OVERRULE))

    settings = [("coupling", describe_coupling(spec.coupling)), ("scaling", spec.schema.scaling)]
    settings = settings if spec.statistics else []
    if spec.by_class:
        settings.append(("labels", "say nothing about the class proportions"))
    if spec.class_prior is not None:
        shares = zip(spec.classes, spec.class_prior, strict=True)
        settings.append(("class prior", ", ".join(f"{c}: {share:.3g}" for c, share in shares)))
    if screening is not None and screening.correlation is not None:
        settings.append(("within-class correlation", str(screening.correlation)))
    if spec.raters:
        settings.append(("raters", ", ".join(map(str, spec.raters))))
    if spec.rules:
        rules = ", ".join(f"{spec.raters[r]} ({spec.classes[k]})" for r, k in spec.rules)
        settings.append(("rules", f"{rules}: each names one class, so its silence counts too"))
    if spec.added:
        settings.append(("added by you", ", ".join(spec.added)))
    if spec.label_noise:
        settings.append(("label noise", str(spec.label_noise)))
    if spec.has_own_weights and spec.statistics:
        settings.append(("smooth part", "on" if spec.smooth else "off"))
        tails = "Normal(0, 1)" if spec.weight_nu is None else f"Student-t({spec.weight_nu:g})"
        settings.append(("epsilon", tails))

    priors = [(name, str(prior)) for name, prior in spec.priors.items()]
    return [("Rows", rows), ("Columns", columns), ("Settings", settings), ("Priors", priors)]


def _as_code(column: Column) -> str:
    """The name and range of a numeric column whose values might stand for categories, or ""."""
    if column.extent is None or not (column.whole and column.continuous):
        return ""
    low, high = column.extent
    numbered = low in (0, 1) and high - low < column.n_distinct <= 100
    if column.n_distinct > 20 and not numbered:
        return ""
    return f"{column.name} ({column.n_distinct} values, {low:.0f} to {high:.0f})"
