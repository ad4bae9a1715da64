"""One page about a campaign, for someone who was not there."""

import math
import os
from collections import Counter
from functools import partial

import pandas as pd

from ..course import Stage
from ..page import Page, paragraph, picture, section, table, verdict
from ..plots.campaign import SIZE, draw_course
from . import wording
from .facts import Estimate, Facts, Standing
from .wording import count

_FEW_A_CLASS = 10  # audited rows, below which the estimates' prior shows
_PURPOSES = {
    Stage.LEARNING: "Learning: labels for the model to learn from",
    Stage.AUDIT: "Audit: random rows, to test the model",
    Stage.RECHECKS: "Rechecks: further readings of a row, and corrections",
    Stage.REST: "The rest: other rows, read after an audit",
}


def report(facts: Facts, path: str | os.PathLike[str] | None) -> Page:
    """Each doubt about a figure stands next to it, since its reader sees no warning."""
    parts = [
        verdict(wording.headline(facts), caution=facts.standing is not Standing.DONE),
        paragraph(wording.overview(facts)),
        section("What the guarantee means", _meaning(facts)),
        section("Where the labels come from", _sources(facts)),
        section("How common each class is", _classes(facts)),
        section("Each class's precision and recall", _qualities(facts)),
        section("The labelers", _labelers(facts)),
        section("The course of the job", _course(facts)),
        section("For a paper's methods", _methods(facts)),
    ]
    page = Page("Labeling report", "".join(parts))
    if path is not None:
        page.write(path)
    return page


def _meaning(facts: Facts) -> str:
    if not wording.is_guaranteed(facts):
        return ""
    content = paragraph(wording.assumptions(facts)) + paragraph(wording.limits(facts))
    if facts.aim_changed:
        content += paragraph(
            "The figures to be guaranteed were changed after an audit was drawn. If its result "
            "led to that, the confidence is lower than stated.",
            caution=True,
        )
    return content


def _sources(facts: Facts) -> str:
    sources = facts.sources
    is_done = facts.standing is Standing.DONE
    labeled = {
        "People": sources.people,
        "Copies of rows that people labeled": sources.copies,
        "The model" if is_done else "The model, as things stand": sources.model,
    }
    unlabeled = {
        "No label: not read yet": sources.unread,
        "No label: waits for another reading": sources.unsettled,
        "No label: disputed": sources.disputed,
        "No label: nobody could say": sources.cannot_say,
    }
    counts = labeled | {why: n for why, n in unlabeled.items() if n}
    return _table_of_counts(counts, "rows")


def _classes(facts: Facts) -> str:
    classes = facts.classes
    if not classes:
        return paragraph("No row has a label yet.")
    columns = {"by people": [f"{its.by_people:,}" for its in classes]}
    if facts.sources.model:
        columns["by the model"] = [f"{its.by_model:,}" for its in classes]
    doubts = ""
    if _has_shares(facts):
        columns["share"] = [_with_interval(its.share) for its in classes]
        doubts = _doubts_about_estimates(facts)
    figures = pd.DataFrame(columns, [its.name for its in classes])
    return paragraph(_explain_shares(facts)) + doubts + table(figures)


def _has_shares(facts: Facts) -> bool:
    return any(its.share for its in facts.classes)


def _explain_shares(facts: Facts) -> str:
    sources = facts.sources
    said = ["The counts are of labels, and people's include copies."] if sources.copies else []
    if not _has_shares(facts):
        said.append(
            "Shares, precision and recall take an audit whose rows have all been read. These "
            "counts are no estimate of the shares, since a campaign picks most of its rows."
        )
    elif sources.people + sources.copies == sources.n_rows:
        said.append("People's labels cover the table, so the shares are simply counted.")
    else:
        basis = "people's labels and the audit" if facts.course.audits else "people's labels"
        said.append(
            f"The shares are of the whole table. They are estimated from {basis}, with "
            f"{facts.interval:.0%} intervals."
        )
    return " ".join(said)


