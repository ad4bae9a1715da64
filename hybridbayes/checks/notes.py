"""The notes of a diagnosis: what there is to say about the model, beyond its chains."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ..labels.rows import Rows
from ..model.coupling import is_learned
from ..model.joint import Joint
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior, softmax
from ..shapes.copies import copies
from ..table.frames import writable_index
from ..table.quality.limits import outside
from ..table.subsets import some_rows
from .clusters import find_cluster
from .review import n_implausible, n_probably_wrong, true_classes

# A note needs means to a percent or so, which a sample of the rows and draws gives.
_MOST_LABELS_CHECKED = 1000
_ROWS_FOR_SHARES = 1000
_DRAWS_FOR_SHARES = 100
_DRAWS_FOR_MISSES = 200
_DRAWS_FOR_REVIEW = 1000  # more, since leaving a label out reweights them

_MANY_MISSES = 0.15  # of the labels
_MANY_MISSES_IF_NOISY = 0.3  # where labels may be wrong, some misses are expected
_MOST_EXCESS_LOSS = 0.1  # the log loss on its own labels, beyond what a fit expects
_MOST_OVERLAP = 0.2  # the share of rows between clusters, over the smallest cluster's
_LEAST_SHARE_GAP = 0.1  # between a cluster's share and its class's, to be worth a note
_FEWEST_REPEATS = 3  # a few labeled rows may be alike by chance
_LEAST_REPEATED_SHARE = 0.2
_MOST_MASS_OUTSIDE_BELIEF = 0.85  # of the posterior, where the prior had 0.11

_BEFORE_ROW_NAMES = " Start with the rows "


class Note(NamedTuple):
    """What was found, and whether it calls the fit into doubt."""

    text: str
    serious: bool = False


def _misses(posterior: Posterior, rows: Rows) -> tuple[float, np.ndarray]:
    """How many labels go against the feature model, and each row's chance of doing so."""

    def miss_and_doubt(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
        p = softmax(odds)
        return np.stack([p.argmax(axis=1) != classes, 1 - p.max(axis=1)]).mean(axis=1)

    few = posterior.first_naming().thin(_DRAWS_FOR_MISSES)
    missed, doubt = few.reduce(miss_and_doubt, rows.raw, "features", along=rows.classes)
    return missed.sum(), doubt


def _settled(posterior: Posterior) -> Rows:
    """The rows whose labels can be held against the model. Positives alone cannot."""
    settled = (posterior.rows.classes >= 0) & posterior.spec.gathering.covers_every_class
    return posterior.rows.take(some_rows(np.flatnonzero(settled), _MOST_LABELS_CHECKED))


def contradiction(posterior: Posterior) -> Note | None:
    """The feature model alone misses many more labels than it expects to."""
    spec = posterior.spec
    rows = _settled(posterior)
    if not (spec.modelled and rows.n_labeled):
        return None
    wrong, doubt = _misses(posterior, rows)
    p = posterior.thin(_DRAWS_FOR_MISSES).mean(rows.raw, "sample").clip(1e-12)
    loss = -np.log(p[range(len(p)), rows.classes]).mean()
    expected_loss = special.entr(p).sum() / len(p)
    baseline_loss = stats.entropy(np.bincount(rows.classes))  # of the class shares alone
    if is_learned(spec.coupling):
        harmed = False
    elif spec.gathering.may_be_wrong:
        harmed = wrong > _MANY_MISSES_IF_NOISY * len(p)
    else:
        harmed = loss > expected_loss + _MOST_EXCESS_LOSS
    many = wrong >= _MANY_MISSES * len(doubt) or (harmed and loss > baseline_loss)
    sd_by_chance = np.sqrt(doubt @ (1 - doubt))
    beyond_chance = wrong >= doubt.sum() + 2 * sd_by_chance + 1
    if not (many and beyond_chance):
        return None
    advice = (
        "The learned coupling discounts them. Try other blocks"
        if is_learned(spec.coupling)
        else "A fixed coupling does not discount them. Try coupling='learn' or other blocks"
    )
    return Note(
        f"The feature model's clusters contradict about {wrong:.0f} of the {len(doubt)} labels, "
        f"where it expects to miss {doubt.sum():.0f}. The clusters are not the classes, so "
        f"unlabeled rows may mislead. {advice}, and hb.compare_unlabeled.",
        serious=bool(harmed),
    )


def unknown_shares(posterior: Posterior) -> Note | None:
    """With labels gathered by class, only clusters that plainly are the classes give the shares."""
    if not posterior.spec.gathering.shares_from_clusters:
        return None
    raw = some_rows(posterior.rows.raw, _ROWS_FOR_SHARES)
    p = posterior.thin(_DRAWS_FOR_SHARES).mean(raw)
    overlap = 1 - p.max(axis=1).mean()
    wrong, _ = _misses(posterior, _settled(posterior))
    if wrong < 1 and overlap < _MOST_OVERLAP * p.mean(axis=0).min():
        return None
    return Note(
        "With label_sampling='by_class' and no class_prior, the population's shares come from the "
        "feature model's clusters alone, and these overlap or contradict the labels. So shares and "
        "probabilities may be far off. Fit with class_prior=, or label rows at random.",
        serious=True,
    )


def cluster_shares(posterior: Posterior) -> Note | None:
    """The feature model's clusters have other sizes than the classes have among random labels."""
    spec = posterior.spec
    if not spec.modelled or not spec.gathering.counts_show_shares:
        return None
    few = posterior.first_naming().thin(_DRAWS_FOR_SHARES)
    raw = some_rows(posterior.rows.raw, _ROWS_FOR_SHARES)
    clusters = few.mean(raw, "features").mean(axis=0)
    labels = spec.label_counts / spec.n_labeled
    gaps = np.abs(clusters - labels)
    standard_error = np.sqrt(clusters * (1 - clusters) / spec.n_labeled)
    beyond_chance = gaps > 3 * standard_error + 0.5 / spec.n_labeled  # half a label, for continuity
    k = int((gaps * beyond_chance).argmax())
    if not beyond_chance[k] or gaps[k] < _LEAST_SHARE_GAP:
        return None
    name = "beta" if spec.conditioned else "class_proportions"
    return Note(
        f"The feature model gives its cluster for {spec.classes.tolist()[k]!r} {clusters[k]:.0%} "
        f"of the rows, but that class has {labels[k]:.0%} of the labels. So {name} describes "
        "clusters and not classes: take shares from prevalence(). If you chose how many rows of "
        "each class to label, pass label_sampling='by_class'."
    )


def repeated_labels(posterior: Posterior) -> Note | None:
    """Copies of a labeled row count as fresh evidence."""
    rows = posterior.rows.shortened(_MOST_LABELS_CHECKED, _MOST_LABELS_CHECKED)
    codes = copies(posterior.spec.schema, rows)
    distinct = set(zip(codes, rows.labeled().labels, strict=True))
    repeats = len(codes) - len(distinct)
    if repeats < _FEWEST_REPEATS or repeats / len(codes) < _LEAST_REPEATED_SHARE:
        return None
    return Note(
        f"{repeats} of the {len(codes)} labeled rows repeat another, or nearly, label and all. "
        "Each counts as new evidence, so the fit is too sure. Drop copies from a join or from "
        "oversampling. For repeated visits, add an hb.Group.",
        serious=not posterior.spec.schema.grouped,
    )


def contradicted_belief(posterior: Posterior) -> Note | None:
    """The labels have moved an odds ratio out of the range that it was given."""
    found = []
    for j, belief in enumerate(posterior.spec.beliefs):
        ratios = np.exp(posterior.draws["belief"][:, j])
        if outside(ratios, belief.between).mean() > _MOST_MASS_OUTSIDE_BELIEF:
            found.append(f"{belief}, where they say about {np.median(ratios):.2g}")
    if not found:
        return None
    return Note(f"The labels contradict your belief in {'; and '.join(found)}. Check its unit.")


def additions(posterior: Posterior) -> Note | None:
    """A saved fit keeps the effect of what the user added, and not its definition."""
    if names := ", ".join(map(repr, posterior.joint.recorded.added)):
        return Note(
            f"{names}, which you added to the model, shaped these draws. A saved fit does not keep "
            "such definitions, so add them again before you sample a loaded model."
        )
    return None


def unlabeled_cluster(posterior: Posterior, plain: bool = False) -> Note | None:
    """A part of the table has too few labels for chance. A `plain` one has none, and lies apart."""
    cluster = find_cluster(posterior)
    if cluster is None:
        return None
    if plain and (cluster.n_labels or not cluster.apart):
        return None
    n_labels = cluster.n_labels if cluster.n_labels else "none"
    names = ", ".join(repr(name) for name in writable_index(cluster.typical.index).tolist())
    return Note(
        f"About {cluster.n_unlabeled} unlabeled rows lie together, with "
        f"{n_labels} of the labels where chance would put "
        f"{cluster.expected:.0f}. They may be a class that no label shows, or the labels may come "
        "from one corner of the table. Their probabilities are guesses, however sure they look. "
        f"Label some of them: suggest_labels goes there first.{_BEFORE_ROW_NAMES}{names}.",
        serious=True,
    )


def wrong_labels(posterior: Posterior) -> Note | None:
    """Some labels go against what the others say."""
    spec = posterior.spec
    rows = _settled(posterior)
    if spec.gathering.has_raters or not rows.n_labeled:  # that raters err is no news
        return None
    p = true_classes(Posterior(Joint(spec, rows), posterior.idata, _DRAWS_FOR_REVIEW))
    discounted = spec.gathering.may_be_wrong
    count = n_probably_wrong(p, rows.labels) if discounted else n_implausible(p, rows.labels)
    if not count:
        return None
    labels = "labels checked" if len(p) == _MOST_LABELS_CHECKED else "labels"
    look = "looks" if count == 1 else "look"
    advice = (
        "The fit discounts such labels, but correcting them is better."
        if discounted
        else "The fit believes every label. Correct any that are wrong, or set label_noise='learn'."
    )
    return Note(f"{count} of the {len(p)} {labels} {look} wrong: see review_labels(). {advice}")


def without_row_names(diagnosis: Diagnosis) -> Diagnosis:
    """For a report, or a file without training rows, whose names may identify people."""
    notes = tuple((topic, text.partition(_BEFORE_ROW_NAMES)[0]) for topic, text in diagnosis.notes)
    return replace(diagnosis, notes=notes)


# By topic. Each gives its note, or None if it finds nothing.
NOTES: dict[str, Callable[[Posterior], Note | None]] = {
    "contradiction": contradiction,
    "unknown shares": unknown_shares,
    "unlabeled cluster": unlabeled_cluster,
    "wrong labels": wrong_labels,
    "cluster shares": cluster_shares,
    "repeated labels": repeated_labels,
    "belief": contradicted_belief,
    "additions": additions,
}
