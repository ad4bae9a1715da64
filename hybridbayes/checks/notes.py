"""The slower half of a diagnosis: what there is to say about the model, beyond its chains."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..backend.blas import serial_blas
from ..inference.cost import affords_search
from ..labels.rows import Rows
from ..model.coupling import is_learned
from ..model.joint import Joint
from ..posterior.convergence import feature_mixing
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior, softmax
from ..shapes.copies import copies
from ..table.frames import writable_index
from ..table.quality.limits import outside
from ..table.subsets import some_rows
from ..warn import warn
from .clusters import find_cluster
from .other_mode import find_rival
from .review import n_implausible, n_probably_wrong, true_classes

_MOST_LABELS = 1000  # that a note looks at
_TOO_SURE = 0.1  # the log loss on its own labels, beyond what a fit expects
_CLEAN = 0.2  # the share of rows between clusters, over the smallest cluster's
_ROW_NAMES = " Start with the rows "

_PARTS = {
    "features": "feature model",
    "linear": "linear part",
    "smooth": "smooth part",
    "curves": "curves",
    "groups": "groups",
    "encoded": "texts and dates",
}


class Note(NamedTuple):
    """What was found, and whether it calls the fit into doubt."""

    text: str
    serious: bool = False


def _misses(posterior: Posterior, rows: Rows, view: str) -> tuple[float, np.ndarray]:
    """How many labels go against these probabilities, and each row's chance of doing so."""

    def miss_and_doubt(odds: np.ndarray, classes: np.ndarray) -> np.ndarray:
        p = softmax(odds)
        return np.stack([p.argmax(axis=1) != classes, 1 - p.max(axis=1)]).mean(axis=1)

    few = posterior.first_naming().thin(200)
    missed, doubt = few.reduce(miss_and_doubt, rows.raw, view, along=rows.classes)
    return missed.sum(), doubt


def _settled(posterior: Posterior) -> Rows:
    """The rows whose labels can be held against the model. Positives alone cannot."""
    settled = (posterior.rows.classes >= 0) & posterior.spec.gathering.covers_every_class
    return posterior.rows.take(some_rows(np.flatnonzero(settled), _MOST_LABELS))


def contradiction(posterior: Posterior) -> Note | None:
    """θ′ alone misses many more labels than it expects to."""
    spec, rows = posterior.spec, _settled(posterior)
    if not (spec.modelled and rows.n_labeled):
        return None
    wrong, doubt = _misses(posterior, rows, "features")
    p = posterior.thin(200).mean(rows.raw, "sample").clip(1e-12)
    loss = -np.log(p[range(len(p)), rows.classes]).mean()
    shares = np.bincount(rows.classes) / len(p)
    noisy = spec.gathering.may_be_wrong  # then some misses are expected
    harmed = wrong > 0.3 * len(p) if noisy else loss > special.entr(p).sum() / len(p) + _TOO_SURE
    harmed &= not is_learned(spec.coupling)
    many = wrong >= 0.15 * len(doubt) or (harmed and loss > special.entr(shares).sum())
    if not many or wrong < doubt.sum() + 2 * np.sqrt(doubt @ (1 - doubt)) + 1:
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
        bool(harmed),
    )


def unknown_shares(posterior: Posterior) -> Note | None:
    """With labels gathered by class, only clusters that plainly are the classes give the shares."""
    if not posterior.spec.gathering.shares_from_clusters:
        return None
    p = posterior.thin(100).mean(some_rows(posterior.rows.raw, 1000))
    overlap = 1 - p.max(axis=1).mean()
    wrong = _misses(posterior, _settled(posterior), "features")[0]
    if wrong < 1 and overlap < _CLEAN * p.mean(axis=0).min():
        return None
    return Note(
        "With label_sampling='by_class' and no class_prior, the population's shares come from the "
        "feature model's clusters alone, and these overlap or contradict the labels. So shares and "
        "probabilities may be far off. Fit with class_prior=, or label rows at random.",
        serious=True,
    )


def cluster_shares(posterior: Posterior) -> Note | None:
    """θ′'s clusters have other sizes than the classes have among random labels."""
    spec, raw = posterior.spec, posterior.rows.raw
    if not spec.modelled or not spec.gathering.counts_show_shares:
        return None
    clusters = (
        posterior.first_naming().thin(100).mean(some_rows(raw, 1000), "features").mean(axis=0)
    )
    labels, n = spec.label_counts / spec.n_labeled, spec.n_labeled
    gaps = np.abs(clusters - labels)
    sure = gaps > 3 * np.sqrt(clusters * (1 - clusters) / n) + 0.5 / n
    k = int((gaps * sure).argmax())
    if not sure[k] or gaps[k] < 0.1:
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
    rows = posterior.rows.shortened(_MOST_LABELS, _MOST_LABELS)
    codes = copies(posterior.spec.schema, rows)
    repeats = len(codes) - len(np.unique([codes, rows.labeled().labels], axis=1).T)
    if repeats < max(3, len(codes) / 5):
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
        if outside(ratios, belief.between).mean() > 0.85:
            found.append(f"{belief}, where they say about {np.median(ratios):.2g}")
    return (
        Note(f"The labels contradict your belief in {'; and '.join(found)}. Check its unit.")
        if found
        else None
    )


def additions(posterior: Posterior) -> Note | None:
    """A saved fit keeps the effect of what the user added, and not its definition."""
    if names := ", ".join(map(repr, posterior.joint.recorded.added)):
        return Note(
            f"{names}, which you added to the model, shaped these draws. A saved fit does not keep "
            "such definitions, so add them again before you sample a loaded model."
        )
    return None


