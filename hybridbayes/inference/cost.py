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
_STEPS = 40  # leapfrog steps for a draw, typical of the default target_accept
_LONG = 120.0


def feature_cost(joint: Joint, most_rows: int = 2**62) -> float:
    """One gradient of the feature model."""
    spec, raw = joint.spec, joint.rows.raw
    n, k, gaps = min(len(raw), most_rows), len(spec.classes), np.isnan(some_rows(raw, 500))
    of_row, rest = 10.0 * k, 15.0 * joint.predictor.n_feature_values
    for family in spec.families if spec.modelled else ():
        m = gaps[:, spec.positions(family)].sum(axis=1) * (family in spec.modelled)
        of_row += 0.2 * k * len(family.statistics()) * family.depth
        of_row += np.mean(m**3 + k * m * family.d)
    return 1e-9 * (n * of_row + rest) * bool(spec.modelled)


def step_cost(joint: Joint, route: str) -> float:
    """One leapfrog step of a route, with the sampler's own part."""
    own = joint.predictor.n_values - joint.predictor.n_feature_values
    of_labels = joint.rows.n_labeled * (20 * len(joint.spec.classes) + 0.12 * own)
    of_features = feature_cost(joint) + 15e-6 * bool(joint.spec.modelled)
    return 1e-9 * (14_000 + 20 * own + of_labels) + (route == "nuts") * of_features


def check_cost(joint: Joint) -> float:
    """One check of the chains, which watches each class's weights and probabilities."""
    return 0.4 * len(joint.spec.classes)


def run_cost(joint: Joint, route: str, options: Options) -> float:
    """A whole run. The fast route first takes a gradient for each of θ′'s values, and climbs."""
    steps = options.chains * (options.tune + options.draws) * _STEPS / (2 if route == "held" else 1)
    gradients = (route != "nuts") * (joint.predictor.n_feature_values + 500)
    return steps * step_cost(joint, route) + gradients * feature_cost(joint)


def affords_search(joint: Joint, quick: bool) -> bool:
    """Whether a diagnosis may look for other modes: for a few seconds, or briefly before a save."""
    gradient = feature_cost(joint, SEARCHED_ROWS) + 1e-7 * joint.predictor.n_feature_values
    cost = (1 + N_RIVALS) * STEPS * gradient
    return cost <= BUDGET / (200 if quick else 10)


def announce_if_long(joint: Joint, route: str, options: Options) -> None:
    """Say at the start that a fit will be long, and what would shorten it."""
    if options.progressbar and (cost := run_cost(joint, route, options)) > _LONG:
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
    held = 2 * 8 * joint.predictor.n_values * options.draws * options.chains
    memory = resources.memory()
    if 2 * held > memory:
        raise DrawsTooLargeError(
            f"The draws of {len(joint.spec.statistics)} columns and levels by "
            f"{len(joint.spec.classes)} classes would take {held / 1e9:.0f} GB, and twice that "
            f"while sampling, but this machine has {memory / 1e9:.0f} GB of memory. Use fewer "
            "columns (for example by PCA), classes, draws or chains."
        )


class DrawsTooLargeError(ValueError, MemoryError):
    """A fit that is refused for its size."""
