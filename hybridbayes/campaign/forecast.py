"""What a fit says of the rows that an audit would cover."""

from typing import Any, NamedTuple

import numpy as np

from .goal import Goal
from .learner import Learner


class Forecast(NamedTuple):
    """The (row, class) probabilities `p`, each row's chance of a mistake, and the rows' order."""

    classes: list[Any]
    p: np.ndarray
    doubts: np.ndarray
    surest_first: np.ndarray


def make_forecast(
    learner: Learner, labels: np.ndarray, pool: np.ndarray, goal: Goal, *, quick: bool
) -> Forecast:
    """The order is by the doubts, or in a search from the least likely row."""
    classes, p = learner.predict(labels, pool, quick)
    doubts = goal.doubts(classes, p)
    ranking = doubts
    if goal.is_search and goal.find in classes:
        ranking = learner.likeliness(labels, pool, goal.find, quick)
    return Forecast(classes, p, doubts, np.argsort(ranking, kind="stable"))
