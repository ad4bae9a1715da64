"""The facts for a campaign's report, which take no fit."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ..estimators.classifier import Classifier
from ..estimators.estimators import JoDiGClassifier
from ..present.course import Course
from ..present.handover.facts import (
    Agreement,
    ClassFacts,
    Estimate,
    Facts,
    Person,
    Quality,
    Sources,
    Standing,
)
from . import estimates, tables
from .guarantee import count_spent
from .progress import AUDIT, COPY, DISPUTED, DONE, GIVEN, MODEL, RECHECK, REST, TODO, Progress
from .record import Record, as_mask
from .status import people

_INTERVAL = 0.89  # as `prevalence` and `quality` have by default
_STANDINGS = {
    None: Standing.LEARNING,
    AUDIT: Standing.AUDIT,
    RECHECK: Standing.RECHECKS,
    REST: Standing.REST,
    DONE: Standing.DONE,
}


def gather_facts(progress: Progress, course: Course, estimator: Classifier) -> Facts:
    """They are of the table that `finish` would give now, for the campaign's own goal."""
    record, goal = progress.record, progress.record.goal
    table = progress.table(goal)
    drawn_for = {(finding.audit.error, finding.audit.prob) for finding in progress.findings}
    return Facts(
        standing=_STANDINGS[progress.advice],
        course=course,
        sources=_count_sources(progress, table["source"].to_numpy()),
        n_allowed=goal.allowance(progress.n_rows, n_found=0),
        n_replaced=count_spent(record) - len(progress.findings),
        n_unaudited=len(progress.unaudited),
        aim_changed=bool(drawn_for - {(goal.error, goal.prob)}),
        classes=_describe_classes(progress, table),
        interval=_INTERVAL,
        people=_describe_people(record),
        agreement=_count_agreement(record),
        period=_find_period(record),
        is_jodig=isinstance(estimator, JoDiGClassifier),
    )


def _count_sources(progress: Progress, sources: np.ndarray) -> Sources:
    labels = progress.labels
    todo = sources == TODO
    differing = as_mask(labels.differing, progress.n_rows)[labels.representative]
    counts = Counter(sources)
    return Sources(
        people=counts[GIVEN],
        copies=counts[COPY],
        model=counts[MODEL],
        unread=int((todo & labels.unread).sum()),
        unsettled=int((todo & differing).sum()),
        disputed=counts[DISPUTED],
        cannot_say=int((todo & ~labels.unread & ~differing).sum()),
    )


def _describe_classes(progress: Progress, table: pd.DataFrame) -> list[ClassFacts]:
    """The commonest first."""
    by_people = Counter(table["label"][table["source"].isin([GIVEN, COPY])])
    by_model = Counter(table["label"][table["source"] == MODEL])
    is_audited = bool(progress.findings) and not progress.to_audit
    is_estimable = bool(by_people) and (is_audited or not progress.labels.unread.any())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the page says as much
        shares = _estimate_shares(progress) if is_estimable else {}
        qualities = _estimate_qualities(progress) if is_estimable and by_model else {}
    names = dict.fromkeys([*progress.record.classes, *by_model, *shares])
    classes = [
        ClassFacts(str(k), by_people[k], by_model[k], shares.get(k), qualities.get(k))
        for k in names
    ]
    return sorted(classes, key=lambda its: (-its.by_people - its.by_model, its.name))


def _estimate_shares(progress: Progress) -> dict[Any, Estimate]:
    shares = estimates.prevalence(progress, _INTERVAL)
    return {name: Estimate(*line) for name, line in shares.iterrows()}


def _estimate_qualities(progress: Progress) -> dict[Any, Quality]:
    return {
        name: Quality(
            Estimate(*line["precision"]),
            Estimate(*line["recall"]),
            line["model's opinion", "recall"],
        )
        for name, line in estimates.quality(progress, _INTERVAL).iterrows()
    }


def _describe_people(record: Record) -> list[Person]:
    lines = people(record, pending=[])
    return list(map(Person, lines.index, lines["count"], lines["agreement"]))


def _count_agreement(record: Record) -> Agreement:
    n_rows = n_agreeing = n_by_two_people = 0
    for readings in record.readings.values():
        labeled = [reading for reading in readings if reading.label is not None]
        if len(labeled) > 1:
            first, second = labeled[:2]
            n_rows += 1
            n_agreeing += first.label == second.label
            n_by_two_people += len({first.by, second.by} - {None}) == 2
    return Agreement(n_rows, n_agreeing, n_by_two_people)


def _find_period(record: Record) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    times = tables.answers(record)["time"]
    if times.empty or times.isna().any():  # format 1 kept no times
        return None
    return times.min(), times.max()
