"""What a fit will cost, in nominal seconds of one processor.

They are reckoned from the sizes of the table and the model alone. Nothing is timed, and nothing
is asked of the backend, so neither a busy machine nor a faster kernel changes which statistics run.
"""

import sys

import numpy as np

from ..backend import resources
from ..model.joint import Joint
from ..table.subsets import some_rows
from .modes import N_RIVALS, SEARCHED_ROWS, STEPS
from .options import Options

BUDGET = 25.0  # what full NUTS may cost where the fast route would do
ALLOWANCE = 90.0  # about what all of a fit's runs may cost, unless the first alone costs more
_STEPS_PER_DRAW = 40  # leapfrog steps, typical of the default target_accept
_CLIMB_GRADIENTS = 500  # on the way to the mode
_N_ROWS_FOR_GAPS = 500  # enough to tell how many cells a row lacks
_LONG_FIT = 120.0  # a fit that costs more says so
_SEARCH_BUDGET = BUDGET / 10  # for a diagnosis to look for other modes
_QUICK_SEARCH_BUDGET = BUDGET / 200  # the same before a save
_BYTES_PER_VALUE = 8


def feature_cost(joint: Joint, most_rows: int = sys.maxsize) -> float:
    """One gradient of the feature model."""
    spec, raw = joint.spec, joint.rows.raw
    if not spec.modelled:
        return 0.0
    k = len(spec.classes)
    gaps = np.isnan(some_rows(raw, _N_ROWS_FOR_GAPS))
    row_nanoseconds = 10.0 * k
    for family in spec.families:
        row_nanoseconds += 0.2 * k * len(family.statistics()) * family.depth
        if family in spec.modelled:  # its missing cells are integrated out
            n_missing = gaps[:, spec.positions(family)].sum(axis=1)
            row_nanoseconds += np.mean(n_missing**3 + k * n_missing * family.d)
    fixed_nanoseconds = 15.0 * joint.predictor.n_feature_values
    return 1e-9 * (min(len(raw), most_rows) * row_nanoseconds + fixed_nanoseconds)


def step_cost(joint: Joint, route: str) -> float:
    """One leapfrog step of a route, with the sampler's own part."""
    n_own_values = joint.predictor.n_values - joint.predictor.n_feature_values
    label_nanoseconds = 20 * len(joint.spec.classes) + 0.12 * n_own_values
    sampler_nanoseconds = 14_000 + 20 * n_own_values
    cost = 1e-9 * (sampler_nanoseconds + joint.rows.n_labeled * label_nanoseconds)
    if route == "nuts" and joint.spec.modelled:
        cost += feature_cost(joint) + 15e-6
    return cost


def check_cost(joint: Joint) -> float:
    """One check of the chains, which watches each class's weights and probabilities."""
    return 0.4 * len(joint.spec.classes)


def run_cost(joint: Joint, route: str, options: Options) -> float:
    """A whole run. To approximate θ′ takes a climb, and a gradient for each of its values."""
    steps_per_draw = _STEPS_PER_DRAW / 2 if route == "held" else _STEPS_PER_DRAW
    steps = options.chains * (options.tune + options.draws) * steps_per_draw
    cost = steps * step_cost(joint, route)
    if route != "nuts":
        cost += (joint.predictor.n_feature_values + _CLIMB_GRADIENTS) * feature_cost(joint)
    return cost


def affords_search(joint: Joint, quick: bool) -> bool:
    """Whether a diagnosis may look for other modes: for a few seconds, or briefly before a save."""
    gradient = feature_cost(joint, SEARCHED_ROWS) + 1e-7 * joint.predictor.n_feature_values
    cost = (1 + N_RIVALS) * STEPS * gradient
    return cost <= (_QUICK_SEARCH_BUDGET if quick else _SEARCH_BUDGET)


def announce_if_long(joint: Joint, route: str, options: Options) -> None:
    """Say at the start that a fit will be long, and what would shorten it."""
    cost = run_cost(joint, route, options)
    if options.progressbar and cost > _LONG_FIT:
        faster = route == "nuts" and joint.spec.modelled and not joint.added
        first = "inference='fast'" if faster else "fewer rows"
        print(
            f"This fit will be long: about {cost / 60:.0f} minutes of processor time. To shorten "
            f"it, use {first}, fewer columns or fewer draws.",
            file=sys.stderr,
        )


def refuse_what_cannot_fit(joint: Joint, options: Options) -> None:
    """Raise before any work if the draws would not fit in this machine's memory."""
    # As many values again are reported, and sampling holds a second copy of it all.
    n_values = joint.predictor.n_values * options.draws * options.chains
    size = 2 * _BYTES_PER_VALUE * n_values
    memory = resources.memory()
    if 2 * size > memory:
        raise DrawsTooLargeError(
            f"The draws of {len(joint.spec.statistics)} columns and levels by "
            f"{len(joint.spec.classes)} classes would take {size / 1e9:.0f} GB, and twice that "
            f"while sampling, but this machine has {memory / 1e9:.0f} GB of memory. Use fewer "
            "columns (for example by PCA), classes, draws or chains."
        )


class DrawsTooLargeError(ValueError, MemoryError):
    """A fit that is refused for its size."""
