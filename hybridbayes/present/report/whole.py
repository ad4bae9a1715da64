"""A report's parts in order: the verdict, the figures, and last the method."""

from typing import Any

from ...checks.notes import without_row_names
from ...checks.shares import verdict_of
from ...model.screening import Screening
from ...model.spec import Spec
from ...printing import as_html
from ..description import describe, methods
from ..fitted import FittedEstimator
from ..page import Page, paragraph, section, verdict
from . import feature_model, figures
from .scoring import ScoreLabels, read_positive, score
from .verdict import judge

_DATA_SECTIONS = ("Rows", "Columns")  # of a printed model
_RANGES = "Every range in this report is an 89% interval."


def report(estimator: FittedEstimator, X: Any, positive: Any, score_labels: ScoreLabels) -> Page:
    """The arguments are checked before any work is done."""
    posterior = estimator.posterior_
    spec = posterior.joint.recorded
    screening = estimator.model_.screening
    named_class = read_positive(positive, spec.classes)
    spec.schema.read(X)  # so that a table that cannot be read is an error, not a refusal

    diagnosis = without_row_names(estimator.diagnose())
    finding, _ = verdict_of(posterior)
    doubt = finding.doubt(spec.schema)
    scores = score(posterior, score_labels, named_class)
    sentences, favourable = judge(scores, diagnosis, labels_differ=bool(doubt))
    method = methods(spec, diagnosis.inference, posterior.n_draws, screening is not None)
    parts = [
        verdict(" ".join(sentences), caution=not favourable),
        paragraph(_RANGES),
        section("Accuracy", figures.accuracy(scores, spec.gathering, doubt)),
        section("How common each class is", figures.shares(estimator, X, doubt)),
        section("Effects", figures.effects(estimator)),
        section("How far the feature model counts", feature_model.coupling(estimator)),
        section("JoDiG's split", feature_model.split(spec, screening)),
        section("Checks", diagnosis._repr_html_()),
        section("Data", _data(spec, screening)),
        section("Method", paragraph(method)),
    ]
    return Page("Classification report", "".join(parts))


def _data(spec: Spec, screening: Screening | None) -> str:
    """How the table was read, without the advice that only the analyst can follow."""
    printed = dict(describe(spec, screening))
    return as_html(
        [
            (title, [(name, value) for name, value in printed[title] if name != "to overrule"])
            for title in _DATA_SECTIONS
        ]
    )
