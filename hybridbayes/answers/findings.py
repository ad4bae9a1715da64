"""The slower half of a diagnosis: what there is to say about the model, beyond its chains."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..backend.blas import serial_blas
from ..core.coupling import is_learned
from ..core.joint import Joint
from ..data.rows import some_rows
from ..data.table import writable_index
from ..inference.rivals import TooLargeError, find_rival
from ..posterior.convergence import feature_mixing
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from .clusters import find_cluster
from .review import n_implausible, n_probably_wrong, true_classes

# The work that the search for other modes may take when it is asked for, and before a save.
ON_REQUEST, ON_SAVING = 4e9, 2e8

_MOST_LABELS = 1000  # that a note looks at
_ROW_NAMES = " Start with the rows "

_PARTS = {
    "features": "feature model",
    "linear": "linear part",
    "smooth": "smooth part",
    "groups": "groups",
}


def contradiction(posterior: Posterior) -> str | None:
    """θ′ alone misses many more labels than it expects to."""
    rows = posterior.rows.take(np.flatnonzero(posterior.rows.classes >= 0))
    if not (posterior.spec.modelled and rows.n_labeled):
        return None
    p = posterior.thin(200).probabilities(rows.raw, "features")
    wrong = (p.argmax(axis=1) != rows.classes).mean(axis=0).sum()
    doubt = 1 - p.max(axis=1).mean(axis=0)
    if wrong < 0.15 * len(doubt) or wrong < doubt.sum() + 2 * np.sqrt(doubt @ (1 - doubt)) + 1:
        return None
    advice = (
        "The learned coupling discounts them. Try other blocks"
        if is_learned(posterior.spec.coupling)
        else "A fixed coupling does not discount them. Try coupling='learn' or other blocks"
    )
    if posterior.spec.shares_from_clusters:
        advice = (
            "The population's class shares come from them whatever the coupling, so all "
            "probabilities may be far off. Pass class_prior=. Or try other blocks"
        )
    return (
        f"The feature model's clusters contradict about {wrong:.0f} of the {len(doubt)} labels, "
        f"where it expects to miss {doubt.sum():.0f}. The clusters are not the classes, so "
        f"unlabeled rows may mislead. {advice}, and hb.compare_unlabeled."
    )


def cluster_shares(posterior: Posterior) -> str | None:
    """θ′'s clusters have other sizes than the classes have among random labels."""
    spec, raw = posterior.spec, posterior.rows.raw
    if not spec.modelled or spec.by_class:
        return None
    clusters = posterior.thin(100).mean(some_rows(raw, 1000), "features").mean(axis=0)
    labels, n = spec.label_counts / spec.n_labeled, spec.n_labeled
    gaps = np.abs(clusters - labels)
    sure = gaps > 3 * np.sqrt(clusters * (1 - clusters) / n) + 0.5 / n
    k = int((gaps * sure).argmax())
    if not sure[k] or gaps[k] < 0.1:
        return None
    name = "beta" if spec.conditioned else "class_proportions"
    return (
        f"The feature model gives its cluster for {spec.classes.tolist()[k]!r} {clusters[k]:.0%} "
        f"of the rows, but that class has {labels[k]:.0%} of the labels. So {name} describes "
        "clusters and not classes: take shares from prevalence(). If you chose how many rows of "
        "each class to label, pass label_sampling='by_class'."
    )


def repeated_labels(posterior: Posterior) -> str | None:
    """Copies of a labeled row count as fresh evidence."""
    rows = posterior.rows
    cells = np.nan_to_num(rows.raw[: rows.n_labeled], nan=np.inf)
    copies = len(cells) - len(np.unique(np.column_stack([cells, rows.labeled().labels]), axis=0))
    # With few possible rows, as with a handful of categories, repeats come by chance.
    patterns = sum(np.log(1 / column.tied) for column in posterior.spec.schema.features)
    by_chance = len(cells) ** 2 / 2 * np.exp(-patterns)
    if copies < max(3, len(cells) / 5, 3 * by_chance):
        return None
    return (
        f"{copies} of the {len(cells)} labeled rows repeat another, label and all. Each counts as "
        "new evidence, so if they are copies (from a join or from oversampling), the fit is too "
        "sure and evaluate() too kind. Drop the copies."
    )


