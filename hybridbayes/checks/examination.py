"""The slower half of a diagnosis: the notes, other modes, and where the logits come from."""

from dataclasses import replace

import numpy as np

from ..backend.blas import serial_blas
from ..inference.cost import affords_search
from ..model.coupling import is_learned
from ..posterior.convergence import feature_mixing
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from ..table.subsets import some_rows
from ..warn import warn
from .notes import NOTES, Note, contradiction, unknown_shares, unlabeled_cluster
from .other_mode import find_rival

# Enough for shares that are printed as whole percents.
_DRAWS_FOR_LOGITS = 200
_ROWS_FOR_LOGITS = 500

_TERM_NAMES = {
    "features": "feature model",
    "linear": "linear part",
    "smooth": "smooth part",
    "curves": "curves",
    "groups": "groups",
    "encoded": "texts and dates",
    "guesses": "guesses",
}


@serial_blas()
def warn_about_fit(posterior: Posterior, diagnosis: Diagnosis) -> None:
    """Warn if the chains fail a check, and of the serious notes."""
    if not diagnosis.ok:
        warn(diagnosis.as_warning())
    warn_about_notes(posterior)


def warn_about_notes(posterior: Posterior) -> None:
    """Warn of each serious note that is quick to find."""
    notes = []
    if not is_learned(posterior.spec.coupling):  # a learned one discounts a contradiction
        notes.append(contradiction(posterior))
    notes.append(unknown_shares(posterior))
    notes.append(unlabeled_cluster(posterior, plain=True))
    for note in notes:
        if note is not None and note.serious:
            warn(f"Do not trust this fit yet. {note.text}")


@serial_blas()
def examine(posterior: Posterior, diagnosis: Diagnosis, quick: bool) -> Diagnosis:
    """Add the notes, the logits' sources and θ′'s mixing to the checks of the chains."""
    found = {topic: find(posterior) for topic, find in NOTES.items()}
    contradicted = found["contradiction"]
    if contradicted is not None and contradicted.serious:  # the labels are not what is wrong
        del found["wrong labels"]
    diagnosis = replace(diagnosis, logit_shares=_logit_shares(posterior), rivals_sought=True)
    if posterior.spec.modelled:
        rhat, ess = feature_mixing(posterior)
        diagnosis = replace(diagnosis, feature_rhat=rhat, feature_ess=ess)
    if posterior.spec.modelled and not diagnosis.mode_weights:  # or else the draws hold the others
        if affords_search(posterior.joint, quick):
            found["other mode"] = _other_mode(posterior, diagnosis)
        else:
            diagnosis = replace(diagnosis, rivals_sought=False)
    notes = {topic: note for topic, note in found.items() if note is not None}
    doubts = [topic for topic in notes if notes[topic].serious]
    others = [topic for topic in notes if not notes[topic].serious]
    texts = tuple((topic, notes[topic].text) for topic in [*doubts, *others])
    return replace(diagnosis, notes=texts, doubts=tuple(doubts))


def _other_mode(posterior: Posterior, diagnosis: Diagnosis) -> Note | None:
    rival = find_rival(posterior)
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
    few = posterior.thin(_DRAWS_FOR_LOGITS)
    raw = some_rows(posterior.rows.raw, _ROWS_FOR_LOGITS)
    logits = {
        term.name: _double_centred(few.logits(raw, (term.name,)).mean(axis=0))
        for term in posterior.joint.predictor.terms
        if term.in_sample
    }
    if "smooth" in logits and logits["linear"].any():
        linear, smooth = logits["linear"], logits["smooth"]
        projection = linear * np.vdot(smooth, linear) / np.vdot(linear, linear)
        logits["linear"] = linear + projection
        logits["smooth"] = smooth - projection
    spreads = {name: float(np.linalg.norm(values)) for name, values in logits.items()}
    total = sum(spreads.values())
    titles = dict(_TERM_NAMES)
    if any(encoder.is_guess for encoder in posterior.spec.schema.encoders):
        titles["encoded"] = "texts, dates and what guesses confuse"
    return tuple(
        (titles.get(name, name), spreads[name] / total if total else 0.0)
        for name in sorted(spreads, key=lambda name: -spreads[name])
    )


def _double_centred(logits: np.ndarray) -> np.ndarray:
    """(class, row) logits, less what all classes share and what all rows share."""
    return logits - logits.mean(axis=0) - logits.mean(axis=1)[:, None] + logits.mean()
