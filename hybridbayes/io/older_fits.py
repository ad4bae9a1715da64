"""What a fit from an earlier release needs, and no migration can give it.

Such a fit may have been saved again in today's format. So this goes by what a file holds, and not
by its version.
"""

from dataclasses import replace
from typing import NoReturn

from ..model.families.family import Arrays
from ..model.kernels import Kernel, broad, patches
from ..model.spec import Spec
from ..model.terms.smooth import Smooth
from ..posterior.diagnosis import Diagnosis
from .format_6.kernels import clusters, narrow

# Every kernel that a file may have, in the order of their weights.
_KERNELS: dict[str, Kernel] = {
    "broad": broad,
    "narrow": narrow,
    "clusters": clusters,
    "patches": patches,
}


class _SavedDigests(dict[str, Arrays]):
    """Asking for one that the file lacks gives the reason and the remedy."""

    def __missing__(self, name: str) -> NoReturn:
        raise ValueError(
            "This fit was saved without its training rows by an earlier release, which kept "
            f"nothing of them for {name}. Fit again."
        )


class _DiagnosisWithoutTails(Diagnosis):
    """Up to format 3 the tail ESS was not measured. `min_tail_ess` is None, and is not shown."""

    def _tails_fall_short(self) -> bool:
        return False

    def _tail_lines(self) -> list[tuple[str, str]]:
        return []


def restore_spec(spec: Spec) -> Spec:
    """A decoded spec, with the kernels whose constants it has."""
    spec = replace(spec, digests=_SavedDigests(spec.digests))
    if not spec.smooth:
        return spec
    constants = spec.term_constants[Smooth.name]
    return replace(spec, kernels={name: k for name, k in _KERNELS.items() if name in constants})


def restore_diagnosis(diagnosis: Diagnosis) -> Diagnosis:
    """A decoded diagnosis, which judges and shows only what was measured."""
    if diagnosis.min_tail_ess is None:
        return _DiagnosisWithoutTails(**vars(diagnosis))
    return diagnosis