def unlabeled_cluster(posterior: Posterior) -> str | None:
    """A part of the table has too few labels for chance."""
    cluster = find_cluster(posterior)
    if cluster is None:
        return None
    names = ", ".join(repr(name) for name in writable_index(cluster.typical.index).tolist())
    return (
        f"About {cluster.n_unlabeled} unlabeled rows lie together, with "
        f"{cluster.n_labels or 'none'} of the labels where chance would put "
        f"{cluster.expected:.0f}. They may be a class that no label shows, or the labels may come "
        "from one corner of the table. Their probabilities are guesses, however sure they look. "
        f"Label some of them: suggest_labels goes there first.{_ROW_NAMES}{names}."
    )


def wrong_labels(posterior: Posterior) -> str | None:
    """Some labels go against what the others say."""
    spec, settled = posterior.spec, np.flatnonzero(posterior.rows.classes >= 0)
    if spec.raters or not len(settled):  # that raters err is no news
        return None
    rows = posterior.rows.take(some_rows(settled, _MOST_LABELS))
    p = true_classes(Posterior(Joint(spec, rows), posterior.idata, 1000))
    count = n_probably_wrong(p, rows.labels) if spec.label_noise else n_implausible(p, rows.labels)
    if not count:
        return None
    found = f"{count} of the {len(p)} labels{' checked' if len(p) < len(settled) else ''}"
    advice = (
        "The fit discounts such labels, but correcting them is better."
        if spec.label_noise
        else "The fit believes every label. Correct any that are wrong, or set label_noise='learn'."
    )
    return f"{found} {'looks' if count == 1 else 'look'} wrong: see review_labels(). {advice}"


def without_row_names(diagnosis: Diagnosis) -> Diagnosis:
    """For a file without training rows, whose names may identify people."""
    notes = tuple((topic, text.partition(_ROW_NAMES)[0]) for topic, text in diagnosis.notes)
    return replace(diagnosis, notes=notes)


# By topic. Each gives its note, or None if it finds nothing.
NOTES: dict[str, Callable[[Posterior], str | None]] = {
    "unlabeled cluster": unlabeled_cluster,
    "wrong labels": wrong_labels,
    "contradiction": contradiction,
    "cluster shares": cluster_shares,
    "repeated labels": repeated_labels,
}


@serial_blas()
def examine(posterior: Posterior, diagnosis: Diagnosis, most_work: float) -> Diagnosis:
    """Add the notes, the logits' sources and θ′'s mixing to the checks of the chains."""
    notes = {topic: find(posterior) for topic, find in NOTES.items()}
    diagnosis = replace(diagnosis, logit_shares=_logit_shares(posterior), rivals_sought=True)
    if posterior.spec.modelled:
        rhat, ess = feature_mixing(posterior)
        diagnosis = replace(diagnosis, feature_rhat=rhat, feature_ess=ess)
        try:
            notes = {"other mode": _describe(find_rival(posterior, most_work), diagnosis)} | notes
        except TooLargeError:
            diagnosis = replace(diagnosis, rivals_sought=False)
    return replace(diagnosis, notes=tuple((topic, text) for topic, text in notes.items() if text))


def _describe(rival: tuple[float, float] | None, diagnosis: Diagnosis) -> str | None:
    if rival is None:
        return None
    lead, change = rival
    look = "" if "init='dispersed'" in diagnosis.in_force else ", or look with init='dispersed'"
    return (
        f"The posterior has another mode, with a log mass {abs(lead):.1f} "
        f"{'above' if lead > 0 else 'below'} the sampled one's, which would move predicted "
        f"probabilities by {change:.2f} on average. The draws leave it out, so they are too sure. "
        f"Label more rows{look}."
    )


def _logit_shares(posterior: Posterior) -> tuple[tuple[str, float], ...]:
    """Each term's sd over the rows, of its posterior mean, as a share of the sum of those."""
    few, raw = posterior.thin(200), posterior.rows.raw
    raw, spreads = some_rows(raw, 500), {}
    for term in posterior.joint.predictor.terms:
        if term.in_sample:
            logits = few.logits(raw, (term.name,)).mean(axis=0)
            spread = np.sqrt((logits - logits.mean(axis=0)).var(axis=1).sum())
            spreads[_PARTS.get(term.name, term.name)] = float(spread)
    total = sum(spreads.values()) or 1.0
    return tuple(sorted(((name, s / total) for name, s in spreads.items()), key=lambda p: -p[1]))