def _qualities(facts: Facts) -> str:
    if not _has_shares(facts):
        return ""
    known = [(its.name, its.quality) for its in facts.classes if its.quality]
    if not known:
        return paragraph("The model labels no row, and people's labels count as right.")
    to_come = "" if facts.standing is Standing.DONE else ", with those that are still to come"
    said = (
        "Precision is the share of the rows with a label that truly have that class, and recall "
        "the share of a class's rows that have its label. Both are of the finished table, and "
        f"count people's labels as right{to_come}. The audit's figures are estimates with "
        f"{facts.interval:.0%} intervals, and no guarantee. The model's opinion is only what it "
        "expects of itself."
    )
    n_audited = sum(audit.n_answers for audit in facts.course.audits)
    if n_audited < _FEW_A_CLASS * len(known):
        said += (
            f" With {count(n_audited, 'audited row')} for {len(known)} classes, the audit says "
            "little of each, and its estimates lean on the other classes and on the model."
        )
    columns = {
        "precision, by the audit": [_with_interval(its.precision) for _, its in known],
        "recall, by the audit": [_with_interval(its.recall) for _, its in known],
        "recall, in the model's opinion": [_share(its.expected_recall) for _, its in known],
    }
    figures = pd.DataFrame(columns, [name for name, _ in known])
    return paragraph(said) + _doubts_about_estimates(facts) + table(figures)


def _doubts_about_estimates(facts: Facts) -> str:
    said = []
    n_lacking = sum(audit.n_drawn - audit.n_answers for audit in facts.course.audits)
    if n_lacking:
        said.append(
            f"The audit has {count(n_lacking, 'row')} without a label, which these estimates take "
            "to be like its others."
        )
    if facts.n_unaudited:
        said.append(
            f"No audit covers {count(facts.n_unaudited, 'newer row')}, which widens the intervals."
        )
    return paragraph(" ".join(said), caution=True)


def _labelers(facts: Facts) -> str:
    if not facts.people:
        return ""
    columns = {"answers": [f"{person.n_answers:,}" for person in facts.people]}
    n_rows, n_agreeing, n_by_two_people = facts.agreement
    said = "No row was labeled twice, so nothing is known of how well readings agree."
    if n_rows:
        columns["agreement"] = [_share(person.agreement) for person in facts.people]
        by_two = f"On {n_by_two_people:,} of those rows they are two different people's."
        if not n_by_two_people:
            by_two = "They may be the same person's."
        said = (
            f"The first two readings agree on {n_agreeing:,} of the {count(n_rows, 'row')} labeled "
            f"more than once ({_share(n_agreeing / n_rows)}). {by_two} A campaign rechecks "
            "mostly rows that are in doubt, so this is not the agreement on random rows. A "
            "labeler's agreement is how often their reading of such a row has its settled label."
        )
    names = ["(no name)" if person.name is None else person.name for person in facts.people]
    return paragraph(said) + table(pd.DataFrame(columns, names))


def _course(facts: Facts) -> str:
    course = facts.course
    if not course.stages:
        return ""
    said = f"The job has taken {count(len(course.stages), 'reading')}{_when(facts)}. "
    said += "Every answer counts as one, and so does a label that the table came with. "
    if course.aim.find is None:
        said += (
            "The plot shows how much of the table would be wrong if the model labeled every "
            "unread row. Where the audit cannot show that to be under the line, people read the "
            "rows that the model doubts most."
        )
        if len(course.audits) > 1:
            said += " Each audit's figures are shares of the rows that it stands for."
    else:
        said += (
            "The plot shows the finds as they came. The audit is to show that the whole class "
            "is no larger than the line."
        )
    plot = picture(partial(draw_course, course), SIZE, "The course of the job, by its readings")
    n_readings = Counter(course.stages)
    counts = {_PURPOSES[stage]: n_readings[stage] for stage in Stage if n_readings[stage]}
    return paragraph(said) + plot + _table_of_counts(counts, "readings")


def _when(facts: Facts) -> str:
    if facts.period is None:
        return ""
    first, last = (f"{time:%Y-%m-%d}" for time in facts.period)
    return f", on {first} (UTC)" if first == last else f", from {first} to {last} (UTC)"


def _methods(facts: Facts) -> str:
    return "".join(map(paragraph, [wording.methods(facts), *wording.references(facts)]))


def _table_of_counts(counts: dict[str, int], unit: str) -> str:
    total = sum(counts.values())
    lines = {name: (f"{n:,}", _share(n / total)) for name, n in (counts | {"All": total}).items()}
    return table(pd.DataFrame(lines.values(), list(lines), [unit, "share"]))


def _share(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.1%}"


def _with_interval(estimate: Estimate | None) -> str:
    if estimate is None or math.isnan(estimate.mean):
        return ""
    mean, lower, upper = estimate
    if math.isclose(lower, upper):
        return _share(mean)
    return f"{_share(mean)} ({100 * lower:.1f}–{100 * upper:.1f})"