def unlabeled_cluster(posterior: Posterior, plain: bool = False) -> Note | None:
    """A part of the table has too few labels for chance. `plain` asks for a gap around it."""
    cluster = find_cluster(posterior)
    if cluster is None or (plain and (cluster.n_labels or not cluster.apart)):
        return None
    names = ", ".join(repr(name) for name in writable_index(cluster.typical.index).tolist())
    return Note(
        f"About {cluster.n_unlabeled} unlabeled rows lie together, with "
        f"{cluster.n_labels or 'none'} of the labels where chance would put "
        f"{cluster.expected:.0f}. They may be a class that no label shows, or the labels may come "
        "from one corner of the table. Their probabilities are guesses, however sure they look. "
        f"Label some of them: suggest_labels goes there first.{_ROW_NAMES}{names}.",
        serious=True,
    )


def wrong_labels(posterior: Posterior) -> Note | None:
    """Some labels go against what the others say."""
    spec, rows = posterior.spec, _settled(posterior)
    if spec.gathering.has_raters or not rows.n_labeled:  # that raters err is no news
        return None
    p = true_classes(Posterior(Joint(spec, rows), posterior.idata, 1000))
    discounted = spec.gathering.may_be_wrong
    count = n_probably_wrong(p, rows.labels) if discounted else n_implausible(p, rows.labels)
    if not count:
        return None
    found = f"{count} of the {len(p)} labels{' checked' if len(p) == _MOST_LABELS else ''}"
    advice = (
        "The fit discounts such labels, but correcting them is better."
        if discounted
        else "The fit believes every label. Correct any that are wrong, or set label_noise='learn'."
    )
    return Note(f"{found} look{'s' * (count == 1)} wrong: see review_labels(). {advice}")


def without_row_names(diagnosis: Diagnosis) -> Diagnosis:
    """For a report, or a file without training rows, whose names may identify people."""
    notes = tuple((topic, text.partition(_ROW_NAMES)[0]) for topic, text in diagnosis.notes)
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


@serial_blas()
def warn_about_fit(posterior: Posterior, diagnosis: Diagnosis) -> None:
    """Warn if the chains fail a check, and of each serious note that is quick to find."""
    if not diagnosis.ok:
        warn(diagnosis._warning())
    fixed = not is_learned(posterior.spec.coupling)
    notes = [contradiction(posterior) if fixed else None, unknown_shares(posterior)]
    for note in [*notes, unlabeled_cluster(posterior, plain=True)]:
        if note and note.serious:
            warn(f"Do not trust this fit yet. {note.text}")


@serial_blas()
def examine(posterior: Posterior, diagnosis: Diagnosis, quick: bool) -> Diagnosis:
    """Add the notes, the logits' sources and θ′'s mixing to the checks of the chains."""
    found = {topic: find(posterior) for topic, find in NOTES.items()}
    if (note := found["contradiction"]) and note.serious:  # then the labels are not what is wrong
        del found["wrong labels"]
    diagnosis = replace(diagnosis, logit_shares=_logit_shares(posterior), rivals_sought=True)
    if posterior.spec.modelled:
        rhat, ess = feature_mixing(posterior)
        diagnosis = replace(diagnosis, feature_rhat=rhat, feature_ess=ess)
    if posterior.spec.modelled and not diagnosis.mode_weights:  # or else the draws hold the others
        if affords_search(posterior.joint, quick):
            found["other mode"] = _describe(find_rival(posterior), diagnosis)
        else:
            diagnosis = replace(diagnosis, rivals_sought=False)
    notes = sorted(((t, note) for t, note in found.items() if note), key=lambda n: not n[1].serious)
    return replace(
        diagnosis,
        notes=tuple((topic, note.text) for topic, note in notes),
        doubts=tuple(topic for topic, note in notes if note.serious),
    )


def _describe(rival: tuple[float, float] | None, diagnosis: Diagnosis) -> Note | None:
    if rival is None:
        return None
    lead, change = rival
    look = "" if "init='dispersed'" in diagnosis.in_force else ", or look with init='dispersed'"
    return Note(
        f"The posterior has another mode, with a log mass {abs(lead):.1f} "
        f"{'above' if lead > 0 else 'below'} the sampled one's, which would move predicted "
        f"probabilities by {change:.2f} on average. The draws leave it out, so they are too sure. "
        f"Label more rows{look}.",
        serious=True,
    )


def _logit_shares(posterior: Posterior) -> tuple[tuple[str, float], ...]:
    """Each term's sd over the rows, of its posterior mean, as a share of the sum of those.

    Patches can draw a straight boundary too. So what the smooth part only adds to the linear
    part's own logits counts as linear, and the rest says how much they bend.
    """
    few, raw, logits = posterior.thin(200), some_rows(posterior.rows.raw, 500), {}
    for term in posterior.joint.predictor.terms:
        if term.in_sample:
            mean = few.logits(raw, (term.name,)).mean(axis=0)
            logits[term.name] = mean - mean.mean(axis=0) - mean.mean(axis=1)[:, None] + mean.mean()
    if "smooth" in logits:
        linear = logits["linear"]
        along = linear * np.vdot(logits["smooth"], linear) / max(np.vdot(linear, linear), 1e-30)
        logits |= {"linear": linear + along, "smooth": logits["smooth"] - along}
    spreads = {_PARTS.get(name, name): float(np.linalg.norm(v)) for name, v in logits.items()}
    total = sum(spreads.values()) or 1.0
    return tuple(sorted(((name, s / total) for name, s in spreads.items()), key=lambda p: -p[1]))
