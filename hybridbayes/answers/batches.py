"""Keeping the work on a long table within bounds."""

from collections.abc import Iterator

from ..posterior.posterior import Posterior

_NUMBERS = 2**21  # probabilities at a time


def within_budget(posterior: Posterior, n_rows: int, budget: float = 2e7) -> Posterior:
    """As many draws as give about `budget` probabilities, but a few hundred at the least."""
    return posterior.thin(max(300, int(budget / max(n_rows * len(posterior.spec.classes), 1))))


def batches(posterior: Posterior, n_rows: int) -> Iterator[slice]:
    """Runs of rows whose probabilities under every draw take little memory."""
    step = max(_NUMBERS // (posterior.n_draws * len(posterior.spec.classes)), 16)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))
