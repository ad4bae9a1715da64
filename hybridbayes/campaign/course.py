"""How a job has gone so far, as plots need it."""

from collections.abc import Mapping

import pandas as pd

from ..present.course import AuditResult, Course
from .progress import Progress


def trace_course(progress: Progress, opinions: Mapping[int, float]) -> Course:
    """`opinions` are those of this process's fits, which the ledger may lack as yet."""
    audits = []
    for finding in progress.findings:
        answered = pd.notna(finding.answers)
        wrong = answered & (finding.answers != finding.audit.guesses[finding.drawn])
        if answered.any():
            n_labels = len(finding.audit.trained_on)
            audits.append(AuditResult(n_labels, int(answered.sum()), int(wrong.sum())))
    return Course({**opinions, **progress.record.opinions}, audits)
