"""What some answers need of the training rows, in a form that a saved fit may keep."""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from ..backend.blas import serial_blas
from ..blocks.family import Arrays
from ..core.joint import Joint
from ..core.spec import Spec
from ..posterior.posterior import Posterior
from .ordinary import learn_ordinary
from .shift import learn_mixing

_ORDINARY: WeakKeyDictionary[Joint, Arrays] = WeakKeyDictionary()


def _ordinary(posterior: Posterior) -> Arrays:
    """Learned once, since no draw enters it, and from the rows in an order that ignores labels."""
    joint, rows = posterior.joint, posterior.rows
    if joint not in _ORDINARY:
        _ORDINARY[joint] = learn_ordinary(joint.spec.schema, rows.raw[np.argsort(rows.positions)])
    return _ORDINARY[joint]


# By the name of what needs it. None may hold a row, or grow with the rows.
_LEARNERS: dict[str, Callable[[Posterior], Arrays]] = {
    "novelty": _ordinary,
    "shift": learn_mixing,
}


@serial_blas()
def digest(posterior: Posterior, name: str) -> Arrays:
    """From the rows if they are there, so that fitting need not pay for it, or else as saved."""
    if posterior.joint.has_rows:
        return _LEARNERS[name](posterior)
    if name not in posterior.spec.digests:
        raise ValueError(
            f"This fit was saved without its training rows by an earlier release, which kept "
            f"nothing of them for {name}. Fit again."
        )
    return posterior.spec.digests[name]


def with_digests(posterior: Posterior) -> Spec:
    """The spec to save in place of the rows."""
    if not posterior.joint.has_rows:
        return posterior.spec
    digests = {name: digest(posterior, name) for name in _LEARNERS}
    return replace(posterior.joint.recorded, digests=digests)
