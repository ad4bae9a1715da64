"""The sentences that make claims: the verdict, its limits, and the methods for a paper."""

from ..course import AuditResult, percent
from .facts import Facts, Sources, Standing

_STILL_NEEDS = {
    Standing.LEARNING: "It is still gathering labels, and no audit has tested the model.",
    Standing.AUDIT: "Its audit needs more rows read.",
    Standing.RECHECKS: "Some rows need another reading.",
    Standing.REST: "People have yet to read the rows that the model may not label.",
}
_MINKA = (
    "Minka, T. (2005). Discriminative models, not discriminative training. "
    "Microsoft Research TR-2005-144."
)
_XUE = (
    "Xue, J.-H. and Titterington, D. M. (2010). Joint discriminative-generative modelling based "
    "on statistical tests for classification. Pattern Recognition Letters 31(9)."
)


def count(n: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def is_guaranteed(facts: Facts) -> bool:
    """Whether the job is done, and has labels of the model's for a guarantee to be about."""
    return facts.standing is Standing.DONE and facts.sources.model > 0


def headline(facts: Facts) -> str:
    """The guarantee in one sentence, or why there is none."""
    if facts.standing is not Standing.DONE:
        return (
            "This campaign is unfinished, and this report claims no guarantee. "
            + _STILL_NEEDS[facts.standing]
        )
    if not is_guaranteed(facts):
        copies = ", or a copy of it" if facts.sources.copies else ""
        return f"People read every row{copies}. The model labeled none, so it needs no guarantee."
    return _guarantee(facts)


def overview(facts: Facts) -> str:
    """What follows the headline: who labeled the table, and what an unfinished job aims at."""
    sources, aim = facts.sources, facts.course.aim
    if is_guaranteed(facts):
        return f"{_who_labeled(sources)} {_audits_found(facts)}"
    if facts.standing is Standing.DONE:
        return _who_labeled(sources)
    if aim.find is None:
        wish = f"the model labels at most {percent(aim.error)} of all rows wrongly"
    else:
        wish = f"the recall of “{aim.find}” is at least {percent(aim.recall)}"
    return (
        f"So far people have labeled {sources.people:,} of {count(sources.n_rows, 'row')}. "
        f"The aim is to be {percent(aim.prob)} sure that {wish}."
    )


def assumptions(facts: Facts) -> str:
    """What the guarantee takes for granted."""
    said = (
        "It rests on a random audit, and not on the model being good: a poor model only means "
        "more reading. It assumes that people slip by chance, so a mistake that they repeat "
        "counts as the truth. It also assumes that its figures were chosen before anybody saw the "
        "audit's result."
    )
    if facts.course.aim.find is not None:
        said += " A find counts towards it only if two readings agree and none differs."
    return said


def limits(facts: Facts) -> str:
    """What the guarantee does not cover."""
    if facts.course.aim.find is None:
        n_labels = facts.sources.model
        return (
            "The error is a share of all rows, so it allows "
            f"{min(facts.n_allowed, n_labels):,} of the model's {count(n_labels, 'label')} to be "
            "wrong. The guarantee does not cover people's own mistakes, in the rows that they read "
            "or in copies of those, nor rows that have no label, nor any other table. It is about "
            "all classes together, so a small one can fare much worse."
        )
    return (
        "It does not cover rows of the class that a person read and took for another or left "
        "without a label, nor any other table. It says nothing of precision, or of the other "
        "classes' labels."
    )


def _describe_audit(audit: AuditResult, is_search: bool) -> str:
    """What it drew and what it found."""
    said = (
        f"A model fitted to {count(audit.n_labels, 'label')} was frozen, and {audit.n_drawn:,} of "
        f"{count(audit.n_pool, 'row')} without a label were drawn at random for an audit."
    )
    labeled = f"Of the {audit.n_answers:,} that people labeled,"
    if is_search:
        said += f" {labeled} they put {audit.n_mistakes:,} in the class."
    else:
        said += f" {labeled} the model had {audit.n_mistakes:,} wrong."
    if n_lacking := audit.n_drawn - audit.n_answers:
        said += f" The other {n_lacking:,}, with no settled label, counted against the model."
    return said


def methods(facts: Facts) -> str:
    """A paragraph for a paper. It tells only of what has happened."""
    sources = facts.sources
    is_done = facts.standing is Standing.DONE
    verb = "was labeled" if is_done else "is being labeled"
    said = [f"A table of {count(sources.n_rows, 'row')} {verb} with hybridbayes.", _readers(facts)]
    if facts.course.audits:
        said += _model_and_audits(facts)
    if facts.agreement.n_rows:
        said.append(
            f"The first two readings agreed on {facts.agreement.n_agreeing:,} of the "
            f"{count(facts.agreement.n_rows, 'row')} labeled more than once."
        )
    if is_guaranteed(facts):
        is_search = facts.course.aim.find is not None
        which = "least likely to be of the class" if is_search else "of which it was surest"
        said += [
            f"The model labeled the rows {which}, within a hypergeometric bound from the audit's "
            "result, and the others were put before people.",
            _who_labeled(sources),
            _guarantee(facts),
            "This assumes that people's mistakes are chance slips, and does not cover those.",
        ]
    elif is_done:
        said += [_who_labeled(sources), "No label is the model's."]
    else:
        said.append("The work is unfinished, and no guarantee is claimed.")
    return " ".join(said)


def references(facts: Facts) -> list[str]:
    """Those that `methods` cites."""
    if not facts.course.audits:
        return []
    return [_XUE if facts.is_jodig else _MINKA]


def _guarantee(facts: Facts) -> str:
    aim = facts.course.aim
    sure = f"With {percent(aim.prob)} confidence,"
    if aim.find is not None:
        return (
            f"{sure} at least {percent(aim.recall)} of the rows of the class “{aim.find}” were put "
            "before a person or labeled as it."
        )
    return (
        f"{sure} the model gave a wrong label to at most {percent(aim.error)} of the table's "
        f"{count(facts.sources.n_rows, 'row')}, that is to {facts.n_allowed:,} or fewer."
    )


def _audits_found(facts: Facts) -> str:
    n_mistakes = sum(audit.n_mistakes for audit in facts.course.audits)
    rows = count(sum(audit.n_answers for audit in facts.course.audits), "audited row")
    if facts.course.aim.find is None:
        return f"The model was wrong on {n_mistakes:,} of {rows}."
    return f"People put {n_mistakes:,} of {rows} in the class."


def _who_labeled(sources: Sources) -> str:
    said = f"People labeled {count(sources.people, 'row')}"
    if sources.copies:
        said += f" (and with them {count(sources.copies, 'identical row')})"
    if sources.model:
        said += f", and the model labeled {sources.model:,}"
    said += "."
    if n_lacking := sources.n_rows - sources.n_labeled:
        said += (
            f" That leaves {count(n_lacking, 'row')} without a label: {sources.disputed:,} "
            f"disputed, and {sources.cannot_say:,} of which nobody could say."
        )
    return said


def _readers(facts: Facts) -> str:
    answers = count(len(facts.course.stages), "answer")
    names = [person.name for person in facts.people]
    if not names or None in names:  # answers without a name may be any number of people's
        return f"People gave {answers}."
    return f"There were {answers} from {count(len(names), 'labeler')}."


def _model_and_audits(facts: Facts) -> list[str]:
    aim = facts.course.aim
    source = "Xue and Titterington (2010)" if facts.is_jodig else "Minka (2005)"
    said = [f"The model was the package's Bayesian classifier after {source}."]
    if aim.find is not None:
        said.append(f"The aim was to find the rows of the class “{aim.find}”.")
    for number, audit in enumerate(facts.course.audits):
        if number:
            said.append("Rows that were added or corrected later had their own audit.")
        said.append(_describe_audit(audit, aim.find is not None))
    if facts.n_replaced:
        said.append(
            f"The bound allows for {count(facts.n_replaced, 'other audit')}, since replaced."
        )
    return said
