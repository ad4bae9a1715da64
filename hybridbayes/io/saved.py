"""A whole fit, to and from a file."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import xarray as xr

from ..answers.prevalence.shift import learn_mixing
from ..checks.clusters import find_place
from ..checks.notes import without_row_names
from ..checks.novelty import ordinary_of
from ..checks.shares import judge_labels
from ..model.families.base import Block
from ..model.joint import Joint
from ..model.screening import Screening
from ..posterior.diagnosis import Diagnosis
from ..posterior.posterior import Posterior
from ..posterior.trace import rows_from
from . import netcdf
from .migrations import upgrade
from .older_fits import restore_diagnosis, restore_spec
from .schema import UnknownBlockError, decode, encode

_WITHOUT_ROWS = ("posterior", "sample_stats")
_DIGESTS = {
    "novelty": ordinary_of,
    "shift": learn_mixing,
    "cluster": find_place,
    "labels": judge_labels,
}


class Saved(NamedTuple):
    """Which estimator it was, with what parameters, and what it found."""

    kind: str
    params: dict[str, Any]
    posterior: Posterior
    screening: Screening | None
    diagnosis: Diagnosis


def save(path: str | os.PathLike[str], saved: Saved, *, include_data: bool) -> None:
    """Write a fit."""
    state = saved._asdict()
    posterior = state.pop("posterior")
    if include_data:
        posterior.rows  # noqa: B018 - raises if the rows are gone
    groups: dict[str, Any] = {
        n: g for n, g in posterior.idata.children.items() if include_data or n in _WITHOUT_ROWS
    }
    state["spec"] = posterior.joint.recorded
    if not include_data:  # keep what later questions need to know of the rows, and no row
        state["diagnosis"] = without_row_names(saved.diagnosis)
        if posterior.joint.has_rows:
            digests = {name: posterior.digest(name, learn) for name, learn in _DIGESTS.items()}
            state["spec"] = replace(state["spec"], digests=digests)
    plain = {key: encode(value) for key, value in state.items()}
    netcdf.write(path, xr.DataTree.from_dict(groups), plain)


def read(path: str | os.PathLike[str], block_types: tuple[type[Block], ...]) -> Saved:
    """Read a fit of any format."""
    idata, plain, version = netcdf.read(path)
    try:
        upgrade(plain, idata, version, block_types)
        state = {key: decode(value, block_types) for key, value in plain.items()}
        joint = Joint(restore_spec(state.pop("spec")), rows_from(idata))
        state["diagnosis"] = restore_diagnosis(state["diagnosis"])
        return Saved(posterior=Posterior(joint, idata), **state)
    except UnknownBlockError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} is a damaged hybridbayes fit: {error!r}") from error
