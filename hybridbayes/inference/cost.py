"""What a fit will cost. Work is in nominal nanoseconds, reckoned from sizes and never timed."""

import sys

from ..backend import resources
from ..core.joint import Joint
from .options import Options

# Leapfrog steps for a draw, typical of the default target_accept.
_STEPS = 40
_LONG = 1.2e11


def step_work(gradient: float, size: int) -> float:
    """One leapfrog step's, with the sampler's own part."""
    return gradient + 2000 + 15 * size


def sampling_work(gradient: float, size: int, options: Options) -> float:
    """A run's, given the work of one gradient in so many dimensions."""
    return options.chains * (options.tune + options.draws) * _STEPS * step_work(gradient, size)


def announce_if_long(work: float, options: Options, *remedies: str) -> None:
    """Say at the start that a fit will be long, and what would shorten it."""
    if options.progressbar and work > _LONG:
        print(
            f"This fit will be long: about {work / 6e10:.0f} minutes of processor time. To shorten "
            f"it, use {', '.join([*remedies, 'fewer columns'])} or fewer draws.",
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
