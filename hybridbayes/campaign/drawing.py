"""The events that draw an audit, and that make one grow."""

from typing import Any

import numpy as np

from ..warn import warn
from . import bound
from .forecast import make_forecast
from .goal import Goal
from .guarantee import count_spent
from .learner import Learner
from .ledger.events import Event, Kind
from .progress import Progress
from .stages import plan_stages


def draw_audit(
    progress: Progress, learner: Learner, n: int | None, goal: Goal
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and data of its event. With `n` it has that size for good, and else stages."""
    record = progress.record
    pool, allowed, risk, whole = progress.next_audit(goal)
    if not len(pool):
        raise ValueError("Every row has a label, so there is nothing to audit. Call finish().")
    classes, p, doubts, surest_first = make_forecast(
        learner, progress.labels.given, pool, goal, quick=False
    )
    earlier = count_spent(record)
    rng = np.random.default_rng([record.settings["seed"], earlier, len(pool)])
    order = rng.permutation(len(pool))
    arrays = {"pool": pool[surest_first], "p": p[surest_first]}
    data: dict[str, Any] = {
        "table": record.places.current.id,
        "classes": classes,
        "whole": whole,
        "earlier": earlier,
        "error": goal.error,
        "prob": goal.prob,
    }
    if n is None:
        data["stages"] = plan_stages(doubts, allowed, risk)
        n = data["stages"][0].size
        arrays["reserve"] = order[n:]
    else:
        _warn_if_too_small(n, bound.smallest_audit(len(pool), allowed, risk), len(pool), goal)
    arrays["drawn"] = order[:n]
    # If nobody could say of any of its rows, no answer is to come that would spend it.
    data["told"] = not progress.labels.unread[arrays["pool"][arrays["drawn"]]].any()
    return arrays, data


def grow_audits(progress: Progress) -> list[Event]:
    """One for each audit that is worth growing."""
    return [
        Event.now(Kind.GROWN, audit=audit, size=size) for audit, size in progress.to_grow.items()
    ]


def _warn_if_too_small(n: int, least: int, n_pool: int, goal: Goal) -> None:
    if min(n, n_pool) < least:
        warn(
            f"An audit of {n} rows is too small to certify {goal.describe()}, even if the model "
            f"gets all right. It takes {least}. Call audit({least}) before you label these."
        )
